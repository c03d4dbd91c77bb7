"""Settings of a comparison between runs."""

from dataclasses import dataclass
from typing import Any

from summexp.corpus.settings import as_list
from summexp.errors import UserError
from summexp.metrics.registry import METRICS
from summexp.metrics.settings import COSTLY


@dataclass
class CompareSettings:
    metric: str = "rougeL"  # what arms are ranked and tested by
    confidence: float = 0.95  # of every interval; tests are at level 1 - confidence
    runs: Any = None  # for task=compare: one or more run or sweep ids; None is the latest sweep

    def check_computed(self, added: Any) -> None:
        """A sweep must not run for hours only to find that it cannot be ranked. `added` is `eval.metrics`."""
        if self.metric in COSTLY and self.metric not in as_list(added):
            setting = f"eval.metrics=[{','.join([*as_list(added), self.metric])}]"
            raise UserError(f"compare.metric is {self.metric}, which these jobs would not compute. Add '{setting}'.")

    def check(self) -> None:
        if self.metric not in METRICS:
            raise UserError(
                f"Runs cannot be ranked by {self.metric!r}. Set compare.metric to one of {', '.join(METRICS)}."
            )
        if not 0.5 <= self.confidence < 1:
            raise UserError(
                f"A confidence of {self.confidence} is out of range. "
                "Set compare.confidence to at least 0.5 and below 1, such as 0.95."
            )
