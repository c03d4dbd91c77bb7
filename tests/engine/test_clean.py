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
    return tidied(tokenizer.decode(search.best), search.best[-1] != tokenizer.end_id, LABELS)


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
    ],
)
def test_a_summary_ends_before_a_loop_a_cut_or_another_prompt(tokenizer, text, cap, expected):
    assert written(tokenizer, text, cap=cap) == expected


def test_a_loop_is_cut_in_a_script_without_spaces():
    assert tidied("会議は来週に延期されました。" * 4, True, LABELS) == "会議は来週に延期されました。"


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
