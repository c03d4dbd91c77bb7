import csv
import sqlite3
from contextlib import closing

import pytest

from summexp.corpus.reading import read_corpus
from summexp.corpus.rows import Row
from summexp.corpus.settings import DataSettings
from summexp.corpus.writing import DATASET_COLUMNS
from summexp.errors import UserError
from summexp.synthesis.folder import open_folder, save
from summexp.synthesis.journal import Journal
from summexp.synthesis.result import Rejection, Result
from summexp.synthesis.spending import Usage
from tests.synthesis.standin import StandIn


def write(folder, *documents, shortfall=None):
    rows = [Row(str(place), text, "-A summary.", "notes", "@prompt", "a", "+b") for place, text in enumerate(documents)]
    rejection = Rejection("document", "refusal", "notes", "a", "Write.", "No.")
    with open_folder(folder) as journal:
        records = [[getattr(row, name) for name in DATASET_COLUMNS] for row in rows]
        save(
            Result(9, Usage(), None, rows, [rejection], shortfall),
            DATASET_COLUMNS,
            records,
            folder,
            journal,
            ["stats.json"],
        )
    return rows


def documents(path):
    return [row.document for row in read_corpus(DataSettings(path=str(path))).rows]


def test_formulas_stay_text_and_read_back_the_same(tmp_path):
    rows = write(tmp_path, '=SUM(A1), "quoted"\nsecond line')
    with (tmp_path / "dataset.csv").open(encoding="utf-8-sig", newline="") as file:
        header, cells = csv.reader(file)
    assert header == ["id", "prompt", "document", "summary", "doc_type", "category", "term"]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert read_corpus(DataSettings(path=str(tmp_path))).rows == rows


def test_a_finished_dataset_is_never_lost(tmp_path):
    write(tmp_path, "first")
    (tmp_path / "stats.json").write_text("{}")
    write(tmp_path, "first")
    write(tmp_path, shortfall="wrong key")
    write(tmp_path, "half", shortfall="quota")
    assert documents(tmp_path / "dataset.csv") == ["first"]
    assert documents(tmp_path / "unfinished/dataset.csv") == ["half"]
    assert not (tmp_path / "earlier").exists()
    write(tmp_path, "second")
    (kept,) = (tmp_path / "earlier").iterdir()
    assert (documents(tmp_path / "dataset.csv"), documents(kept / "dataset.csv")) == (["second"], ["first"])
    assert (kept / "stats.json").exists()


def test_an_unfinished_dataset_is_replaced_unless_somebody_edited_it(tmp_path):
    write(tmp_path, "one", shortfall="quota")
    write(tmp_path, "one", "two", shortfall="quota")
    assert documents(tmp_path / "dataset.csv") == ["one", "two"]
    assert not (tmp_path / "earlier").exists()
    (tmp_path / "dataset.csv").write_bytes((tmp_path / "dataset.csv").read_bytes().replace(b"two", b"mine"))
    write(tmp_path, "one", "two", "three")
    assert [documents(path) for path in tmp_path.glob("earlier/*/dataset.csv")] == [["one", "mine"]]


def test_a_second_run_on_a_folder_is_turned_away(tmp_path):
    with open_folder(tmp_path), pytest.raises(UserError, match="Another run"), open_folder(tmp_path):
        pass


def test_a_damaged_or_newer_journal_is_explained_and_left_alone(tmp_path):
    path = tmp_path / "journal.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer"):
        Journal(tmp_path)
    path.write_text("not a database" * 20)
    with pytest.raises(UserError, match="damaged"):
        Journal(tmp_path)
    assert path.read_text() == "not a database" * 20


def test_a_full_disk_stops_the_run_and_costs_only_what_was_in_flight(make, monkeypatch):
    with StandIn() as server:
        with monkeypatch.context() as patch:
            # SQLite reports this limit exactly as it does a full disk.
            patch.setattr("summexp.synthesis.journal._PRAGMAS", ("max_page_count = 12",))
            stopped = make(server, 60, teacher={"concurrency": 2})
        finished = make(server, 60)
    assert "disk is full" in stopped.shortfall
    assert stopped.rows
    assert len(finished.rows) == 60
    assert server.count("document") + server.count("summary") <= 120 + 2
