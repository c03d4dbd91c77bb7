"""The commands that made a comparison's runs, and the same commands with other settings."""

import shlex
from collections.abc import Iterable, Sequence

from summexp.analysis.results import RunResult
from summexp.metrics.settings import COSTLY


def commands_of(runs: Iterable[RunResult], *changes: str) -> list[str]:
    """Each known command once, quoted for the shell. A change such as `seed=0,1,2` replaces what was typed."""
    changed = {*map(key_of, changes), *["force"] * bool(changes)}  # what has finished need not be done again
    sweeps: dict[tuple[str, ...], bool] = {}
    for run in runs:
        if run.command:
            sweeps[run.command] = sweeps.get(run.command, False) or bool(run.axes)
    commands = []
    for typed, has_axes in sweeps.items():
        overrides = [*(override for override in typed if key_of(override) not in changed), *changes]
        several = has_axes or any(map(_may_sweep, overrides))
        commands.append(shlex.join(["summexp", *(["-m"] if several else []), *overrides]))
    return list(dict.fromkeys(commands))


def key_of(override: str) -> str:
    return override.lstrip("+").partition("=")[0]


def _may_sweep(override: str) -> bool:
    """A needless -m does no harm, so this errs on that side."""
    value = override.partition("=")[2]
    return not value.startswith("[") and ("," in value or value.startswith(("range(", "glob(")))


def adding(metric: str, runs: Sequence[RunResult]) -> str:
    """The setting that adds a costly metric and keeps those that the runs have."""
    kept = [name for name in COSTLY if name != metric and any(name in run.lines[0] for run in runs)]
    return f"eval.metrics=[{','.join([*kept, metric])}]"
