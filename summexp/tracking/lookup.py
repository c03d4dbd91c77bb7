"""Finds the runs that hold a stage's result, and the runs that a name stands for."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from summexp.errors import StoreUnavailableError, UserError
from summexp.tracking import tags
from summexp.tracking.records import Record, children, get_record
from summexp.tracking.store import Store

log = logging.getLogger(__name__)

FINISHED = "attributes.status = 'FINISHED'"


def find_stage(store: Store, sweep_id: str | None, key: str) -> Record | None:
    """The latest finished run that still holds the stage's result, in one sweep or in any."""
    return _find(store, f"tags.`{tags.STAGES}` LIKE '%{key}%'", sweep_id, key)


def find_training(store: Store, sweep_id: str | None, key: str) -> Record | None:
    """The latest finished run that still stores the weights of this training."""
    return _find(store, f"tags.`{tags.TRAINING_ID}` = '{key}'", sweep_id, key, needs_weights=True)


def _find(store: Store, where: str, sweep_id: str | None, key: str, needs_weights: bool = False) -> Record | None:
    """While the store is away nothing is found, and the job does the work itself."""
    where += f" and {FINISHED}" + (f" and tags.`{tags.PARENT}` = '{sweep_id}'" if sweep_id else "")
    with suppress(StoreUnavailableError):
        records = [Record(store, run) for run in store.search(where, limit=5)]
        for record in records:
            if record.has(tags.STAGE_RESULTS) and key in record.stages and (not needs_weights or record.has_weights()):
                return record
        if needs_weights and records and tags.FREED in records[0].tags:
            log.info("task=clean removed the model that run %s trained, so it is trained again.", records[0].id)
    return None


def jobs_of(store: Store, run_ids: Sequence[str]) -> list[Record]:
    """The jobs that these ids stand for, each a sweep or a job with its baseline. No ids mean the latest sweep."""
    if not run_ids:
        run_ids = [run.info.run_id for run in store.search(f"tags.`{tags.KIND}` = 'sweep'", limit=1)]
    if not run_ids:
        raise UserError(
            f"The experiment {store.experiment!r} has no sweep. Run one with -m, or set compare.runs=ID,ID."
        )
    jobs = []
    for record in (get_record(store, run_id) for run_id in run_ids):
        if record.tags.get(tags.KIND) not in ("sweep", "job"):
            raise UserError(f"Run {record.id} ({record.name}) is neither a sweep nor a scored model.")
        jobs += [*([record] if record.tags[tags.KIND] == "job" else []), *children(store, record)]
    return jobs
