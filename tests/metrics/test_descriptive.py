import pytest

from summexp.metrics.descriptive import describe
from summexp.text import is_unfinished, loops


@pytest.mark.parametrize(
    "text",
    [
        "It rained.",
        'She said "no." \n',
        "(It rained!)",
        "Er sagte: „Nein.“",
        "Il a dit « non. »",
        "**Done.**",
        "We won! 🎉👍🏽",
        "彼は「行く。」",
        "बिल्ली सो रही है।",
        "هل نامت؟",
        "Πού είναι;",
        "แมวนอนหลับ",
        "They moved to the U.S.",
    ],
)
def test_a_whole_sentence_is_finished(text):
    assert not is_unfinished(text)


@pytest.mark.parametrize(
    "text",
    ["", " \n", "Yes. Then the", "It rained,", "It rained;", 'He said "no"', "She met Dr.", "猫が、", "3.5"],
)
def test_a_text_that_stops_in_a_sentence_is_unfinished(text):
    assert is_unfinished(text)


def test_a_loop_is_two_repeated_runs_of_four_words():
    assert not loops("The end of the year came at the end of the day.")
    assert loops("The end of the year came at the end of the year.")
    assert loops("no no no no no no")
    assert not loops("")


def test_a_name_said_twice_is_no_loop_in_japanese():
    assert not loops("トランプ大統領が来た。人々はトランプ大統領を見た。")
    assert loops("人々はトランプ大統領を見た。人々はトランプ大統領を見た。")


@pytest.mark.parametrize(
    ("summary", "share"), [("b c d e f", 1), ("a b c d x f g h", 0.5), ("h g f e d", 0), ("C, d.", 1), ("", 0)]
)
def test_copied_text_is_what_lies_in_shared_runs(summary, share):
    assert describe(summary, "a b c d e f g h")["copied"] == share
