"""Settings of a comparison between runs."""

from dataclasses import dataclass
from typing import Any

from summexp.errors import UserError
from summexp.metrics.registry import METRICS


@dataclass
class CompareSettings:
    metric: str = "rougeL"  # what arms are ranked and tested by
    confidence: float = 0.95  # of every interval; tests are at level 1 - confidence
    runs: Any = None  # for task=compare: one or more run or sweep ids; None is the latest sweep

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
