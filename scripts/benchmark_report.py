"""Time `task=compare` on an invented sweep of three losses, three seeds and the baseline.

python scripts/benchmark_report.py [--rows 300 10000]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from summexp.analysis.comparison import compare_runs  # noqa: E402
from summexp.analysis.settings import CompareSettings  # noqa: E402
from summexp.metrics.registry import METRICS  # noqa: E402
from summexp.report.comparison import write_report  # noqa: E402
from summexp.tracking import tags  # noqa: E402
from summexp.tracking.lookup import jobs_of  # noqa: E402
from summexp.tracking.results import results_of  # noqa: E402
from summexp.tracking.store import Store  # noqa: E402


def invented_rows(count: int, rng: random.Random) -> list[dict]:
    """The starter set's rows with their words shuffled, so that they compress no better than real text."""
    files = sorted((ROOT / "summexp/corpus/starter").glob("*.jsonl"))
    starter = [json.loads(line) for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    rows = []
    for place, row in enumerate(rng.choices(starter, k=count)):
        words = row["document"].split()
        document = " ".join(rng.sample(words, len(words)))
        rows.append({"id": place, "doc_type": row["doc_type"], "document": document, "reference": row["summary"]})
    return rows


def store_sweep(store: Store, count: int) -> None:
    rng = random.Random(0)
    rows = invented_rows(count, rng)
    sweep = store.client.create_run(store.experiment_id, tags={tags.KIND: "sweep"}).info.run_id
    model = {"model.name": "gpt2", "task": "train", "train.lr": "0.0002"}
    jobs = [(model | {"loss.doc_weight": weight}, seed) for weight in ("0", "0.5", "1") for seed in range(3)]
    for settings, seed in [*jobs, ({"model.name": "lead"}, 0)]:
        marks = {tags.KIND: "job", tags.PARENT: sweep, tags.FORMAT: "1"}
        run = store.client.create_run(store.experiment_id, tags=marks).info.run_id
        lines = (
            row
            | {name: rng.random() for name in METRICS}
            | {"prediction": " ".join(rng.choices(row["document"].split(), k=40))}
            | {"unsupported_number": float(rng.random() < 0.1)}
            for row in rows
        )
        job = {"settings": settings, "seed": seed, "family": settings["model.name"], "split": "test", "rows_digest": ""}
        store.client.log_text(run, "".join(json.dumps(line) + "\n" for line in lines), tags.PREDICTIONS)
        store.client.log_dict(run, job, tags.JOB)
        store.client.set_terminated(run)
    store.client.set_terminated(sweep)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 10_000])
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    for count in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            store = Store(f"sqlite:///{folder}/mlflow.db", "summexp")
            store_sweep(store, count)
            results = results_of(store, jobs_of(store, []))
            start = time.perf_counter()
            comparisons = compare_runs(results, CompareSettings())
            tested = time.perf_counter()
            page = write_report(comparisons, "report")[0]
            written = time.perf_counter()
            subprocess.run([sys.executable, ROOT / "run.py", "task=compare"], check=True, stdout=subprocess.DEVNULL)
            print(
                f"{count:,} rows: tests {tested - start:.2f} s, files {written - tested:.2f} s, "
                f"the whole command {time.perf_counter() - written:.1f} s, page {page.stat().st_size / 1e6:.1f} MB"
            )


if __name__ == "__main__":
    main()
