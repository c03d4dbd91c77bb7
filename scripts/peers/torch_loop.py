"""A plain, tuned PyTorch loop: one example at a time, fused AdamW, and the head only where the weight is not zero."""

from typing import Any

import torch
from common import load_model, read_task, timed


def weighted_nll(model: Any, prompt: list[int], summary: list[int], doc_weight: float | None) -> torch.Tensor:
    if doc_weight is None:
        return model(input_ids=torch.tensor([prompt]), labels=torch.tensor([summary])).loss * len(summary)
    ids = torch.tensor(prompt + summary)
    weights = torch.tensor([doc_weight] * (len(prompt) - 1) + [1.0] * len(summary))
    first = 0 if doc_weight else len(prompt) - 1
    hidden = model.transformer(ids[None, :-1], use_cache=False).last_hidden_state[0, first:]
    nll = torch.nn.functional.cross_entropy(model.lm_head(hidden).float(), ids[first + 1 :], reduction="none")
    return nll @ weights[first:]


def main() -> None:
    task = read_task()
    model = load_model(task).train()
    doc_weight = None if task["has_encoder"] else task["doc_weight"]
    steps = [task["examples"][start : start + 8] for start in range(0, len(task["examples"]), 8)]
    optimizer = torch.optim.AdamW(model.parameters(), task["lr"], weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, len(steps))
    with timed():
        for step in steps:
            total = sum((doc_weight or 0) * (len(prompt) - 1) + len(summary) for prompt, summary in step)
            for prompt, summary in step:
                with torch.autocast("cpu", torch.bfloat16, enabled=task["precision"] == "bfloat16"):
                    loss = weighted_nll(model, prompt, summary, doc_weight) / total
                loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()


if __name__ == "__main__":
    main()
