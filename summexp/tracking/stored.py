"""What the `run` setting stands for: a run's id, `best` or an exported folder."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from summexp.corpus.settings import local_path
from summexp.errors import UserError
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.manifest import MANIFEST_FILE, stored_decoding
from summexp.models.model import Model
from summexp.tracking import tags
from summexp.tracking.settings import TrackingSettings

if TYPE_CHECKING:
    from summexp.corpus.trained_on import TrainedOn
    from summexp.tracking.records import Record

log = logging.getLogger(__name__)

BEST = "best"


@dataclass(frozen=True)
class StoredModel:
    model: Model
    record: "Record | None"  # None for a folder

    def trained_on(self) -> "TrainedOn":
        from summexp.corpus.trained_on import TrainedOn

        found = TrainedOn.read(self.model.checkpoint.folder)
        if self.record and (owner := self.record.model_record()).has(tags.EXACT_PRINTS):
            found |= TrainedOn.from_exact(owner.artifact(tags.EXACT_PRINTS).read_text(encoding="utf-8").split())
        return found


def find_model(
    run: str,
    tracking: TrackingSettings,
    decode_changes: dict[str, Any],
    template: str | None = None,
    max_tokens: int | None = None,
) -> StoredModel:
    """The model with the settings that it was scored with, but for the changes that are given."""
    is_id = len(run) == 32 and run.isalnum() and not local_path(run).is_dir()
    record = _find_record(run, tracking) if run == BEST or is_id else None
    checkpoint = resolve_checkpoint(record.model_folder() if record else _exported_folder(run))
    assert checkpoint.manifest
    decode = checkpoint.manifest.decode
    if record:  # a run that shares another's model has settings of its own
        made = record.job["config"]
        decode = stored_decoding(made["decode"])
        template, max_tokens = template or made["model"].get("template"), max_tokens or made["model"]["max_tokens"]
    if unknown := decode_changes.keys() - vars(decode).keys():
        raise UserError(f"There is no decoding setting {min(unknown)!r}. Choose from: {', '.join(vars(decode))}.")
    decode = replace(decode, **decode_changes)
    decode.check()
    return StoredModel(Model.of(checkpoint, template, max_tokens).decoding_with(decode), record)


def _find_record(run: str, tracking: TrackingSettings) -> "Record":
    from summexp.tracking.best import Choice, choose_best
    from summexp.tracking.records import get_record
    from summexp.tracking.store import open_store

    store = open_store(tracking, create=False)
    choice = choose_best(store) if run == BEST else Choice(get_record(store, run), [])
    log.info("Using %s.", choice)
    for warning in choice.warnings:
        log.warning("%s", warning)
    return choice.record


def _exported_folder(run: str) -> Path:
    folder = local_path(run)
    if not run or not folder.is_dir():
        raise UserError(
            f"There is no folder {run!r}. Set run to `best`, an exported folder or a run's 32-character id."
        )
    if not (folder / MANIFEST_FILE).exists():
        raise UserError(
            f"{run} is not a folder that task=export wrote in the format huggingface or int8. To score or train "
            "another checkpoint, set model.checkpoint instead of run."
        )
    return folder
