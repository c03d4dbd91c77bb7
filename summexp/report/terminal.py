"""A comparison in the terminal: one table, one verdict for each question, and each caveat once."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from summexp.analysis.comparison import Comparison, Standing
from summexp.analysis.questions import Role
from summexp.analysis.wording import mean_interval, score_text
from summexp.metrics.registry import Metric
from summexp.report.columns import aligned, joined, width_of
from summexp.report.guide import next_steps
from summexp.report.samples import Samples, samples_of
from summexp.terminal import printable

_WIDEST = 100
_MOST_ARMS = 15
_SAMPLE_INDENT = 13
_MOST_COMMANDS = 2  # of one next step
# The columns that a narrow terminal loses, in that order. Faithfulness would mislead without the share copied.
_SPARE = ("run", "seeds", "validation", "rougeL", "summary_nll", "semantic", "faithfulness copied", "interval")


@dataclass(frozen=True)
class _Column:
    name: str
    heading: str
    cell: Callable[[Standing], str]
    left: bool = False


def comparison_text(comparisons: Sequence[Comparison], store: Sequence[str] = ()) -> str:
    """Styled and wrapped if standard output is a terminal. In a pipe, a verdict stays on one line, to be searched."""
    console = Console(highlight=False)
    width = console.width if console.is_terminal else None
    lines: list[Text] = []
    if len(comparisons) > 1:
        lines.append(Text(f"\nThese runs were scored on {len(comparisons)} sets of rows, which are ranked apart."))
    for comparison in comparisons:
        lines += [Text(), Text(printable(comparison.title), "bold"), *_table(comparison, width)]
        lines += _verdicts(comparison, width)
    notes = dict.fromkeys(note for comparison in comparisons for note in comparison.caveats)
    lines += [Text()] * bool(notes) + [_paragraph("Note:", "yellow", note, width, len("Note: ")) for note in notes]
    if samples := samples_of(comparisons):
        lines += [Text(), Text(printable(f"{samples.heading}:"), "bold"), *_samples(samples, width)]
    for comparison in comparisons:
        if steps := next_steps(comparison, store):
            heading = f"Next, for {comparison.title}:" if len(comparisons) > 1 else "Next:"
            lines += [Text(), Text(printable(heading), "bold")]
            lines += [line for step in steps for line in _step(step.why, step.commands, width)]
    with console.capture() as captured:
        console.print(Text("\n").join(lines), soft_wrap=True)
    return captured.get()


def _step(why: str, commands: Sequence[str], width: int | None) -> list[Text]:
    if len(commands) > _MOST_COMMANDS:
        why, commands = f"{why}: the report has the {len(commands)} commands", []
    heading = _paragraph("-", "", why + (":" if commands else "."), width, len("- "))
    return [heading, *(Text(f"    {command}") for command in commands)]


def _verdicts(comparison: Comparison, width: int | None) -> Iterator[Text]:
    for verdict in comparison.verdicts:
        answered = verdict.detected and verdict.role is comparison.verdicts[0].role
        yield from (Text(), _paragraph(f"{verdict.topic}:", "bold green" if answered else "bold", verdict.text, width))
        # Another metric is quoted only where it shows a difference that the ranking's does not.
        for other in comparison.other_verdicts:
            if other.topic == verdict.topic and other.wins - verdict.wins and verdict.role is Role.SWEPT:
                remarks = [remark for remark in other.remarks if remark not in verdict.remarks]
                yield _paragraph(f"By {other.metric.title}:", "bold", " ".join([other.brief, *remarks]), width)
    if comparison.choice:
        yield from (Text(), _paragraph("*", "bold", comparison.choice, width, len("* ")))


def _samples(samples: Samples, width: int | None) -> Iterator[Text]:
    for place, row in enumerate(samples.rows):
        yield from [Text()] * bool(place)
        for name, text in row.items():
            opening = f"  {name}:".ljust(_SAMPLE_INDENT - 1)
            yield _paragraph(opening, "dim", text, width, _SAMPLE_INDENT)


def _paragraph(opening: str, style: str, text: str, width: int | None, indent: int = 0) -> Text:
    text = printable(f"{opening} {text}")
    if width:
        text = textwrap.fill(
            text, min(width, _WIDEST), subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
        )
    paragraph = Text(text)
    paragraph.stylize(style, 0, len(opening))
    return paragraph


def _table(comparison: Comparison, width: int | None) -> Iterator[Text]:
    """Names are never broken: a narrow terminal loses columns instead."""
    shown = comparison.leading(_MOST_ARMS)
    columns = {
        each.name: aligned(each.heading, list(map(each.cell, shown)), each.left) for each in _columns(comparison)
    }
    for spare in _SPARE:
        if width and width_of(list(columns.values())) > width:
            columns = {name: cells for name, cells in columns.items() if name not in spare.split()}
    for place, line in enumerate(joined(list(columns.values()))):
        yield Text(line, "" if place else "underline")
    if hidden := len(comparison.ranking) - len(shown):
        yield Text(f"The report has {hidden} more.")


def _columns(comparison: Comparison) -> Iterator[_Column]:
    def mean(name: str, metric: Metric) -> _Column:
        return _Column(name, metric.title, lambda each: score_text(each.arm.means.get(metric.name), metric))

    def interval(each: Standing) -> str:
        return mean_interval(each.mean, metric) if each.mean else "-"

    metric, by = comparison.metric, comparison.choice_metric
    yield _Column("rank", "#", lambda each: str(each.rank or "-"))
    yield _Column("arm", "Arm", lambda each: each.arm.label + " *" * bool(each.arm.chosen), left=True)
    yield mean("score", metric)
    yield _Column("interval", comparison.interval_name, interval)
    yield _Column("seeds", "Seeds", lambda each: str(len(each.arm.seeds) or "-"))
    if comparison.shows_validation:
        heading = "Validation" if by == metric else f"Validation {by.title}"
        yield _Column("validation", heading, lambda each: score_text(each.arm.validation(by.name), by))
    yield from (mean(other.name, other) for other in comparison.main_metrics[1:])
    yield _Column("run", "Run", lambda each: each.arm.shown.run_id, left=True)
