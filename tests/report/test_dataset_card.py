import json
import re
from html.parser import HTMLParser

import pytest

from summexp.config import Config
from summexp.corpus.rows import Row
from summexp.corpus.settings import DataSettings
from summexp.corpus.statistics import describe
from summexp.errors import UserError
from summexp.report.dataset_card import write_card
from summexp.tasks import inspect
from tests.corpus.helpers import prose, saved

MARKUP = '<script>x()</script><a href="x">$\\bad$ [red]'
TABLE = "type,text,summary\n[red]memo,0123456789,01\n[red]memo,0123456789,0123\nchat,abcde,a\nchat,no summary,\n"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_users_text_stays_text(tmp_path):
    rows = [Row(MARKUP, MARKUP, MARKUP, MARKUP, MARKUP, MARKUP), Row("2", MARKUP, "Zoë", "$\\bad$ 新闻")]
    provenance = {"teacher": MARKUP, "settings": {"rows": 2, "dir": tmp_path}, "rejections": {"cut_off": 41}}
    page = Page(write_card(describe(rows), tmp_path / "new", provenance))
    assert not {tag for tag, _ in page.tags} & {"script", "a", "link", "img"}
    assert page.text.count(MARKUP) >= 6 and re.search(r"cut_off\s*41", page.text)
    assert ("span", {"class": "name", "title": MARKUP}) in page.tags
    stored = json.loads((tmp_path / "new" / "stats.json").read_bytes())
    assert stored["rows"] == 2 and stored["provenance"]["rejections"] == {"cut_off": 41}


def test_a_generation_with_no_rows_still_gets_a_card(tmp_path):
    text = Page(write_card(describe([]), tmp_path, {"rejections": {"blocked": 3}})).text
    assert "There are no rows" in text and "blocked" in text


def inspected(path, output, doc_type="all"):
    inspect.run(Config(data=DataSettings(str(path), doc_type=doc_type), output=str(output)))
    return json.loads((output / "stats.json").read_bytes())


def test_inspect_counts_usable_rows_of_the_chosen_types(tmp_path, capsys):
    path = saved(tmp_path, "a.csv", TABLE)
    stats = inspected(path, tmp_path / "out")
    assert (stats["rows"], stats["length_ratio"], stats["skipped"]) == (3, 0.28, {"no_summary": 1})
    printed = capsys.readouterr().out
    assert "[red]memo" in printed and str(tmp_path / "out" / "dataset.html") in printed
    assert inspected(path, tmp_path / "out", "Chat")["rows"] == 1


def test_inspect_loses_neither_data_nor_provenance(tmp_path):
    data = saved(tmp_path, "in/stats.json", '[{"text": "long", "summary": "short"}]')
    with pytest.raises(UserError, match="would replace the data"):
        inspected(data, data.parent)
    with pytest.raises(UserError, match="is a file"):
        inspected(data, data)
    dataset = saved(tmp_path, "made/dataset.csv", TABLE)
    write_card(describe([]), dataset.parent, {"teacher": "tiny"})
    with pytest.raises(UserError, match="another, generated dataset"):
        inspected(data, dataset.parent)
    assert inspected(dataset, dataset.parent)["provenance"] == {"teacher": "tiny"}


def test_duplicates_are_shown_by_file_line_and_opening_words(tmp_path):
    path = saved(tmp_path, "a.csv", f"text,summary\n{prose(1)},a\n{prose(1)}!,b\n{prose(2)},c\n{prose(2)},d\n")
    inspected(path, tmp_path / "out")
    text = Page(tmp_path / "out" / "dataset.html").text
    exact, near = re.search(r"Exact duplicates\n(.*)Near duplicates\n(.*?)Samples", text, re.DOTALL).groups()
    assert f"{path}, line 4" in exact and f"{path}, line 5" in exact and prose(2)[:60] in exact
    assert f"{path}, line 2" in near and f"{path}, line 3" in near and prose(1)[:60] in near


def test_each_type_has_its_lengths_plotted(tmp_path):
    stats = describe([Row("1", "a " * 40, "a " * 4, "long"), Row("2", "b " * 10, "b", "short")])
    assert stats["by_type"]["short"]["lengths"]["document_words"]["median"] == 10
    assert re.search(r"Document words by type\s+long\s+40\s+short\s+10", Page(write_card(stats, tmp_path)).text)
