"""A dataset's statistics as `stats.json` and a page."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from summexp.corpus.settings import local_path
from summexp.corpus.writing import atomic_write
from summexp.report.page import figure_html, render

STATS_FILE = "stats.json"
PAGE_FILE = "dataset.html"

_BLUE, _INK = "#4a7cd0", "#1c2430"
_PLOTTED_TYPES = 20
_LABEL_CHARS = 24
_LENGTH_TITLES = {
    "document_words": "Words in a document",
    "summary_words": "Words in a summary",
    "ratio": "Summary's share of the characters",
}


def write_card(stats: dict[str, Any], folder: str | Path, provenance: dict[str, Any] | None = None) -> Path:
    """Write what `describe` returned, and return the page's path. `provenance` may hold any nested values."""
    folder = local_path(folder)
    page = render(
        "dataset.html",
        stats=stats,
        provenance={name: list(_entries(value)) for name, value in (provenance or {}).items()},
        figures=_figures(stats) if stats["rows"] else {},
    )
    with atomic_write(folder / STATS_FILE) as file:
        stored = {**stats, "provenance": provenance} if provenance else stats
        file.write(json.dumps(stored, indent=2, ensure_ascii=False, default=str) + "\n")
    with atomic_write(folder / PAGE_FILE) as file:
        file.write(page)
    return folder / PAGE_FILE


def stored_provenance(folder: Path) -> dict[str, Any] | None:
    """What an earlier card in the folder says of how the data was made, which a new one must not wipe out."""
    with suppress(OSError, ValueError, AttributeError):
        return json.loads((folder / STATS_FILE).read_bytes()).get("provenance")
    return None


def _entries(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _entries(inner, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list | tuple):
        yield name, ", ".join(map(str, value))
    else:
        yield name, "none" if value is None else str(value)


def _figures(stats: dict[str, Any]) -> Mapping[str, str]:
    figures = {"lengths": figure_html(_length_figure(stats["lengths"]), "Histograms of the lengths")}
    if len(stats["by_type"]) > 1:
        figures["types"] = figure_html(_type_figure(stats), "Rows and length ratio by type")
    return figures


def _length_figure(lengths: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    for axes, (name, title) in zip(figure.subplots(1, 3), _LENGTH_TITLES.items(), strict=True):
        histogram = lengths[name]["histogram"]
        axes.stairs(histogram["counts"], histogram["edges"], fill=True, color=_BLUE)
        axes.axvline(lengths[name]["median"], color=_INK, linestyle="--", linewidth=1)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        _finish(axes, title, percent=name == "ratio")
    figure.axes[0].set_ylabel("Rows")
    return figure


def _type_figure(stats: dict[str, Any]) -> Figure:
    types = dict(list(stats["by_type"].items())[:_PLOTTED_TYPES])
    figure = Figure(figsize=(11, 0.9 + 0.24 * len(types)), layout="constrained")
    rows, ratios = figure.subplots(1, 2, sharey=True)
    for axes, name in ((rows, "rows"), (ratios, "length_ratio")):
        axes.barh(range(len(types)), [values[name] for values in types.values()], color=_BLUE)
    labels = [label if len(label) <= _LABEL_CHARS else label[: _LABEL_CHARS - 1] + "…" for label in types]
    rows.set_yticks(range(len(types)), labels, parse_math=False)
    rows.set_ylim(len(types) - 0.4, -0.6)
    ratios.axvline(stats["length_ratio"], color=_INK, linestyle="--", linewidth=1)
    _finish(rows, "Rows", percent=False)
    _finish(ratios, "Length ratio (dashed: all rows)", percent=True)
    return figure


def _finish(axes: Axes, title: str, percent: bool) -> None:
    axes.set_title(title, fontsize=11, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=not percent, steps=[1, 2, 5, 10]))
    if percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
