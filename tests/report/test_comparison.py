import base64
import csv
import json
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from summexp.analysis.comparison import compare_runs
from summexp.analysis.settings import CompareSettings
from summexp.report.comparison import write_report
from summexp.report.description import markdown_description, markdown_samples
from summexp.report.explorer import marked
from summexp.report.guide import next_steps
from summexp.report.samples import samples_of
from summexp.report.terminal import comparison_text
from tests.analysis.fakes import LEAD, run, study, sweep, trained, with_nll

MARKUP = "</script><script>alert(1)</script><i href='x'>&amp; {{ 7 * 7 }}"
LABEL = "=<b>$\\x$[/red]日本\x1b"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.figures, self.data = [], "", [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if source := dict(attrs).get("src"):
            svg = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.figures.append("".join(ElementTree.fromstring(svg).itertext()))

    def handle_data(self, data):
        if self.cdata_elem is None:
            self.text += data
        elif data.startswith("{"):
            self.data.append(json.loads(data))


def compared(results, **settings):
    return compare_runs(results, CompareSettings(**settings))


def report(results, folder, failures=(), **settings):
    page, *tables = write_report(compared(results, **settings), folder, failures)[:4]
    records = (list(csv.DictReader(path.read_text("utf-8-sig").splitlines())) for path in tables)
    return Page(page.read_text(encoding="utf-8")), *records


def test_the_study(tmp_path):
    results = with_nll(study(rows=30, source="my.csv", command=("model=gpt2,t5", "seed=0,1,2"), started=1.8e9))
    results[0] = replace(results[0], chosen=True)
    page, arms, pairs, by_type = report(results, tmp_path / "new")
    assert {path.name for path in (tmp_path / "new").glob("*.svg")} == {
        f"report_{name}.svg" for name in ("ranking", "loss.doc_weight", "curves_t5", "curves_gpt2")
    }
    assert ["gpt2/equal" in figure for figure in page.figures] == [True, False, False, True]
    for text in (
        *("Which model and loss work best?", "ROUGE-L on 30 test rows of my.csv, 2027-01-1", "By Summary NLL"),
        *("summexp -m model=gpt2,t5 seed=0,1,2", "copies each document's opening", "run=best is seed 0 of gpt2/equal"),
    ):
        assert text in page.text
    assert len(page.data[0]["rows"]) == 30
    assert (arms[0]["arm"], arms[-1]["arm"], len(pairs), len(by_type)) == ("t5", "lead", 14, 15)
    assert float(arms[0]["low"]) < float(arms[0]["mean"]) == pytest.approx(float(arms[0]["rougeL"]))
    assert sum(float(each["rougeL"]) for each in by_type[:3]) / 3 == pytest.approx(float(arms[0]["mean"]))


def test_only_an_answer_to_what_was_swept_is_green(tmp_path):
    report(sweep([(trained(), 0.3), (trained(weight=0), 0.3), (LEAD, 0.1)], rows=20), tmp_path)
    top = (tmp_path / "report.html").read_text(encoding="utf-8").split("<body>")[1].split("<h2")[0]
    assert "Which loss is best?" in top
    assert "holds over seeds" in top
    assert "badge good" not in top


@pytest.fixture
def narrow_terminal(monkeypatch):
    for name, value in {"COLUMNS": "80", "TTY_COMPATIBLE": "1", "TERM": "unknown"}.items():
        monkeypatch.setenv(name, value)


def test_a_narrow_terminal_keeps_faithfulness_beside_the_share_copied(narrow_terminal):
    results = with_nll(study(rows=9, validation_scores={"rougeL": 0.2}))
    for each in results:
        each.lines[:] = [line | {"faithfulness": 0.8, "semantic": 0.7, "copied": 0.5} for line in each.lines]
    heading = comparison_text(compared([replace(results[0], chosen=True), *results[1:]])).splitlines()[2]
    assert heading.endswith("95% interval  Faithfulness  Copied text") and len(heading) <= 80


def test_a_gap_that_only_another_metric_shows_keeps_its_warning():
    results = with_nll([run(trained(), [0.3] * 12), run(trained(train__epochs=2, train__lr=0.1), [0.3] * 12)])
    results[1].lines[:] = [line | {"summary_nll": 2.0} for line in results[1].lines]
    [line] = (line for line in comparison_text(compared(results)).splitlines() if line.startswith("By Summary NLL"))
    assert line.endswith("These arms also differ in train.lr, which may play a part.")


def test_validation_means_are_not_shown_twice():
    chosen = run(trained(), [0.3] * 9, chosen=True, validation_scores={"rougeL": 0.3})
    for split, is_shown in (("test", True), ("validation", False)):
        assert ("Validation" in comparison_text(compared([replace(chosen, split=split)]))) is is_shown


def test_the_terminal_leaves_many_commands_to_the_report(tmp_path):
    results = [run(trained(train__lr=lr), [0.3] * 9, command=(f"train.lr={lr}",)) for lr in (0.1, 0.2, 0.3)]
    printed = comparison_text(compared(results))
    assert "the report has the 3 commands" in printed and "seed=0,1,2" not in printed
    assert report(results, tmp_path)[0].text.count("seed=0,1,2") == 3


def test_sixty_jobs_fit_two_screens_with_whole_names(narrow_terminal):
    arms = [
        (trained(model, weight, train__lr=step / 1e4), 0.3 + step / 100)
        for model in ("gpt2", "distilgpt2")
        for weight in (0, 0.5, 1)
        for step in range(1, 11)
    ]
    [comparison] = compared(sweep([*arms, (LEAD, 0.2)], seeds=1, rows=30))
    text = comparison_text([comparison])
    lines = text.splitlines()
    assert len(lines) < 70
    assert max(len(line) for line in lines if "summexp" not in line) <= 80
    assert all(f" {arm.label} " in text for arm in (*comparison.arms[:15], comparison.arms[-1]))
    assert text.count("With one seed") == text.count("Learning rate:") == text.count("Loss:") == 1


def test_next_steps_are_the_typed_command_with_one_change():
    typed = ("experiment=quick", "data.path=a b.csv", "loss=equal,double", "seed=7")
    results = sweep([(trained(), 0.3), (trained(weight=0.5), 0.3)], seeds=1, rows=13, command=typed, row_limit=13)
    [comparison] = compared([replace(each, seed=7, chosen=not place) for place, each in enumerate(results)])
    seeds, rows, faithfulness, use = (step.commands[0] for step in next_steps(comparison, ["tracking.experiment=x"]))
    start = "summexp -m experiment=quick 'data.path=a b.csv' loss=equal,double"
    assert seeds == f"{start} seed=0,1,7"
    assert rows == f"{start} seed=7 eval.max_rows={comparison.verdicts[0].need.rows}"
    assert faithfulness == f"{start} seed=7 'eval.metrics=[faithfulness]'"
    assert use == f"summexp task=summarize run={results[0].run_id} tracking.experiment=x input=FILE"


def test_more_data_is_advised_only_where_no_limit_holds_rows_back():
    arms, typed = [(trained(), 0.3), (trained(weight=0.5), 0.3)], ("experiment=mine", "force=true")
    for limit, advice in ((13, "summexp experiment=mine eval.max_rows="), (500, "add data"), (None, "add data")):
        assert advice in comparison_text(compared(sweep(arms, seeds=1, rows=13, command=typed, row_limit=limit)))


def test_the_samples_are_the_median_rows_of_the_chosen_run_and_stay_short_text():
    chosen = run(trained("t5"), [0.9, 0.1, 0.4, 0.0, 0.3], chosen=True)
    chosen.lines[4]["prediction"] = "\x1b[2J[bold]a|b<i>\n" + "on and " * 999
    comparisons = compared([run(trained(), [0.9] * 5), chosen])
    samples = samples_of(comparisons)
    assert [row["Reference"] for row in samples.rows] == ["Reference 4", "Reference 2"]
    assert len(samples.rows[0]["Summary"]) <= 260
    printed = comparison_text(comparisons)
    assert "Typical of t5 (run=best)" in printed and "[2J[bold]a|b<i> on and" in printed and "\x1b" not in printed
    assert "a|b<i>" in Page(MarkdownIt("commonmark").enable("table").render(markdown_samples(samples))).text


def test_unsupported_numbers_and_sentences_are_marked():
    line = {"document": "It took 15 days.", "prediction": "It took 15 days. It cost 5 or .5.", "unsupported_number": 1}
    assert marked(line | {"unsupported_sentences": ["It cost 5 or .5."]}) == [
        *(("It took 15 days. ", ""), ("It cost ", "sentence"), ("5", "number sentence"), (" or ", "sentence")),
        *((".5", "number sentence"), (".", "sentence")),
    ]


def test_users_text_stays_text(tmp_path):
    results = sweep([(trained(LABEL), 0.3), (trained("_t5"), 0.2)], rows=6, types=(LABEL,), command=(MARKUP,))
    for each in results:
        each.lines[0] |= dict.fromkeys(("id", "document", "reference", "prediction"), MARKUP)
    page, arms, _, by_type = report(results, tmp_path, [(MARKUP, MARKUP)])
    assert not {"i", "b"} & set(page.tags)
    assert page.tags.count("script") == 2
    assert page.data[0]["rows"][0] == [MARKUP, LABEL, MARKUP, [MARKUP]]
    assert all(LABEL[:-1] in figure for figure in page.figures[:2])
    assert "_t5" in page.figures[2]
    assert arms[0]["arm"] == by_type[0]["doc_type"] == "'" + LABEL
    assert {path.parent for path in tmp_path.rglob("*")} == {tmp_path}
    printed = comparison_text(compared(results))
    assert LABEL[:-1] in printed
    assert "\x1b" not in printed


def test_the_description_is_short_and_keeps_text_as_text():
    name = "<b>*x*|[a](http://b)`c`\n# d"
    description = markdown_description(compared(sweep([(trained(name), 0.3), (LEAD, 0.2)], rows=9)))
    page = Page(MarkdownIt("commonmark").enable("table").render(description))
    assert set(page.tags) == {"p", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert page.text.count(name.replace("\n", " ")) == 2
    assert len(markdown_description(compared(study(rows=9)) * 20)) < 5000


@pytest.mark.parametrize(
    ("results", "settings", "expected"),
    [
        ([], {}, "No job finished"),
        ([run(LEAD, [0.2])], {}, "no other arm"),
        ([run(LEAD, [0.2]), run(trained(), [0.4]), run(trained(), [0.5], seed=1)], {}, "too few rows"),
        ([run(LEAD, [0.2, 0.3]), run(LEAD, [0.2], digest="other", source="b.csv")], {}, "1 test row of b.csv (news)"),
        (with_nll([run(LEAD, [0.2]), run(trained(), [0.4])]), {"metric": "summary_nll"}, "does not cover lead"),
    ],
)
def test_odd_sweeps_give_a_readable_report(results, settings, expected, tmp_path):
    page, *_ = report(results, tmp_path, **settings)
    assert expected in page.text
    assert not {"nan", "inf", "-inf", "+inf"} & set(
        (page.text + comparison_text(compared(results, **settings))).split()
    )
