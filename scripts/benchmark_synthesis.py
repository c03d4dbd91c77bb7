"""Times `task=generate` or `task=label` against the stand-in server, through the real SDKs.

    python scripts/benchmark_synthesis.py --rows 11000 110000              time and memory, and task=inspect's
    python scripts/benchmark_synthesis.py --label FILE --rows 1000 10000   labels FILE's documents, numbered to fit
    python scripts/benchmark_synthesis.py --rows 700 --rpm 1000 --latency 1   how closely the limit is held
    python scripts/benchmark_synthesis.py --faults 0.2 --kill --tiers standard flex batch   what is paid for twice
    python scripts/benchmark_synthesis.py --rows 2000 --curator PYTHON     against bespokelabs-curator, installed there

Request rates are those that the server saw, from its first request to its last.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any

from processes import Usage, run_process

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = {
    **dict.fromkeys(("GOOGLE_API_KEY", "TEACHER_API_KEY", "OPENAI_API_KEY"), "stand-in-key"),
    "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db",
    "TELEMETRY_ENABLED": "false",
    "CURATOR_VIEWER": "false",
    "CURATOR_DISABLE_RICH_DISPLAY": "1",
    "CURATOR_CACHE_DIR": "curator",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
}


def run_curator(url: str, rows: int, concurrency: int) -> None:
    """The same two requests a row, with no limit on the rate. Runs in Curator's own environment."""
    # LiteLLM ships the vocabulary that Curator would otherwise download.
    vocabularies = Path(sysconfig.get_path("purelib"), "litellm/litellm_core_utils/tokenizers")
    assert vocabularies.is_dir(), "this LiteLLM has no vocabulary, and the benchmark must stay offline"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(vocabularies)
    from bespokelabs import curator

    class Writer(curator.LLM):
        def prompt(self, row: dict) -> list[dict]:
            return [{"role": "system", "content": row["instruction"]}, {"role": "user", "content": row["prompt"]}]

        def parse(self, row: dict, response: str) -> dict:
            prompt = f"Summarize following text.\nText:{response}\nSummary:"
            return {"instruction": "Use about 50 words.", "prompt": prompt}

    limits = {"max_requests_per_minute": 10**7, "max_tokens_per_minute": 10**11, "max_concurrent_requests": concurrency}
    writer = Writer(model_name="gpt-4o-mini", backend="openai", backend_params={"base_url": url, **limits})
    prompts = [{"instruction": "Use about 260 words.", "prompt": f"Write on {random.random()}."} for _ in range(rows)]
    assert len(writer(writer(prompts).dataset).dataset) == rows


def write_documents(source: str, rows: int, path: Path) -> None:
    """The file's documents, repeated with a number in front until there are enough different ones."""
    from summexp.corpus.documents import iter_documents
    from summexp.corpus.settings import DataSettings

    texts = list(dict.fromkeys(document.text for document in iter_documents(source, DataSettings())))
    numbered = (f"{turn}. {text}" if turn else text for turn in itertools.count() for text in texts)
    path.write_text("".join(json.dumps({"document": text}) + "\n" for text in itertools.islice(numbered, rows)))


def kill_midway(command: list[str], folder: Path, server: Any, replies: int) -> str:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=os.environ | ENVIRONMENT, **quiet) as process:
        while server.paid.total() < replies:
            assert process.poll() is None, "the command ended before it was killed"
            time.sleep(0.01)
        in_flight = server.in_flight
        process.kill()
    return f"killed with {in_flight} at the server, "


def measure(label: str, command: list[str], server: Any, rows: int, options: argparse.Namespace) -> None:
    from tests.synthesis.standin import most_in_window

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.label:
            write_documents(options.label, rows, folder / "documents.jsonl")
        killed = kill_midway(command, folder, server, rows // 2) if options.kill else ""
        usage = run_process(command, folder, ENVIRONMENT)
        made = next((line for line in (folder / "output.log").read_text().splitlines() if "Dataset:" in line), "")
        dataset = folder / "data/generated/dataset.csv"
        inspect = [sys.executable, ROOT / "run.py", "task=inspect", f"data.path={dataset}"]
        inspecting = run_process(inspect, folder, ENVIRONMENT) if dataset.exists() else None
    print(f"{label}: {describe(usage)} {made.rpartition('.csv ')[2]}")
    print(f"  {killed}{server.paid.total():,} replies paid for, {server.paid_twice} of them a second time")
    if server.batches.submissions:
        print(f"  {server.batches.submissions} batches")
    elif not killed:
        times = server.times
        rate = (len(times) - 1) / (times[-1] - times[0])
        print(f"  {rate:,.1f} requests/s ({rate * 60:,.0f}/min), at most {most_in_window(times, 60):,} in a minute")
    if inspecting:
        print(f"  task=inspect: {describe(inspecting)}")


def describe(usage: Usage) -> str:
    return f"{usage.seconds:.1f} s ({usage.cpu_seconds:.1f} s of CPU), {usage.peak_gb * 1000:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[11_000])
    parser.add_argument("--teachers", nargs="*", default=["gemini", "openai_compatible"])
    parser.add_argument("--rpm", type=int, default=0)
    parser.add_argument("--tiers", nargs="+", default=["standard"])
    parser.add_argument("--label", metavar="FILE", help="time task=label on this file's documents")
    parser.add_argument("--latency", type=float, default=0)
    parser.add_argument("--faults", type=float, default=0, help="the share of faulty replies")
    parser.add_argument("--kill", action="store_true", help="kill the command midway, and time the next one")
    parser.add_argument("--curator", metavar="PYTHON")
    parser.add_argument("--curator-concurrency", type=int, default=64)
    parser.add_argument("--as-curator", metavar="URL", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_curator:
        run_curator(options.as_curator, options.rows[0], options.curator_concurrency)
        return

    sys.path.insert(0, str(ROOT))  # the stand-in is not part of the installed package
    from tests.synthesis.batches import Batches
    from tests.synthesis.standin import StandIn, random_faults

    def stand_in() -> StandIn:
        batches = Batches(seconds=options.latency)
        return StandIn(options.latency, random_faults(options.faults), keep_calls=False, batches=batches)

    for rows in options.rows:
        task = ["task=label", "input=documents.jsonl"] if options.label else ["task=generate", f"generate.rows={rows}"]
        for teacher, tier in itertools.product(options.teachers, options.tiers):
            with stand_in() as server:
                command = [sys.executable, str(ROOT / "run.py"), *task, f"teacher={teacher}", f"teacher.tier={tier}"]
                command += [f"teacher.base_url={server.url(teacher)}", "teacher.model=gemini-3.8-flash"]
                command += [f"teacher.rpm={options.rpm}", f"teacher.timeout={options.latency + 3}"]
                measure(f"{teacher}, {tier}, {rows:,} rows", command, server, rows, options)
        if options.curator:
            with stand_in() as server:
                command = [options.curator, str(Path(__file__).resolve()), "--as-curator", f"{server.address}/v1"]
                command += ["--rows", str(rows), "--curator-concurrency", str(options.curator_concurrency)]
                measure(f"curator, {rows:,} rows", command, server, rows, options)


if __name__ == "__main__":
    main()
