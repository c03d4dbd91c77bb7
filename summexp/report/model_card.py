"""The card of an exported model: what it was trained on, how, how it scored and how to prompt it."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from summexp.models.model import Model

_TRANSFORMERS = """\
from transformers import {auto_class}, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained(folder)
model = {auto_class}.from_pretrained(folder)
prompt = {template}.replace("{{document}}", document)
inputs = tokenizer(prompt, return_tensors="pt"{options})
output = model.generate(**inputs)[0{rest}]
print(tokenizer.decode(output, skip_special_tokens=True).strip())"""
_KERAS = """\
import keras_hub, tokenizers

tokenizer = tokenizers.Tokenizer.from_file(f"{{folder}}/tokenizer/tokenizer.json")
backbone = keras_hub.models.Backbone.from_preset(folder)
hidden = backbone(inputs){output}
logits = backbone.token_embedding(hidden, reverse=True)"""
_SUMMEXP = "import summexp\n\nprint(summexp.load(folder).summarize([document])[0])"


def write_model_card(
    folder: Path, kind: str, model: Model, base_model: str | None, sections: Mapping[str, Mapping[str, Any]]
) -> None:
    library = {"huggingface": "transformers", "keras": "keras-hub", "int8": "onnx"}[kind]
    header = {"library_name": library, "tags": ["summarization", "summexp"]}
    if base_model:
        header["base_model"] = base_model
    shared = "" if model.prompter.has_encoder else ", its summary included"
    parts = [
        f"---\n{yaml.safe_dump(header)}---\n\n# A fine-tuned {model.checkpoint.family.title} summarizer",
        "Trained with summexp. A model this small can state things that the document does not, so check what matters. "
        "The licences of the base model and of the training data apply to it.",
        # The template, paths and labels are the user's text. Inside an indented block none is read as Markdown or HTML.
        f"## Prompt template\n\n{textwrap.indent(model.manifest.template, '    ').rstrip()}",
        f"The model reads {model.manifest.max_tokens:,} tokens{shared}.",
        f"## Use\n\n```python\n{_usage(kind, model)}\n```",
        *([] if kind == "int8" else [_differences(kind, model)]),
        *(f"## {title}\n\n{_indented(values)}" for title, values in sections.items()),
    ]
    (folder / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _usage(kind: str, model: Model) -> str:
    has_encoder, tokenizer = model.prompter.has_encoder, model.tokenizer
    if kind != "huggingface":
        return _KERAS.format(output='["decoder_sequence_output"]' * has_encoder) if kind == "keras" else _SUMMEXP
    first = tokenizer.split_special(model.manifest.template)[:2]
    opens_itself = first[0] == "" and [tokenizer.special_ids[first[1]]] == tokenizer.opening[:1]
    return _TRANSFORMERS.format(
        auto_class="AutoModelForSeq2SeqLM" if has_encoder else "AutoModelForCausalLM",
        template=json.dumps(model.manifest.template),
        options=", add_special_tokens=False" if opens_itself else "",
        rest="" if has_encoder else ", inputs.input_ids.shape[1] :",
    )


def _differences(kind: str, model: Model) -> str:
    if kind == "keras":
        return "The preset holds the weights. Decoding is left to you, so none of summexp's rules apply."
    decode = model.manifest.decode
    differences = ["summarize a longer document in parts"]
    if decode.clean:
        differences.append(
            "apply the rules of `decode=clean` (against loops, invented names and numbers, and cut-off sentences), "
            "under which the scores below were measured"
        )
    if decode.no_repeat_ngram and not model.prompter.has_encoder:
        differences.append("ban repeats within the summary alone (`decode.no_repeat_ngram`)")
    if model.tokenizer.spelling:
        differences.append("give back the accents of a name that the tokenizer had to spell without them")
    listed = "".join(f"\n- {each}" for each in differences)
    return (
        "Transformers writes what summexp does with `decode=plain`. `summexp task=summarize run=FOLDER input=FILE` and "
        f"`summexp.load` also do the following, which Transformers cannot:\n{listed}"
    )


def _indented(values: Mapping[str, Any]) -> str:
    text = yaml.safe_dump(dict(values), allow_unicode=True, sort_keys=False, width=1000)
    return "\n".join(f"    {line}" for line in text.splitlines())
