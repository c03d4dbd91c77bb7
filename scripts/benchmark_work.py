"""One piece of work for scripts/benchmark.py: the rows, their token ids and the arithmetic that they need."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from summexp.config import CONF_DIR
from summexp.corpus.reading import read_corpus
from summexp.corpus.selection import select
from summexp.corpus.settings import DataSettings
from summexp.models.checkpoints import read_config, resolve_checkpoint
from summexp.models.manifest import TEMPLATES
from summexp.models.prompts import Prompter

NEW_TOKENS = 48  # every summary is this long, so that all contenders do the same work


@dataclass(frozen=True)
class Work:
    kind: str
    model: str
    loss: str
    scratch: Path
    data: Path  # the rows, for summexp
    task: dict[str, Any]  # the same rows as token ids, for the peers
    config: dict[str, Any]  # the checkpoint's

    @property
    def unit(self) -> str:
        return "tokens/s" if self.kind == "train" else "documents/s"

    @property
    def amount(self) -> int:
        return sum(map(sum, self._lengths)) if self.kind == "train" else len(self._lengths)

    @property
    def operations(self) -> float:
        """Of the products with weights that the result needs: two for each weight and token, and six in training."""
        config, (prompts, summaries) = self.config, map(sum, zip(*self._lengths, strict=True))
        if self.task["family"] == "gpt2":
            width = config["n_embd"]
            scored = summaries + (prompts if self.kind == "train" and self.task["doc_weight"] else 0)
            # Where nothing is predicted, the last layer need only give keys and values.
            body = ((12 * config["n_layer"] - 10) * (prompts + summaries) + 10 * scored) * width**2
        else:
            width, scored = config["d_model"], summaries
            square = width * config["d_kv"] * config["num_heads"]
            feed_forward = width * config["d_ff"] * (3 if "gated" in config.get("feed_forward_proj", "") else 2)
            body = config["num_layers"] * (6 * square + feed_forward) * (prompts + summaries)
        return (6 if self.kind == "train" else 2) * (body + scored * width * config["vocab_size"])

    @property
    def _lengths(self) -> list[tuple[int, int]]:
        if self.kind == "train":
            return [(len(prompt), len(summary)) for prompt, summary in self.task["examples"]]
        return [(len(prompt), NEW_TOKENS) for prompt in self.task["prompts"]]

    def first(self, rows: int) -> "Work":
        return replace(self, task=self.task | {key: self.task[key][:rows] for key in ("examples", "prompts")})

    def __str__(self) -> str:
        loss = f" {self.loss}" if self.kind == "train" and self.task["family"] == "gpt2" else ""
        mean = sum(map(sum, self._lengths)) / len(self._lengths)
        return f"{self.kind} {self.model}{loss}: {len(self._lengths)} rows of {mean:.0f} tokens"


def prepare(kind: str, data: str | None, model: str, loss: str, count: int, scratch: Path) -> Work:
    corpus = read_corpus(DataSettings(path=data, doc_type="all")).rows
    rows = select(list({row.document: row for row in corpus}.values()), limit=count)
    records = [{"document": row.document, "summary": row.summary, "split": "train"} for row in rows]
    if kind == "train":
        records += [
            {"document": f"For {split}.", "summary": "None.", "split": split} for split in ("validation", "test")
        ]
    else:
        records = [record | {"split": "test"} for record in records]
    path = scratch / "rows.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")

    settings: Any = OmegaConf.load(CONF_DIR / "model" / f"{model}.yaml")
    weights: Any = OmegaConf.load(CONF_DIR / "loss" / f"{loss}.yaml")
    folder, is_gpt2 = resolve_checkpoint(settings.checkpoint).folder, settings.family == "gpt2"
    config = read_config(folder)
    context = config["n_positions"] if is_gpt2 else 512
    prompter = Prompter(folder, TEMPLATES[settings.family], context, config["eos_token_id"], is_gpt2)
    prompts = prompter.prompts([row.document for row in rows])
    task = {
        "folder": str(folder),
        "family": settings.family,
        "lr": settings.lr,
        "doc_weight": weights.doc_weight,
        "new_tokens": NEW_TOKENS,
        "scratch": str(scratch),
        "examples": [(example.prompt.tolist(), example.summary.tolist()) for example in prompter.examples(rows)],
        "prompts": [prompter.shorten(prompt, prompter.room(NEW_TOKENS)).tolist() for prompt in prompts],
    }
    return Work(kind, model, loss, scratch, path, task, config)
