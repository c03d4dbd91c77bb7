"""Cleaning, quality checks and the reading of terms."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.corpus.reading import read_corpus
from summexp.corpus.settings import DataSettings
from summexp.synthesis.checks import document_fault, summary_fault
from summexp.synthesis.cleaning import clean_document, clean_summary
from summexp.synthesis.lengths import length_for_any, length_for_generated
from summexp.synthesis.settings import GenerateSettings
from summexp.synthesis.teacher import Finish, Reply
from summexp.synthesis.terms import parse_terms, term_key

BODY = (
    "The harbor board met on Tuesday and approved 1,200 new berths. Work starts in spring, when the old crane has "
    "been taken down. Fishermen asked for lower fees, and the chair promised an answer before the season opens. "
    "The ferry company said nothing."
)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Sure! Here's a short story:\n\nOnce there was a fox.", "Once there was a fox."),
        ("Certainly!\nHere is the email you asked for:\n---\nDear Ana,", "Dear Ana,"),
        ("**Here is a summary of the text:** It rained.", "It rained."),
        ("Here is an operative note for the patient.\n\nIndication: pain.", "Indication: pain."),
        ("<think>Plan it.</think>\nIt rained.", "It rained."),
        ("It rained.\n\nLet me know if you'd like any changes!", "It rained."),
        ("It rained.\n\n(Word count: 2)", "It rained."),
        ("## Results\n\n**Revenue:** up *a lot*, ***really***", "Results\n\nRevenue: up a lot, really"),
        ("**Bold with *italics* inside** and _this_", "Bold with italics inside and this"),
        ("* one\n* `two`\n> [three](https://example.org)", "- one\n- two\nthree"),
        ("```text\nIt rained.\n```", "It rained."),
        ("| a | b |\n|---|:-:|\n| 1 | 2 |", "a | b\n1 | 2"),
        ("It rained.\n\nNote: In this version, no name has been provided.", "It rained."),
        ("Tests:\n\t* one", "Tests:\n- one"),
        ('"It rained.\nIt stopped."', "It rained.\nIt stopped."),
        ("# Learn C#", "Learn C#"),
        *((f"It rained.{token}", "It rained.") for token in ("<|im_end|>", " </s>", "<end_of_turn>\n", "<|eot_id|>")),
        ("<|im_start|>assistant\nIt rained.<|im_end|>\n<|im_start|>user\nMore!", "It rained."),
        ("<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>It rained.<|return|>", "It rained."),
    ],
)
def test_chatter_and_markdown_go(reply, text):
    assert clean_document(reply) == text


@pytest.mark.parametrize(
    "text",
    [
        "C# and F# compute 5 * 3 * 2, 2*x*y and 2**8 + 3**2.",
        "#1 in sales, #blessed",
        "<s>Old</s> prices need a <div> and f <| x |> g.",
        "Call __init__ on snake_case_name, then A* and B* search.",
        "Prices* may vary*",
        '"Go," she said. "Now."',
        "Here's the thing: nobody came.",
        "Sure, the hike was long.\nWe went anyway.",
        "Here is the story my aunt told. It began at 9:30.",
        "Hi Tom,\nLet me know if anything changes.\nAna",
        "- 5 degrees\n> 90% passed",
    ],
)
def test_real_text_stays(text):
    assert clean_document(text) == text


def test_a_summary_is_one_paragraph_without_its_label():
    assert clean_summary("**Summary:**\nIt rained.\n\nIt stopped. (4 words)") == "It rained. It stopped."


@pytest.mark.parametrize(
    ("document", "fault"),
    [
        ("", "empty"),
        ("It rained.", "too_short"),
        (f"{BODY} They left and", "cut_off"),
        (f"{BODY}\nBest regards,", "cut_off"),
        ("I'm sorry, but I can't help with that request.", "refusal"),
        (f"I cannot provide medical advice. {BODY}", "refusal"),
        (f"{BODY} As an AI language model, I have no opinion.", "refusal"),
        (f"Rockets are tested. Here's a test report on one:\n{BODY}", "chatter"),
        *((f"{BODY} {blank} Bye.", "placeholder") for blank in ("$x billion", "[tenancy_party]")),
        (BODY * 3, "repetitive"),
        *((f"{BODY} {blank} Bye.", "placeholder") for blank in ("[Your Name]", "[insert date]", "Dear [Landlord],")),
        *((f"{BODY} {blank} Bye.", "placeholder") for blank in ("{company_name}", "$X million", "XX%", "(Your Name)")),
        *((f"{BODY} {fine} Bye.", None) for fine in ("[1]", "[sic]", "[Laughs]", "list[name]", "<ana@company.com>")),
        *((f"{opening} {BODY}", None) for opening in ("I can't help but smile.", "I'm sorry, but I cannot attend.")),
        (f"{BODY}\nAna Ruiz", None),
        (f"<think>{BODY}", "thinking"),
    ],
)
def test_document_faults(document, fault):
    assert document_fault(Finish.WHOLE, document) == fault


@pytest.mark.parametrize(
    ("summary", "fault"),
    [
        ("The board approved 1200 berths for spring.", None),
        ('The board told the fishermen to "wait."', None),
        ("The board approved 1,300 berths for spring.", "unsupported_number"),
        ("The board approved new berths for", "cut_off"),
        ("Approved.", "too_short"),
        (BODY[:124] + ".", "too_long"),
    ],
)
def test_summary_faults(summary, fault):
    assert summary_fault(Finish.WHOLE, summary, BODY, length_for_generated(BODY, GenerateSettings())) == fault


@pytest.mark.parametrize(
    ("document", "summary"),
    [
        ("[NAME] rang on Monday. " + BODY, "[NAME] rang about the berths that the board approved."),
        ("港の委員会は火曜日に新しい係留地を承認した。" * 6, "委員会は火曜日に係留地を承認した。"),
        ("港の委員会は火曜日に新しい係留地を承認した。" * 6, "The harbor board approved new berths on Tuesday."),
        ("คณะกรรมการอนุมัติท่าเรือใหม่ในวันอังคาร " * 6, "คณะกรรมการอนุมัติท่าเรือใหม่"),
    ],
)
def test_a_fair_summary_of_a_redacted_or_foreign_document_passes(document, summary):
    assert summary_fault(Finish.WHOLE, summary, document, length_for_any(document, GenerateSettings())) is None


def test_the_length_for_a_users_document_has_bounds_unless_it_is_set():
    def asked(size, **options):
        return length_for_any("word " * size, GenerateSettings(**options)).words

    assert [asked(size) for size in (8, 40, 200, 10_000)] == [6, 12, 38, 150]
    assert [asked(10_000, summary_ratio=0.05), asked(10_000, summary_words=300)] == [500, 300]


def test_only_a_whole_reply_passes():
    assert [document_fault(finish, BODY) for finish in Finish] == [None, "cut_off", "thinking", "blocked", "failed"]


def test_the_starter_set_passes_unharmed():
    for row in read_corpus(DataSettings()).rows:
        assert clean_document(row.document) == row.document
        assert document_fault(Finish.WHOLE, row.document) is None, row.id


@pytest.mark.parametrize(
    ("text", "finish"),
    [
        ('{"terms": ["C#", " 1. **hip  repair.** ", "", "42", "[a]", "name:", "term1"]}', Finish.WHOLE),
        ('Sure! Here is the list:\n```json\n["C#", "hip repair"]\n```', Finish.WHOLE),
        ('{"terms": [{"name": "C#"}, {"name": "hip repair"}, {"name": "kn', Finish.CUT_OFF),
        ("Here are two:\n1. **C#**: a language.\n2. hip repair - an operation\nThey differ.", Finish.WHOLE),
        ('Some terms\n1. C#\n2) "hip repair"\n3. kn', Finish.CUT_OFF),
    ],
)
def test_terms_are_read_from_what_small_models_give(text, finish):
    assert parse_terms(Reply(text, finish)) == ["C#", "hip repair"]


def test_which_terms_are_the_same():
    assert term_key("The Hip-Repair") == term_key("hip repair")
    assert len({term_key(term) for term in ("C", "C#", "C++")}) == 3


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text('*_`#[]{}()<>|"\\:-. \naAuX1', max_size=80))
def test_any_reply_is_handled_and_cleaning_adds_no_letter(text):
    cleaned = clean_document(text)
    assert sum(map(str.isalnum, cleaned)) <= sum(map(str.isalnum, text))
    assert document_fault(Finish.WHOLE, cleaned) is not None
    assert all(term.isprintable() for term in parse_terms(Reply(text, Finish.WHOLE)))


def test_faults_that_a_real_small_model_made():
    assert document_fault(Finish.WHOLE, f"{BODY}\n\n[Chief Executive]") == "placeholder"
    assert document_fault(Finish.WHOLE, f"{BODY}\n[Director]: Again, please.") is None
    assert clean_document(f"{BODY}\n\nI hope this detailed entry helps to tell its story.") == BODY.strip()
    listed = clean_summary("The tips are:\n- Sleep well.\n- Drink water.")
    assert summary_fault(Finish.WHOLE, listed, BODY, length_for_generated(BODY, GenerateSettings())) == "list"
