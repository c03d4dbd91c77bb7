import json
import os
import shutil
from pathlib import Path

import pytest

from summexp.corpus.dataset import load_dataset
from summexp.corpus.settings import Columns, DataSettings
from summexp.errors import UserError
from tests.commands import wait_for, write_rows
from tests.corpus.helpers import saved


@pytest.fixture
def rows(tmp_path):
    write_rows(tmp_path / "rows.jsonl")
    return tmp_path / "rows.jsonl"


def load(path, **settings):
    return load_dataset(DataSettings(str(path), **settings))


def test_jobs_that_choose_other_rows_share_one_reading(rows):
    assert load(rows) is load(rows, doc_type="note", max_train_rows=2)
    load(rows).splits.get("train").clear()
    assert len(load(rows).splits.get("train")) == 12
    assert load(rows, columns=Columns("summary", "document")).digest != load(rows).digest


def test_an_edit_is_seen_even_if_size_and_date_stay(rows):
    before, stat = load(rows), rows.stat()
    wait_for(lambda: write_rows(rows, word="barge") and rows.stat().st_ctime_ns != stat.st_ctime_ns)
    os.utime(rows, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert rows.stat().st_size == stat.st_size
    assert load(rows).digest != before.digest


def test_a_folders_new_and_lost_files_are_seen(rows):
    before = load(rows.parent)
    write_rows(rows.with_name("more.jsonl"), word="barge")
    assert len(load(rows.parent).splits.train) == 2 * len(before.splits.train)
    rows.with_name("more.jsonl").unlink()
    rows.unlink()
    with pytest.raises(UserError, match="holds no table"):
        load(rows.parent)


def test_one_name_in_two_working_folders_is_two_datasets(tmp_path, monkeypatch):
    digests = set()
    for word in ("ferry", "barge"):
        (tmp_path / word).mkdir()
        monkeypatch.chdir(tmp_path / word)
        write_rows(Path("rows.jsonl"), word=word)
        digests.add(load("rows.jsonl").digest)
    assert len(digests) == 2


def test_an_archive_beside_its_unpacked_files_adds_no_row(tmp_path):
    saved(tmp_path, "unpacked/rows.csv", "document,summary\na,b\na,b\nc,d\n")
    alone = load_dataset(DataSettings(str(tmp_path)))
    shutil.make_archive(tmp_path / "download", "zip", tmp_path / "unpacked")
    both = load_dataset(DataSettings(str(tmp_path)))
    assert (len(both.corpus.rows), both.digest) == (3, alone.digest)
    assert both.corpus.skipped == {"a_copy_in_another_table": 3}


def test_a_term_column_is_named_where_it_decides_and_a_category_may_hold_anything(tmp_path):
    row = {"document": "a", "summary": "b", "term": "36 months", "category": [{"id": 1, "label": "loans"}]}
    dataset = load_dataset(DataSettings(str(saved(tmp_path, "rows.jsonl", json.dumps(row)))))
    assert dataset.description.endswith("test by hash of the term column.")
