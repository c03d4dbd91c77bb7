"""What a job's run says about the job: its parameters, and the settings by which a comparison groups it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from summexp.analysis.factors import FITTED_CAP, VERSION, join_types
from summexp.config import flatten
from summexp.corpus.selection import digest, doc_types, label_key
from summexp.corpus.settings import as_list
from summexp.experiment.plan import Plan
from summexp.experiment.predict import PredictInputs, System
from summexp.experiment.train import TrainInputs

_SECTIONS = ("task", "seed", "run", "data", "model", "loss", "train", "eval", "decode")
# The effective setting that each group or key on the command line changes, where that has another name.
_AXES = {
    "model": "model.name",
    "model.checkpoint": "model.name",
    "model.column": "model.name",
    "model.lr": "train.lr",
    "loss": "loss.doc_weight",
    "decode": "decode.name",
    "decode.precision": "eval.precision",
    "doc_type": "data.doc_type",
}


def axes_of(swept_keys: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(_AXES.get(key, key) for key in swept_keys if key != "seed"))


def params_of(plan: Plan) -> dict[str, Any]:
    params = flatten({name: values for name, values in asdict(plan.config).items() if name in _SECTIONS})
    params |= {"doc_type.name": plan.config.doc_type.name, "data.digest": plan.rows.digest}
    return params | ({"model.revision": plan.system.weights} if plan.system else {})


def job_file(plan: Plan, label: str, axes: Sequence[str]) -> dict[str, Any]:
    """The content of job.json."""
    config, system = plan.config, plan.system
    unrelated = ("teacher", "generate", "doc_type", "tracking")
    return {
        "config": {name: values for name, values in asdict(config).items() if name not in unrelated},
        "settings": {key: str(value) for key, value in _arm_settings(plan, label).items()},
        "axes": list(axes),
        "seed": config.seed,
        "family": config.model.family,
        "weights": plan.trainer.weights if plan.trainer else system.weights if system else "",
        "tokenizer": system.model.tokenizer.digest if system else "",
        "split": config.eval.split,
        "rows_digest": digest(plan.rows.scored[config.eval.split]),
    }


def _arm_settings(plan: Plan, label: str) -> dict[str, Any]:
    """The settings that take effect, without the seed. Runs that agree on them are one arm of a comparison."""
    config, system = plan.config, plan.system
    settings: dict[str, Any] = {"model.name": label}
    if plan.trainer or config.model.family == "lead":
        settings |= {
            "data.path": ",".join(as_list(config.data.path)) or "starter",
            "data.doc_type": _trained_types(plan),
            "data.max_train_rows": config.data.max_train_rows,
            "data.train_rows": digest(plan.rows.train),
        }
    if system is None:
        assert isinstance(plan.job.subject, System)
        return settings | plan.job.subject.settings
    manifest = system.model.manifest
    settings |= {
        "task": "stored" if plan.scores_stored_model else config.task.name,
        "model.checkpoint": config.model.checkpoint,
        "model.revision": system.weights,
    }
    if plan.trainer:
        settings |= {key: value for key, value in flatten(config.train, "train").items() if key != "train.save_every_s"}
        settings |= {} if system.model.prompter.has_encoder else {"loss.doc_weight": config.loss.doc_weight}
    elif plan.stored and plan.stored.record:
        settings |= {key: value for key, value in plan.stored.record.job["settings"].items() if key != "code"}
    settings |= flatten(manifest.decode, "decode") | {
        "model.template": manifest.template,
        "model.max_tokens": manifest.max_tokens,
        "eval.precision": system.precision,
        VERSION: f"{TrainInputs.VERSION}.{PredictInputs.VERSION}",
    }
    del settings["decode.precision"]
    settings.pop(FITTED_CAP, None)
    if manifest.decode.max_new_tokens is None:
        settings[FITTED_CAP] = manifest.cap(manifest.decode)
    return settings


def _trained_types(plan: Plan) -> str:
    """As the data spells them, however they were typed."""
    typed = set(map(label_key, as_list(plan.config.data.doc_type)))
    return join_types(doc_types(plan.rows.train)) if typed and "all" not in typed else "all"
