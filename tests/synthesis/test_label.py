"""Summaries of the user's own documents: `task=label` and `teacher_summaries`."""

import csv
import json
import logging
from dataclasses import replace
from pathlib import Path

import pytest

from summexp.corpus.documents import Document
from summexp.corpus.reading import read_corpus
from summexp.corpus.settings import DataSettings
from summexp.errors import UserError
from summexp.synthesis.labelling import summary_recipe, teacher_summaries
from summexp.synthesis.settings import GenerateSettings, TeacherSettings
from summexp.synthesis.table import holds_classes, labelled_table
from summexp.text import sentences
from tests.commands import runs
from tests.metrics.tiny_encoders import write_tiny_encoder
from tests.synthesis.conftest import documents
from tests.synthesis.standin import StandIn, usual_text


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_teacher_summaries_line_up_and_are_paid_for_once(tmp_path, caplog):
    caplog.set_level(logging.INFO, "summexp")
    one, two, bad, new = documents(4)
    (tmp_path / "dataset.csv").write_text("mine")
    generate = GenerateSettings(dir=str(tmp_path))
    with StandIn(fault=lambda call: "blocked" if bad in call.prompt else None) as server:
        teacher = TeacherSettings("gemini", "model", server.address)
        first = teacher_summaries([one, "", bad, two, one], teacher, generate)
        assert f"Sending 3 document(s) to model at {server.address}" in caplog.text
        assert len(server.calls) == 2 + generate.summary_attempts
        second = teacher_summaries([new, two, bad, one], teacher, generate)
        assert len(server.calls) == 3 + generate.summary_attempts
        with pytest.raises(UserError, match="token_budget"):
            teacher_summaries(documents(9), teacher, replace(generate, token_budget=1))
    assert [summary is None for summary in first] == [False, True, True, False, False]
    assert second[1:] == [first[3], None, first[4]]
    assert (tmp_path / "dataset.csv").read_text() == "mine"


def test_the_recipe_changes_with_the_summaries_alone():
    teacher, generate = TeacherSettings(model="m"), GenerateSettings()
    recipe = json.loads(json.dumps(summary_recipe(teacher, generate)))
    assert summary_recipe(replace(teacher, tier="batch", rpm=5), replace(generate, dir="x", budget_usd=1)) == recipe
    assert summary_recipe(teacher, replace(generate, language="French")) != recipe


def test_an_own_instruction_may_ask_for_a_list(summarize):
    with StandIn(text=lambda call: "* ferries\n* fares") as server:
        labels = summarize(server, documents(1), instruction="Give the topics as a list.", language="French")
        assert summarize(server, documents(1), instruction="List them.", summary_words=30).rejection_counts() == {
            "summary/too_short": 3
        }
    assert list(labels.summaries.values()) == ["- ferries\n- fares"]
    assert server.calls[0].instruction == "Give the topics as a list.\nReply with the summary alone. Write in French."


def test_a_copied_conversation_is_rejected_and_asked_about_in_other_words(summarize):
    def text(call):
        copied = "Ana: The ferry is late again today. Bo: Then we take the bus to town."
        return f"Text: {usual_text(call)}" if "is about" in call.prompt else copied

    with StandIn(text=text) as server:
        labels = summarize(server, documents(1))
    assert labels.rejection_counts() == {"summary/transcript": 1}
    assert [":" in summary for summary in labels.summaries.values()] == [False]


def test_unfaithful_summaries_are_rejected_and_judged_once(summarize, tmp_path, monkeypatch):
    def text(call):
        copied = sentences(call.prompt)[2]  # always faithful
        return copied if "does not say itself" in call.instruction else usual_text(call)

    options = {"min_faithfulness": 0.9999, "judge": write_tiny_encoder(tmp_path / "judge", "deberta-v2")}
    with StandIn(text=text) as server:
        assert not summarize(server, documents(2)).rejections
        labels = summarize(server, documents(2), **options)
        monkeypatch.delattr("summexp.metrics.faithfulness.Judge.judge")
        assert summarize(server, documents(2), **options).summaries == labels.summaries
    assert labels.rejection_counts() == {"summary/unfaithful": 2}
    assert all(summary in document for document, summary in labels.summaries.items())
    assert len(server.calls) == 4


