"""The rules of decode=clean, on a scripted model with GPT-2's real tokens, and on real checkpoints."""

import pytest

from summexp.engine.rules import Rules
from summexp.engine.search import Search
from summexp.engine.summarizer import Summarizer
from summexp.engine.tidying import labels_of, tidied
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.families.family import DECODER_TEMPLATE
from summexp.models.settings import DecodeSettings
from summexp.models.tokenizer import Tokenizer
from summexp.text import is_unfinished, loops
from tests.engine.conftest import DOCUMENTS, plain, texts

LABELS = labels_of(DECODER_TEMPLATE)
DOCUMENT = "Dr Odile Varnholt told Dennis that the Prussian ferry costs $1,250, more and more, and sails in three days."
DOCUMENT += " JOSE\u0301 QUILLON of the U.S. Department of Justice took 2.5 mg/kg/day for twenty weeks and 4800 hours."


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer(resolve_checkpoint("distilbert/distilgpt2"))


def written(tokenizer, *choices, gap=1.0, cap=80):
    """What is written for a model that prefers the first text, and the others by `gap` less where they part."""
    paths = [[*ids.tolist(), tokenizer.end_id] for ids in tokenizer.encode([f" {text}" for text in choices])]
    search = Search(DecodeSettings(), cap, tokenizer.end_id, rules=Rules(tokenizer, DOCUMENT, LABELS))
    while not search.done:
        ids = search.beams[0].ids
        tokens = list(dict.fromkeys(path[len(ids)] for path in paths if path[: len(ids)] == ids))
        search.advance([[-gap * rank for rank in range(len(tokens))]], [tokens])
    return tidied(tokenizer.decode(search.best), DOCUMENT, search.best[-1] != tokenizer.end_id, LABELS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preferred", "other"),
    [
        ("It is flexible, flexible, flexible.", "It is flexible, and cheap."),
        ("He is fired, and he is fired.", "He is fired, and he is sad."),
        ("They discuss the rent and the rent.", "They discuss the rent and the ferry."),
        ("Dennis and Dennis sail.", "Dennis and Odile sail."),
        ("She told Marcus.", "She told Dennis."),
        ("Marcus sails.", "Dennis sails."),
        ("She is Odile Varnbeck.", "She is Odile Varnholt."),
        ("It costs $1,500.", "It costs $1,250."),
        ("It costs $1 now.", "It costs $1,250."),
        ("She told Dr. Brown.", "She told Dr. Varnholt."),
    ],
)
def test_a_repeat_or_an_invention_gives_way_to_a_likely_alternative_and_to_no_absurd_one(tokenizer, preferred, other):
    assert written(tokenizer, preferred, other) == other
    assert written(tokenizer, preferred, other, gap=12) == preferred


@pytest.mark.slow
@pytest.mark.parametrize(
    ("preferred", "other"),
    [
        ("Dr Odile Varnholt sails, says Dr Odile Varnholt.", "Dr Odile Varnholt sails, says Dr Odile Varnbeck."),
        ("It sails to Prussia in 3 days.", "It sails to Prussian in 3 days."),
        ("It suits José Quillon.", "It suits Dennis."),
        ("It takes 20 weeks, or 4,800 hours.", "It takes twenty weeks, or 4800 hours."),
        (
            "He took 2.5 mg/kg/day. Above 2.5 mg/kg/day it harms.",
            "He took 2.5 mg/kg/day. Above 2.5 mg/kg/week it harms.",
        ),
        ("However, it costs more and more.", "Dennis, it costs more and less."),
    ],
)
def test_a_name_that_comes_again_and_what_the_document_supports_are_left_alone(tokenizer, preferred, other):
    assert written(tokenizer, preferred, other, gap=0.01) == preferred


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "cap", "expected"),
    [
        ("Dennis sails to the port. " * 9, 80, "Dennis sails to the port."),
        (
            "It sails. He will be sent to the port and will be sent to the port.",
            80,
            "It sails. He will be sent to the port.",
        ),
        ("It sails. Dr Varnholt says that the ferry is very late.", 10, "It sails."),
        ("The ferry sails in three days, while the fare is going up.", 11, "The ferry sails in three days."),
        ("It sails.\nSummary: It sinks.", 80, "It sails."),
        ("It sails.\nText: More news.", 80, "It sails."),
        ("Ferry sails soon", 80, "Ferry sails soon"),
        ("Summary: It sails.", 80, "It sails."),
        ("The Discharge Summary: he is well.", 80, "The Discharge Summary: he is well."),
        ("It sails. When they are about to leave, they are about to leave.", 80, "It sails."),
    ],
)
def test_a_summary_ends_before_a_loop_a_cut_or_another_prompt(tokenizer, text, cap, expected):
    assert written(tokenizer, text, cap=cap) == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "会議は来週に延期されました。",
        "회의는 다음 주로 연기되었습니다. ",
        "बैठक अगले सप्ताह तक टाल दी गई है। ",
        "It took 2.5 mg/kg/day. ",
    ],
)
def test_a_loop_is_cut_in_any_script(sentence):
    assert tidied(sentence * 4, "", True, LABELS) == sentence.strip()


