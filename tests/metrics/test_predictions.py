import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from summexp.corpus.rows import Row
from summexp.metrics.predictions import mean_scores, prediction_line
from summexp.metrics.registry import ROUGE
from summexp.metrics.scorers import scorers
from summexp.metrics.settings import EvalSettings
from summexp.text import sentences

STOCK = RougeScorer(list(ROUGE), use_stemmer=True)
PIECES = [
    *["running", "runs", "was", "ties", "dying", "The", "the", "cats", "cat's", "3.50", "U.S.", "snake_case", "e-mail"],
    *" .\n!,\t\x1c",
]
english = st.lists(st.sampled_from(PIECES) | st.text(st.characters(max_codepoint=127), max_size=4)).map(" ".join)


def score(reference, prediction, document="text", others=()):
    row, default = Row("a", document, reference, other_summaries=others), EvalSettings()
    return prediction_line(row, prediction, *(each.score([row], [prediction], default)[0] for each in scorers(default)))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(english, english)
def test_ascii_scores_exactly_as_rouge_score_does(reference, prediction):
    expected = STOCK.score(reference, prediction)
    expected["rougeLsum"] = STOCK.score(*("\n".join(sentences(text)) for text in (reference, prediction)))["rougeLsum"]
    line = score(reference, prediction)
    assert {name: line[name] for name in ROUGE} == {name: each.fmeasure for name, each in expected.items()}


@pytest.mark.parametrize(
    "text",
    [
        "Кошка спит дома.",
        "猫が寝ている。犬も。",
        "बिल्ली सो रही है।",
        "القطة نائمة",
        "แมวนอนหลับ",
        "고양이가 잔다",
        "🐈💤",
    ],
)
def test_identical_texts_score_one_in_any_script(text):
    assert [score(text, text)[name] for name in ROUGE] == [1, 1, 1, 1]
    assert score(text, "Собака лает")["rouge1"] == 0


def test_lsum_ignores_the_order_of_sentences():
    line = score("Cats sleep a lot. Dogs bark at night.", "Dogs bark at night. Cats sleep a lot.")
    assert (line["rougeL"], line["rougeLsum"]) == (0.5, 1)


def test_the_best_reference_counts():
    line = score("dogs bark", "cats sleep", others=("cats sleep",))
    assert (line["rougeL"], line["reference"], line["other_references"]) == (1, "dogs bark", ["cats sleep"])


def test_descriptive_metrics():
    line = score("x", "a b c a b c 7", document="a b c d e f g h i j k l 12")
    assert line["length_ratio"] == 0.5
    assert line["repetition"] == pytest.approx(1 / 5)
    assert (line["novel_1grams"], line["novel_2grams"], line["unsupported_number"]) == (0.25, 0.5, 1)


def test_means_with_an_empty_prediction():
    lines = json.loads(json.dumps([score("cats sleep", "cats sleep"), score("dogs bark", "")], allow_nan=False))
    assert mean_scores(lines)["rougeL"] == 0.5
