"""How scripts/benchmark.py talks to a peer: a task file comes in, and the seconds of the work go out."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_DROPOUT_NAMES = ("dropout", "pdrop", "dropout_rate")


def read_task() -> dict[str, Any]:
    """The checkpoint's folder, the token ids, the shared settings and the peer's own."""
    task: dict[str, Any] = json.loads(Path(sys.argv[1]).read_bytes())
    return task


@contextmanager
def timed() -> Iterator[None]:
    """Importing, loading and tokenizing stay outside the block, so a peer is not charged for them."""
    started = time.perf_counter()
    yield
    Path(sys.argv[2]).write_text(json.dumps(time.perf_counter() - started), encoding="utf-8")


def load_model(task: dict[str, Any], **options: Any) -> Any:
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

    kind: Any = AutoModelForSeq2SeqLM if task["has_encoder"] else AutoModelForCausalLM
    config = AutoConfig.from_pretrained(task["folder"])
    config.update({name: task["dropout"] for name in config.to_dict() if name.endswith(_DROPOUT_NAMES)})
    attention = task.get("attention", "sdpa")
    return kind.from_pretrained(
        task["folder"], config=config, attn_implementation=attention, **{"dtype": "float32"} | options
    )


def load_tokenizer(task: dict[str, Any]) -> Any:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(task["folder"])
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer
