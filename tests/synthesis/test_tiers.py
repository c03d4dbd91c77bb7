"""The flex and batch tiers."""

import asyncio

import pytest

from summexp.synthesis.batching import Batcher
from summexp.synthesis.journal import Journal
from tests.synthesis.batches import Batches
from tests.synthesis.conftest import both, documents
from tests.synthesis.standin import StandIn, random_faults

pytestmark = pytest.mark.usefixtures("haste")
BATCH = {"tier": "batch"}


class KilledError(Exception):
    pass


def kill(*_):
    raise KilledError


@both
def test_flex_is_asked_for_and_a_server_that_ignores_it_stops_the_run(summarize, name):
    with StandIn() as server:
        assert len(summarize(server, documents(3), name, {"tier": "flex"}).summaries) == 3
        assert {call.tier for call in server.calls} == {"flex"}
        server.fault = lambda call: "no_flex"
        labels = summarize(server, documents(9), name, {"tier": "flex", "concurrency": 1})
    assert "full price" in labels.shortfall
    assert len(labels.summaries) == 4


@both
def test_batches_give_the_same_rows_for_the_same_replies(make, name):
    def fault(call):
        return {0: "blocked", 1: "max_tokens"}.get(call.options["seed"] % 10) or flaky(call)

    flaky = random_faults(0.1, ["500"])
    with StandIn(fault=fault) as direct, StandIn(fault=fault) as batched:
        expected = make(direct, 12, name, folder="a")
        result = make(batched, 12, name, folder="b", teacher=BATCH)
        assert make(batched, 12, name, folder="b").usage.requests == 0
    assert (result.rows, result.rejections, result.shortfall) == (expected.rows, expected.rejections, None)
    assert batched.paid == direct.paid
    assert {call.kind for call in batched.calls if call.tier != "batch"} == {"terms"}


@both
@pytest.mark.parametrize("later_tier", ["batch", "standard"])
@pytest.mark.parametrize("moment", ["before the id is stored", "while waiting", "while storing replies"])
def test_a_killed_run_never_submits_its_batch_again(summarize, monkeypatch, name, moment, later_tier):
    put_batch = Journal.put_batch
    with StandIn() as server:
        with monkeypatch.context() as patch, pytest.raises(KilledError):
            if moment == "before the id is stored":
                patch.setattr(Journal, "put_batch", lambda self, batch: kill() if batch.id else put_batch(self, batch))
            else:
                patch.setattr(*((Batcher, "_fetch") if moment == "while waiting" else (Journal, "remove_batch")), kill)
            summarize(server, documents(4), name, BATCH)
        labels = summarize(server, documents(4), name, {"tier": later_tier})
    assert (len(labels.summaries), server.batches.submissions, len(server.calls)) == (4, 1, 4)


@both
@pytest.mark.parametrize(("fault", "submissions"), [("lost_reply", 1), ("lost_request", 2), ("expired", 2)])
def test_a_batch_that_goes_wrong_is_made_up_for_once(summarize, name, fault, submissions):
    with StandIn(batches=Batches(fault={0: fault}.get)) as server:
        labels = summarize(server, documents(4), name, BATCH)
    assert (len(labels.summaries), server.batches.submissions, server.paid.total()) == (4, submissions, 4)


@both
def test_a_cancelled_batch_stops_the_run_and_the_next_goes_on(summarize, name):
    with StandIn(batches=Batches(fault={0: "cancelled"}.get)) as server:
        assert "cancelled" in summarize(server, documents(2), name, BATCH).shortfall
        assert len(summarize(server, documents(2), name, BATCH).summaries) == 2


@both
def test_a_small_queue_gets_smaller_batches(summarize, name):
    with StandIn(batches=Batches(queue_limit=4)) as server:
        assert len(summarize(server, documents(9), name, BATCH).summaries) == server.paid.total() == 9
        server.batches.queue_limit = 0
        assert "takes no batch" in summarize(server, documents(12), name, BATCH).shortfall


@both
def test_a_batch_that_the_service_does_not_know_is_given_up_only_after_a_warning(summarize, monkeypatch, name):
    with StandIn() as server:
        with monkeypatch.context() as patch, pytest.raises(KilledError):
            patch.setattr(Batcher, "_fetch", kill)
            summarize(server, documents(2), name, BATCH)
        server.batches.jobs.clear()
        assert "another account" in summarize(server, documents(2), name, BATCH).shortfall
        assert server.batches.submissions == 1
        assert len(summarize(server, documents(2), name, BATCH).summaries) == 2


def test_many_requests_are_divided_and_a_few_go_ahead(summarize, monkeypatch):
    monkeypatch.setattr("summexp.synthesis.batching._MOST_BYTES", 150_000)
    with StandIn() as server:
        assert len(summarize(server, documents(205), teacher=BATCH).summaries) == 205
    assert [call.tier for call in server.calls] == ["standard"] * 5 + ["batch"] * 200
    assert server.batches.submissions == 2


def test_a_notebooks_own_loop_is_no_obstacle(summarize):
    async def cell():
        return summarize(server, documents(2), teacher=BATCH)

    with StandIn() as server:
        assert len(asyncio.run(cell()).summaries) == 2
