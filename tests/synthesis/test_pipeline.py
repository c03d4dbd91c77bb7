import json
import random
from collections import Counter
from dataclasses import replace

import pytest

from summexp.synthesis.settings import CategorySettings
from tests.synthesis.conftest import NOTES, TEACHERS
from tests.synthesis.standin import StandIn, prose, random_faults, usual_text


def only(category):
    return replace(NOTES, categories={"only": category})


@pytest.mark.parametrize("teacher", TEACHERS)
def test_faulty_replies_still_give_exactly_the_rows_and_a_rerun_is_free(make, teacher):
    with StandIn(fault=random_faults(0.2)) as server:
        result = make(server, 60, teacher, teacher={"timeout": 1})
        sent = len(server.calls)
        again = make(server, 60, teacher, teacher={"timeout": 1})
    assert result.shortfall is None
    assert len({row.id for row in result.rows}) == len({row.prompt for row in result.rows}) == 60
    assert all(row.document.endswith(".") and row.summary.endswith(".") for row in result.rows)
    assert {"blocked", "cut_off"} <= {rejection.reason for rejection in result.rejections}
    assert (again.rows, again.rejections, len(server.calls)) == (result.rows, result.rejections, sent)


def test_rows_do_not_depend_on_the_order_of_replies(make):
    def text(call):
        rng = random.Random(call.prompt)
        if call.kind == "document" and rng.random() < 0.4:
            return rng.choice(["", prose(random.Random(rng.randrange(2)), 100)])
        return usual_text(call)

    rng = random.Random(0)
    with StandIn(text=text) as orderly, StandIn(text=text, latency=lambda call: rng.random() * 0.03) as shuffled:
        first = make(orderly, 40, folder="a", teacher={"concurrency": 1})
        second = make(shuffled, 40, folder="b", teacher={"concurrency": 32})
    assert first.rows == second.rows
    assert first.rejections == second.rejections
    assert {"document/duplicate", "document/empty"} == set(first.rejection_counts())
    assert len(orderly.calls) == len(shuffled.calls)


def test_nothing_is_requested_beyond_need_and_a_summary_follows_its_document(make):
    with StandIn() as server:
        result = make(server, 20, teacher={"concurrency": 1})
    assert Counter(call.kind for call in server.calls) == {"terms": 4, "document": 20, "summary": 20}
    calls = [call for call in server.calls if call.kind != "terms"]
    assert [call.kind for call in calls] == ["document", "summary"] * 20
    assert {call.prompt for call in calls[1::2]} == {
        f"Summarize following text.\nText:{row.document}\nSummary:" for row in result.rows
    }
    assert len({call.body["max_tokens"] for call in calls}) == 1
    ratio = sum(len(row.summary) for row in result.rows) / sum(len(row.document) for row in result.rows)
    assert ratio == pytest.approx(0.19, abs=0.01)


def test_more_rows_and_other_summary_settings_reuse_the_documents(make):
    with StandIn() as server:
        few = make(server, 15)
        more = make(server, 25)
        assert more.rows[:15] == few.rows
        assert (server.count("document"), server.count("summary")) == (25, 25)
        longer = make(server, 25, summary_ratio=0.4)
    assert (server.count("document"), server.count("summary")) == (25, 50)
    assert [row.document for row in longer.rows] == [row.document for row in more.rows]


@pytest.mark.parametrize(
    "change",
    [
        {"teacher": {"model": "other"}},
        {"teacher": {"thinking": "high"}},
        {"teacher": {"max_output_tokens": 999}},
        {"seed": 1},
        {"doc_type": replace(NOTES, temperature=0.1)},
        {"doc_type": replace(NOTES, min_words=200, max_words=200)},
    ],
)
def test_a_setting_that_changes_the_reply_is_not_served_from_the_journal(make, change):
    with StandIn() as server:
        make(server, 4)
        make(server, 4, teacher={"rpm": 60000, "concurrency": 2, "timeout": 9})
        assert server.count("document") == 4
        make(server, 4, **change)
    assert server.count("document") == 8


