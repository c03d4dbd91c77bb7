"""Transformers' `generate`, on batches sorted by length."""

import torch
from common import load_model, load_tokenizer, read_task, timed


def main() -> None:
    task = read_task()
    model = load_model(task, dtype=getattr(torch, task["precision"])).eval()
    tokenizer = load_tokenizer(task)
    side = "right" if task["has_encoder"] else "left"
    prompts, size, new = sorted(task["prompts"], key=len), task["batch"], task["new_tokens"]
    with timed(), torch.inference_mode():
        for start in range(0, len(prompts), size):
            batch = tokenizer.pad({"input_ids": prompts[start : start + size]}, padding_side=side, return_tensors="pt")
            model.generate(
                **batch,
                do_sample=False,
                num_beams=1,
                no_repeat_ngram_size=0,
                min_new_tokens=new,
                max_new_tokens=new,
                pad_token_id=tokenizer.pad_token_id,
            )


if __name__ == "__main__":
    main()
