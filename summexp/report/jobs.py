"""What became of a command's jobs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from summexp.analysis.wording import counted, listed
from summexp.terminal import printable


@dataclass(frozen=True)
class JobLine:
    name: str
    state: str  # such as trained, scored, reused or failed
    cause: str = ""  # why it did not finish


def jobs_text(jobs: Sequence[JobLine]) -> str:
    """One line of counts, and one for each cause of failure."""
    states = Counter(job.state for job in jobs)
    lines = [f"{counted(len(jobs), 'job')}: {', '.join(f'{count} {state}' for state, count in states.items())}."]
    by_cause = defaultdict(list)
    for job in jobs:
        if job.cause:
            by_cause[job.cause].append(job.name)
    lines += [f"{listed(names)} did not finish: {cause}" for cause, names in by_cause.items()]
    return "\n".join(map(printable, lines))
