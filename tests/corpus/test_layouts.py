"""Data in the shapes in which it is published: lists, turns, pairs of files, folders and the Hub."""

import gzip
import json
import logging
import sys
import zipfile
from types import SimpleNamespace

import pytest

from summexp.corpus.dataset import load_dataset
from summexp.corpus.settings import Columns, DataSettings
from summexp.corpus.split_names import splits_named
from summexp.errors import UserError
from summexp.terminal import start_command
from tests.corpus.helpers import pairs, read, saved

TURNS = [{"speaker": "Odile", "content": "It is late."}, {"Speaker": "Piet", "text": "Wait."}]
CHAT = [{"role": role, "content": f"By the {role}."} for role in ("System", "user", "assistant")]


def one_row(tmp_path, row, **settings):
    corpus = read(saved(tmp_path, "a.jsonl", json.dumps(row)), **settings)
    return corpus.rows[0].document, corpus.rows[0].references, corpus.description


@pytest.mark.parametrize(
    ("cell", "references"),
    [
        (["it", "closes", "."], ("it closes .",)),
        ([["it", "closes", "."], ["it", "reopens"]], ("it closes . it reopens",)),
        (["It closes.", "It is shut."], ("It closes.", "It is shut.")),
        ([["It closes.", "It reopens."], ["It is shut."]], ("It closes. It reopens.", "It is shut.")),
        (["渡船停运到春天。", "渡船不开了。"], ("渡船停运到春天。", "渡船不开了。")),
        ("['It closes.', \"It's shut.\"]", ("It closes.", "It's shut.")),
        ("['It closes.'\n 'It is shut.']", ("It closes.", "It is shut.")),
        ('["it", null, "closes"]', ("it closes",)),
        ("['Tis shut] he wrote [sic]", ("['Tis shut] he wrote [sic]",)),
        ('[{"code": 404, "message": "gone"}]', ('[{"code": 404, "message": "gone"}]',)),
    ],
)
def test_a_list_as_the_summary(tmp_path, cell, references):
    assert one_row(tmp_path, {"text": "long", "summary": cell})[1] == references


def test_the_reading_of_a_list_is_said_and_can_be_changed(tmp_path):
    row = {"src": [["a", "b"], ["c"]], "tgt": ["It closes.", "It reopens."]}
    assert "data.summary_list=sentences joins" in one_row(tmp_path, row)[2]
    assert one_row(tmp_path, row, summary_list="sentences")[:2] == ("a b c", ("It closes. It reopens.",))
    assert one_row(tmp_path, {**row, "tgt": ["Shut", "Closed"]}, summary_list="references")[1] == ("Shut", "Closed")


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"transcript": TURNS, "summary": "s"}, ("Odile: It is late.\nPiet: Wait.", ("s",))),
        ({"transcript": str(TURNS), "summary": "s"}, ("Odile: It is late.\nPiet: Wait.", ("s",))),
        ({"messages": CHAT}, ("By the user.", ("By the assistant.",))),
        ({"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}, ("a", ("b",))),
        ({"messages": CHAT[1:], "summary": "s"}, ("user: By the user.\nassistant: By the assistant.", ("s",))),
    ],
)
def test_turns_and_chats(tmp_path, row, expected):
    assert one_row(tmp_path, row)[:2] == expected


def test_the_last_reply_of_a_long_chat_is_not_a_summary(tmp_path):
    text = "\n".join(json.dumps({"messages": chat}) for chat in (CHAT, CHAT + CHAT[1:]))
    assert read(saved(tmp_path, "a.jsonl", text)).skipped == {"no_summary": 1}


@pytest.mark.parametrize(
    "names", [("val.source", "val.target"), ("val.txt.src", "val.txt.tgt"), ("src-val.txt", "tgt-val.txt")]
)
def test_files_aligned_by_line(tmp_path, names):
    saved(tmp_path, names[0], "one\u2028line\n\nthree\n")
    saved(tmp_path, names[1], "1\r\n2\r\n3\r\n\r\n")
    corpus = read(tmp_path)
    assert pairs(corpus) == [("one\u2028line", "1"), ("three", "3")] and corpus.rows[0].split == "validation"
    saved(tmp_path, names[1], "1\n3\n")
    with pytest.raises(UserError, match="ends before line 3"):
        read(tmp_path)


