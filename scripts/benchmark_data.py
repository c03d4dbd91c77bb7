"""Time reading and splitting, and `task=inspect`, on made-up rows of 200 words."""

import json
import os
import random
import sys
import tempfile
from pathlib import Path

from processes import run_process

ROOT = Path(__file__).resolve().parents[1]
LOAD = (
    "from summexp.corpus.dataset import load_dataset; from summexp.corpus.settings import DataSettings;"
    "load_dataset(DataSettings('rows.jsonl'))"
)
COMMANDS = {"read and split": ["-c", LOAD], "inspect": [str(ROOT / "run.py"), "task=inspect", "data.path=rows.jsonl"]}


def write_rows(count: int, as_form: bool) -> None:
    """Phrases of the starter set at random, or letters of one form, which are the worst case for finding copies."""
    lines = [
        line for file in sorted(ROOT.glob("summexp/corpus/starter/*.jsonl")) for line in file.read_bytes().splitlines()
    ]
    words = [word for line in lines for word in json.loads(line)["document"].split()]
    rng = random.Random(0)

    def prose(length: int) -> str:
        return " ".join(" ".join(words[at : at + 4]) for at in rng.sample(range(len(words)), length // 4))

    form = prose(196)
    with Path("rows.jsonl").open("w", encoding="utf-8") as file:
        for number in range(count):
            document = f"Invoice {number} for ${rng.randrange(9000)}. {form}" if as_form else prose(200)
            print(json.dumps({"document": document, "summary": prose(40)}), file=file)


def measure(arguments: list[str]) -> str:
    usage = run_process([sys.executable, *arguments], Path.cwd(), {"PYTHONPATH": str(ROOT)})
    return f"{usage.seconds:.1f} s, {usage.peak_gb:.2f} GB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for as_form in (False, True):
            for count in (11_000, 110_000):
                write_rows(count, as_form)
                results = "; ".join(f"{name} {measure(arguments)}" for name, arguments in COMMANDS.items())
                print(f"{count:,} {'form letters' if as_form else 'documents'}: {results}", flush=True)
