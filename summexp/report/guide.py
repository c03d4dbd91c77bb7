"""What a report tells a newcomer: what its names mean, and what to run next."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from summexp.analysis import factors
from summexp.analysis.commands import adding, commands_of
from summexp.analysis.comparison import Comparison
from summexp.analysis.planning import Need
from summexp.analysis.results import RunResult
from summexp.terminal import printable

_MEANINGS = {
    "lead": "the baseline, which copies each document's opening",
    "equal": "the loss counts document and summary tokens alike",
    "double": "the loss counts a summary token twice as much as a document token",
    "summary_only": "the loss counts only the summary",
    "untuned": "the checkpoint as it comes, with no training",
    "mix": "trained on all document types together",
    "column": "summaries that the data already holds",
    "teacher": "the teacher model's own summaries",
}
_ENOUGH_SEEDS = 3


@dataclass(frozen=True)
class Step:
    why: str
    commands: list[str]  # quoted for the shell; none where the step is not a command


def glossary(comparison: Comparison) -> dict[str, str]:
    parts = {part for arm in comparison.arms for part in arm.parts}
    return {name: meaning for name, meaning in _MEANINGS.items() if name in parts}


def next_steps(comparison: Comparison, store: Sequence[str] = ()) -> list[Step]:
    """`store` holds the overrides that lead a command to these runs' MLflow store."""
    steps = [*_firmer(comparison), *_faithfulness(comparison), *_use(comparison, store)]
    return [Step(step.why, list(map(printable, step.commands))) for step in steps]


def _firmer(comparison: Comparison) -> Iterator[Step]:
    need = next((verdict.need for verdict in comparison.verdicts if verdict.need), None)
    fewest = min((len(arm.seeds) for arm in comparison.arms if arm.seeds), default=_ENOUGH_SEEDS)
    if need and need.seeds:
        yield _more_seeds(comparison, need.seeds, "Add seeds")
    elif fewest < _ENOUGH_SEEDS:
        why = "See whether it holds over seeds" if fewest == 1 else "Add a third seed"
        yield _more_seeds(comparison, _ENOUGH_SEEDS, why)
    if need and need.rows and ((step := _more_rows(comparison, need)).commands or need.together or not need.seeds):
        yield step


def _more_seeds(comparison: Comparison, wanted: int, why: str) -> Step:
    used = sorted({seed for arm in comparison.arms for seed in arm.seeds})
    fresh = islice((seed for seed in count() if seed not in used), max(wanted - len(used), 0))
    setting = f"seed={','.join(map(str, sorted([*used, *fresh])))}"
    trained = [run for run in comparison.runs if not run.deterministic and not run.rescored]
    if not trained:
        return Step(f"{why}: run the commands that trained these models again with -m and {setting}", [])
    is_reused = all(run.settings.get(factors.VERSION) != factors.EARLIER for run in trained)
    return _again(trained, why + " (finished jobs are reused)" * is_reused, setting)


def _more_rows(comparison: Comparison, need: Need) -> Step:
    if any(run.row_limit and run.row_limit <= len(run.lines) for run in comparison.runs):
        return _again(comparison.runs, "Score more rows, if the data has them", f"eval.max_rows={need.rows}")
    why = f"Score about {need.rows:,} rows: add data, or mark more rows as {comparison.split} in its split column"
    return Step(why, [])


def _faithfulness(comparison: Comparison) -> Iterator[Step]:
    if not any("faithfulness" in arm.scores for arm in comparison.arms):
        why = "Check whether the documents support the summaries"
        yield _again(comparison.runs, why, adding("faithfulness", comparison.runs))


def _again(runs: Sequence[RunResult], why: str, setting: str) -> Step:
    commands = commands_of(runs, setting)
    sweep = " and -m" if setting.startswith("seed=") else ""
    return Step(why, commands) if commands else Step(f"{why}: run it again with {shlex.quote(setting)}{sweep}", [])


def _use(comparison: Comparison, store: Sequence[str]) -> Iterator[Step]:
    trained = [arm for arm in comparison.arms if arm.seeds and arm.settings.get(factors.TASK) == "train"]
    if trained:
        arm = next((arm for arm in trained if arm.chosen), trained[0])
        which = f"{arm.label}, {'the choice of run=best' if arm.chosen else 'the first model of the ranking'}"
        is_alone = len(trained) == len(arm.runs) == 1
        command = ["summexp", "task=summarize", f"run={arm.shown.run_id}", *store, "input=FILE"]
        yield Step(f"Use {'the model' if is_alone else which}", [shlex.join(command)])
