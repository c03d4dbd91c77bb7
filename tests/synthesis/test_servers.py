"""What real servers do, each imitated by the stand-in."""

import logging
from dataclasses import replace

import pytest

from summexp.synthesis.settings import CategorySettings
from tests.synthesis.conftest import KEY, NOTES, both, documents
from tests.synthesis.standin import StandIn, usual_text


@pytest.fixture(autouse=True)
def messages(caplog):
    caplog.set_level(logging.INFO, "summexp")


def first(count, fault):
    faults = iter([fault] * count)
    return lambda call: next(faults, None)


@pytest.mark.parametrize(
    ("name", "fault", "tier"),
    [("gemini", "spending_limit", "standard"), ("gemini", "503", "flex"), ("openai_compatible", "503", "standard")],
)
def test_a_server_with_no_room_is_waited_for(summarize, haste, caplog, name, fault, tier):
    with StandIn(fault=first(35, fault)) as server:
        labels = summarize(server, documents(2), name, {"concurrency": 1, "tier": tier, "retries": 1})
    assert (len(labels.summaries), labels.rejections) == (2, [])
    assert haste() > 20 * 60
    assert "Waiting 60 s; 15 of at most 60 minutes" in caplog.text
    assert KEY not in caplog.text


def test_an_hour_of_refusals_ends_the_run(summarize, haste):
    with StandIn(fault=lambda call: "spending_limit") as server:
        assert "for 60 minutes" in summarize(server, documents(1)).shortfall


def test_a_503_slows_the_pace(summarize, monkeypatch, haste):
    slowdowns = []
    monkeypatch.setattr("summexp.synthesis.pacing.Gate.slow_down", lambda *given: slowdowns.append(given))
    faults = iter(["503", "500"])
    with StandIn(fault=lambda call: next(faults, None)) as server:
        assert len(summarize(server, documents(2)).summaries) == 2
    assert len(slowdowns) == 1


def test_a_request_that_is_always_refused_lets_the_others_pass(summarize, haste):
    texts = documents(4)
    with StandIn(fault=lambda call: "429" if texts[0] in call.prompt else None) as server:
        assert summarize(server, texts, teacher={"concurrency": 1}).summaries.keys() == set(texts[1:])


@pytest.mark.parametrize(("fault", "reason"), [("flagged", "blocked"), ("too_large", "failed")])
def test_one_refused_prompt_is_rejected_and_the_rest_go_on(summarize, fault, reason):
    texts = documents(4)
    with StandIn(fault=lambda call: fault if texts[0] in call.prompt else None) as server:
        for _ in range(2):
            labels = summarize(server, texts)
            assert (len(labels.summaries), labels.shortfall, labels.failures[texts[0]].reason) == (3, None, reason)
    assert server.paid_twice == 0


@both
def test_a_403_for_everything_is_about_the_key(summarize, name):
    with StandIn(fault=lambda call: "flagged") as server:
        labels = summarize(server, documents(4), name)
    assert "_API_KEY" in labels.shortfall
    assert not labels.rejections


@pytest.mark.parametrize("tier", ["standard", "batch"])
@pytest.mark.parametrize(
    ("name", "refuses"),
    [
        ("openai_compatible", ("seed", "max_tokens", "temperature", "system")),
        ("openai_compatible", ("max_tokens", "max_completion_tokens")),
        ("gemini", ("systemInstruction", "seed")),
    ],
)
def test_a_refused_parameter_is_left_out_and_named_once(summarize, haste, caplog, name, refuses, tier):
    with StandIn(refuses=refuses) as server:
        labels = summarize(server, documents(6), name, {"tier": tier})
        assert summarize(server, documents(6), name).usage.requests == 0
    assert (len(labels.summaries), labels.rejections) == (6, [])
    assert caplog.text.count("does not take") == len(refuses)
    assert "concise" in server.calls[-1].instruction
    assert ("max_completion_tokens" in server.calls[-1].body) == ("temperature" in refuses)


@both
def test_an_error_inside_a_200_counts_by_its_own_code(summarize, haste, name):
    with StandIn(errors_in_200=True, fault=first(9, "spending_limit")) as server:
        labels = summarize(server, documents(1), name, {"retries": 0})
        assert (len(labels.summaries), labels.usage.rate_limited) == (1, 9)
        server.fault = lambda call: "no_credit"
        assert "out of credit (HTTP 402: Insufficient credits" in summarize(server, documents(2), name).shortfall


def test_a_reply_that_ends_in_an_error_is_asked_for_again(make, haste):
    doc_type = replace(NOTES, categories={"only": CategorySettings(prompts=["Write a.", "Write b."])})
    options = {"doc_type": doc_type, "teacher": {"retries": 0}, "document_attempts": 1}
    with StandIn(fault=lambda call: "finish_error" if call.prompt == "Write a." else None) as server:
        assert make(server, 2, **options).rejection_counts() == {"document/failed": 1}
        server.fault = first(1, "finish_error")
        result = make(server, 2, **options)
    assert (len(result.rows), result.rejections) == (2, [])


def test_control_tokens_and_unclosed_thoughts_reach_no_row(make):
    def text(call):
        return "<think>" * (call.options["seed"] % 3 == 0 and call.kind != "terms") + usual_text(call) + "<|im_end|>"

    with StandIn(text=text) as server:
        result = make(server, 10)
    assert len(result.rows) == 10
    assert "<" not in repr(result.rows)
    assert {rejection.reason for rejection in result.rejections} == {"thinking"}


@both
def test_thinking_that_fills_the_cap_stops_the_run_early(make, summarize, haste, name):
    with StandIn(fault=lambda call: "thinking") as server:
        assert "teacher.max_output_tokens" in make(server, 16, name).shortfall
        assert len(server.calls) <= 6
        assert "teacher.thinking" in summarize(server, documents(200), name, {"tier": "batch"}).shortfall
    assert not server.batches.jobs


def test_a_stubborn_prompt_has_a_few_attempts(make):
    doc_type = replace(NOTES, categories={"only": CategorySettings(prompts=[f"Write {n}." for n in range(30)])})
    with StandIn(fault=lambda call: "blocked" if call.prompt in ("Write 1.", "Write 2.") else None) as server:
        result = make(server, 30, doc_type=doc_type)
    assert (len(result.rows), server.count("document")) == (28, 28 + 2 * 4)
    assert "2 prompts of notes were rejected 4 times each" in result.shortfall
