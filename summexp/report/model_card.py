"""The card of an exported model: what it was trained on, how, how it scored and how to prompt it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

_USAGE = {
    "gpt2": """\
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder)
inputs = tokenizer({template}.format(document=document), return_tensors="pt")
output = model.generate(**inputs)[0, inputs.input_ids.shape[1] :]
print(tokenizer.decode(output, skip_special_tokens=True).strip())""",
    "t5": """\
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
inputs = tokenizer({template}.format(document=document), return_tensors="pt")
print(tokenizer.decode(model.generate(**inputs)[0], skip_special_tokens=True).strip())""",
}


def write_model_card(
    folder: Path,
    family: str,
    template: str,
    max_tokens: int,
    base_model: str | None,
    sections: Mapping[str, Mapping[str, Any]],
) -> None:
    header = {"library_name": "transformers", "tags": ["summarization", "summexp"]}
    if base_model:
        header["base_model"] = base_model
    parts = [
        f"---\n{yaml.safe_dump(header)}---\n\n# A fine-tuned {'GPT-2' if family == 'gpt2' else 'T5'} summarizer",
        "Trained with summexp. A model this small can state things that the document does not, so check what matters. "
        "The licences of the base model and of the training data apply to it.",
        f"## Prompt template\n\n```text\n{template}\n```",
        f"## Use\n\n```python\n{_USAGE[family].replace('{template}', json.dumps(template))}\n```",
        f"The model reads {max_tokens:,} tokens{', its summary included' if family == 'gpt2' else ''}. "
        "`summexp task=summarize run=FOLDER input=FILE` also covers longer documents.",
        # Paths and labels are the user's text; inside an indented block none of it is read as Markdown or HTML.
        *(f"## {title}\n\n{_indented(values)}" for title, values in sections.items()),
    ]
    (folder / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _indented(values: Mapping[str, Any]) -> str:
    text = yaml.safe_dump(dict(values), allow_unicode=True, sort_keys=False, width=1000)
    return "\n".join(f"    {line}" for line in text.splitlines())