def test_a_long_name_of_the_document_may_come_twice_but_not_three_times():
    twice = "The U.S. Department of Justice sued. Then he wrote to one U.S. Department of Justice lawyer."
    assert tidied(twice, DOCUMENT, False, LABELS) == twice
    assert tidied(f"{twice} His U.S. Department of Justice lost.", DOCUMENT, False, LABELS) == twice


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It works. The dose was raised to 2.", "It works."),
        ("The dose was raised to 2.", "The dose was raised to"),
        ("It sold. They moved to the U.", "It sold."),
        ("It sold. He was tried on Jan. 5 in co", "It sold."),
        ("- Rent is due.\n- Keys go back\nAlso:\n- The boiler is", "- Rent is due.\n- Keys go back"),
    ],
)
def test_the_cap_leaves_no_part_of_a_number_or_a_name(text, expected):
    assert tidied(text, "", True, LABELS) == expected


@pytest.mark.slow
def test_a_model_that_would_rather_repeat_its_opening_or_end_has_to_write():
    tokenizer = Tokenizer(resolve_checkpoint("facebook/bart-base"))
    [start], [[word]] = tokenizer.opening, tokenizer.encode(["It"])
    search = Search(DecodeSettings(), 2, tokenizer.end_id, [start], Rules(tokenizer, DOCUMENT, []))
    while not search.done:
        search.advance([[0.0, -1.0, -20.0]], [[start, tokenizer.end_id, int(word)]])
    assert search.best == [start, word]


def test_a_phrase_is_no_quantity_just_for_holding_a_number():
    once = "It pays $31 to $37 an hour."
    assert tidied(f"{once} The pay is $31 to $37 an hour.", once, False, LABELS) == once


def test_only_the_labels_around_the_document_end_a_summary():
    assert LABELS == ["Text:", "Summary:"]
    assert labels_of("Give Problem: and Plan: for\n{document}\nTL;DR:") == ["TL;DR:"]


def test_a_document_with_next_to_nothing_in_it_comes_back_as_it_is(load, family):
    model, documents = load(family), ["N/A", " . ", "See attached."]
    assert texts(model.summarize(documents, DecodeSettings(max_new_tokens=4))) == ["N/A", ".", "See attached."]
    assert "N/A" not in texts(model.summarize(documents, plain(4)))


@pytest.mark.slow
def test_a_real_model_that_loops_and_runs_on_does_neither():
    model = Summarizer.load("distilbert/distilgpt2", "float32")
    assert any(map(loops, texts(model.summarize(DOCUMENTS[1:4], plain(48)))))
    for beams in (1, 2):
        for text in texts(model.summarize(DOCUMENTS[1:4], DecodeSettings(beams=beams, max_new_tokens=48))):
            assert not loops(text) and not is_unfinished(text) and "Summary:" not in text
