"""Made-up runs with known scores."""

from dataclasses import replace

import numpy as np

from summexp.analysis.results import FIXED_FAMILIES, RunResult

LEAD = {"model.name": "lead", "data.doc_type": "all"}
TEACHER = {"model.name": "teacher", "task": "evaluate"}
SCORED = ("rouge1", "rouge2", "rougeL", "rougeLsum", "repetition")


def column(name):
    return {"model.name": "column", "model.column": name}


def trained(model="gpt2", weight=1.0, doc_type="all", **more):
    family = "t5" if "t5" in model else "gpt2"
    return {
        "model.name": model,
        "model.checkpoint": f"hub/{model}",
        "task": "train",
        "train.lr": "0.0002" if family == "t5" else "5e-05",
        "train.epochs": "1",
        "data.doc_type": doc_type,
        "data.train_rows": doc_type.encode().hex().ljust(16, "0"),
        **({"loss.doc_weight": str(weight)} if family == "gpt2" else {}),
        **{key.replace("__", "."): str(value) for key, value in more.items()},
    }


def run(settings, scores, seed=0, types=("news", "chat", "email"), digest="d1" * 8, **fields):
    lines = [
        dict.fromkeys(SCORED, float(score))
        | {
            "id": f"r{place}",
            "doc_type": types[place % len(types)],
            "document": f"Document {place:05}",
            "reference": f"Reference {place}",
            "prediction": f"Summary {place} by {settings['model.name']}",
        }
        for place, score in enumerate(scores)
    ]
    name = settings["model.name"]
    family = name if name in FIXED_FAMILIES else "t5" if "t5" in name else "gpt2"
    curve = (
        [(step, 2 + 1 / (step + 1) - float(np.mean(scores))) for step in (0, 5, 10)] if "train.lr" in settings else []
    )
    run_id = f"{'-'.join(settings.values())}-{seed}"
    return RunResult(run_id, settings, seed, family, "test", digest, lines, curve, baseline=name == "lead", **fields)


def sweep(arms, seeds=3, rows=120, spread=0.001, **options):
    """`arms` are settings with their true mean, or with a true mean for each row. `spread` is between seeds."""
    rng = np.random.default_rng(0)
    difficulty = rng.normal(0, 0.05, rows)
    return [
        run(settings, mean + difficulty + rng.normal(0, 0.02, rows) + rng.normal(0, spread), seed, **options)
        for settings, mean in arms
        for seed in range(seeds if "train.lr" in settings else 1)
    ]


def study(seeds=3, **options):
    arms = [*((trained(weight=weight), 0.3) for weight in (1.0, 0.5, 0.0)), (trained("t5"), 0.4), (LEAD, 0.2)]
    return sweep(arms, seeds, **options)


def with_nll(results):
    """Each model's runs get a tokenizer, and a summary NLL that falls as ROUGE rises."""
    return [
        each
        if each.family in FIXED_FAMILIES
        else replace(
            each, tokenizer=each.family, lines=[line | {"summary_nll": 3 - line["rougeL"]} for line in each.lines]
        )
        for each in results
    ]
