"""Stored scores are reused by version, so a scorer's results may change only with it.

After raising a version in the registry, `python -m tests.metrics.test_versions` renews that scorer in golden.json.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from summexp.corpus.rows import Row
from summexp.metrics.registry import METRICS
from summexp.metrics.scorers import SCORERS
from tests.metrics.conftest import tiny_settings

GOLDEN = Path(__file__).with_name("golden.json")
NEWS = (
    "The Harlow bridge closed on 3 March. Inspectors had found rust in twelve of its cables. Dr. Okafor, who led them, "
    "called the damage severe.\nRepairs will cost $2.5 million. A ferry runs every hour until they are finished."
)
REFERENCE = "Rusting cables closed the Harlow bridge. A ferry is running during repairs."
CASES = [
    (Row("paraphrase", NEWS, REFERENCE), "A ferry runs hourly. The bridge was closed because 12 cables rusted."),
    (Row("copy", NEWS, "It shut.", other_summaries=(REFERENCE,)), "Repairs will cost $2.5 million. It opens in 2031."),
    (Row("loop", NEWS, REFERENCE), "The ferry runs " + "every hour of the day and " * 3 + "then"),
    (Row("long", NEWS, REFERENCE), NEWS.replace(". ", " and ").replace("\n", " ")),
    (Row("empty", NEWS, REFERENCE), ""),
    (Row("japanese", "橋は三月に閉鎖された。修理には二年かかる。", "橋が閉鎖された。"), "橋は三月に閉鎖された。"),
]


def results(scorer, settings):
    return scorer.score([row for row, _ in CASES], [summary for _, summary in CASES], settings)


@pytest.mark.parametrize("scorer", SCORERS, ids=lambda scorer: scorer.name)
def test_results_change_only_with_the_version(scorer, tiny):
    golden = json.loads(GOLDEN.read_bytes())[scorer.name]
    assert scorer.version == golden["version"], "Renew golden.json."
    for found, expected in zip(results(scorer, tiny), golden["scores"], strict=True):
        close = {name: pytest.approx(expected[name], abs=1e-4) for name in scorer.metrics}
        assert found == expected | close, "Raise the metric's version in the registry."
        assert all(METRICS[name].low <= found[name] <= METRICS[name].high for name in scorer.metrics)


def test_every_metric_has_one_scorer_or_comes_from_the_model():
    scored = [name for scorer in SCORERS for name in scorer.metrics]
    assert sorted([*scored, "summary_nll", "capped", "shortened"]) == sorted(METRICS)


if __name__ == "__main__":
    golden = json.loads(GOLDEN.read_bytes())
    with TemporaryDirectory() as folder:
        settings = tiny_settings(Path(folder))
        for scorer in SCORERS:
            if golden.get(scorer.name, {}).get("version") != scorer.version:
                golden[scorer.name] = {"version": scorer.version, "scores": results(scorer, settings)}
    GOLDEN.write_text(json.dumps(golden, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
