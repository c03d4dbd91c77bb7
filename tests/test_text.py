import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.text import novel_ngram_share, sentences, unsupported_numbers, words

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It's 3.5%, snake_case!", ["it", "s", "3", "5", "snake", "case"]),
        ("It’s “fine”—Acme™", ["it", "s", "fine", "acme"]),
        ("Привет, МИР", ["привет", "мир"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("GPT2は東京。", ["gpt2", "は", "東", "京"]),
        ("cafe\u0301 Café™ co\u00adoperate", ["café", "café", "cooperate"]),
        ("ที่นี่", ["ที่", "นี่"]),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


@quick
@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_splits_alike_on_both_paths(text):
    expected = re.findall("[a-z0-9]+", text.lower())
    assert words(text) == expected
    assert words(text + " я") == [*expected, "я"]


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. Lee paid $3.50 in the U.S. today.", '"Why?" she asked.', "So did I.", "Done"],
        ["1. Mix it.", "It was 2020.", "then it rose."],
        ["今日は晴れ。", "明日は雨！"],
    ],
)
def test_sentences(parts):
    assert sentences(" ".join(parts)) == parts
    assert sentences("\r\n\n".join(parts)) == parts


def test_novel_ngram_share():
    assert novel_ngram_share("The cat ran", "the cat sat", 1) == pytest.approx(1 / 3)
    assert novel_ngram_share("The cat ran", "the cat sat", 2) == 0.5
    assert novel_ngram_share("cat", "dog", 2) == 0


@pytest.mark.parametrize(
    ("summary", "document"),
    [
        ("1,200", "1200"),
        ("1200", "1\u202f200"),
        ("3.50", "3.5"),
        ("3.5", "3,5"),
        ("1200.5", "1.200,50"),
        ("100000", "1,00,000"),
        ("0.5", "up .5 points"),
        ("3", "Three cats"),
        ("Q3", "the third quarter"),
        ("45", "forty-five"),
        ("245", "two hundred and forty-five"),
        ("2,500", "two thousand five hundred"),
        ("$2M", "two million dollars"),
        ("1.2 million", "1,200,000"),
        ("1,200 million", "$1.2bn"),
        ("1.2 billion", "from 1.2 to 1.5 billion"),
        ("3:00 pm", "3 pm"),
        ("5 March 2024", "05.03.2024"),
        ("2023-24", "2023 to 2024"),
        ("100 tests in 3 days", "on day 3 100 tests"),
        ("12", "١٢"),
    ],
)
def test_a_number_in_another_form_is_supported(summary, document):
    assert unsupported_numbers(summary, document) == []


@pytest.mark.parametrize(
    ("number", "document"),
    [
        ("12", "120 and 312"),
        ("5", "3.5 or 5.2 or .5"),
        ("200", "1,200"),
        ("1.2 million", "1.2 billion"),
        ("23", "two three"),
        ("24", "in 2024"),
        ("1.2.3", "1.2.4"),
    ],
)
def test_a_different_number_is_unsupported(number, document):
    assert unsupported_numbers(f"It was {number}, yes {number}.", document) == [number]


@pytest.mark.parametrize("unit", ["1", "1,", "111 ", "."])
def test_long_runs_of_one_sign(unit):
    text = unit * 20_000
    assert len(sentences(text)) == 1
    assert unsupported_numbers(f"7 and {text}", text) == ["7"]


@quick
@given(st.text("0123456789.,: -$%mkKſ'١\u00a0\u202fé"))
def test_a_text_supports_its_own_numbers(text):
    assert unsupported_numbers(text, text) == []
