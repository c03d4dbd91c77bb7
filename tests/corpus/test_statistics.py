import json

import pytest

from summexp.corpus.rows import Row
from summexp.corpus.statistics import describe
from tests.corpus.helpers import numbered_rows, prose


def test_ratios_lengths_and_novelty():
    rows = [Row("1", "a b c d e!", "a b", "x"), Row("2", "p" * 30, "q r s", "x"), Row("3", "m n o p q!", "m q")]
    stats = json.loads(json.dumps(describe(rows), allow_nan=False))
    assert (stats["rows"], stats["length_ratio"]) == (3, pytest.approx(11 / 50))
    assert stats["mean_length_ratio"] == pytest.approx((0.3 + 5 / 30 + 0.3) / 3, abs=1e-6)
    assert {label: values["length_ratio"] for label, values in stats["by_type"].items()} == {"x": 0.2, "(no type)": 0.3}
    assert stats["by_type"]["(no type)"]["novel_ngrams"] == {"1": 0, "2": 1, "3": 0}
    assert stats["lengths"]["document_words"]["median"] == 5
    assert all(sum(lengths["histogram"]["counts"]) == 3 for lengths in stats["lengths"].values())
    assert sorted(sample["id"] for sample in stats["samples"]) == ["1", "2", "3"]


def test_duplicates_and_leaks():
    specs = {
        "test": (prose(1), "test", "knee"),
        "copy of test": (prose(1), "train", ""),
        "like test": (prose(1) + " and more", "train", ""),
        "validation": (prose(2), "validation", ""),
        "train": (prose(3), "train", "Knee"),
        "copy of train": (prose(3), "train", ""),
    }
    stats = describe([Row(name, text, "s", split=split, term=term) for name, (text, split, term) in specs.items()])
    assert stats["rows"] == 6
    assert stats["splits"] == {"train": 2, "validation": 1, "test": 1, "set_aside": 2}
    assert (stats["duplicates"]["exact"], stats["duplicates"]["near"]) == (2, 1)
    leaks = stats["leaks"]
    assert (sorted(leaks["set_aside_ids"]), leaks["near"], leaks["shared_terms"]) == (
        ["copy of test", "like test"],
        0,
        1,
    )
    near = stats["duplicates"]["examples"][-1]
    assert (near["kind"], near["id"], near["like"], near["like_split"]) == ("near", "like test", "test", "test")


def test_order_does_not_matter():
    rows = numbered_rows(60, doc_type="a") + numbered_rows(40, 30, doc_type="b")
    assert describe(rows) == describe(rows[::-1])
