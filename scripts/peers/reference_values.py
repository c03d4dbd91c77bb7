"""What Transformers computes for some checkpoints, on the rows of tests/engine/pretrained.json.

PEERS/bin/python scripts/peers/reference_values.py NAME... > values.json

A name is a tiny model of tests/tiny_models.py, a Hub id or an exported folder. Nothing of summexp is imported.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig

ROOT = Path(__file__).resolve().parents[2]
ROWS = json.loads((ROOT / "tests/engine/pretrained.json").read_bytes())["rows"]
PROMPT = "Summarize following text.\nText:{document}\nSummary:"
NEW_TOKENS = 12


def template_of(folder: str, config: Any, tokenizer: Any) -> str:
    if (manifest := Path(folder, "summexp.json")).exists():
        return str(json.loads(manifest.read_bytes())["template"])
    if config.is_encoder_decoder:
        return "summarize: {document}" if config.model_type == "t5" else "{document}"
    if tokenizer.chat_template:
        turns = [{"role": "user", "content": PROMPT}]
        return str(tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False))
    return PROMPT


def values_of(folder: str) -> dict[str, Any]:
    config, tokenizer = AutoConfig.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    model, template = kind.from_pretrained(folder, dtype=torch.float32).eval(), template_of(folder, config, tokenizer)
    end = tokenizer.eos_token_id
    if not Path(folder, "summexp.json").exists():  # an export's own settings are part of what is checked
        model.generation_config = GenerationConfig(
            eos_token_id=end,
            pad_token_id=end,
            decoder_start_token_id=getattr(config, "decoder_start_token_id", None),
            forced_bos_token_id=tokenizer.convert_tokens_to_ids("<s>") if config.model_type == "bart" else None,
        )
    rows = []
    for row in ROWS:
        prompt = tokenizer(template.replace("{document}", row["document"])).input_ids
        inputs, prompt_nll = torch.tensor([prompt]), 0.0
        if config.is_encoder_decoder:
            summary = tokenizer(row["summary"]).input_ids
            summary_nll = model(inputs, labels=torch.tensor([summary])).loss.item() * len(summary)
        else:
            space = "" if template[-1].isspace() else " "
            summary = [*tokenizer(space + row["summary"], add_special_tokens=False).input_ids, end]
            ids = torch.tensor(prompt + summary)
            nll = torch.nn.functional.cross_entropy(model(ids[None]).logits[0, :-1], ids[1:], reduction="none")
            prompt_nll, summary_nll = nll[: len(prompt) - 1].sum().item(), nll[len(prompt) - 1 :].sum().item()
        skipped = 1 if config.is_encoder_decoder else len(prompt)
        options = {"attention_mask": torch.ones_like(inputs), "max_new_tokens": NEW_TOKENS}
        greedy, beams = (model.generate(inputs, num_beams=n, **options)[0, skipped:].tolist() for n in (1, 3))
        rows.append(
            {
                "tokens": [len(prompt), len(summary)],
                "nll": [round(prompt_nll, 3), round(summary_nll, 3)],
                "greedy": greedy,
                "beams": beams,
                "text": tokenizer.decode(greedy, skip_special_tokens=True).strip(),
            }
        )
    return {"template": template, "rows": rows}


def main() -> None:
    sys.path.insert(0, str(ROOT))
    from tests.tiny_models import WRITERS

    lines = [f'"made_with": "scripts/peers/reference_values.py, Transformers {transformers.__version__}"']
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        for name in sys.argv[1:]:
            folder = str(WRITERS[name](Path(scratch, name))) if name in WRITERS else name
            lines.append(f"{json.dumps(name)}: {json.dumps(values_of(folder))}")
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    main()
