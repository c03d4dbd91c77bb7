import subprocess
import sys

import pytest
from omegaconf import OmegaConf

from summexp.corpus.lines import read_lines
from summexp.corpus.reading import read_corpus
from summexp.corpus.settings import DataSettings
from summexp.errors import UserError
from tests.corpus.helpers import pairs, read, saved

ONE_ROW = "document,summary\n{},short\n"


@pytest.mark.parametrize(
    "header", ["article,highlights", "Dialogue,Summary", "text,summary", "source,target", "dialogue,Section Text"]
)
def test_usual_names_are_found(tmp_path, header):
    assert pairs(read(saved(tmp_path, "a.csv", f"{header}\nlong,short\n"))) == [("long", "short")]


def test_the_plain_names_win_over_usual_ones(tmp_path):
    path = saved(tmp_path, "a.csv", "source,document,abstract,summary\nweb,long,other,short\n")
    assert pairs(read(path)) == [("long", "short")]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("source;text;summary", r"Add data.columns.document=text or data.columns.document=source"),
        ("text1;text2;summary", r"data.columns.document=text1 or data.columns.document=text2"),
        ("Brief;Kurz;Datum", r"columns are 'Brief', 'Kurz', 'Datum'\. Add data.columns.document=NAME"),
        ("source;full text;summary", r"Add data.columns.document=NAME"),
        ("text;note;date", r"Add data.columns.summary=NAME"),
    ],
)
def test_doubt_lists_the_columns_and_the_override(tmp_path, header, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, "a.csv", f"{header}\na, b, c, d;e;f\n"))


def test_chosen_columns(tmp_path):
    path = saved(tmp_path, "a.csv", "Title\nrev1,rev2,Full Text,summ2,summ1,text\na,b,c,second,first,t\n")
    assert read(path, ["rev2", "full_text"]).rows[0].document == "b\nc"
    assert read(path, "rev").rows[0].document == "a\nb"
    assert read(path).rows[0].references == ("first", "second")
    assert pairs(read(path, "rev1", "text")) == [("a", "t")]
    with pytest.raises(UserError, match="no column 'body'"):
        read(path, "body")
    with pytest.raises(UserError, match="both document and summary"):
        read(path, "text", "Text")


def test_a_nested_field_has_a_dotted_name(tmp_path):
    path = saved(tmp_path, "a.jsonl", '{"text": "long", "gold": {"text": "short", "score": 3}}\n')
    assert pairs(read(path, summary="gold.text")) == [("long", "short")]


def test_ids_are_unique_and_do_not_depend_on_order(tmp_path):
    lines = ["7,a,x", "7,b,x", "7-2,c,x", ",d,x", ",d,x", ",e,x", "7,f,x"]
    forward, backward = (
        read(saved(tmp_path, "a.csv", "\n".join(["id,document,summary", *order]))).rows
        for order in (lines, lines[::-1])
    )
    assert len({row.id for row in forward}) == len(lines)
    assert set(forward) == set(backward)
    assert forward[2].id == "7-2"


def test_labels_and_splits_as_people_type_them(tmp_path):
    text = "Doc Type,Split,text,summary\nEmail,DEV,a,x\nemail ,val,b,x\nemail.,Valid,c,x\nemail,,d,x\n"
    rows = read(saved(tmp_path, "a.csv", text)).rows
    assert [(row.doc_type, row.split) for row in rows] == [("email", "validation")] * 3 + [("email", "")]
    with pytest.raises(UserError, match="line 6: 'holdout' is not a split"):
        read(saved(tmp_path, "a.csv", text + "email,holdout,e,x\n"))


def test_file_names_give_splits_in_a_folder_or_a_list(tmp_path):
    names = {
        "latest.csv": "",
        "MyValidationSet.csv": "validation",
        "test/part-1.csv": "test",
        "train-00001-of-00002.csv": "train",
    }
    for name in [*names, ".hidden.csv", "~$lock.xlsx", "stats.json", "README.md"]:
        saved(tmp_path, name, ONE_ROW.format(name))
    (tmp_path / "test" / "loop").symlink_to(tmp_path)
    assert [(row.document, row.split) for row in read(tmp_path).rows] == list(names.items())
    alone = tmp_path / "MyValidationSet.csv"
    assert read(alone).rows[0].split == ""
    assert [row.split for row in read([alone, tmp_path / "latest.csv"]).rows] == ["validation", ""]


def test_a_file_without_the_columns_is_not_passed_over_in_a_folder(tmp_path):
    saved(tmp_path, "train.csv", ONE_ROW.format("long"))
    saved(tmp_path, "test.csv", "a,b\nlong,short\n")
    with pytest.raises(UserError, match=r"test\.csv has no column"):
        read(tmp_path)


def test_only_the_dataset_is_read_from_a_generation_folder(tmp_path):
    for name in ("dataset.csv", "rejected.csv", "journal.sqlite", "unfinished/dataset.csv", "unfinished/rejected.csv"):
        saved(tmp_path / "made", name, ONE_ROW.format(name))
    assert pairs(read(tmp_path)) == pairs(read(tmp_path / "made")) == [("dataset.csv", "short")]
    assert pairs(read(tmp_path / "made" / "unfinished")) == [("unfinished/dataset.csv", "short")]


def test_home_folder_and_omegaconf_lists(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    saved(tmp_path, "test.csv", ONE_ROW.format("long"))
    assert read_corpus(DataSettings(OmegaConf.create(["~/test.csv"]))).rows[0].split == "test"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (DataSettings(path="~absent.csv"), "data.path: there is no file"),
        (DataSettings(path=""), "data.path: there is no file"),
        (DataSettings(path=[]), "data.path is an empty list"),
        (DataSettings(encoding="utf-9"), "data.encoding"),
        (DataSettings(encoding="base64"), "data.encoding"),
        (DataSettings(max_train_rows=0), "data.max_train_rows"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(UserError, match=message):
        settings.check()


def test_a_list_of_terms(tmp_path):
    assert read_lines(saved(tmp_path, "a.txt", "\ufeffcafe\u0301 \r\n\r\n #1\xa0fan\rC#")) == ["café", "#1 fan", "C#"]
    with pytest.raises(UserError, match=r"line 1 .* save it as UTF-8"):
        read_lines(saved(tmp_path, "a.txt", "café", "cp1252"))


def test_reading_text_formats_imports_nothing_heavy(tmp_path):
    files = [saved(tmp_path, "a.csv", ONE_ROW.format("a")), saved(tmp_path, "b.jsonl", '{"text":"a","summary":"b"}')]
    code = (
        "import sys; from summexp.corpus import reading, settings;"
        "reading.read_corpus(settings.DataSettings(sys.argv[1:]));"
        "print({'numpy', 'pandas', 'pyarrow', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *files], text=True).strip() == "set()"
