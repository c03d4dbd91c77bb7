"""`task=generate` as users run it."""

import csv
import json
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.synthesis.conftest import KEY
from tests.synthesis.standin import StandIn, random_faults

pytestmark = pytest.mark.slow
COMMAND = [sys.executable, str(Path(__file__).parents[2] / "run.py"), "task=generate"]
RECIPES = """
name: recipe
share: 11834
categories:
  soup: {terms_request: soups, patterns: ["Write a recipe for {term}."]}
"""


def start(folder, *arguments):
    return subprocess.Popen(
        [*COMMAND, *arguments], cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def test_a_killed_run_with_faults_ends_with_exactly_its_rows(tmp_path, project_template):
    shutil.copy(project_template / "mlflow.db", tmp_path)
    midway, faults, answered = threading.Event(), random_faults(0.2), Counter()

    def fault(call):
        if len(server.calls) > 120:
            midway.set()
        if (chosen := faults(call)) in (None, "blocked", "max_tokens"):
            answered[json.dumps(call.body)] += 1
        return chosen

    with StandIn(fault=fault, key=KEY) as server:
        arguments = [f"teacher.base_url={server.address}", "generate.rows=80", "generate.dir=my data"]
        arguments += ["teacher.rpm=30000", "teacher.concurrency=8", "teacher.timeout=1"]
        killed = start(tmp_path, *arguments)
        assert midway.wait(120)
        killed.kill()
        killed.communicate()
        assert killed.returncode == -signal.SIGKILL
        resumed = start(tmp_path, *arguments)
        output, _ = resumed.communicate()
    assert resumed.returncode == 0, output
    assert answered.total() - len(answered) <= 8
    assert output.endswith("task=train 'data.path=my data/dataset.csv'\n")

    with (tmp_path / "my data/dataset.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({row["document"] for row in rows}) == len(rows) == 80
    assert all(all(row.values()) and row["summary"].endswith(".") for row in rows)
    assert len({row["doc_type"] for row in rows}) == 13
    card = json.loads((tmp_path / "my data/stats.json").read_text())
    assert (card["rows"], card["provenance"]["teacher"]["name"]) == (80, "gemini")
    assert card["provenance"]["rejections"]
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as store:
        assert store.execute("SELECT value FROM metrics WHERE key = 'generate/rows'").fetchall() == [(80,)]
    assert KEY not in output
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def test_a_dry_run_sends_nothing_and_includes_a_users_type(tmp_path, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    (tmp_path / "mine/doc_type").mkdir(parents=True)
    (tmp_path / "mine/doc_type/recipe.yaml").write_text(RECIPES)
    with StandIn() as server:
        process = start(tmp_path, f"teacher.base_url={server.address}", "generate.dry_run=true", "--config-dir", "mine")
        output, _ = process.communicate()
    assert process.returncode == 0, output
    assert re.search(r"recipe: 5,(499|50[01]) rows\n  Write a recipe for <one of: soups>.", output)  # half, rounded
    assert all(label in output for label in ("Requests:", "Tokens:", "Time:"))
    assert not server.calls
    assert not (tmp_path / "data").exists()
