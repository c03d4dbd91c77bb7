"""TRL's SFTTrainer for decoder-only models, with PEFT for LoRA, and Transformers' Seq2SeqTrainer for the others."""

import tempfile
from typing import Any

from common import load_model, load_tokenizer, read_task, timed
from datasets import Dataset


def sft_trainer(task: dict[str, Any], settings: dict[str, Any]) -> Any:
    from peft import LoraConfig
    from trl import SFTConfig, SFTTrainer

    rows = [
        {"input_ids": prompt + summary, "completion_mask": [0] * len(prompt) + [1] * len(summary)}
        for prompt, summary in task["examples"]
    ]
    # TRL has no weight between 0 and 1. Loss on every token is the same arithmetic.
    config = SFTConfig(completion_only_loss=task["doc_weight"] == 0, packing=task.get("packing", False), **settings)
    rank = task["lora_rank"]
    lora = LoraConfig("CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear") if rank else None
    return SFTTrainer(
        load_model(task),
        config,
        train_dataset=Dataset.from_list(rows),
        processing_class=load_tokenizer(task),
        peft_config=lora,
    )


def seq2seq_trainer(task: dict[str, Any], settings: dict[str, Any]) -> Any:
    from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

    rows = [{"input_ids": prompt, "labels": summary} for prompt, summary in task["examples"]]
    model = load_model(task)
    collator = DataCollatorForSeq2Seq(load_tokenizer(task), model)
    return Seq2SeqTrainer(model, Seq2SeqTrainingArguments(**settings), collator, Dataset.from_list(rows))


def main() -> None:
    task = read_task()
    with tempfile.TemporaryDirectory() as scratch:
        settings = {
            "output_dir": scratch,
            "num_train_epochs": 1,
            "per_device_train_batch_size": task["batch"],
            "gradient_accumulation_steps": max(1, 8 // task["batch"]) if not task.get("packing") else 2,
            "train_sampling_strategy": "group_by_length" if task["batch"] > 1 else "random",
            "learning_rate": task["lr"],
            "weight_decay": 0.01,
            "optim": "adamw_torch_fused",
            "bf16": task["precision"] == "bfloat16",
            "gradient_checkpointing": False,
            "use_cpu": True,
            "save_strategy": "no",
            "report_to": "none",
        }
        trainer = (seq2seq_trainer if task["has_encoder"] else sft_trainer)(task, settings)
        with timed():
            trainer.train()


if __name__ == "__main__":
    main()
