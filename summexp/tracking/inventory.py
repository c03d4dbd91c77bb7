"""What an experiment holds, and which of its models may go."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from summexp.errors import StoreUnavailableError, UserError
from summexp.tracking import tags
from summexp.tracking.best import choose_best, has_trained_run
from summexp.tracking.lookup import jobs_of
from summexp.tracking.records import Record, in_sweep_order
from summexp.tracking.store import Store

# isort: split
from mlflow.entities import ViewType


@dataclass(frozen=True)
class StoredRun:
    """A sweep, a job or a dataset's run, as `task=runs` lists it."""

    run_id: str
    name: str
    kind: str  # sweep, job or generate
    status: str
    started: float  # in seconds since the epoch
    parent: str | None
    size: int  # the bytes of its own files, with its model if it stores one
    model_run: str | None  # the run that stores its model; None if it has none, or that was freed
    freed: bool
    best: bool  # whether run=best gives it
    metrics: dict[str, float] = field(repr=False)
    validation: dict[str, float] = field(repr=False)  # means, by the metric's name


@dataclass(frozen=True)
class StoredWeights:
    """A model on disk."""

    run_id: str
    name: str
    size: int  # bytes
    kept_for: str  # why task=clean leaves it, or empty
    record: Record = field(repr=False, compare=False)


def list_runs(store: Store) -> list[StoredRun]:
    """Oldest first, each followed by its children. Deleted runs are left out."""
    records = _records(store, ViewType.ACTIVE_ONLY)
    ids, best = {record.id for record in records}, None
    by_parent = defaultdict(list)
    for record in records:
        by_parent[record.tags[tags.PARENT] if record.tags.get(tags.PARENT) in ids else None].append(record)
    with suppress(UserError):
        best = choose_best(store).record.id
    freed = {record.id for record in _records(store, ViewType.ALL, f"tags.`{tags.FREED}` != ''")}

    def listed(record: Record) -> StoredRun:
        owner = record.tags.get(tags.MODEL_RUN)
        return StoredRun(
            run_id=record.id,
            name=record.name,
            kind=record.tags[tags.KIND],
            status=record.status,
            started=record.started,
            parent=record.tags.get(tags.PARENT),
            size=record.size(),
            model_run=None if owner in freed else owner,
            freed=owner in freed,
            best=record.id == best,
            metrics=record.metrics,
            validation=record.validation_scores,
        )

    return [listed(each) for top in by_parent[None] for each in (top, *in_sweep_order(by_parent.get(top.id, [])))]


def list_models(store: Store, keep: Sequence[str], keep_best: bool) -> list[StoredWeights]:
    """The experiment's models, those of deleted and failed runs too. `keep` holds ids of runs or sweeps."""
    owners = [each for each in _records(store, ViewType.ALL) if each.params.get("task.name") == "train"]
    owners = [each for each in owners if each.has(tags.MODEL)]
    needs = list(_needs(store, keep, keep_best))
    return [
        StoredWeights(each.id, each.name, each.size(tags.MODEL), _first_reason(each, needs), each) for each in owners
    ]


def _first_reason(owner: Record, needs: Sequence[tuple[str, str]]) -> str:
    return next((reason for reference, reason in needs if owner.id in reference), "")


def _needs(store: Store, keep: Sequence[str], keep_best: bool) -> Iterator[tuple[str, str]]:
    """Text that names the runs whose models must stay, each with the reason."""
    if keep_best and has_trained_run(store):
        try:
            yield _uses(choose_best(store).record), "run=best"
        except StoreUnavailableError:
            raise
        except UserError as error:
            raise UserError(
                f"Nothing was removed, because run=best is unknown. Add clean.keep_best=false, and name the runs to "
                f"keep with clean.keep. {error}"
            ) from None
    for record in jobs_of(store, keep) if keep else ():
        yield _uses(record), "clean.keep"
    for version in store.pages(store.client.search_model_versions):
        yield f"{version.run_id} {version.source}", f"registered as {version.name}"
    for running in _records(store, ViewType.ACTIVE_ONLY, "attributes.status = 'RUNNING'"):
        if running.tags.get(tags.KIND) in ("sweep", "job"):
            for record in jobs_of(store, [running.id]):
                yield f"{record.id} {_uses(record)}", "still running"
    for experiment in store.pages(store.client.search_experiments):
        if experiment.experiment_id != store.experiment_id:
            for run in store.search(f"tags.`{tags.MODEL_RUN}` != ''", experiment_id=experiment.experiment_id):
                yield _uses(Record(store, run)), f"used in the experiment {experiment.name}"


def _uses(record: Record) -> str:
    """A LoRA adapter also needs the checkpoint that it was trained on, which may lie in another run's folder."""
    return f"{record.tags.get(tags.MODEL_RUN)} {record.params.get('model.checkpoint')}"


def _records(store: Store, view: int, where: str = f"tags.`{tags.KIND}` != ''") -> list[Record]:
    """summexp's own runs, oldest first."""
    return [Record(store, run) for run in reversed(store.search(where, view=view))]
