import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.text import novel_share, sentences, words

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


def test_novel_share():
    assert novel_share(words("The cat ran"), words("the cat sat"), 1) == pytest.approx(1 / 3)
    assert novel_share(words("The cat ran"), words("the cat sat"), 2) == 0.5
    assert novel_share(words("cat"), words("dog"), 2) == 0


@pytest.mark.parametrize("unit", ["1", "1,", "111 ", "."])
def test_a_long_run_of_one_sign_is_one_sentence(unit):
    assert len(sentences(unit * 20_000)) == 1
