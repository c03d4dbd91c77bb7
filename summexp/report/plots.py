"""The figures of a comparison. They are narrow enough to be read on a phone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from summexp.analysis import factors
from summexp.analysis.arms import Arm, shared_label
from summexp.analysis.comparison import Comparison, Standing
from summexp.analysis.questions import axis_name, contexts
from summexp.analysis.wording import mean_bounds

_ACCENT, _MUTED, _INK, _GRID = "#2458b3", "#5d6878", "#1c2430", "#e1e5ec"
_COLOURS = [_ACCENT, "#d96b0b", "#1f8a4c", "#c22f45", "#8556b8", "#0f97a8", "#8a6a1a", "#d05fae"]
_WIDTH, _HEIGHT = 4.6, 3.2
_LONGEST_LABEL = 44
_MOST_RANKED = 20
_MOST_TICKS = 7
_WIDE_RANGE = 8  # of the largest value over the smallest, from which an axis is logarithmic


@dataclass(frozen=True)
class Plot:
    name: str  # of its file
    title: str
    caption: str
    figure: Figure


def plots_of(comparison: Comparison) -> list[Plot]:
    by_number = [plot for axis in comparison.axes if (plot := _against_number(comparison, axis))]
    return [_ranking(comparison), *by_number, *_curves(comparison)]


def _ranking(comparison: Comparison) -> Plot:
    leading = comparison.leading(_MOST_RANKED)
    shown = [(standing.arm, standing.mean) for standing in leading if standing.mean]
    figure, axes = _blank(max(0.8 + 0.4 * len(shown), 1.8))
    for place, (arm, mean) in enumerate(shown):
        colour = _ACCENT if arm.is_model else _MUTED
        axes.axhline(place, color=_GRID, linewidth=1, zorder=0)
        axes.hlines(place, *mean_bounds(mean, comparison.metric), colors=colour, linewidth=2)
        axes.plot(mean.value, place, "o", color=colour, zorder=3)
        if len(arm.seeds) > 1:
            runs = arm.sample(comparison.metric.name).scores.mean(axis=1)
            axes.plot(runs, [place] * len(runs), "|", markersize=10, color=_MUTED, markeredgewidth=0.8)
        # Above its bar, a long label takes no width from the plot.
        axes.text(0, place - 0.2, _fit(arm.label), transform=axes.get_yaxis_transform(), color=_INK, fontsize=10)
    axes.set(ylim=(len(shown) - 0.6, -0.75), yticks=[], xlabel=comparison.metric.title)
    if comparison.metric.is_share:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    caption = f"Dots are means, and bars their {comparison.interval_name}s."
    caption += " Ticks are single runs." * any(len(arm.seeds) > 1 for arm, _ in shown)
    caption += " Arms whose bars overlap can still differ, because they are compared row by row."
    caption += _of_many(_MOST_RANKED, len(leading) < len(comparison.ranking), "arms")
    return Plot("ranking", "Ranking", caption, figure)


def _against_number(comparison: Comparison, axis: str) -> Plot | None:
    """One line for each set of arms that differ only along the axis; None unless its values are numbers."""
    standings = {standing.arm: standing for standing in comparison.ranking if standing.mean}
    lines = []
    for group in contexts(axis, list(standings), comparison.axes):
        points = [(x, standings[arm]) for arm in group if math.isfinite(x := _position(arm, axis))]
        if len(points) > 1:
            lines.append(sorted(points, key=lambda point: point[0]))
    if not lines:
        return None
    figure, axes = _blank(_HEIGHT)
    handles = [_line(axes, points, comparison, colour) for points, colour in zip(lines, _COLOURS, strict=False)]
    names = [shared_label([standing.arm for _, standing in points]) for points in lines[: len(handles)]]
    if baseline := next((arm for arm in standings if arm.baseline), None):
        handles.append(axes.axhline(baseline.means[comparison.metric.name], color=_MUTED, linestyle="--", linewidth=1))
        names.append(baseline.label)
    values = sorted({x for points in lines for x, _ in points})
    if values[0] > 0 and values[-1] / values[0] >= _WIDE_RANGE:
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = values[:: math.ceil(len(values) / _MOST_TICKS)]
    axes.set_xticks(ticks, [f"{value:g}" for value in ticks])
    axes.set(xlabel=axis_name(axis) if axis == factors.TRAIN_ROWS else axis, ylabel=comparison.metric.title)
    if comparison.metric.is_share:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure, handles, names)
    caption = f"Bars are {comparison.interval_name}s." + _of_many(len(_COLOURS), len(lines) > len(_COLOURS), "lines")
    return Plot(axis, f"{comparison.metric.title} against {axes.get_xlabel()}", caption, figure)


def _position(arm: Arm, axis: str) -> float:
    try:
        return arm.train_rows if axis == factors.TRAIN_ROWS else float(arm.settings[axis])
    except ValueError:
        return math.nan


def _line(axes: Axes, points: Sequence[tuple[float, Standing]], comparison: Comparison, colour: str) -> Line2D:
    means = [standing.mean for _, standing in points if standing.mean]
    places = [x for x, _ in points]
    bounds = [mean_bounds(mean, comparison.metric) for mean in means]
    axes.vlines(places, *zip(*bounds, strict=True), color=colour, alpha=0.35, linewidth=2)
    return axes.plot(places, [mean.value for mean in means], "o-", color=colour)[0]


def _curves(comparison: Comparison) -> Iterator[Plot]:
    """One figure for each tokenizer, since NLL per token does not compare across them."""
    by_tokenizer = defaultdict(list)
    for arm in comparison.arms:
        if any(run.curve for run in arm.runs):
            by_tokenizer[arm.runs[0].tokenizer or arm.family].append(arm)
    for arms in by_tokenizer.values():
        figure, axes = _blank(_HEIGHT)
        handles = []
        for arm, colour in zip(arms, _COLOURS, strict=False):
            for run in (run for run in arm.runs if run.curve):
                [line] = axes.plot(*zip(*run.curve, strict=True), ".-", color=colour, linewidth=1.1, markersize=4)
            handles.append(line)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set(xlabel="optimizer step", ylabel="validation summary NLL")
        _legend(figure, handles, [arm.label for arm in arms[: len(handles)]])
        models = "+".join(sorted({arm.parts[0] for arm in arms}))
        caption = "One line for each run; lower is better."
        if factors.DOC_TYPE in comparison.axes:
            caption += " Arms that train on different types also validate on different rows."
        caption += _of_many(len(handles), len(handles) < len(arms), "arms")
        yield Plot(f"curves_{models}", f"Learning curves: {models}", caption, figure)


def _of_many(shown: int, cut: bool, things: str) -> str:
    return f" The best {shown} {things} are shown." if cut else ""


def _fit(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def _blank(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[:].set_visible(False)
    axes.grid(color=_GRID)
    axes.set_axisbelow(True)
    axes.tick_params(length=0, pad=6, labelsize=10, labelcolor=_MUTED)
    axes.locator_params(nbins=5)
    axes.ticklabel_format(useOffset=False)
    return figure, axes


def _legend(figure: Figure, handles: Sequence[Line2D], names: Sequence[str]) -> None:
    """Below the axes; the figure grows to hold it."""
    names = [_fit(name) for name in names]
    columns = min(3, max(1, 54 // (max(map(len, names)) + 7)))
    figure.set_figheight(figure.get_figheight() + 0.21 * ((len(names) - 1) // columns))
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False, fontsize=10)
