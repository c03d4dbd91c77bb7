"""Time summexp's real commands and its peers in turn, each in its own process, on the same rows and threads.

python scripts/benchmark.py train --data rows.jsonl --model distilgpt2 --loss equal --peers-python PEERS/bin/python
python scripts/benchmark.py summarize --data rows.jsonl --model t5 --peers-python PEERS/bin/python --search
python scripts/benchmark.py single --data rows.jsonl --model t5 --precision int8 --peers-python PEERS/bin/python

PEERS is an environment with scripts/peers/requirements.txt. All run on the processor; `taskset` limits its cores.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmark_work import NEW_TOKENS, Work, prepare
from processes import run_process
from rich.console import Console
from rich.table import Table

from summexp.engine.device import current_device
from summexp.engine.process import thread_count
from summexp.models.settings import PRECISIONS
from summexp.tracking.store import Store

SCRIPTS = Path(__file__).resolve().parent
QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
PROCESSOR_ONLY = {"CUDA_VISIBLE_DEVICES": "", "SUMMEXP_THREADS": ""}
KEPT_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "100000000000", "MALLOC_ARENA_MAX": "1"}
SEARCH_ROWS = {"train": 16, "summarize": 64, "single": 4}

# Each peer's script, and the values of each setting that --search tries. Without it, the first values are used.
TRAINER = {"attention": ["eager", "sdpa"], "allocator": ["kept", "default"]}
CTRANSLATE2 = {"batch": [8, 16, 32, 4, 1], "workers": [False, True]}
PEERS: dict[str, tuple[str, dict[str, list[Any]]]] = {
    "trl": ("trainers", {"batch": [1, 2, 8], **TRAINER, "packing": [False, True]}),
    "seq2seq": ("trainers", {"batch": [2, 1, 4], **TRAINER}),
    "torch": ("torch_loop", {"attention": ["eager", "sdpa"]}),
    "2023": ("recipe_2023", {"allocator": ["default"]}),
    "transformers": ("transformers_generate", {"batch": [32, 16, 64, 8], "attention": ["sdpa", "eager"]}),
    "ctranslate2": ("ctranslate2_generate", {"weights": ["int8"], **CTRANSLATE2}),
    "ctranslate2-float32": ("ctranslate2_generate", {"weights": ["float32"], **CTRANSLATE2}),
}

Timing = tuple[float, float]  # seconds of work, peak GB


def time_summexp(work: Work, precision: str) -> Timing:
    uri = f"sqlite:///{work.scratch}/mlflow.db"
    settings = [f"model={work.model}", f"data.path={work.data}", f"tracking.uri={uri}", "force=true"]
    settings += [f"model.max_tokens={work.task['max_tokens']}", f"decode.precision={precision}"]
    if work.kind == "train":
        # No peer draws a validation curve or saves its state, and scoring comes after the timed part.
        settings += [f"loss={work.loss}", "train.validations=0", "train.save_every_s=1e9"]
        settings += [f"train.precision={precision}", f"train.lora_rank={work.task['lora_rank']}"]
        settings += ["train.batch_size=8", f"train.dropout={work.task['dropout']}"]
        settings += ["eval.max_rows=1", "decode.max_new_tokens=2"]
    else:
        settings += ["task=evaluate", f"decode.min_new_tokens={NEW_TOKENS}", f"decode.max_new_tokens={NEW_TOKENS}"]
        settings += ["decode=plain", *["decode.batch_size=1"] * (work.kind == "single")]  # as the peers decode
    memory = run_process([sys.executable, SCRIPTS.parent / "run.py", *settings], work.scratch, {}).peak_gb
    metrics = Store(uri, "summexp").search("params.`model.name` != 'lead'", limit=1)[0].data.metrics
    if work.kind == "train":
        assert metrics["train/tokens"] == work.amount, "summexp and its peers were given different tokens"
    return work.amount / metrics["train/tokens_per_s" if work.kind == "train" else "test/docs_per_s"], memory


def time_peer(work: Work, peer: str, settings: dict[str, Any], python: str) -> Timing:
    task, result = work.scratch / "task.json", work.scratch / "seconds.json"
    task.write_text(json.dumps(work.task | settings), encoding="utf-8")
    allocator = {} if settings.get("allocator") == "default" else KEPT_MEMORY
    variables = {"OMP_NUM_THREADS": str(thread_count()), **allocator}
    command = [sys.executable if peer == "2023" else python, SCRIPTS / "peers" / f"{PEERS[peer][0]}.py", task, result]
    if "weights" in settings:  # converted apart, so that it does not count towards the peer's memory
        run_process([*command, "convert"], work.scratch, variables)
    memory = run_process(command, work.scratch, variables).peak_gb
    return json.loads(result.read_bytes()), memory


def fastest_settings(work: Work, peer: str, python: str, precision: str, search: bool) -> dict[str, Any]:
    """Changes one setting at a time, and keeps each change that helps."""
    choices = {"precision": list(dict.fromkeys([precision, "float32"])), **PEERS[peer][1]}
    if work.kind == "single":
        choices |= {"batch": [1], "workers": [False]}
    best = {name: values[0] for name, values in choices.items()}
    if not search:
        return best
    sample = work.first(SEARCH_ROWS[work.kind])

    def rate(settings: dict[str, Any]) -> float:
        found = sample.amount / time_peer(sample, peer, settings, python)[0]
        print(f"search {peer} {settings}: {found:.2f} {work.unit}", file=sys.stderr)
        return found

    best_rate = rate(best)
    for name, values in choices.items():
        for value in values[1:]:
            if (found := rate(best | {name: value})) > best_rate:
                best, best_rate = best | {name: value}, found
    return best


def usual_peer(work: Work, precision: str) -> str:
    if work.kind == "train":
        return "seq2seq" if work.task["has_encoder"] else "trl"
    return "ctranslate2" if precision == "int8" else "transformers"


def print_results(work: Work, timings: dict[str, list[Timing]], precision: str, peak: float) -> None:
    table = Table("", work.unit, "range", "summexp is", "peak GB", "of matmul peak", box=None)
    own = statistics.median(seconds for seconds, _ in timings["summexp"])
    for name, runs in timings.items():
        times = [seconds for seconds, _ in runs]
        median = statistics.median(times)
        table.add_row(
            name,
            f"{work.amount / median:.4g}",
            f"{work.amount / max(times):.4g} to {work.amount / min(times):.4g}",
            f"{median / own:.2f}x",
            f"{max(memory for _, memory in runs):.1f}",
            f"{work.operations / median / peak:.0%}",
        )
    print(f"{work}; {thread_count()} threads, {precision}; peak {peak / 1e9:.0f} G operations/s")
    Console(width=110).print(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=list(SEARCH_ROWS))
    parser.add_argument("--data", help="any data.path; the starter set by default")
    parser.add_argument("--model", default="distilgpt2")
    parser.add_argument("--loss", default="equal")
    parser.add_argument("--rows", type=int, default=64)
    parser.add_argument("--precision", default="auto", choices=[*PRECISIONS, "int8"])
    parser.add_argument("--lora-rank", type=int, default=0)
    parser.add_argument("--dropout", type=float, default=0.0, help="for all contenders")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), help="2023 needs over 20 GB of memory")
    parser.add_argument("--peers-python", default=sys.executable)
    parser.add_argument("--search", action="store_true", help="first find each peer's fastest settings")
    options = parser.parse_args()
    os.environ.update(QUIET | PROCESSOR_ONLY)
    python, precision = str(Path(options.peers_python).absolute()), current_device().precision(options.precision)
    with tempfile.TemporaryDirectory() as scratch:
        work = prepare(
            options.kind, options.data, options.model, options.loss, options.lora_rank, options.rows, Path(scratch)
        )
        work.task["dropout"] = options.dropout
        contenders: dict[str, Callable[[], Timing]] = {"summexp": partial(time_summexp, work, precision)}
        for peer in [usual_peer(work, precision)] if options.peers is None else options.peers:
            settings = fastest_settings(work, peer, python, precision, options.search)
            print(f"{peer}: {settings}", file=sys.stderr)
            contenders[peer] = partial(time_peer, work, peer, settings, python)
        peak = float(
            subprocess.check_output([sys.executable, SCRIPTS / "matmul_peak.py", precision], stderr=subprocess.DEVNULL)
        )
        rounds = [{name: run() for name, run in contenders.items()} for _ in range(options.repeats)]
        print_results(work, {name: [timings[name] for timings in rounds] for name in contenders}, precision, peak)


if __name__ == "__main__":
    main()
