"""What a comparison needs to know about one finished run."""

from dataclasses import dataclass, field

from summexp.metrics.predictions import Line

FIXED_FAMILIES = ("lead", "column", "teacher")  # systems that summexp scores but does not train


@dataclass(frozen=True)
class RunResult:
    """A finished run. The fields with defaults may be unknown, as most are for runs stored in format 1."""

    run_id: str
    settings: dict[str, str]  # effective and flattened, without the seed; equal settings make one arm
    seed: int
    family: str  # a model's, or one of FIXED_FAMILIES
    split: str
    rows_digest: str  # of the scored rows; runs that differ in it are never ranked together
    lines: list[Line]
    curve: list[tuple[int, float]]  # validation summary NLL by step
    baseline: bool = False
    axes: tuple[str, ...] = ()  # the keys of `settings` that the run's sweep varied; never the seed
    weights: str = ""  # a digest; runs with equal settings and seed but other weights are separate arms
    tokenizer: str = ""  # a digest; summary NLL compares only runs that share it
    validation_scores: dict[str, float] = field(default_factory=dict)  # means, by the metric's name
    chosen: bool = False  # whether run=best gives this run
    chosen_by: str = "rougeL"  # the metric whose validation means made that choice
    train_seconds: float | None = None
    train_rows: int | None = None
    row_limit: int | None = None  # its `eval.max_rows`
    rescored: bool = False  # a stored model that was only scored again, so its command takes no other seed
    source: str = ""  # the data's name
    command: tuple[str, ...] = ()  # the overrides of the sweep or job, as typed
    started: float = 0.0  # in seconds since the epoch

    @property
    def deterministic(self) -> bool:
        """Whether every seed gives this result, as it does when nothing was trained."""
        trained = any(key.startswith("train.") for key in self.settings)
        return self.baseline or self.family in FIXED_FAMILIES or not trained
