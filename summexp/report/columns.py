"""Tables of plain text."""

from collections.abc import Sequence

from rich.cells import cell_len

from summexp.terminal import printable

_GAP = "  "


def aligned(heading: str, cells: Sequence[str], left: bool = False) -> list[str]:
    """A column whose cells are all as wide on a terminal."""
    cells = [heading, *map(printable, cells)]
    size = max(map(cell_len, cells))
    pads = [" " * (size - cell_len(cell)) for cell in cells]
    return [cell + pad if left else pad + cell for cell, pad in zip(cells, pads, strict=True)]


def joined(columns: Sequence[list[str]]) -> list[str]:
    return [_GAP.join(line).rstrip() for line in zip(*columns, strict=True)]


def width_of(columns: Sequence[list[str]]) -> int:
    return cell_len(_GAP.join(column[0] for column in columns))
