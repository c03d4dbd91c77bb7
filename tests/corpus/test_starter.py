"""What the starter set promises."""

from collections import Counter
from pathlib import Path

import pytest

from summexp.corpus.reading import read_corpus
from summexp.corpus.selection import select
from summexp.corpus.settings import STARTER, DataSettings
from summexp.corpus.statistics import describe
from summexp.numerals import unsupported_numbers

TYPES = sorted({path.stem for path in (Path(__file__).parents[2] / "conf" / "doc_type").glob("*.yaml")} - {"all"})


@pytest.fixture(scope="module")
def rows():
    corpus = read_corpus(DataSettings())
    assert not corpus.skipped
    return corpus.rows


def test_there_is_a_file_for_each_of_the_13_types():
    assert len(TYPES) == 13
    assert sorted(path.stem for path in STARTER.glob("*.jsonl")) == TYPES


@pytest.mark.parametrize("doc_type", TYPES)
def test_each_type(rows, doc_type):
    rows = select(rows, doc_type)
    assert Counter(row.split for row in rows) >= Counter(train=22, validation=3, test=5)
    assert all(row.category for row in rows)
    assert [row.id for row in rows if not 120 <= len(row.document.split()) <= 350] == []
    assert [row.id for row in rows if not row.summary.rstrip("\"'”’)").endswith((".", "!", "?"))] == []
    assert {row.id: found for row in rows if (found := unsupported_numbers(row.summary, row.document))} == {}
    stats = describe(rows)
    assert 0.17 <= stats["length_ratio"] <= 0.21 and 0.17 <= stats["mean_length_ratio"] <= 0.21
    assert stats["novel_ngrams"]["2"] > 0.4  # abstractive, not copied out


def test_nothing_repeats(rows):
    stats = describe(rows)
    assert (stats["duplicates"]["exact"], stats["duplicates"]["near"], stats["splits"]["set_aside"]) == (0, 0, 0)
    assert len({row.summary for row in rows}) == len(rows)
