"""A comparison in the terminal: the ranking, then the verdicts."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from summexp.analysis.comparison import Comparison
from summexp.analysis.factors import shorten
from summexp.analysis.settings import ROUGE_NAMES
from summexp.analysis.verdicts import interval_text, number
from summexp.terminal import printable

_WIDEST = 100


def print_comparison(comparisons: Sequence[Comparison]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if len(comparisons) > 1:
        console.print(f"\nThese runs were scored on {len(comparisons)} different sets of rows, which are ranked apart.")
    for comparison in comparisons:
        rows = f" ({shorten(comparison.rows_digest)})" if len(comparisons) > 1 else ""
        console.print(f"\n{comparison.title}{rows}", style="bold")
        console.print(_ranking(comparison))
        for verdict in comparison.verdicts:
            topic = Text(printable(verdict.topic) + ": ", "bold green" if verdict.detected else "bold")
            _paragraph(console, Text.assemble(topic, printable(verdict.text)))
        if comparison.advice:
            _paragraph(console, Text(comparison.advice, "yellow"))


def _ranking(comparison: Comparison) -> Table:
    others = [name for name in ("rouge1", "rouge2", "rougeL") if name != comparison.metric][:2]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.add_column("#", justify="right")
    table.add_column("Arm", overflow="fold")
    for heading in ("Seeds", comparison.metric_name, comparison.interval_name, *(ROUGE_NAMES[name] for name in others)):
        table.add_column(heading, justify="right", no_wrap=True)
    for rank, arm in enumerate(comparison.arms, start=1):
        table.add_row(
            str(rank),
            printable(arm.label),
            "-" if arm.sample.deterministic else str(arm.sample.seeds),
            Text(number(arm.mean.value), "bold"),
            interval_text(*arm.interval),
            *(number(arm.means[name]) for name in others),
        )
    return table


def _paragraph(console: Console, text: Text) -> None:
    console.print()
    # In a file or a pipe a verdict stays on one line, where it can be searched for.
    console.print(text, width=_WIDEST if console.is_terminal else None, soft_wrap=not console.is_terminal)