def test_a_teacher_that_never_passes_is_given_up_early(summarize):
    with StandIn(text=lambda call: "") as server:
        labels = summarize(server, documents(300), teacher={"concurrency": 4})
    assert "teacher.model" in labels.shortfall
    assert len(server.calls) < 150


def test_a_split_column_that_means_something_else_gets_another_name():
    rows = [Document("1", "Text", "", {"Split": "70/30"})]
    assert labelled_table(rows, {"Text": "Short."}, True)[0] == ["id", "document", "original_Split", "summary"]


def test_no_column_is_lost_or_taken_for_another():
    rows = [
        Document(
            "1", "Title\nBody", "Old.", {"Document": "Body", "title": "Title", "Summary": "Old.", "note": ""}, "test"
        ),
        Document("2", "Text", "", {"text": "Text", "split": "train"}),
    ]
    columns, records = labelled_table(rows, {"Title\nBody": "New.", "Text": "Short."}, keep_summaries=False)
    assert columns == ["id", "document", "original_Document", "title", "original_Summary", "note", "split", "summary"]
    assert records == [
        ["1", "Title\nBody", "Body", "Title", "Old.", "", "test", "New."],
        ["2", "Text", "", "", "", "", "train", "Short."],
    ]


@pytest.mark.parametrize(
    ("column", "cell", "is_class"),
    [("target", "1", True), ("output", "spam", True), ("target", "It rained.", False), ("Summary", "Rain.", False)],
)
def test_a_column_of_classes_is_not_taken_for_summaries(column, cell, is_class):
    assert holds_classes([Document("1", "Text", cell, {"text": "Text", column: cell})]) == is_class


def test_the_command_keeps_the_table_and_lists_what_failed(summexp):
    one, two, bad, own = documents(4)
    header = ["Ticket, no.", "id", "dialogue", "summary"]
    rows = [["=1+1", "007", f"- {one}", ""], ["b", "x", own, "Mine."], ["c", "y", bad, ""], ["d", "z", "", ""]]
    rows += [["e", "again", f"- {one}", ""], ["f", "last", two, ""]]
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    with StandIn(fault=lambda call: "400" if bad in call.prompt else None) as server:
        command = ["task=label", "input=in.csv", f"teacher.base_url={server.address}"]
        command += ["teacher.rpm=0", "generate.language=plain English, please"]
        preview = summexp(*command, "generate.dry_run=true").out
        assert "Requests: 3\n" in preview
        assert "Cost:     about $0.0" in preview
        assert not server.calls
        assert not Path("data").exists()
        outcome = summexp(*command)
    assert f"Sending 3 document(s) to gemini-3.8-flash at {server.address}" in outcome.err
    assert "y: failed (HTTP 400: The request is too long" in outcome.out
    assert "task=train data.path=data/labelled/dataset.csv" in outcome.out.splitlines()[-1]
    assert server.paid.total() == 2
    written = read_csv("data/labelled/dataset.csv")
    assert list(written[0]) == ["id", "document", "Ticket, no.", "summary"]
    assert [(row["id"], row["Ticket, no."][-1], bool(row["summary"])) for row in written] == [
        (name, other[-1], name not in "yz") for other, name, *_ in rows
    ]
    assert [(row["id"], row["reason"]) for row in read_csv("data/labelled/failed.csv")] == [
        ("y", "failed"),
        ("z", "empty_document"),
    ]
    read_back = read_corpus(DataSettings(path="data/labelled")).rows
    assert [row.document for row in read_back] == [f"- {one}", own, f"- {one}", two]
    assert read_back[1].summary == "Mine."
    cost = json.loads(Path("data/labelled/stats.json").read_text())["provenance"]["cost"]["usd"]
    assert 0 < cost == round(runs("generate")[-1].data.metrics["generate/cost_usd"], 4)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("task=generate data.path=rows.jsonl", "task=label input=PATH"),
        ("task=generate train.epochs=2", "would ignore train.epochs"),
        ("task=label data.path=rows.jsonl", "input=PATH"),
        ("task=label input=rows.jsonl generate.rows=5", "task=generate"),
        ("task=label input=. data.columns.document=document", "another generate.dir"),
    ],
)
def test_what_would_be_ignored_or_overwritten_is_refused(summexp, arguments, remedy):
    with StandIn() as server:
        assert remedy in summexp(*arguments.split(), f"teacher.base_url={server.address}", ok=False).err
