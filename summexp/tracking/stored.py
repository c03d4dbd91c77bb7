"""What the `run` setting stands for: a run's id, `best` or an exported folder."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from summexp.corpus.settings import local_path
from summexp.errors import UserError
from summexp.models.manifest import read_manifest
from summexp.models.settings import DecodeSettings
from summexp.tracking.settings import TrackingSettings

if TYPE_CHECKING:
    from summexp.tracking.records import Record

log = logging.getLogger(__name__)

BEST = "best"


@dataclass(frozen=True)
class StoredModel:
    folder: Path
    decode: DecodeSettings
    record: "Record | None"  # None for a folder, or when only the weights are needed


def is_in_store(run: str) -> bool:
    """Whether finding this model takes MLflow."""
    return run == BEST or (len(run) == 32 and run.isalnum() and not local_path(run).is_dir())


def find_model(run: str, tracking: TrackingSettings, decode_changes: dict[str, Any]) -> StoredModel:
    """The model with the decoding settings that it was scored with, but for `decode_changes`."""
    if is_in_store(run):
        from summexp.tracking.records import best_record, get_record
        from summexp.tracking.store import open_store

        store = open_store(tracking, create=False)
        record = best_record(store) if run == BEST else get_record(store, run)
        # A run that shares another's training has decoding settings of its own.
        folder, decode = record.model_folder(), DecodeSettings(**record.job["config"]["decode"])
        log.info("Using run %s (%s).", record.id, record.name)
    else:
        record, folder, decode = None, local_path(run), _exported_decoding(run)
    if unknown := decode_changes.keys() - vars(decode).keys():
        raise UserError(f"There is no decoding setting {min(unknown)!r}. Choose from: {', '.join(vars(decode))}.")
    decode = replace(decode, **decode_changes)
    decode.check()
    return StoredModel(folder, decode, record)


def _exported_decoding(run: str) -> DecodeSettings:
    if not run or not local_path(run).is_dir():
        raise UserError(
            f"There is no folder {run!r}. Set run to `best`, an exported folder or a run's 32-character id."
        )
    manifest = read_manifest(local_path(run))
    if manifest is None:
        raise UserError(
            f"{run} is not a folder written by task=export. To score or train another checkpoint, "
            "set model.checkpoint instead of run."
        )
    return manifest.decode
