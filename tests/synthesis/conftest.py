from contextlib import closing
from dataclasses import replace

import pytest

from summexp.synthesis.journal import Journal
from summexp.synthesis.pipeline import generate
from summexp.synthesis.plan import make_plan
from summexp.synthesis.settings import CategorySettings, DocTypeSettings, GenerateSettings, TeacherSettings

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
