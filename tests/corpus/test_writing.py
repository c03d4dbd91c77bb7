import csv
import errno

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.corpus.writing import DATASET_COLUMNS, atomic_write, write_csv
from summexp.errors import UserError
from tests.corpus.helpers import pairs, read

TRICKY = st.text("'=+-@\",;\t\n aé", min_size=1, max_size=6).map(str.strip).filter(bool)


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("columns", [DATASET_COLUMNS, ("document", "summary")])
@settings(derandomize=True, deadline=None, max_examples=100)
@given(texts=st.lists(st.tuples(TRICKY, TRICKY), min_size=1, max_size=8))
def test_text_comes_back_the_same_and_is_never_a_formula(tmp_path_factory, columns, texts):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    write_csv(path, columns, ({"document": document, "summary": summary} for document, summary in texts))
    assert pairs(read(path)) == texts
    assert cells(path)[0] == list(columns)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in cells(path) for cell in row)


def test_a_dataset_saved_again_by_a_spreadsheet_still_reads_the_same(tmp_path):
    path = tmp_path / "dataset.csv"
    write_csv(path, DATASET_COLUMNS, [(-1, "", "- a list", "'Tis so", "", "", "")])
    assert path.read_bytes().startswith(b"\xef\xbb\xbfid,prompt,document,summary,doc_type,category,term\r\n-1,,'- a")
    table = cells(path)
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=";", quoting=csv.QUOTE_ALL).writerows(table)
    assert pairs(read(path)) == [("- a list", "'Tis so")]


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), UserError)]
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault, raised):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(raised), atomic_write(path) as file:
        file.write("new")
        raise fault
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_a_link_and_private_permissions_survive(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_write(link) as file:
        file.write("new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600


def test_an_impossible_place_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "a.csv"):
        with pytest.raises(UserError, match="Cannot write"):
            write_csv(path, ["a"], [])


def test_a_table_reads_the_same_after_its_line_endings_were_changed(tmp_path):
    path = tmp_path / "a.csv"
    write_csv(path, ("document", "summary"), [("- a list", "+1")])
    path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n"))
    assert pairs(read(path)) == [("- a list", "+1")]
