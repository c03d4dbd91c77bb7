"""The descriptions that lead a reader through MLflow: from the experiment to a sweep, its report and its jobs."""

from collections.abc import Sequence
from functools import partial

from summexp.analysis.comparison import Comparison
from summexp.analysis.wording import score_text
from summexp.metrics.predictions import Line
from summexp.report.description import escape, markdown_description, markdown_samples
from summexp.report.predictions import headline
from summexp.report.samples import typical
from summexp.tracking import tags
from summexp.tracking.jobs import TrackedRun
from summexp.tracking.pages import curves_link, describe_experiment, describe_run, link
from summexp.tracking.records import Record
from summexp.tracking.store import Store

_LONGEST_LABEL = 40


def job_description(run: TrackedRun, lines: Sequence[Line], split: str, has_curves: bool) -> str:
    experiment = run.store.experiment_id
    parts = [f"**{headline(lines, split)}**", *_job_links(experiment, run.id, has_curves)]
    parts += [f"[Compare with the others]({link(experiment, run.parent, tags.REPORT)})"] if run.parent else []
    return f"{' · '.join(parts)}\n\n{markdown_samples(typical(lines, 'this run'))}"


def show_in_mlflow(store: Store, parent: Record, comparisons: Sequence[Comparison], jobs: str) -> None:
    """`parent` is a sweep or a single job that now holds its report, and `jobs` says what became of the jobs."""
    page, is_sweep = partial(link, parent.experiment_id), parent.tags[tags.KIND] == "sweep"
    report, ranking = f"[Open the report]({page(parent.id, tags.REPORT)})", markdown_description(comparisons, page)
    more = [escape(jobs.partition("\n")[0])]
    if not is_sweep:
        more = _job_links(parent.experiment_id, parent.id, tags.CURVE in parent.metrics)
    metrics, leader = {}, []
    if first := next((each for part in comparisons[:1] for each in part.ranking if not each.arm.baseline), None):
        metric = comparisons[0].metric
        mean = first.arm.means.get(metric.name)
        leader = [f"{metric.title} {score_text(mean, metric)} for {escape(first.arm.label[:_LONGEST_LABEL])}"]
        # Under a name of its own, so that a search for the best `test/rougeL` still finds a job.
        metrics = {f"best/{metric.name}": mean} if is_sweep and mean is not None else {}
    # MLflow shows only the start of a description until it is unfolded.
    describe_run(store, parent.id, f"{' · '.join([*leader, report, *more])}\n\n{ranking}", metrics)
    # Like run=best, the experiment's page stays with the latest sweep.
    if is_sweep or not store.search(f"tags.`{tags.KIND}` = 'sweep'", limit=1):
        latest = f"[Latest {'sweep' if is_sweep else 'job'}]({page(parent.id)})"
        describe_experiment(store, f"{' · '.join([*leader, report, latest])}\n\n{ranking}")


def _job_links(experiment_id: str | None, run_id: str, has_curves: bool) -> list[str]:
    summaries = f"[Read the summaries]({link(experiment_id, run_id, tags.PREDICTION_PAGE)})"
    return [summaries, *[f"[Learning curves]({curves_link(experiment_id, run_id)})"] * has_curves]
