"""Check the engine's loss on a GPU, and time its training and decoding beside Transformers'.

KERAS_BACKEND=jax python scripts/benchmark_gpu.py --peers-python PEERS/bin/python

Weights and tokens are random, so nothing is downloaded. PEERS needs Transformers and a CUDA build of PyTorch. Each
piece of work runs twice in one process, and only the first time includes compiling.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
os.environ.setdefault("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.4")  # JAX would leave the peer no memory

CONFIGS: dict[str, dict[str, Any]] = {
    "gpt2": {"model_type": "gpt2"},
    "t5": {"model_type": "t5", "decoder_start_token_id": 0},
    "bart": {
        "model_type": "bart",
        "d_model": 768,
        **{f"{stack}_layers": 6 for stack in ("encoder", "decoder")},
        **{f"{stack}_attention_heads": 12 for stack in ("encoder", "decoder")},
        **{f"{stack}_ffn_dim": 3072 for stack in ("encoder", "decoder")},
    },
    "smollm2": {
        "model_type": "llama",
        "vocab_size": 49152,
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "tie_word_embeddings": True,
    },
}
NEW_TOKENS, RATE = 48, 1e-4
TOLERANCE = {"float32": 2e-3, "bfloat16": 1e-2}  # of the loss; a GPU's float32 products keep only ten bits


def random_examples(count: int) -> list[list[list[int]]]:
    """As long as short chats and their summaries."""
    rng = np.random.default_rng(0)
    lengths = np.minimum(rng.lognormal((5.3, 3.4), 0.4, (count, 2)).astype(int), (800, 120))
    return [[rng.integers(3, 1000, size).tolist() for size in pair] for pair in lengths]


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def run_engine(folder: Path, task: dict[str, Any], expected_loss: float) -> dict[str, list[float]]:
    from summexp.engine.decoding import decode
    from summexp.engine.loss import total_weight
    from summexp.engine.runtime import KerasRuntime
    from summexp.engine.search import Search
    from summexp.engine.training import Training
    from summexp.models.checkpoints import resolve_checkpoint
    from summexp.models.prompts import Example
    from summexp.models.settings import DecodeSettings, TrainSettings

    (folder / "tokenizer.json").touch()  # the examples are tokens already
    checkpoint = resolve_checkpoint(folder)
    examples = [Example(*(np.array(ids, "int32") for ids in pair)) for pair in task["examples"]]
    doc_weight = 0.0 if checkpoint.architecture.has_encoder else 1.0
    for precision, tolerance in TOLERANCE.items():
        runtime = KerasRuntime(checkpoint, precision)
        loss = runtime.summed_nll(examples[:8], doc_weight > 0).sum() / total_weight(examples[:8], doc_weight)
        print(f"  loss in {precision}: {loss:.5f}; Transformers in float32: {expected_loss:.5f}", flush=True)
        assert abs(loss / expected_loss - 1) < tolerance, "the losses differ"
    settings = TrainSettings(1, task["batch"], RATE, precision="bfloat16", dropout=0, validations=0, save_every_s=1e9)
    results: dict[str, list[float]] = {"train": [], "decode": []}
    for _ in range(2):
        progress = Training(checkpoint, examples, [], settings, doc_weight, 0).run(
            folder, folder / "out", lambda *_: None
        )
        results["train"].append(progress.seconds)
    losses = [metrics["train/loss"] for metrics, _ in progress.points]
    print(f"  training took the loss from {losses[0]:.3f} to {losses[-1]:.3f}", flush=True)
    assert losses[-1] < losses[0], "the loss did not fall"
    prompts, plain = [example.prompt for example in examples[: task["documents"]]], DecodeSettings(clean=False)
    for _ in range(2):
        work = lambda: decode(runtime, prompts, lambda _: Search(plain, NEW_TOKENS, -1), plain, NEW_TOKENS)  # noqa: E731
        results["decode"].append(seconds_of(work))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", default=list(CONFIGS), choices=list(CONFIGS))
    parser.add_argument("--rows", type=int, default=2048)
    parser.add_argument("--documents", type=int, default=2048)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--peers-python", default=sys.executable)
    options = parser.parse_args()
    task = {"examples": random_examples(options.rows), "new_tokens": NEW_TOKENS, "lr": RATE}
    task |= {"batch": options.batch, "documents": min(options.documents, options.rows)}
    amounts = {"train": sum(len(p) + len(s) for p, s in task["examples"]), "decode": task["documents"]}
    for name in options.models:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            (folder / "out").mkdir()
            (folder / "task.json").write_text(json.dumps(task | {"config": CONFIGS[name]}), encoding="utf-8")
            subprocess.run([options.peers_python, ROOT / "scripts/peers/gpu_transformers.py", folder], check=True)
            theirs = json.loads((folder / "peer.json").read_bytes())
            ours = run_engine(folder, task, theirs["loss"])
        for work, unit in (("train", "tokens/s"), ("decode", "documents/s")):
            for label, own, other in zip(("first", "again"), ours[work], theirs[work], strict=True):
                rates = f"{amounts[work] / own:,.0f} {unit} in {own:.1f} s, Transformers {amounts[work] / other:,.0f}"
                print(f"  {work}, {label}: {rates} ({other / own:.2f}x)", flush=True)


if __name__ == "__main__":
    main()
