"""One table, saved in many ways."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from dataclasses import replace

import pyarrow
import pyarrow.parquet
import pytest

from summexp.corpus import grids, reading
from summexp.corpus.rows import Row
from summexp.errors import UserError
from tests.corpus.helpers import pairs, read, saved, workbook

HEADER = ["id", "document", "summary"]
CELLS = [["007", 'Dear Zoë,\nthe "big" order; it ships\ttoday.', "NA"], ["2", "null", "'-5 degrees,' he said."]]
ROWS = [Row(*cells) for cells in CELLS]
OBJECTS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)


def delimited(rows=(HEADER, *CELLS), **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


SAVED = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(delimiter=";"),
    "tabs.csv": delimited(delimiter="\t"),
    "tabs.TSV": delimited(delimiter="\t"),
    "quoted.csv": "\ufeff" + delimited(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "excel.csv": "\ufeff" + delimited().replace("\n", "\r\n"),
    "old mac.csv": delimited().replace("\n", "\r"),
    "title.csv": 'Summary\n"Exported, in March", 5" wide\n\n' + delimited(),
    "hint.csv": "sep=;\n" + delimited(delimiter=";"),
    "blanks.csv": delimited([[], HEADER, [], CELLS[0], ["", " ", ""], CELLS[1], []]),
    "spare columns.csv": delimited([["", *row, "", ""] for row in (HEADER, *CELLS)]),
    "trailing separator.csv": delimited([HEADER, *([*row, ""] for row in CELLS)]),
    "joined.csv": delimited([HEADER, CELLS[0], ["\ufeffid", *HEADER[1:]], CELLS[1]]),
    "résumé (1) [a].csv": delimited([["ID", " Document ", "SUMMARY"], *CELLS]),
    "label and value.csv": "Report,March\n" + delimited(),
    "plain.jsonl": JSON_LINES,
    "windows.jsonl": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "really a list.jsonl": json.dumps(OBJECTS, indent=1),
    "really lines.json": JSON_LINES,
    "list.json": json.dumps(OBJECTS),
    "wrapped.json": json.dumps({"version": 1, "source": "the web", "data": OBJECTS}),
    "keyed.json": json.dumps({key: {"document": document, "summary": summary} for key, document, summary in CELLS}),
    "pandas.json": json.dumps({name: {n: row[name] for n, row in enumerate(OBJECTS)} for name in HEADER}),
    "columns.json": json.dumps({name: [row[name] for row in OBJECTS] for name in HEADER}),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    assert read(saved(tmp_path, name, SAVED[name])).rows == ROWS


def test_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(OBJECTS), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").rows == ROWS


def test_workbook_with_a_cover_a_title_numbers_and_a_hidden_sheet(tmp_path):
    first = [CELLS[0][0], CELLS[0][1].replace("\n", "_x000D_\n"), CELLS[0][2]]
    table = [["My data"], [], HEADER, first, [], [2, *CELLS[1][1:]], [3, "#NAME?", "broken formula"]]
    corpus = read(workbook(tmp_path / "a.xlsx", cover=[["Read me"]], rows=table, hidden=[HEADER, ["9", "a", "b"]]))
    assert (corpus.rows, corpus.skipped) == (ROWS, {"no_document": 1})


def test_sheets_and_json_keys_give_splits(tmp_path):
    book = workbook(tmp_path / "a.xlsx", Train=[HEADER, CELLS[0]], Dev=[HEADER, CELLS[1]])
    keyed = saved(tmp_path, "a.json", json.dumps({"train": OBJECTS[:1], "val": OBJECTS[1:]}))
    for path in (book, keyed):
        assert [row.split for row in read(path).rows] == ["train", "validation"]


def test_a_repeated_json_key_loses_no_row(tmp_path):
    text = '{"a": {"text": "one", "summary": "1"}, "a": {"text": "two", "summary": "2"}}'
    assert sorted(row.id for row in read(saved(tmp_path, "a.json", text)).rows) == ["a", "a-2"]


def test_json_values_that_are_not_plain_text(tmp_path):
    text = (
        '{"text": "no summary yet"}\n{"text": "empty", "summary": NaN}\n'
        '{"id": 1.50, "text": ["One.", "", "Two\\ud83d"], "summary": ["The first", null, "The second"]}\n'
    )
    corpus = read(saved(tmp_path, "a.jsonl", text))
    assert corpus.rows == [Row("1.50", "One. Two?", "The first", other_summaries=("The second",))]
    assert corpus.skipped == {"no_summary": 2}


def test_a_very_long_cell(tmp_path):
    document = "word, " * 200_000 + "end"
    assert pairs(read(saved(tmp_path, "a.csv", f'document,summary\n"{document}",short\n'))) == [(document, "short")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_another_encoding_is_named_and_then_read(tmp_path, name, encoding):
    text = delimited() if name == "a.csv" else JSON_LINES.replace("\\u00eb", "ë")
    path = saved(tmp_path, name, text, encoding)
    with pytest.raises(UserError, match=r"data\.encoding"):
        read(path)
    assert read(path, encoding=encoding).rows == ROWS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'document,summary\n"two\nlines",a\nhas, a comma,b\n', "line 4 has 3 cell"),
        ("a.csv", "Title\n\ndocument,summary\na,b\nalone\n", "line 5 has 1 cell"),
        ("a.csv", "document,summary,split\na,b,\nhas, a comma,b,\n", "line 3 has 4 cell"),
        ("a.csv", 'document,summary\na,b\n"never closed,c\nd,e\n', "line 3: the quoting is broken"),
        ("a.csv", 'document,summary\n"said "hi" twice",b\n', "line 2: the quoting is broken"),
        ("a.csv", "document,summary,Summary\na,b,c\n", "more than one column is named 'summary'"),
        ("a.csv", "document,summary\n", "no rows"),
        ("a.csv", "", "no rows"),
        ("a.jsonl", JSON_LINES + '\n{"document": "cut', "line 4, column 14 is not valid JSON"),
        ("a.jsonl", JSON_LINES + "[1]\n", "line 3 is not an object"),
        ("a.json", '[{"document": [{"turn": "a"}], "summary": "b"}]', "row 1: 'document' holds objects"),
        ("a.json", "[" * 100_000, "Cannot read"),
        ("a.xlsx", "not a workbook", "may be damaged"),
        ("a.parquet", "not Parquet", "may be damaged"),
        ("a.pdf", "%PDF", "not a kind of table"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, name, text))


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "MAX_WORKBOOK_BYTES", 100)
    monkeypatch.setattr(reading, "MAX_ROWS", 1)
    for path in (
        workbook(tmp_path / "a.xlsx", rows=[HEADER, CELLS[0]]),
        saved(tmp_path, "rows.csv", delimited()),
        saved(tmp_path, "cell.csv", "document,summary\n" + "x" * 20_000_001 + ",y\n"),
    ):
        with pytest.raises(UserError, match="over the limit"):
            read(path)


@pytest.mark.parametrize("write", [pyarrow.ipc.new_file, pyarrow.ipc.new_stream])
def test_a_folder_saved_by_hugging_faces_library(tmp_path, write, caplog):
    table = pyarrow.Table.from_pylist(OBJECTS)
    saved(tmp_path, "test/state.json", "{}")
    for name in ("data-00000-of-00001.arrow", "cache-1a.arrow"):
        with write(tmp_path / "test" / name, table.schema) as writer:
            writer.write(table)
    assert read(tmp_path).rows == [replace(row, split="test") for row in ROWS] and not caplog.text


@pytest.mark.parametrize("name", ["plain.csv", "plain.jsonl", "list.json", "a.parquet", "a.xlsx"])
def test_compressed_files(tmp_path, name):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(OBJECTS), tmp_path / "a.parquet")
    workbook(tmp_path / "a.xlsx", rows=[HEADER, *CELLS])
    content = SAVED[name].encode() if name in SAVED else (tmp_path / name).read_bytes()
    with zipfile.ZipFile(tmp_path / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr(f"__MACOSX/._{name}", "junk")
    for suffix, module in (("gz", gzip), ("bz2", bz2), ("xz", lzma)):
        (tmp_path / f"{name}.{suffix}").write_bytes(module.compress(content))
    for path in tmp_path.glob(f"{name}.*"):
        assert read(path).rows == ROWS
        path.write_bytes(path.read_bytes()[:-9])
        with pytest.raises(UserError, match="Cannot read"):
            read(path)


def test_a_stray_byte_is_placed(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes("document,summary\nZoë came,a\n".encode() * 2000 + b"Piet paid \xa340,b\n")
    with pytest.raises(UserError, match=r"line 4001 is not utf-8 text: it has the byte 0xA3 after 'Piet paid '"):
        read(path)