def test_files_of_the_same_name_in_two_folders(tmp_path, caplog):
    for name in ("Ruling/test/report.txt", "Gist/test/report.txt", "Ruling/2.txt", "Gist/2.md", "Ruling/alone.txt"):
        saved(tmp_path, name, f"In\n{name}")
    with pytest.raises(UserError, match=r"give those names to data.columns.document"):
        read(tmp_path)
    assert [(row.id, row.split, row.summary) for row in read(tmp_path, "ruling", "gist").rows] == [
        ("2", "", "In\nGist/2.md"),
        ("test/report", "test", "In\nGist/test/report.txt"),
    ]
    assert "alone.txt" in caplog.text


@pytest.mark.parametrize(
    "expected",
    [
        {"blood_test_results": "", "dev_tickets": "", "blood_test": "", "notes": ""},
        {"train": "train", "blood_test_results": "", "latest": "", "train_test": ""},
        {"train-00000-of-00002": "train", "taskB_test1": "test", "Dev Data": "validation"},
        {"news_train": "train", "news_test_v2": "test"},
        {"train_sft": "train", "test_sft": "test"},
        {"news.test": "test", "MyValidationSet": "validation"},
        {"train": "train", "test": "test", "ca_test": None},
    ],
)
def test_which_names_give_a_split(expected):
    assert splits_named(expected) == {name: split for name, split in expected.items() if split is not None}


def test_a_folder_or_archive_is_read_whole_and_described_once(tmp_path, caplog, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ("train.jsonl", "test.jsonl", "ca_test.jsonl", "old.xls", "README.md")
    files = [saved(tmp_path, f"data/{name}", json.dumps({"Text": name, "tldr": "s"})) for name in names]
    with zipfile.ZipFile("data.zip", "w") as archive:
        for file in files:
            archive.write(file, file.name)
    files[0].with_suffix(".jsonl.gz").write_bytes(gzip.compress(files[0].read_bytes()))
    files[0].unlink()
    start_command()
    caplog.set_level(logging.INFO)
    assert load_dataset(DataSettings("data")) is load_dataset(DataSettings("data"))
    assert caplog.messages == [
        "Not read: data/ca_test.jsonl, data/old.xls.",
        "Read 2 rows from data (test.jsonl, train.jsonl.gz). Document: 'Text'. Summary: 'tldr'. "
        "Splits: 1 train by the name train.jsonl; 0 validation by hash from train; 1 test by the name test.jsonl.",
    ]
    assert read("data.zip").rows == read("data").rows


def test_a_further_column(tmp_path):
    saved(tmp_path, "train.csv", "text,summary1,summary2\na,b,c\n")
    saved(tmp_path, "test.csv", "text,summary1,summary2,Old System\nd,e,f,its summary\n")
    plain, extra = (load_dataset(DataSettings(str(tmp_path)), names) for names in ((), ["old_system"]))
    assert (extra.digest, extra.splits) == (plain.digest, plain.splits)
    assert [row.extra for row in extra.corpus.rows] == [{"old_system": "its summary"}, {"old_system": ""}]
    with pytest.raises(UserError, match=r"no column 'new'.*'Old System'"):
        load_dataset(DataSettings(str(tmp_path)), ["new"])
    with pytest.raises(UserError, match=r"scored against itself.*data.columns.summary=\[summary1\]"):
        load_dataset(DataSettings(str(tmp_path)), ["summary2"])
    [row] = load_dataset(DataSettings(str(tmp_path), Columns(None, "summary1")), ["summary2"]).splits.test
    assert (row.references, row.extra) == (("e",), {"summary2": "f"})


def test_a_hub_data_set_through_a_stand_in(monkeypatch, caplog):
    def load(name, subset, revision):
        if (name, subset) != ("owner/bills", "3.0.0"):
            raise FileNotFoundError(f"{name} does not exist")
        return {part: [{"text": part, "summary": "s"}] for part in ("train", "test", "ca_test", "challenge")}

    monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load))
    assert [(row.document, row.split) for row in read("hf://owner/bills/3.0.0").rows] == [("train",) * 2, ("test",) * 2]
    assert "ca_test" in caplog.text and "challenge" in caplog.text
    with pytest.raises(UserError, match="owner/other does not exist"):
        read("hf://datasets/owner/other")
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(UserError, match=r"summexp\[hub\]"):
        read("hf://owner/news")


def test_a_file_on_the_hub_from_its_cache(tmp_path, monkeypatch):
    commit = "a" * 40  # a file of a named commit is not asked for again
    saved(tmp_path, f"datasets--owner--name/snapshots/{commit}/data/test.csv", "text,summary\nlong,short\n")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    location = f"hf://datasets/owner/name@{commit}/data/test.csv"
    assert [(row.split, row.place) for row in read(location).rows] == [("", f"{location}, line 2")]
    assert read([location]).rows[0].split == "test"