def test_a_rejected_summary_is_asked_for_again_with_its_fault_named(make):
    def text(call):
        first_try = call.kind == "summary" and "exactly as the text" not in call.instruction
        return "It cost 451. " * first_try + usual_text(call)

    with StandIn(text=text) as server:
        result = make(server, 5)
    assert (len(result.rows), server.count("document")) == (5, 5)
    assert result.rejection_counts() == {"summary/unsupported_number": 5}
    assert all("451" in rejection.reply for rejection in result.rejections)


def test_attempts_are_bounded_and_can_be_raised(make):
    def fault(call):
        return "blocked" if call.kind == "document" and random.Random(call.prompt).random() < 0.8 else None

    with StandIn(fault=fault) as server:
        result = make(server, 20, document_attempts=1)
        assert server.count("document") == 30
        assert 0 < len(result.rows) < 20
        assert "generate.document_attempts" in result.shortfall
        assert len(make(server, 20, document_attempts=20).rows) == 20


def test_a_teacher_that_never_makes_a_row_is_given_up_early(make):
    with StandIn(fault=lambda call: "blocked" if call.kind == "document" else None) as server:
        result = make(server, 5000)
    assert "teacher.model" in result.shortfall
    assert server.count("document") < 400


def test_the_token_budget_stops_near_its_value_and_the_next_run_goes_on(make):
    with StandIn(latency=0.005) as server:
        stopped = make(server, 60, token_budget=10_000)
        finished = make(server, 60)
    assert 10_000 <= stopped.usage.tokens < 10_800
    assert 0 < len(stopped.rows) < 60
    assert "generate.token_budget" in stopped.shortfall
    assert (len(finished.rows), server.count("document"), server.count("summary")) == (60, 60, 60)


def test_terms_are_asked_for_until_the_prompts_can_be_distinct(make):
    doc_type = only(CategorySettings(terms_request="rooms", term_count=5, patterns=["On {term}."]))
    with StandIn() as server:
        result = make(server, 23, doc_type=doc_type)
    assert len({row.term for row in result.rows}) == 23
    last_request = [call for call in server.calls if call.kind == "terms"][-1]
    assert result.rows[0].term in last_request.prompt
    assert server.count("terms") == 5


def test_a_teacher_that_repeats_its_terms_ends_in_a_clear_shortfall(make):
    def text(call):
        return (
            json.dumps({"terms": ["Attic", "the attic", "rooms", "cellar"]})
            if call.kind == "terms"
            else usual_text(call)
        )

    with StandIn(text=text) as server:
        result = make(server, 30)
    assert {row.term for row in result.rows} == {
        "Attic",
        "cellar",
        "rooms",
    }  # "rooms" only echoes one category's request
    assert len({row.prompt for row in result.rows}) == len(result.rows) == 15
    assert "too few terms for notes" in result.shortfall


def test_a_category_without_terms_leaves_its_rows_to_the_others(make):
    with StandIn(fault=lambda call: "blocked" if call.kind == "terms" and "rooms" in call.prompt else None) as server:
        result = make(server, 12)
    assert [row.category for row in result.rows] == ["work"] * 12


def test_a_server_that_refuses_a_schema_is_asked_without(make):
    with StandIn(fault=lambda call: "400" if "response_format" in call.body else None) as server:
        result = make(server, 6)
    assert len(result.rows) == 6
    assert result.rejection_counts() == {"terms/failed": 2}


def test_a_finished_prompt_whose_document_is_rejected_is_tried_again(make):
    prompts = [f"Write about {name}." for name in "abcde"]
    seen = set()

    def fault(call):
        is_new = call.kind == "document" and call.prompt not in seen
        seen.add(call.prompt)
        return "max_tokens" if is_new else None

    with StandIn(fault=fault) as server:
        result = make(server, 5, doc_type=only(CategorySettings(prompts=prompts)))
    assert sorted(row.prompt for row in result.rows) == prompts
    assert server.count("terms") == 0
