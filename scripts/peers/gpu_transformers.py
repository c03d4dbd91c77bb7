"""Transformers' side of scripts/benchmark_gpu.py: it makes the random checkpoint, then trains and decodes with it."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, GenerationConfig

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def padded(sequences: list[list[int]], value: int, left: bool = False) -> torch.Tensor:
    width = max(map(len, sequences))
    rows = [[value] * (width - len(s)) + s if left else s + [value] * (width - len(s)) for s in sequences]
    return torch.tensor(rows, device=DEVICE)


def loss_of(model: Any, batch: list[list[list[int]]]) -> torch.Tensor:
    if model.config.is_encoder_decoder:
        inputs, labels = [prompt for prompt, _ in batch], [summary for _, summary in batch]
    else:
        inputs = labels = [prompt + summary for prompt, summary in batch]
    # With padding on the right, a causal model needs no mask, and attends faster without one.
    mask = padded([[1] * len(ids) for ids in inputs], 0) if model.config.is_encoder_decoder else None
    return model(padded(inputs, 0), attention_mask=mask, labels=padded(labels, -100), use_cache=False).loss


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    torch.accelerator.synchronize() if DEVICE == "cuda" else None
    return time.perf_counter() - started


def main() -> None:
    folder = Path(sys.argv[1])
    task = json.loads((folder / "task.json").read_bytes())
    config = AutoConfig.for_model(**task["config"])
    kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    torch.manual_seed(0)
    model = kind.from_config(config).to(DEVICE).eval()  # which also turns dropout off, as summexp's is
    model.save_pretrained(folder)
    with torch.no_grad():
        results: dict[str, Any] = {"loss": loss_of(model, task["examples"][:8]).item()}
    optimizer, size = torch.optim.AdamW(model.parameters(), task["lr"], fused=True), task["batch"]
    losses = []

    def train(examples: list[Any]) -> None:
        for start in range(0, len(examples), size):
            with torch.autocast(DEVICE, torch.bfloat16):
                loss = loss_of(model, examples[start : start + size])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())

    results["train"] = [seconds_of(lambda: train(task["examples"])) for _ in range(2)]
    model, new = model.to(torch.bfloat16), task["new_tokens"]
    prompts = sorted((prompt for prompt, _ in task["examples"][: task["documents"]]), key=len)
    start_id = getattr(config, "decoder_start_token_id", None)
    model.generation_config = GenerationConfig(max_new_tokens=new, pad_token_id=0, decoder_start_token_id=start_id)

    def generate(size: int) -> None:
        for batch in (prompts[start : start + size] for start in range(0, len(prompts), size)):
            left = not config.is_encoder_decoder
            model.generate(padded(batch, 0, left), attention_mask=padded([[1] * len(p) for p in batch], 0, left))

    with torch.inference_mode():
        times = {size: seconds_of(lambda size=size: generate(size)) for size in (256, 512, 1024)}  # type: ignore[misc]
        best = min(times, key=times.__getitem__)
        results["decode"] = [times[best], seconds_of(lambda: generate(best))]
    (folder / "peer.json").write_text(json.dumps(results), encoding="utf-8")


if __name__ == "__main__":
    main()
