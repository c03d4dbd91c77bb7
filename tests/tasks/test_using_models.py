import csv
import json
import re
from pathlib import Path

import pytest

import summexp as package
from tests.commands import GPT2, T5, predictions, run_process, runs, store


def one_line(text):
    return " ".join(text.split())


@pytest.mark.parametrize("family", [GPT2, T5], ids=["gpt2", "t5"])
def test_every_way_to_a_trained_model_gives_the_scored_summaries(summexp, family):
    import mlflow.pyfunc

    summexp(*family)
    [run] = runs()
    lines = predictions(run)
    documents, expected = [line["document"] for line in lines], [line["prediction"] for line in lines]
    Path("new.json").write_text(json.dumps([{"Text": document} for document in documents]))

    printed = summexp("task=summarize", "run=best", "input=new.json").out
    assert printed.split("\n")[:-1] == list(map(one_line, expected))
    summexp("task=export", f"run={run.info.run_id}", "output=my model (1)")
    summexp("task=summarize", "run=my model (1)", "input=new.json", "output=out.jsonl")
    assert [json.loads(line)["summary"] for line in Path("out.jsonl").read_bytes().splitlines()] == expected
    assert package.load(run.info.run_id).summarize(documents) == expected
    assert package.load(Path("my model (1)")).summarize(documents) == expected

    stored = store().client.download_artifacts(run.info.run_id, "model")
    assert mlflow.pyfunc.load_model(stored).predict({"document": documents})["summary"].tolist() == expected
    assert not [path for path in Path(stored).rglob("*") if path.suffix in (".pkl", ".pickle", ".bin", ".keras")]
    assert len(list(Path(stored).rglob("*.safetensors"))) == 1
    # The model carries only some of summexp's folders, and none of them needs another one in order to load.
    carried = {folder.name for folder in Path(stored, "code/summexp").iterdir()}
    for source in Path(stored, "code/summexp").glob("[em]*/**/*.py"):
        assert {*re.findall(r"from summexp\.(\w+)\.", source.read_text(encoding="utf-8"))} <= carried, source

    card = Path("my model (1)/README.md").read_text()
    assert all(part in card for part in ("{document}", "rows.jsonl", "test/rougeL", "train.lr"))
    assert str(Path.cwd()) not in card
    summexp(*family, "model.checkpoint=my model (1)")
    first_losses = [store().client.get_metric_history(r.info.run_id, "train/loss")[0].value for r in runs()]
    assert first_losses[1] < first_losses[0]


def test_best_is_chosen_on_validation_rows_of_the_latest_sweep(summexp, request):
    from summexp.tracking.best import choose_best

    assert "needs a trained model" in summexp("task=export", "output=x", ok=False).err
    request.getfixturevalue("loss_sweep")
    for run, validation, test in zip(runs(), (0.1, 0.9, 0.2), (0.9, 0.1, 0.2), strict=True):
        store().client.log_metric(run.info.run_id, "validation/rougeL", validation, step=99)
        store().client.log_metric(run.info.run_id, "test/rougeL", test, step=99)
    summexp("-m", "model=lead", "data.path=rows.jsonl")
    assert choose_best(store()).record.id == runs()[1].info.run_id
    summexp("-m", *GPT2, "data.doc_type=note,Café chat")
    assert "share no validation rows" in summexp("task=export", "output=x", ok=False).err


def test_nothing_of_the_users_is_overwritten(summexp):
    before = Path("rows.jsonl").read_bytes()
    assert "is the input" in summexp("task=summarize", "input=rows.jsonl", "output=./rows.jsonl", ok=False).err
    assert "not an empty folder" in summexp("task=export", "output=tiny-gpt2", ok=False).err
    slip = ("task=summarize", "input=tiny-gpt2/config.json", "data.path=rows.jsonl", "output=rows.jsonl")
    assert "not data.path" in summexp(*slip, ok=False).err
    assert Path("rows.jsonl").read_bytes() == before


def test_a_typed_model_is_not_silently_replaced_by_the_best_run(summexp):
    assert "takes its model from `run`" in summexp("task=export", "model=t5", "output=x", ok=False).err


def test_a_table_keeps_its_order_and_its_empty_and_very_long_documents(summexp, one_run):
    documents = ["First one.", "", "A long one goes on. " * 300, "=1+1"]
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "document"), *enumerate(documents)])
    summexp("task=summarize", "input=in.csv", "output=out.csv")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        written = list(csv.DictReader(file))
    assert [row["id"] for row in written] == ["0", "1", "2", "3"]
    assert written[1]["summary"] == ""


@pytest.mark.slow
def test_as_a_filter_it_prints_only_the_summary_and_leaves_no_files(summexp, one_run):
    [run] = runs()
    line = predictions(run)[0]
    summexp("task=export", "output=model")
    Path("letter.txt").write_text(line["document"])
    before = set(Path().rglob("*"))
    outcome = run_process("task=summarize", "run=best", stdin=line["document"])
    assert (outcome.code, outcome.out) == (0, one_line(line["prediction"]) + "\n")
    assert outcome.err == f"Using run {run.info.run_id} ({run.info.run_name}).\n"
    exported = summexp("task=summarize", "run=model", "input=letter.txt")
    assert (exported.out, exported.err) == (outcome.out, "Reading letter.txt: 1 text file(s), each as one document.\n")
    assert set(Path().rglob("*")) == before
