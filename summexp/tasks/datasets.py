"""What `task=generate` and `task=label` share: the MLflow run, the card, and the closing lines."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from summexp.config import Config, flatten
from summexp.corpus.rows import Row
from summexp.corpus.splitting import split_rows
from summexp.errors import UserError
from summexp.synthesis.folder import DATASET_FILE, REJECTIONS_FILE
from summexp.synthesis.prices import dollars
from summexp.synthesis.result import Result
from summexp.terminal import show

if TYPE_CHECKING:
    from summexp.tracking.jobs import TrackedRun


@contextmanager
def tracked_dataset(config: Config, name: str, settings: Mapping[str, Any]) -> Iterator["TrackedRun"]:
    # MLflow takes seconds to import, which a dry run should not wait for.
    from summexp.tracking.jobs import tracked_job

    params = flatten({"teacher": config.teacher, **settings})
    with tracked_job(config.tracking, f"{name} by {config.teacher.model}", params) as tracked:
        yield tracked


def log_result(tracked: "TrackedRun", result: Result, made: int, seconds: float) -> None:
    counts = {"rows": made, "seconds": seconds, "rejected": len(result.rejections), **asdict(result.usage)}
    counts |= {f"rejected_{reason}": count for reason, count in result.rejection_counts().items()}
    tracked.log_metrics({f"generate/{name}": value for name, value in counts.items() if value is not None})


def publish(
    tracked: "TrackedRun", rows: Sequence[Row], folder: Path, result: Result, provenance: dict[str, Any]
) -> None:
    """Write the card of the dataset in `folder`, and attach it to the run."""
    from summexp.corpus.statistics import describe
    from summexp.report.dataset_card import STATS_FILE, write_card

    cost: dict[str, Any] = {"usd": "no price is known"}
    if prices := result.prices:
        cost = {
            "usd": round(result.usage.total_cost_usd or 0, 4),
            "usd_in_last_run": round(result.usage.cost_usd or 0, 4),
            "usd_per_million_tokens": {"input": prices.input, "output": prices.output},
            "source": prices.source,
        }
    page = write_card(describe(rows), folder, provenance | {"rejections": result.rejection_counts(), "cost": cost})
    tracked.log_artifact(page)
    tracked.log_artifact(folder / STATS_FILE)
    tracked.set_tags({"dataset": (folder / DATASET_FILE).resolve()})
    show(f"Dataset:  {folder / DATASET_FILE} ({len(rows):,} rows)\nCard:     {page}")


def print_spending(result: Result, folder: Path) -> None:
    usage = result.usage
    if usage.replies or usage.reused:
        show(f"Spent:    {usage.describe()}")
    if usage.total_cost_usd and usage.total_cost_usd != usage.cost_usd:
        show(f"In all:   {dollars(usage.total_cost_usd)}, with the folder's earlier runs")
    if counts := result.rejection_counts():
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
        show(f"Rejected: {reasons} (see {folder / REJECTIONS_FILE})")


def shortfall_error(result: Result, made: int, unit: str) -> UserError:
    has_replies = result.usage.replies or result.usage.reused
    saved = " The replies so far are saved: running again goes on from them." if has_replies else ""
    return UserError(f"Stopped with {made:,} of {result.wanted:,} {unit}. {result.shortfall}{saved}")


def print_next_step(rows: Sequence[Row], folder: Path, remedy: str) -> None:
    """`remedy` says how to get more rows."""
    splits = split_rows(rows)
    command = ["summexp", "task=train", f"data.path={folder / DATASET_FILE}"]
    if not splits.test:
        show(f"No row is left for testing. {remedy}; the summaries so far are reused.")
        command += ["eval.split=validation"] if splits.validation else []
    show(f"Next:     {shlex.join(command)}")
