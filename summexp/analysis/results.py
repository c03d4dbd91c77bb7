"""What a comparison needs to know about one finished run."""

from dataclasses import dataclass
from typing import Any

Line = dict[str, Any]  # one line of predictions.jsonl


@dataclass(frozen=True)
class RunResult:
    run_id: str
    settings: dict[str, str]  # effective and flattened, without the seed; equal settings make one arm
    seed: int
    family: str
    split: str
    rows_digest: str  # of the scored rows; runs that differ in it are never ranked together
    lines: list[Line]
    curve: list[tuple[int, float]]  # validation summary NLL by step
    baseline: bool = False

    @property
    def deterministic(self) -> bool:
        """Whether every seed gives this result, as it does when nothing was trained."""
        return self.baseline or not any(key.startswith("train.") for key in self.settings)
