"""Measure how the faithfulness score agrees with people's labels, and how fast it is.

The file is JSON Lines with `doc_type`, `document`, `summary` and `faithful` (true or false). Within each type, every
other document is in the tuning half, and the rest are held out. `--metric semantic` tests each summary's similarity to
its document in the same way.
"""

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.stats import mannwhitneyu

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.metrics.scorers import SCORERS
from summexp.metrics.settings import DEFAULT_ENCODER, DEFAULT_JUDGE, EvalSettings

HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "all": slice(None)}
RESAMPLES = 1000


def read_half(path, half):
    """The labelled lines of that half, by type and then by document."""
    by_type = defaultdict(lambda: defaultdict(list))
    with path.open(encoding="utf-8-sig") as file:
        for line in map(json.loads, filter(str.strip, file)):
            by_type[line["doc_type"]][line["document"]].append(line)
    return {doc_type: list(documents.values())[HALVES[half]] for doc_type, documents in by_type.items()}


def flat(documents):
    return [line for lines in documents for line in lines]


def by_label(lines, value):
    return [[value(line) for line in lines if line["faithful"] == label] for label in (True, False)]


def area_under_curve(lines, metric):
    """The chance that a faithful summary scores above an unfaithful one."""
    faithful, unfaithful = by_label(lines, lambda line: line[metric])
    if not faithful or not unfaithful:
        return np.nan
    return mannwhitneyu(faithful, unfaithful, method="asymptotic").statistic / (len(faithful) * len(unfaithful))


def standard_error(documents, metric):
    """By resampling whole documents, since the summaries of one document are not independent."""
    draws = np.random.default_rng(0).integers(len(documents), size=(RESAMPLES, len(documents)))
    return np.nanstd([area_under_curve(flat(documents[place] for place in draw), metric) for draw in draws])


def report(by_type, metric):
    areas, errors = [], []
    for doc_type, documents in by_type.items():
        lines = flat(documents)
        areas.append(area_under_curve(lines, metric))
        errors.append(standard_error(documents, metric))
        print(f"{doc_type}: {len(lines)} summaries of {len(documents)} documents")
        print(f"  AUC {areas[-1]:.3f}, standard error {errors[-1]:.3f}")
        if metric == "faithfulness":
            wrongly, rightly = map(np.mean, by_label(lines, lambda line: bool(line["unsupported_sentences"])))
            print(f"  a sentence is marked in {rightly:.0%} of unfaithful summaries and {wrongly:.0%} of faithful ones")
    print(f"Mean AUC {np.mean(areas):.3f}, standard error {np.linalg.norm(errors) / len(errors):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--metric", choices=("faithfulness", "semantic"), default="faithfulness")
    parser.add_argument("--judge", default=DEFAULT_JUDGE)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--output", type=Path, help="where to write each line with its scores")
    arguments = parser.parse_args()

    by_type = read_half(arguments.file, arguments.half)
    lines = flat(flat(by_type.values()))
    rows = [Row(str(place), line["document"], summary=line["document"]) for place, line in enumerate(lines)]
    [scorer] = (scorer for scorer in SCORERS if scorer.name == arguments.metric)
    settings = EvalSettings(judge=arguments.judge, encoder=arguments.encoder)
    print(scorer.identity(settings))  # downloads the model, which is then not timed

    start = time.perf_counter()
    for line, scores in zip(lines, scorer.score(rows, [line["summary"] for line in lines], settings), strict=True):
        line |= scores
    seconds = time.perf_counter() - start
    print(f"{len(lines) / seconds:.1f} summaries a second ({seconds:.0f} s, loading the model included)")
    if arguments.output:
        arguments.output.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    report(by_type, arguments.metric)


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        raise SystemExit(str(error)) from None
