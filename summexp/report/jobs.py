"""The table of a command's jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table

from summexp.terminal import printable


@dataclass(frozen=True)
class JobLine:
    name: str
    run_id: str
    state: str
    rouge_l: float | None = None
    cause: str = ""


def print_jobs(jobs: Sequence[JobLine]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0), show_edge=False)
    table.add_column("Job", overflow="fold")
    table.add_column("State", no_wrap=True)
    table.add_column("ROUGE-L", justify="right", no_wrap=True)
    table.add_column("Run id", no_wrap=True, min_width=32)
    for job in jobs:
        score = "-" if job.rouge_l is None else f"{job.rouge_l:.3f}"
        table.add_row(printable(job.name), job.state, score, job.run_id, style="red" if job.cause else None)
    console = Console(markup=False, emoji=False, highlight=False)
    console.print("", table)
    for job in jobs:
        if job.cause:
            console.print(printable(f"{job.name} did not finish: {job.cause}"), soft_wrap=True)
