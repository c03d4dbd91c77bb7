"""Running the real command in tests, and reading what it left."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, str(ROOT / "run.py")]


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def run_process(*arguments, cwd=None, stdin="", env=None):
    done = subprocess.run(
        [*COMMAND, *arguments],
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=300,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def write_rows(path, count=20, word="ferry"):
    """A tiny dataset of two types: three rows in five train, one validates and one tests."""
    splits = ["train", "train", "train", "validation", "test"]
    rows = [
        {
            "id": f"row{i}",
            "doc_type": ["note", "Café chat"][i % 2],
            "split": splits[i % 5],
            "document": f"The {word} number {i} leaves pier {i * 7} at noon <b>on day</b> {i * i}. Fares stay low.",
            "summary": f"The {word} {i} leaves.",
        }
        for i in range(count)
    ]
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return rows


def store(uri=None):
    from summexp.tracking.settings import TrackingSettings
    from summexp.tracking.store import open_store

    return open_store(TrackingSettings(uri), create=False)


def runs(kind="job", uri=None, baselines=False):
    """Oldest first."""
    found = reversed(store(uri).search(f"tags.`summexp.kind` = '{kind}'"))
    return [run for run in found if baselines or "summexp.baseline" not in run.data.tags]


def trained(run):
    return any(key.startswith("train/") for key in run.data.metrics)


def scores(run):
    return {key: value for key, value in run.data.metrics.items() if not key.endswith(("_per_s", "seconds"))}


def predictions(run, uri=None):
    path = store(uri).client.download_artifacts(run.info.run_id, "predictions.jsonl")
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


TINY = ("data.path=rows.jsonl", "train.batch_size=4", "train.lr=0.01", "decode.max_new_tokens=6")
GPT2 = (*TINY, "model.checkpoint=tiny-gpt2")
T5 = (*TINY, "model=t5", "model.checkpoint=tiny-t5")
LOSS_SWEEP = ("-m", *GPT2, "loss=equal,double,summary_only")
