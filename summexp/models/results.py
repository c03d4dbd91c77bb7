"""What training, measuring and generating report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainReport:
    tokens: int  # real tokens of prompts and summaries, over all epochs
    seconds: float  # tracing and the learning curve included; summed over resumptions
    best_epoch: int  # from 1
    shortened: int  # rows
    tokens_cut: int
    skipped: int  # rows whose summary left no room for the document

    @property
    def tokens_per_s(self) -> float:
        return self.tokens / self.seconds


@dataclass(frozen=True)
class Likelihood:
    """Both means are NaN when every row was skipped."""

    loss: float
    summary_nll: float  # per summary token


@dataclass(frozen=True)
class Generation:
    texts: list[str]
    seconds: float
    hit_cap: int = 0  # summaries that the output cap ended
    shortened: int = 0  # documents
    tokens_cut: int = 0
