"""A dataset's statistics in the terminal."""

from typing import Any

from rich.console import Console
from rich.table import Column, Table

from summexp.corpus.splitting import SPLITS
from summexp.terminal import printable, show

_PRINTED_TYPES = 20


def print_dataset(stats: dict[str, Any]) -> None:
    figures = ("Rows", "Train", "Val.", "Test", "Doc. words", "Ratio", "Novel pairs")
    table = Table(Column("Type", overflow="fold"), *(Column(name, justify="right") for name in figures), box=None)
    types = list(stats["by_type"].items())
    for label, values in [*types[:_PRINTED_TYPES], ("all", stats)] if len(types) > 1 else types:
        counts = (values["rows"], *(values["splits"][name] for name in SPLITS), values["document_words"])
        table.add_row(
            printable(label[:60]),
            *(f"{count:,.0f}" for count in counts),
            *(f"{share:.1%}" for share in (values["length_ratio"], values["novel_ngrams"]["2"])),
        )
    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    duplicates, leaks = stats["duplicates"], stats["leaks"]
    show(
        f"{drawn.get()}\nDuplicates: {duplicates['exact']:,} exact, {duplicates['near']:,} near. "
        f"Set aside so that splits share nothing: {leaks['set_aside']:,}."
    )
