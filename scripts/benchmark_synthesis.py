"""Times `task=generate` against the stand-in server, through the real SDKs, and `task=inspect` on what it wrote.

    python scripts/benchmark_synthesis.py --rows 11000 110000              time and memory
    python scripts/benchmark_synthesis.py --rows 700 --rpm 1000 --latency 1   how closely the limit is held
    python scripts/benchmark_synthesis.py --rows 2000 --curator PYTHON     against bespokelabs-curator, installed there

Request rates are those that the server saw, from its first request to its last.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
from pathlib import Path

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


def measure(label: str, command: list[str], address: str) -> None:
    from tests.synthesis.standin import most_in_window

    with tempfile.TemporaryDirectory() as folder:
        usage = run_process(command, Path(folder), ENVIRONMENT)
        dataset = Path(folder, "data/generated/dataset.csv")
        inspect = [sys.executable, ROOT / "run.py", "task=inspect", f"data.path={dataset}"]
        inspecting = run_process(inspect, Path(folder), ENVIRONMENT) if dataset.exists() else None
    with urllib.request.urlopen(f"{address}/times") as response:
        times = json.load(response)
    rate = (len(times) - 1) / (times[-1] - times[0])
    print(
        f"{label}: {describe(usage)}, {len(times):,} requests at {rate:,.1f}/s ({rate * 60:,.0f}/min), "
        f"at most {most_in_window(times, 60):,} in a minute",
        flush=True,
    )
    if inspecting:
        print(f"  task=inspect: {describe(inspecting)}", flush=True)


def describe(usage: Usage) -> str:
    return f"{usage.seconds:.1f} s ({usage.cpu_seconds:.1f} s of CPU), {usage.peak_gb * 1000:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[11_000])
    parser.add_argument("--teachers", nargs="*", default=["gemini", "openai_compatible"])
    parser.add_argument("--rpm", type=int, default=0)
    parser.add_argument("--latency", default="0")
    parser.add_argument("--faults", default="0", help="the share of faulty replies")
    parser.add_argument("--curator", metavar="PYTHON")
    parser.add_argument("--curator-concurrency", type=int, default=64)
    parser.add_argument("--as-curator", metavar="URL", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_curator:
        run_curator(options.as_curator, options.rows[0], options.curator_concurrency)
        return

    sys.path.insert(0, str(ROOT))  # the stand-in is not part of the installed package
    serve = [sys.executable, "-m", "tests.synthesis.standin", "--latency", options.latency, "--faults", options.faults]
    with subprocess.Popen(serve, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().strip()
            assert address, "the stand-in did not start"
            for rows in options.rows:
                for teacher in options.teachers:
                    url = address if teacher == "gemini" else f"{address}/v1"
                    command = [sys.executable, str(ROOT / "run.py"), "task=generate", f"generate.rows={rows}"]
                    command += [f"teacher={teacher}", f"teacher.base_url={url}", "teacher.model=standin"]
                    command += [f"teacher.rpm={options.rpm}", f"teacher.timeout={float(options.latency) + 3}"]
                    measure(f"{teacher}, {rows:,} rows", command, address)
                if options.curator:
                    command = [options.curator, str(Path(__file__).resolve()), "--as-curator", f"{address}/v1"]
                    command += ["--rows", str(rows), "--curator-concurrency", str(options.curator_concurrency)]
                    measure(f"curator, {rows:,} rows", command, address)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
