"""Write a stored model as a Hugging Face folder."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from summexp.config import Config, flatten
from summexp.corpus.settings import as_list, local_path
from summexp.errors import UserError
from summexp.experiment.chosen import chosen_model
from summexp.models.manifest import read_manifest, write_decode_settings
from summexp.report.model_card import write_model_card
from summexp.tracking.stored import StoredModel


def run(config: Config) -> None:
    if not config.output:
        raise UserError("task=export needs a folder to write. Add output=FOLDER.")
    target = local_path(config.output).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"output={config.output} exists and is not an empty folder. Name a new folder.")
    stored = chosen_model(config)
    target.parent.mkdir(parents=True, exist_ok=True)
    # Built beside its place and then moved, so that a failure leaves no half-written model.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export-") as scratch:
        folder = Path(shutil.copytree(stored.folder, Path(scratch, "model"), copy_function=shutil.copyfile))
        write_decode_settings(folder, stored.decode)
        if stored.record:
            _write_card(folder, stored)
        target.mkdir(exist_ok=True)
        for file in folder.iterdir():
            file.replace(target / file.name)
    print(f"Exported to {target}")


def _write_card(folder: Path, stored: StoredModel) -> None:
    manifest, scored = read_manifest(folder), stored.record
    assert manifest and scored
    trained = scored.model_record()
    config = trained.job["config"]
    base = config["model"]["checkpoint"]
    from_hub = len(trained.job["settings"]["model.revision"]) == 40  # a commit; a folder's digest is longer
    settings = {key: value for key, value in trained.job["settings"].items() if key.startswith(("train.", "loss."))}
    sections: dict[str, dict[str, Any]] = {
        "Training data": _data(trained.job) | {"rows": int(trained.metrics["train/rows"])},
        "Settings": {
            # A card gets published, so it names files and folders without the paths to them.
            "model.checkpoint": base if from_hub else Path(base).name,
            "model.revision": trained.job["settings"]["model.revision"],
            "seed": config["seed"],
            **settings,
            **flatten(stored.decode, "decode"),
        },
        "Scores": {
            "data": _data(scored.job)["source"],
            "decode": scored.job["config"]["decode"],
            **{
                key: round(value, 4)
                for key, value in sorted(scored.metrics.items())
                if key.startswith(("test/", "validation/")) and ("rouge" in key or key.endswith("/rows"))
            },
        },
    }
    write_model_card(
        folder, manifest.family, manifest.template, manifest.max_tokens, base if from_hub else None, sections
    )


def _data(job: dict[str, Any]) -> dict[str, Any]:
    data = job["config"]["data"]
    names = ", ".join(Path(path).name for path in as_list(data["path"]))
    return {
        "source": names or "summexp's starter set (model-written, fictional and small)",
        "doc_type": data["doc_type"],
        "digest": job["settings"].get("data.train_rows"),
    }
