import asyncio
import random
import selectors
import time
from contextlib import closing
from dataclasses import replace

import pytest

from summexp.synthesis.journal import Journal
from summexp.synthesis.labelling import label
from summexp.synthesis.pipeline import generate
from summexp.synthesis.plan import make_plan
from summexp.synthesis.settings import CategorySettings, DocTypeSettings, GenerateSettings, TeacherSettings
from tests.synthesis.standin import prose

TEACHERS = ("gemini", "openai_compatible")
KEY = "test-key-7f3a9c41d2"
NOTES = DocTypeSettings(
    name="notes",
    min_words=80,
    max_words=120,
    slots={"mood": ["calm", "cross", "glad"]},
    categories={
        "home": CategorySettings(terms_request="rooms", term_count=10, patterns=["A {mood} note on {term}."]),
        "work": CategorySettings(terms_request="tools", term_count=10, patterns=["A {mood} memo on {term}."]),
    },
)
both = pytest.mark.parametrize("name", TEACHERS)


def documents(count, start=0):
    return [prose(random.Random(number), 90) for number in range(start, start + count)]


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in ("GOOGLE_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("GEMINI_API_KEY", "TEACHER_API_KEY"):
        monkeypatch.setenv(name, KEY)


@pytest.fixture
def make(tmp_path):
    """Runs the pipeline against a stand-in. Calls with the same `folder` share a journal."""

    def run(server, rows, name="openai_compatible", folder="out", doc_type=NOTES, seed=0, teacher=None, **options):
        (tmp_path / folder).mkdir(exist_ok=True)
        settings = GenerateSettings(rows=rows, **{"terms_per_request": 5, **options})
        connection = replace(TeacherSettings(name, "model", server.url(name)), **(teacher or {}))
        with closing(Journal(tmp_path / folder)) as journal:
            return generate(make_plan(doc_type, settings, []), settings, connection, journal, seed)

    return run


@pytest.fixture
def summarize(tmp_path):
    """Labels documents against a stand-in. All calls of a test share a journal."""

    def run(server, texts, name="openai_compatible", teacher=None, **options):
        connection = replace(TeacherSettings(name, "model", server.url(name)), **(teacher or {}))
        with closing(Journal(tmp_path)) as journal:
            return label(texts, connection, GenerateSettings(**options), journal, 0)

    return run


class _HastySelector(selectors.DefaultSelector):
    """Skips most of any wait for a timer that is over 2 ms and under 5 minutes away."""

    skipped = 0.0

    def select(self, timeout=None):
        if timeout is None or not 0.002 < timeout < 300:
            return super().select(timeout)
        events = super().select(0.002)
        self.skipped += 0 if events else timeout - 0.002
        return events


@pytest.fixture
def haste(monkeypatch):
    """The product's pauses pass at once, while the stand-in keeps real time. Gives the seconds that were skipped."""
    selectors_made = []

    def hasty_loop():
        selectors_made.append(selector := _HastySelector())
        loop = asyncio.SelectorEventLoop(selector)
        loop.time = lambda: time.monotonic() + selector.skipped
        return loop

    monkeypatch.setattr(asyncio.events, "new_event_loop", hasty_loop)
    # A reply that a busy machine delays must not time out on the hasty clock.
    monkeypatch.setattr(TeacherSettings, "reply_timeout", 10**6)
    monkeypatch.setattr("summexp.synthesis.batching._CALL_TIMEOUT", 10**6)
    return lambda: sum(selector.skipped for selector in selectors_made)
