"""Writes a stored model in one of the export formats, whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from summexp.config import flatten
from summexp.corpus.settings import as_list
from summexp.errors import UserError
from summexp.models.model import Model
from summexp.models.tensors import read_tensors, write_tensors
from summexp.report.model_card import write_model_card
from summexp.tracking.stored import StoredModel

_MARK = "UNFINISHED"


def export(stored: StoredModel, kind: str, target: Path) -> None:
    if stored.model.checkpoint.is_int8:
        raise UserError(
            "An int8 export has lost the weights that an export needs. Set run to the run that it came from."
        )
    model = replace(stored.model, manifest=replace(stored.model.manifest, base=None))  # any adapter is merged
    with _building(target) as folder:
        {"huggingface": _write_huggingface, "keras": _write_keras, "int8": _write_int8}[kind](model, folder)
        stored.trained_on().write(folder)
        write_model_card(folder, kind, model, *_provenance(stored))


def _write_huggingface(model: Model, folder: Path) -> None:
    write_tensors(model.checkpoint, read_tensors(model.checkpoint), folder)
    model.write_settings(folder, for_transformers=True)


def _write_keras(model: Model, folder: Path) -> None:
    from summexp.engine.backbone import write_preset

    write_preset(model.checkpoint, folder)
    # KerasHub would take a tokenizer.json beside the preset for a description of one of its own tokenizers.
    (folder / "tokenizer").mkdir()
    model.tokenizer.save(folder / "tokenizer", for_transformers=True)


def _write_int8(model: Model, folder: Path) -> None:
    from summexp.engine.int8_export import write_int8
    from summexp.tracking.mlflow_model import describe_model

    write_int8(model.checkpoint, folder)
    model.decoding_with(replace(model.manifest.decode, precision="int8")).write_settings(folder)
    (folder / "generation_config.json").unlink()
    describe_model(folder, None, "int8", ".")


@contextmanager
def _building(target: Path) -> Iterator[Path]:
    """A folder beside the target, in plain sight. If a kill leaves it behind, the next export there replaces it."""
    folder = target.with_name(f"{target.name}.partial")
    if (folder / _MARK).exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    try:
        (folder / _MARK).touch()
        yield folder
        (folder / _MARK).unlink()
        if target.exists():  # it is empty, and may be a mount or the working folder
            for file in folder.iterdir():
                shutil.move(file, target / file.name)
        else:
            folder.rename(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _provenance(stored: StoredModel) -> tuple[str | None, dict[str, dict[str, Any]]]:
    """The Hub id of the base model, and the card's sections. A card gets published, so it has no paths."""
    decoding = flatten(stored.model.manifest.decode, "decode")
    if stored.record is None:
        return None, {"Settings": decoding}
    scored, trained = stored.record, stored.record.model_record()
    config, settings = trained.job["config"], trained.job["settings"]
    base = config["model"]["checkpoint"]
    from_hub = len(settings["model.revision"]) == 40  # a commit; a folder's digest is longer
    return base if from_hub else None, {
        "Training data": _data(trained.job) | {"rows": int(trained.metrics["train/rows"])},
        "Settings": {
            "model.checkpoint": base if from_hub else Path(base).name,
            "model.revision": settings["model.revision"],
            "seed": config["seed"],
            **{key: value for key, value in settings.items() if key.startswith(("train.", "loss."))},
            **decoding,
        },
        "Scores": {
            "data": _data(scored.job)["source"],
            "decode": scored.job["config"]["decode"],
            "precision": scored.job["settings"].get("eval.precision"),
            **{
                key: round(value, 4)
                for key, value in sorted(scored.metrics.items())
                if key.startswith(("test/", "validation/"))
                and ("rouge" in key or key.endswith(("/rows", "/faithfulness")))
            },
        },
    }


def _data(job: dict[str, Any]) -> dict[str, Any]:
    data = job["config"]["data"]
    names = ", ".join(Path(path).name for path in as_list(data["path"]))
    return {
        "source": names or "summexp's starter set (model-written, fictional and small)",
        "doc_type": data["doc_type"],
        "digest": job["settings"].get("data.train_rows"),
    }
