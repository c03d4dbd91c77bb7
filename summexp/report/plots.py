"""The figures of a comparison."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from summexp.analysis import factors
from summexp.analysis.arms import Arm
from summexp.analysis.comparison import Comparison

_ACCENT, _MUTED, _GRID = "#2458b3", "#5d6878", "#e1e5ec"
_COLOURS = [_ACCENT, *(colormaps["tab20"](place) for place in (*range(2, 20, 2), *range(1, 20, 2)))]
_LONGEST_LABEL = 40


def interval_plot(comparison: Comparison) -> Figure:
    arms = comparison.arms
    figure, axes = _blank(10.5, 0.9 + 0.34 * len(arms))
    places = range(len(arms))
    colours = [_MUTED if arm.baseline else _ACCENT for arm in arms]
    lows, highs = zip(*(arm.interval for arm in arms), strict=True)
    axes.hlines(places, lows, highs, colors=colours, linewidth=2)
    axes.scatter([arm.mean.value for arm in arms], places, color=colours, zorder=3)
    seeds = [(mean, place) for place, arm in enumerate(arms) for mean in arm.sample.scores.mean(axis=1)]
    axes.plot(*zip(*seeds, strict=True), "|", markersize=13, color=_MUTED, markeredgewidth=0.8)
    axes.set_yticks(places, [_fit(arm.label) for arm in arms], color="#1c2430")
    axes.set(ylim=(len(arms) - 0.4, -0.6), xlabel=comparison.metric_name)
    axes.grid(False, axis="y")
    return figure


def doc_weight_plot(comparison: Comparison) -> Figure | None:
    """One line for each set of arms that differ only in the weight; None if it was not swept."""
    settings = [arm.settings for arm in comparison.arms]
    swept = factors.swept_keys(settings)
    groups = factors.groups_along(factors.DOC_WEIGHT, settings, swept)
    if not groups:
        return None
    figure, axes = _blank(5.2, 3.3)
    handles, names = [], []
    for places, colour in zip(groups, cycle(_COLOURS)):
        arms = sorted((comparison.arms[place] for place in places), key=_weight)
        weights = [_weight(arm) for arm in arms]
        axes.vlines(weights, *zip(*(arm.interval for arm in arms), strict=True), color=colour, alpha=0.45, linewidth=2)
        handles += axes.plot(weights, [arm.mean.value for arm in arms], "o-", color=colour)
        held = [key for key in dict.fromkeys([factors.MODEL, *swept]) if key != factors.DOC_WEIGHT]
        names.append("/".join(factors.describe(key, arms[0].settings) for key in held if key in arms[0].settings))
    axes.set(xlabel=factors.DOC_WEIGHT, ylabel=comparison.metric_name)
    _legend(figure, handles, names)
    return figure


def curve_plots(comparison: Comparison) -> dict[str, Figure]:
    """One figure for each family, since NLL per token does not compare across tokenizers."""
    with_curves = [arm for arm in comparison.arms if any(run.curve for run in arm.runs)]
    families = sorted({arm.runs[0].family for arm in with_curves})
    return {family: _curve_plot([arm for arm in with_curves if arm.runs[0].family == family]) for family in families}


def _curve_plot(arms: Sequence[Arm]) -> Figure:
    figure, axes = _blank(5.2, 3.3)
    handles = []
    for arm, colour in zip(arms, cycle(_COLOURS)):
        for run in arm.runs:
            if run.curve:
                [line] = axes.plot(*zip(*run.curve, strict=True), ".-", color=colour, linewidth=1.1, markersize=4)
        handles.append(line)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.set(xlabel="optimizer step", ylabel="validation summary NLL")
    _legend(figure, handles, [arm.label for arm in arms])
    return figure


def _weight(arm: Arm) -> float:
    return float(arm.settings[factors.DOC_WEIGHT])


def _fit(label: str) -> str:
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"


def _blank(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[:].set_visible(False)
    axes.grid(color=_GRID)
    axes.set_axisbelow(True)
    axes.tick_params(length=0, pad=6, labelsize=9, labelcolor=_MUTED)
    axes.locator_params(nbins=6)
    axes.ticklabel_format(useOffset=False)
    return figure, axes


def _legend(figure: Figure, handles: Sequence[Line2D], names: Sequence[str]) -> None:
    """Below the axes; the figure grows to hold it."""
    names = [_fit(name) for name in names]
    columns = min(3, max(1, 60 // (max(map(len, names)) + 2)))
    figure.set_figheight(figure.get_figheight() + 0.19 * ((len(names) - 1) // columns))
    figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False, fontsize=8.5)
