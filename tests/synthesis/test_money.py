"""Prices, budgets, and the question before a large run."""

import io
import sqlite3
from contextlib import closing

import pytest

from summexp.errors import UserError
from summexp.synthesis.consent import announce
from summexp.synthesis.estimate import CostEstimate
from summexp.synthesis.prices import find_prices
from summexp.synthesis.settings import TIERS, GenerateSettings, TeacherSettings
from tests.synthesis.conftest import both, documents
from tests.synthesis.standin import StandIn

PRICES = {"input_price": 100, "output_price": 500}
every_tier = pytest.mark.parametrize("tier", TIERS)


def bill(server):
    rates = {"in": PRICES["input_price"], "out": PRICES["output_price"]}
    return sum(n * rates[part] / (1 if tier == "standard" else 2) for (tier, part), n in server.tokens.items()) / 1e6


@pytest.mark.parametrize(
    "teacher",
    [
        TeacherSettings(model="models/gemini-3.8-flash"),
        TeacherSettings("openai_compatible", "gpt-5-mini", "https://api.openai.com/v1"),
        TeacherSettings("openai_compatible", "gpt-5-mini", "http://localhost:4000/v1"),
    ],
)
def test_listed_prices_are_found_and_halved(teacher):
    standard, flex, batch = (find_prices(teacher, tier) for tier in TIERS)
    assert 0.1 < standard.input < standard.output < 100
    assert flex == batch == standard.halved()


def test_a_local_model_has_no_price_and_so_no_dollar_budget(summarize):
    assert find_prices(TeacherSettings("openai_compatible", "mistral-small", "http://localhost/v1"), "standard") is None
    with StandIn() as server, pytest.raises(UserError, match=r"teacher\.input_price"):
        summarize(server, documents(1), budget_usd=5)


@both
@every_tier
def test_the_cost_is_the_servers_bill_with_thinking(summarize, haste, name, tier):
    with StandIn(thinking_tokens=300) as server:
        earlier = summarize(server, documents(2), name, PRICES).usage
        usage = summarize(server, documents(5), name, PRICES | {"tier": tier}).usage
    assert (usage.thinking_tokens, usage.reused) == (900, 2)
    assert usage.total_cost_usd == pytest.approx(bill(server)) == earlier.cost_usd + usage.cost_usd


@every_tier
def test_the_budget_holds_over_all_runs_and_buys_whole_rows(make, haste, tier):
    with StandIn(thinking_tokens=150) as server:
        for _ in range(2):
            result = make(server, 60, teacher=PRICES | {"tier": tier, "thinking": "low"}, budget_usd=3)
            assert "generate.budget_usd" in result.shortfall
            assert 2.6 < bill(server) <= 3
    assert len(result.rows) >= server.count("document") - 1 > 5


def test_replies_without_a_price_get_one(summarize, tmp_path):
    with StandIn() as server:
        summarize(server, documents(3))
        assert summarize(server, documents(3), teacher=PRICES).usage.total_cost_usd == pytest.approx(bill(server))
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as journal:
        assert journal.execute("SELECT count(usd) FROM replies").fetchone() == (3,)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stdin", "tokens", "budget", "goes_on"),
    [
        (Terminal("y\n"), 10**6, None, True),
        (Terminal("\n"), 10**6, None, False),
        (Terminal(""), 10**6, None, False),
        (Terminal(""), 10**6, 500, True),
        (Terminal(""), 1000, None, True),
        (io.StringIO(""), 10**6, None, True),
    ],
)
def test_only_a_large_run_without_a_budget_asks_and_only_at_a_terminal(monkeypatch, stdin, tokens, budget, goes_on):
    monkeypatch.setattr("sys.stdin", stdin)
    monkeypatch.setattr("sys.stderr", Terminal())
    arguments = (CostEstimate(1, 0, tokens), TeacherSettings(model="m", **PRICES), GenerateSettings(budget_usd=budget))
    try:
        announce("it", *arguments)
    except UserError:
        assert not goes_on
    else:
        assert goes_on
