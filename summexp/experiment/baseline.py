"""Adds the lead baseline beside finished jobs, on the very rows that they were scored on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from summexp.config import TaskSettings, typed_config
from summexp.corpus.selection import digest
from summexp.errors import StoreUnavailableError, UserError, is_disk_full
from summexp.experiment.plan import plan_without_model
from summexp.experiment.recording import Placement, record_job
from summexp.experiment.rows import choose_rows
from summexp.models.settings import ModelSettings
from summexp.tracking import tags
from summexp.tracking.pages import BASELINE_COLOUR
from summexp.tracking.records import Record
from summexp.tracking.settings import TrackingSettings

log = logging.getLogger(__name__)


def add_baselines(jobs: Sequence[Record], tracking: TrackingSettings, parent: str, folder: Path) -> None:
    """Adds a lead baseline for each set of scored rows that has none."""
    finished = [record for record in jobs if record.finished]
    covered = {record.job["rows_digest"] for record in finished if record.job["family"] == "lead"}
    # Training rows set the lead's length, so a job that trained on the mix is the best model for it.
    for record in sorted(finished, key=lambda record: record.job["settings"].get("data.doc_type") != "all"):
        if record.job["rows_digest"] not in covered:
            covered.add(record.job["rows_digest"])
            marks = [(tags.BASELINE, "true"), (tags.COLOUR, BASELINE_COLOUR)]
            place = Placement("lead", "lead", folder / f"lead-{len(covered)}", parent, tags=marks)
            try:
                _add_baseline(record, tracking, place)
            except StoreUnavailableError:
                raise
            except UserError as error:
                if is_disk_full(error):
                    raise
                log.warning("The report goes without this baseline. %s", error)


def _add_baseline(beside: Record, tracking: TrackingSettings, place: Placement) -> None:
    config = replace(
        typed_config(beside.job["config"] | {"model": {}}),
        task=TaskSettings("evaluate"),
        model=ModelSettings(name="lead", family="lead"),
        run=None,
        tracking=tracking,
    )
    rows, split = choose_rows(config), config.eval.split
    # The job left out any rows that its model had been trained on before.
    documents = {line["document"] for line in beside.lines(tags.PREDICTIONS)}
    scored = [row for row in rows.scored[split] if row.document in documents]
    if digest(scored) != beside.job["rows_digest"]:
        raise UserError("The data changed while the job ran.")
    record_job(plan_without_model(config, replace(rows, scored={split: scored})), place)
