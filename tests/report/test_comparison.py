import base64
import csv
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from summexp.analysis.comparison import compare
from summexp.analysis.settings import CompareSettings
from summexp.report.comparison import MOST_EXAMPLES, write_report
from summexp.report.terminal import print_comparison
from tests.analysis.fakes import LEAD, run, study, sweep, trained

MARKUP = "<script>alert(1)</script><a href='x'>&amp; {{ 7 * 7 }}"
LABEL = "=<b>$\\x$[/red]日本\x1b"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.figures = set(), "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if source := dict(attrs).get("src"):
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.figures.append("".join(ElementTree.fromstring(svg).itertext()))

    def handle_data(self, data):
        self.text += data


def report(results, folder, failures=()):
    comparisons = compare(results, CompareSettings())
    print_comparison(comparisons)
    page, *tables = write_report(comparisons, folder, failures)
    return Page(page), *(list(csv.DictReader(path.read_text("utf-8-sig").splitlines())) for path in tables)


def test_the_study(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    results = study(rows=300)
    results[0].lines[77]["rougeL"] = 1.0
    page, arms, pairs, by_type = report(results, tmp_path / "new")
    assert len(page.figures) == 4
    assert "loss.doc_weight" in page.figures[1]
    assert "gpt2/equal" in page.figures[2]
    assert "gpt2/equal" not in page.figures[3]
    assert page.text.count("Document 00") == MOST_EXAMPLES
    assert page.text.split("Document 00")[1].startswith("077")
    assert "Summary 77 by t5" in page.text
    assert (arms[0]["arm"], arms[-1]["arm"], len(pairs), len(by_type)) == ("t5", "lead", 10, 15)
    assert float(arms[0]["low"]) < float(arms[0]["mean"]) == pytest.approx(float(arms[0]["rougeL"]))
    table, verdicts = capsys.readouterr().out.split("Overall: ")
    assert max(map(len, table.splitlines())) <= 80
    assert f"{float(arms[0]['mean']):.3f}" in table
    assert verdicts.splitlines()[0] in page.text


def test_users_text_stays_text(tmp_path, capsys):
    results = sweep([(trained(LABEL), 0.3), (trained("_t5"), 0.2)], rows=6, types=(LABEL,))
    for each in results:
        each.lines[0] |= dict.fromkeys(("id", "document", "reference", "prediction"), MARKUP)
    page, arms, _, by_type = report(results, tmp_path, [(MARKUP, MARKUP)])
    assert not page.tags & {"script", "a", "b", "link"}
    assert page.text.count(MARKUP) == 7
    assert all(LABEL[:-1] in figure for figure in page.figures[:2])
    assert "_t5" in page.figures[2]
    assert arms[0]["arm"] == by_type[0]["doc_type"] == "'" + LABEL
    printed = capsys.readouterr().out
    assert LABEL[:-1] in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([], "No job finished"),
        ([run(LEAD, [0.2])], "no other arm"),
        ([run(LEAD, [0.2]), run(trained(), [0.4]), run(trained(), [0.5], seed=1)], "too few rows"),
        ([run(LEAD, [0] * 9), run(trained(), [0] * 9)], "the same on every row"),
        ([run(LEAD, [0.2, 0.3]), run(LEAD, [0.2], digest="other")], "2 different sets of rows"),
        (sweep([(trained(weight=step / 10), 0.3) for step in range(20)], seeds=2), "190 in all"),
    ],
)
def test_odd_sweeps_give_a_readable_report(results, expected, tmp_path, capsys):
    page, *_ = report(results, tmp_path)
    assert expected in page.text
    assert not {"nan", "inf", "-inf", "+inf"} & set((page.text + capsys.readouterr().out).split())
