import pytest

from summexp.metrics.evidence import Evidence, Passage
from summexp.metrics.faithfulness import Judge, open_judge
from summexp.metrics.settings import DEFAULT_JUDGE

CHAT = "Anna: Can you lend me $20 until Friday?\nBen: Sure, I'll bring it tomorrow.\nAnna: Thanks!"


@pytest.fixture(scope="module")
def judge(tiny):
    return Judge(open_judge(tiny.judge))


def evidence(*texts):
    return Evidence([Passage(text, len(text.split())) for text in texts])


def test_evidence_covers_each_part_of_the_claim_in_the_documents_order():
    found = evidence("It rained.", "Ferries run.", "The old bridge closed.", "The bridge closed early.", "We left.")
    assert found.about("The bridge closed, and ferries help.", 6) == "Ferries run. The old bridge closed."


def test_the_opening_is_the_evidence_when_no_word_is_shared():
    assert evidence("It rained.", "We left.", "They stayed.").about("Cats sleep.", 4) == "It rained. We left."


@pytest.mark.parametrize("summary", ["", " \n", "..."])
def test_an_empty_summary_scores_zero(judge, summary):
    assert judge.judge(summary, CHAT) == {"faithfulness": 0, "least_supported": "", "unsupported_sentences": []}


def test_an_empty_document_supports_nothing(judge):
    assert judge.judge("Hi.", "") == {"faithfulness": 0, "least_supported": "Hi.", "unsupported_sentences": ["Hi."]}


def test_only_a_whole_copied_sentence_is_supported_without_the_judge(judge):
    document = "Мост закрыт. Nobody says that it will open."
    assert judge.judge("Мост закрыт.", document)["faithfulness"] == 1
    assert judge.judge("it will open.", document)["faithfulness"] < 1


def test_saying_a_thing_again_changes_nothing(judge):
    once = judge.judge("Anna: Thanks! Anna wants a new car.", CHAT)["faithfulness"]
    assert judge.judge("Anna: Thanks! " * 5 + "Anna wants a new car.", CHAT)["faithfulness"] == once
    assert judge.judge("Anna: Thanks! Anna wants a new car, a new car a new car.", CHAT)["faithfulness"] == once
    assert judge.judge("It cost 1 1,000.", CHAT)["faithfulness"] != judge.judge("It cost 1,000.", CHAT)["faithfulness"]


def test_texts_without_punctuation_are_read_in_pieces(judge):
    text = " ".join(map(str, range(400)))
    assert 0 < judge.judge(text[1:], text)["faithfulness"] < 1


@pytest.mark.slow
def test_the_default_judge_sees_a_reversal_and_reads_to_the_end_of_a_long_document():
    judge = Judge(open_judge(DEFAULT_JUDGE))
    right, wrong = "Ben will lend Anna $20.", "Anna will lend Ben $20."
    verdict = judge.judge(f"{right} {wrong}", CHAT)
    assert (verdict["least_supported"], verdict["unsupported_sentences"]) == (wrong, [wrong])

    filler = " ".join(f"On day {day} the council met and spoke of taxes." for day in range(5000))
    right, wrong = "Rusty cables closed the Harlow bridge.", "The Harlow bridge opened in March."
    document = f"{filler} The bridge at Harlow closed in March after inspectors found rust in its cables."
    assert judge.judge(f"{right} {wrong}", document)["unsupported_sentences"] == [wrong]
