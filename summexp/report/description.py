"""A comparison as short Markdown, for the description of a run or an experiment in MLflow."""

import re
from collections.abc import Callable, Iterator, Sequence

from summexp.analysis.comparison import Comparison
from summexp.analysis.wording import mean_interval, score_text
from summexp.report.samples import Samples
from summexp.terminal import printable

_MOST_ARMS = 8
_LONGEST = 4200  # MLflow's tags hold at least 5,000 characters, and the caller adds a heading with links


def markdown_description(comparisons: Sequence[Comparison], page_of: Callable[[str], str] | None = None) -> str:
    """The verdicts and the ranking, in as many whole paragraphs as fit. `page_of` gives the link to a run."""
    text = ""
    for paragraph in (paragraph for comparison in comparisons for paragraph in _paragraphs(comparison, page_of)):
        if len(text) + len(paragraph) > _LONGEST:
            return f"{text}The report has more."
        text += f"{paragraph}\n\n"
    return text.rstrip()


def markdown_samples(samples: Samples) -> str:
    names = list(samples.rows[0])
    rows = [names, ["---"] * len(names), *(map(escape, row.values()) for row in samples.rows)]
    text = f"{escape(samples.heading)}:\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return text if len(text) <= _LONGEST else ""


def _paragraphs(comparison: Comparison, page_of: Callable[[str], str] | None) -> Iterator[str]:
    metric = comparison.metric
    first, *verdicts = (f"**{escape(each.topic)}:** {escape(each.text)}" for each in comparison.verdicts)
    yield first
    yield f"**{escape(comparison.title)}**"
    rows = [f"| # | Arm | {metric.title} | {comparison.interval_name} |", "|--:|---|--:|--:|"]
    for each in comparison.leading(_MOST_ARMS):
        if each.mean:
            label = escape(each.arm.label)
            label = f"[{label}]({page_of(each.arm.shown.run_id)})" if page_of else label
            label += " (run=best)" * bool(each.arm.chosen)
            mean, interval = score_text(each.mean.value, metric), mean_interval(each.mean, metric)
            rows.append(f"| {each.rank} | {label} | {mean} | {interval} |")
    yield "\n".join(rows)
    yield from verdicts
    yield from (escape(note) for note in (comparison.choice, *comparison.caveats) if note)


def escape(text: str) -> str:
    """Users' text on one line, with nothing left in it that Markdown or HTML would act on."""
    active = r"[\\`*_\[\]<>&|~#!@$]|:(?! )|(?<=www)\."
    return re.sub(active, lambda sign: f"&#{ord(sign[0])};", printable(text))
