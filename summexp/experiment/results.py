"""What `summexp.run` gives for a job, a sweep or a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from summexp.analysis.comparison import Comparison
from summexp.metrics.predictions import Line
from summexp.tracking import tags
from summexp.tracking.records import Record


@dataclass(frozen=True)
class JobResult:
    run_id: str
    name: str
    params: dict[str, str] = field(repr=False)
    metrics: dict[str, float] = field(repr=False)  # under MLflow's names, such as "test/rougeL"
    predictions: list[Line] = field(repr=False)


@dataclass(frozen=True)
class Results:
    report: Path
    comparisons: list[Comparison] = field(repr=False)  # one for each set of scored rows
    records: Sequence[Record] = field(repr=False)

    @property
    def jobs(self) -> list[JobResult]:
        """The finished jobs in their order, and then any baseline."""
        finished = (record for record in self.records if record.finished)
        return [
            JobResult(each.id, each.name, each.params, each.metrics, each.lines(tags.PREDICTIONS)) for each in finished
        ]
