"""Both SDKs against the stand-in: keys, failures and pacing."""

import email.utils
import itertools
import time
from dataclasses import replace

import pytest

from summexp.synthesis.failures import retry_after_header
from summexp.synthesis.settings import CategorySettings
from summexp.synthesis.teacher import TERMS_SCHEMA
from tests.synthesis.conftest import KEY, NOTES, both
from tests.synthesis.standin import StandIn, most_in_window, random_faults, usual_text

READY = replace(NOTES, categories={"ready": CategorySettings(prompts=[f"Write note {n}." for n in range(500)])})


def at(*places, fault):
    counter = itertools.count()
    return lambda call: fault if next(counter) in places else None


@both
@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ({"key": "another-key"}, "_API_KEY"),
        ({"fault": lambda call: "unknown_model"}, "teacher.model"),
        ({"fault": lambda call: "redirect"}, "teacher.base_url"),
        ({"fault": lambda call: "daily_quota"}, "daily quota"),
    ],
)
def test_a_lasting_failure_stops_at_once_with_its_cause(make, name, server, cause):
    with StandIn(**server) as server:
        result = make(server, 100, name, doc_type=READY, teacher={"concurrency": 1})
    assert cause in result.shortfall
    assert KEY not in result.shortfall
    assert len(server.calls) == 1


@both
@pytest.mark.parametrize("fault", ["400", "500", "not_json", "429", "flagged"])
def test_a_broken_server_stops_the_run_and_spoils_no_row(make, name, fault, haste):
    with StandIn(fault=lambda call: fault) as server:
        result = make(server, 3, name, doc_type=READY, teacher={"retries": 0})
        assert "The teacher" in result.shortfall
        assert KEY not in result.shortfall
        server.fault = lambda call: None
        result = make(server, 3, name, doc_type=READY, teacher={"retries": 0})
    assert (len(result.rows), result.rejections) == (3, [])


@both
def test_an_absent_server_is_named(make, name):
    with StandIn() as server:
        pass
    assert "cannot be reached" in make(server, 3, name, teacher={"retries": 0}).shortfall


@both
def test_one_request_that_always_fails_costs_only_its_row(make, name, tmp_path, haste):
    with StandIn(fault=lambda call: "503" if call.prompt == server.calls[0].prompt else None) as server:
        result = make(server, 3, name, doc_type=READY, teacher={"retries": 1})
        assert (len(result.rows), result.rejection_counts()) == (3, {"document/failed": 1})
        assert make(server, 3, name, doc_type=READY, teacher={"retries": 1}).usage.requests == 0
        server.fault = lambda call: None
        assert make(server, 3, name, doc_type=READY, teacher={"retries": 2}).rejections == []
    assert KEY.encode() not in (tmp_path / "out/journal.sqlite").read_bytes()


@both
def test_the_sdk_repeats_nothing_by_itself(make, name, haste):
    with StandIn(fault=at(0, 3, fault="dropped")) as server:
        result = make(server, 3, name, doc_type=READY)
    assert (len(result.rows), result.usage.requests, len(server.calls)) == (3, 8, 8)


@both
def test_a_key_in_a_reply_is_not_kept(make, name):
    with StandIn(text=lambda call: f"{KEY} {usual_text(call)}") as server:
        result = make(server, 2, name, doc_type=READY, summary_tolerance=3)
    assert len(result.rows) == 2
    assert KEY not in repr(result)


@both
def test_a_server_sees_its_own_key_and_no_other(make, name, monkeypatch):
    secrets = {"GEMINI_API_KEY": "gemini-secret", "TEACHER_API_KEY": "teacher-secret"}
    secrets |= {f"OPENAI_{part}": "openai-secret" for part in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")}
    secrets["OPENAI_CUSTOM_HEADERS"] = "X-Gateway-Token: openai-secret"
    for variable, value in secrets.items():
        monkeypatch.setenv(variable, value)
    with StandIn() as server:
        make(server, 1, name)
    seen = {word for word in ("gemini", "teacher", "openai") if f"{word}-secret" in repr(server.calls)}
    assert seen == {"gemini" if name == "gemini" else "teacher"}


@both
def test_a_proxy_from_the_environment_is_used(make, name, monkeypatch):
    with StandIn() as absent:
        pass
    with StandIn() as proxy:
        monkeypatch.setenv("http_proxy", proxy.address)
        monkeypatch.setenv("no_proxy", "")
        assert len(make(absent, 1, name).rows) == 1


def test_only_gemini_needs_a_key_and_not_for_a_finished_run(make, monkeypatch):
    with StandIn() as server:
        make(server, 1, "gemini")
        monkeypatch.delenv("GEMINI_API_KEY")
        monkeypatch.delenv("TEACHER_API_KEY")
        assert make(server, 1, "gemini").shortfall is None
        assert "GEMINI_API_KEY" in make(server, 2, "gemini").shortfall
        assert make(server, 2, "openai_compatible").shortfall is None


def test_gemini_gets_the_settings(make):
    with StandIn() as server:
        make(server, 1, "gemini", teacher={"thinking": "low"})
        make(server, 1, "gemini", teacher={"use_temperature": False})
    terms, *_, summary = server.calls
    assert (terms.options["temperature"], terms.options["responseJsonSchema"]) == (0.9, TERMS_SCHEMA)
    assert list(terms.options["thinkingConfig"].values()) == ["LOW"]
    assert summary.options.keys() == {"seed", "maxOutputTokens"}


@both
def test_the_servers_retry_delay_holds_back_every_request(make, name):
    with StandIn(fault=at(2, fault="429"), retry_delay=0.7) as server:
        make(server, 3, name, doc_type=READY, teacher={"concurrency": 1})
    assert server.times[3] - server.times[2] >= 0.7


def test_a_pause_of_hours_is_not_waited_for(make):
    with StandIn(fault=lambda call: "429", retry_delay=7200) as server:
        assert "120 minutes" in make(server, 1).shortfall


def test_the_rate_and_the_concurrency_are_never_exceeded_retries_included(make):
    with StandIn(latency=0.04, fault=random_faults(0.15, ["500", "not_json"])) as server:
        make(server, 50, doc_type=READY, teacher={"rpm": 3600, "concurrency": 3})
    assert server.most_in_flight <= 3
    assert len(server.times) > 110
    assert most_in_window(server.times, 1) <= 60 + 3 + 3  # the catch-up, and requests that a busy machine delays


def test_retry_after_may_be_seconds_or_a_date():
    assert retry_after_header({"retry-after": "1.5"}) == 1.5
    assert 90 < retry_after_header({"retry-after": email.utils.formatdate(time.time() + 100)}) <= 100
    assert [retry_after_header({"retry-after": value}) for value in ("", "soon", "nan")] == [None] * 3
