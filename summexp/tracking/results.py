"""Stored runs as a comparison takes them."""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress

from summexp.analysis.factors import EARLIER, VERSION
from summexp.analysis.results import RunResult
from summexp.corpus.reading import describe_source
from summexp.corpus.settings import DataSettings
from summexp.errors import UserError
from summexp.tracking import tags
from summexp.tracking.best import Choice, choose_best
from summexp.tracking.records import Record, get_record
from summexp.tracking.store import Store


def results_of(store: Store, records: Sequence[Record]) -> list[RunResult]:
    """Of the finished ones."""
    best = None
    with suppress(UserError):
        best = choose_best(store)
    parent_ids = {record.tags[tags.PARENT] for record in records if tags.PARENT in record.tags}
    parents = {run_id: get_record(store, run_id, must_exist=False) for run_id in parent_ids}
    finished = [record for record in records if record.finished]
    return [_result(each, parents.get(each.tags.get(tags.PARENT, "")) or each, best) for each in finished]


def _result(record: Record, command_run: Record, best: Choice | None) -> RunResult:
    job, trained = record.job, record.metrics
    if record.tags.get(tags.MODEL_RUN, record.id) != record.id:
        with suppress(UserError):
            trained = record.model_record().metrics
    return RunResult(
        run_id=record.id,
        settings=_settings(record),
        seed=job["seed"],
        family=job["family"],
        split=job["split"],
        rows_digest=job["rows_digest"],
        lines=record.lines(tags.PREDICTIONS),
        curve=record.curve() if job["settings"].get("task") == "train" else [],
        baseline=job["family"] == "lead",
        axes=tuple(job.get("axes", ())),
        weights=job.get("weights", record.tags.get(tags.MODEL_RUN, "")),
        tokenizer=job.get("tokenizer", ""),
        validation_scores=record.validation_scores,
        chosen=bool(best and best.record.id == record.id),
        chosen_by=(best and best.metric) or "rougeL",
        train_seconds=trained.get("train/seconds"),
        train_rows=int(trained["train/rows"]) if "train/rows" in trained else None,
        row_limit=job["config"].get("eval", {}).get("max_rows"),
        rescored=job["config"].get("run") is not None,
        source=describe_source(DataSettings(path=job["config"]["data"]["path"])),
        command=_command(command_run),
        started=command_run.started,
    )


def _settings(record: Record) -> dict[str, str]:
    """Format 1 did not name its version or its decoding, which was what is now called plain."""
    is_earlier = record.tags.get(tags.FORMAT) == "1" and record.job["family"] != "lead"
    return ({VERSION: EARLIER, "decode.name": "plain"} if is_earlier else {}) | record.job["settings"]


def _command(record: Record) -> tuple[str, ...]:
    if tags.COMMAND in record.tags:
        with suppress(ValueError):  # a very long one was cut
            return tuple(json.loads(record.tags[tags.COMMAND]))
    # Version 1 kept a sweep's overrides in one line.
    with suppress(ValueError):
        return tuple(shlex.split(record.params.get("overrides", "")))
    return ()
