"""The run that `run=best` stands for."""

from dataclasses import dataclass

from summexp.analysis.best import best_place
from summexp.errors import UserError
from summexp.metrics.registry import METRICS
from summexp.tracking import tags
from summexp.tracking.lookup import FINISHED
from summexp.tracking.records import Record, children, get_record
from summexp.tracking.store import Store

_TRAINED = f"tags.`{tags.MODEL_RUN}` != '' and params.`task.name` = 'train' and {FINISHED}"


@dataclass(frozen=True)
class Choice:
    record: Record
    warnings: list[str]
    metric: str | None = None  # what chose it, if there was a choice

    def __str__(self) -> str:
        named = f"run {self.record.id} ({self.record.name})"
        if self.metric is None:
            return named
        score = self.record.validation_scores[self.metric]
        return f"{named}, the latest sweep's best by validation {METRICS[self.metric].title} ({score:.3f})"


def has_trained_run(store: Store) -> bool:
    return bool(store.search(_TRAINED, limit=1))


def choose_best(store: Store) -> Choice:
    """The latest sweep's best trained run on validation rows. Before any sweep, the latest trained run."""
    newest = [Record(store, run) for run in store.search(_TRAINED, limit=1)]
    if not newest:
        raise UserError(
            f"run=best needs a trained model, and the experiment {store.experiment!r} has none. "
            "Train one, or check tracking.experiment and tracking.uri."
        )
    latest = store.search(f"{_TRAINED} and tags.`{tags.PARENT}` != ''", limit=1)
    if not latest:
        return Choice(newest[0], [])
    sweep = get_record(store, latest[0].data.tags[tags.PARENT], must_exist=False)
    if sweep is None or sweep.is_deleted:
        raise UserError(
            "The latest trained runs belong to a sweep that was deleted. Delete its jobs too, restore it with "
            "`mlflow runs restore`, or set run to a run's id."
        )
    jobs = children(store, sweep)
    records = [
        each for each in jobs if each.finished and tags.MODEL_RUN in each.tags and each.params["task.name"] == "train"
    ]
    warnings = []
    if tags.PARENT not in newest[0].tags:
        warnings.append(
            f"run=best comes from the latest sweep. A newer model is run={newest[0].id} ({newest[0].name})."
        )
    if sweep.status != "FINISHED":
        state = {"KILLED": "was interrupted", "FAILED": "had a failure"}.get(sweep.status, "is still running")
        done = sum(each.finished and tags.BASELINE not in each.tags for each in jobs)
        warnings.append(
            f"The latest sweep {state}: run=best is the best of {done} of its {sweep.params.get('jobs')} jobs."
        )
    return Choice(records[0], warnings) if len(records) == 1 else _by_validation(records, warnings)


def _by_validation(records: list[Record], warnings: list[str]) -> Choice:
    """By the metric that the sweep compared, where that can rank all of these runs, and otherwise by ROUGE-L."""
    name = records[0].job["config"]["compare"]["metric"]
    same_tokens = name != "summary_nll" or len({record.job.get("tokenizer") for record in records}) == 1
    has_values = all(name in record.validation_scores for record in records)
    metric = METRICS[name if same_tokens and has_values and METRICS[name].higher_is_better is not None else "rougeL"]
    same_rows = len({record.tags.get(tags.VALIDATION_ROWS) for record in records}) == 1
    if not same_rows or any(metric.name not in record.validation_scores for record in records):
        choices = "".join(f"\n  run={record.id}  {record.name}" for record in records)
        raise UserError(f"The latest sweep's runs share no validation rows, so none is best. Choose one:{choices}")
    runs = [
        (frozenset(each.job["settings"].items()), each.job["seed"], each.validation_scores[metric.name])
        for each in records
    ]
    return Choice(records[best_place(runs, bool(metric.higher_is_better))], warnings, metric.name)
