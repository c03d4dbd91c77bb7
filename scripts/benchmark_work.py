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
from summexp.corpus.splitting import split_rows
from summexp.engine.device import current_device
from summexp.models.architecture import Architecture
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.model import Model
from summexp.models.operations import forward_operations

NEW_TOKENS = 48  # every summary is this long, so that all contenders do the same work
_SPARE_TOKENS = 4  # a text that was cut may take a few more when it is read again


@dataclass(frozen=True)
class Work:
    kind: str  # train, summarize, or single for one document at a time
    model: str
    loss: str
    scratch: Path
    data: Path  # the rows, for summexp
    task: dict[str, Any]  # the same rows as token ids, for the peers
    architecture: Architecture

    @property
    def unit(self) -> str:
        return "tokens/s" if self.kind == "train" else "documents/s"

    @property
    def amount(self) -> int:
        return sum(map(sum, self._lengths)) if self.kind == "train" else len(self._lengths)

    @property
    def operations(self) -> float:
        prompts, summaries = map(sum, zip(*self._lengths, strict=True))
        trains = self.kind == "train"
        passes = (2 if self.task["lora_rank"] else 3) if trains else 1
        return passes * forward_operations(
            self.architecture, prompts, summaries, trains and self.task["doc_weight"] > 0
        )

    @property
    def _lengths(self) -> list[tuple[int, int]]:
        if self.kind == "train":
            return [(len(prompt), len(summary)) for prompt, summary in self.task["examples"]]
        return [(len(prompt), NEW_TOKENS) for prompt in self.task["prompts"]]

    def first(self, rows: int) -> "Work":
        return replace(self, task=self.task | {key: self.task[key][:rows] for key in ("examples", "prompts")})

    def __str__(self) -> str:
        loss = f" {self.loss}" if self.kind == "train" and not self.task["has_encoder"] else ""
        loss += f" with LoRA of rank {self.task['lora_rank']}" * bool(self.task["lora_rank"])
        mean = sum(map(sum, self._lengths)) / len(self._lengths)
        return f"{self.kind} {self.model}{loss}: {len(self._lengths)} rows of {mean:.0f} tokens"


def prepare(kind: str, data: str | None, model: str, loss: str, lora_rank: int, count: int, scratch: Path) -> Work:
    settings: Any = OmegaConf.load(CONF_DIR / "model" / f"{model}.yaml")
    weights: Any = OmegaConf.load(CONF_DIR / "loss" / f"{loss}.yaml")
    corpus = read_corpus(DataSettings(path=data, doc_type="all")).rows
    splits, checkpoint = split_rows(corpus), resolve_checkpoint(settings.checkpoint)
    rows = select([*splits.train, *splits.validation, *splits.test], limit=count)
    prompter = Model.of(checkpoint, rows=rows, memory=current_device().memory).prompter
    if kind != "train":  # the peers cannot read a document in parts, so it is cut for all
        documents = map(prompter.document_of, prompter.prompts([row.document for row in rows]))
        room = prompter.room(NEW_TOKENS) - _SPARE_TOKENS
        rows = [
            replace(row, document=prompter.tokenizer.decode(ids[:room])) if len(ids) > room else row
            for row, ids in zip(rows, documents, strict=True)
        ]
    records = [{"document": row.document, "summary": row.summary, "split": "train"} for row in rows]
    if kind == "train":
        records += [
            {"document": f"For {split}.", "summary": "None.", "split": split} for split in ("validation", "test")
        ]
    else:
        records = [record | {"split": "test"} for record in records]
    path = scratch / "rows.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")

    task = {
        "folder": str(checkpoint.folder),
        "has_encoder": prompter.has_encoder,
        "max_tokens": prompter.context,
        "lr": checkpoint.family.lr,
        "doc_weight": weights.doc_weight,
        "lora_rank": lora_rank,
        "new_tokens": NEW_TOKENS,
        "scratch": str(scratch),
        "examples": [(each.prompt.tolist(), each.summary.tolist()) for each in prompter.examples(rows) if each],
        "prompts": [prompt.tolist() for prompt in prompter.prompts([row.document for row in rows])],
    }
    return Work(kind, model, loss, scratch, path, task, checkpoint.architecture)
