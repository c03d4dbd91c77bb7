import gzip
import os
import sys
import tracemalloc

import pytest

from summexp.corpus.documents import Document, iter_documents
from summexp.corpus.settings import DataSettings
from summexp.corpus.summaries import check_output, write_summaries
from summexp.errors import UserError
from tests.corpus.helpers import pairs, read, saved, workbook

RESULTS = [(Document("a", "=1+1\nZoë"), "- Two\nlines."), (Document("b", ""), ""), (Document("c", "Text"), "Last.")]


def documents(path):
    return [(document.id, document.text) for document in iter_documents(str(path), DataSettings())]


def test_a_text_file_or_standard_input_is_one_document(tmp_path, monkeypatch):
    path = saved(tmp_path, "note.txt", "\ufeffDear Zoë,\r\n\r\nyes, no\r\n")
    assert documents(path) == [("note.txt", "Dear Zoë,\n\nyes, no")]
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert documents("-") == [("stdin", "Dear Zoë,\n\nyes, no")]


def test_a_folder_is_read_in_natural_order(tmp_path, caplog):
    for name in ("10.txt", "2.md", "sub/1.txt", ".hidden.txt", "scan.pdf"):
        saved(tmp_path, name, "" if name == "2.md" else name)
    assert documents(tmp_path) == [("2.md", ""), ("10.txt", "10.txt"), ("sub/1.txt", "sub/1.txt")]
    assert f"Not read: {tmp_path / 'scan.pdf'}." in caplog.text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "text,author\nfirst,A\n,B\n\nthird,C\n"),
        ("a.csv", 'Text\nfirst\n""\nthird\n\n'),
        ("a.csv", "text,author\nfirst,A\n,\nthird,C\n,\n"),
        ("a.csv", "text\nfirst\n\nthird\n"),
        ("a.jsonl", '{"text": "first"}\n{"text": null}\n{"text": "third"}\n'),
        ("a.json", '["first", "", "third"]'),
    ],
)
def test_a_table_needs_no_summary_and_an_empty_document_keeps_its_place(tmp_path, name, text):
    assert documents(saved(tmp_path, name, text)) == [("1", "first"), ("2", ""), ("3", "third")]


def test_rows_are_numbered_on_through_a_folder_of_tables(tmp_path):
    for name in ("a.csv", "b.csv", "README.md"):
        saved(tmp_path, name, f"text\n{name}\n")
    assert documents(tmp_path) == [("1", "a.csv"), ("2", "b.csv")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "kind,words\narticle,Some text\nstory,More text\n", "columns are 'kind', 'words'"),
        ("a.csv", "text\n", "no documents"),
        ("a.docx", "PK", "not plain text"),
    ],
)
def test_bad_input_is_reported_before_iterating(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        iter_documents(str(saved(tmp_path, name, text)), DataSettings())


@pytest.mark.parametrize(("suffix", "head", "line"), [(".csv", "text\n", "{}\n"), (".jsonl", "", '{{"text": "{}"}}\n')])
def test_memory_does_not_grow_with_the_table(tmp_path, suffix, head, line):
    path = saved(tmp_path, "in" + suffix, head + line.format("word " * 400) * 5000)
    tracemalloc.start()
    write_summaries(((d, "s") for d in iter_documents(str(path), DataSettings())), str(tmp_path / f"out{suffix}"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5


def test_text_output_has_one_line_for_each_document(tmp_path, capsys):
    write_summaries(RESULTS, None)
    write_summaries(RESULTS, str(tmp_path / "out.txt"))
    assert capsys.readouterr().out == (tmp_path / "out.txt").read_text() == "- Two lines.\n\nLast.\n"


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "new/out.jsonl"])
def test_table_output_reads_back(tmp_path, name):
    write_summaries(iter(RESULTS), str(tmp_path / name))
    assert documents(tmp_path / name) == [(document.id, document.text) for document, _ in RESULTS]
    assert pairs(read(tmp_path / name)) == [("=1+1\nZoë", "- Two\nlines."), ("Text", "Last.")]


def test_an_output_among_the_inputs_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    note, outside = saved(tmp_path, "in/note.txt", "text"), saved(tmp_path, "outside.txt", "text")
    (tmp_path / "in/linked.txt").symlink_to(outside)
    (tmp_path / "alias").symlink_to(tmp_path / "in")
    (tmp_path / "soft.txt").symlink_to(note)
    os.link(note, tmp_path / "hard.txt")
    for output in (str(note), "in/../in/note.txt", "alias/note.txt", "soft.txt", "hard.txt"):
        for source in ("in", "in/note.txt"):
            with pytest.raises(UserError, match="is the input or lies among it"):
                check_output(source, output)
    for output in ("outside.txt", "in/new/out.csv", "alias/out.csv"):
        with pytest.raises(UserError, match="lies among"):
            check_output("in", output)
    with note.open() as file, pytest.raises(UserError, match="on standard input"):
        monkeypatch.setattr(sys, "stdin", file)
        check_output(None, "hard.txt")
    with pytest.raises(UserError, match=r"ends in \.txt"):
        check_output("in", "out.xlsx")
    check_output("in", "input.csv")
    check_output("in/note.txt", "in/summary.txt")


@pytest.mark.parametrize("header", ["id,body,type,section", ",body,type,section"])
def test_a_row_of_data_is_not_taken_for_the_header(tmp_path, header):
    path = saved(tmp_path, "a.csv", f"{header}\n1,First.,review,methods\n2,Second.,article,abstract\n3,Third.,a,b\n")
    assert documents(path) == [("1", "First."), ("2", "Second."), ("3", "Third.")]


def test_an_empty_row_of_a_workbook_keeps_its_place(tmp_path):
    path = workbook(tmp_path / "a.xlsx", rows=[[], ["text", "note"], ["first"], [], ["third", "c"], [""], [None]])
    assert documents(path) == [("1", "first"), ("2", ""), ("3", "third")]


def test_a_document_carries_its_row(tmp_path):
    path = saved(tmp_path, "a.csv.gz", "")
    path.write_bytes(gzip.compress(b'Note,ID,Body,TLDR,Note\n=1,007,"Two\r\nlines ",Short.,b\n'))
    [document] = iter_documents(str(path), DataSettings())
    assert (document.id, document.text, document.summary) == ("007", "Two\nlines", "Short.")
    columns = [("Note", "=1"), ("ID", "007"), ("Body", "Two\r\nlines "), ("TLDR", "Short."), ("Note_", "b")]
    assert list(document.columns.items()) == columns
