"""What a generation or a labelling gives."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from summexp.corpus.rows import Row
from summexp.synthesis.prices import Prices
from summexp.synthesis.spending import Usage


class Rejection(NamedTuple):
    stage: str  # terms, document or summary
    reason: str
    doc_type: str
    category: str
    request: str
    reply: str


@dataclass
class Result:
    wanted: int
    usage: Usage
    prices: Prices | None = None
    rows: list[Row] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    shortfall: str | None = None  # why the run did not finish, and what to do

    def rejection_counts(self) -> dict[str, int]:
        return dict(Counter(f"{rejection.stage}/{rejection.reason}" for rejection in self.rejections).most_common())
