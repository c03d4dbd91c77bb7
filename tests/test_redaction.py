from pathlib import Path

import pytest

from summexp.redaction import hide, hide_in_value, holds_secret

ADDRESSES = [
    "postgresql://localhost/db?password=sw0rdfish",
    "postgresql://localhost/db?sslmode=require&sslpassword=sw0rdfish",
    "mysql://me:sw0rd#fish@localhost/db",
    "http://me:sw0rd/fi@sh@localhost:5000",
    "http://me@example.org:sw0rd?fish@[localhost",
    "http://me:sw0rd fish@localhost",
]


@pytest.mark.parametrize("address", ADDRESSES)
def test_a_password_is_hidden_whole_and_in_pieces(address, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
    assert holds_secret(address)
    hidden = hide(f"No answer from '{address}/api', or from port {address[address.index('sw0rd') :][:9]}.")
    assert "sw0rd" not in hidden and "fish" not in hidden and "localhost" in hidden


def test_a_short_password_does_not_change_values_that_are_read_back(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "test")
    monkeypatch.setenv("GEMINI_API_KEY", "AIzaNotARealKey123")
    assert hide("test is the latest") == "*** is the latest"
    assert hide_in_value("test xAIzaNotARealKey123") == "test x***"
    plain = ("hf://owner/name@main", "http://[::1]:5000", "sqlite:////home/a:b@c/x.db", "postgresql://me@host:5432/db")
    assert not any(map(holds_secret, plain))


@pytest.mark.parametrize("address", ADDRESSES[:4])
@pytest.mark.parametrize("mode", [(), ("-m",)])
def test_a_setting_with_a_password_is_refused_before_anything_is_written(summexp, address, mode):
    before = set(Path().iterdir())
    outcome = summexp(*mode, f"tracking.uri={address}", ok=False)
    assert "MLFLOW_TRACKING_URI" in outcome.err and "sw0rd" not in outcome.err
    assert set(Path().iterdir()) == before


def test_an_unexpected_error_writes_no_secret(summexp, monkeypatch):
    def fail(*_):
        raise RuntimeError("sw0rdfish was refused") from ValueError("mysql://me:other-secret@localhost")

    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "sw0rdfish")
    monkeypatch.setattr("summexp.tasks.inspect.describe", fail)
    shown = summexp("task=inspect", "data.path=rows.jsonl", ok=False).err
    [log] = (path.read_text() for path in Path("outputs").rglob("*.log"))
    assert "Traceback" in log and "*** was refused" in shown
    assert "sw0rdfish" not in log + shown and "other-secret" not in log
