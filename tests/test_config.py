import subprocess
import sys
from contextlib import nullcontext

import pytest
import yaml
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.cli.arguments import quote_text_values, repeatable
from summexp.cli.unread import refuse_unread
from summexp.config import CONF_DIR, groups, typed_config
from summexp.errors import UserError
from tests.commands import ROOT


def config_of(*overrides):
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        return typed_config(compose("config", list(overrides)))


def parsed(argument):
    return OverridesParser.create().parse_override(quote_text_values(argument))


@pytest.mark.parametrize(
    "choice", [f"{group}={option}" for group, options in groups().items() if group != "cluster" for option in options]
)
def test_every_option_composes_and_passes_its_checks(choice):
    config = config_of(choice, *{"model=column": ["model.column=other"]}.get(choice, []))
    config.check()
    group, option = choice.split("=")
    if group != "experiment":
        assert getattr(config, group).name == option


def test_defaults_are_the_designed_ones():
    config = config_of()
    assert (config.task.name, config.model.name, config.loss.doc_weight, config.seed) == ("train", "gpt2", 1.0, 0)
    assert (config.train.epochs, config.train.batch_size, config.decode.name) == (1, None, "clean")
    assert [config_of(f"loss={name}").loss.doc_weight for name in ("double", "summary_only")] == [0.5, 0.0]


def test_the_command_line_wins_over_a_preset():
    assert config_of("experiment=quick").model.name == "smollm2"
    config = config_of("experiment=quick", "model=t5", "train.batch_size=5")
    assert (config.model.name, config.train.batch_size) == ("t5", 5)


def test_a_hub_data_set_is_an_input():
    config_of("task=summarize", "input='hf://owner/name'").check()


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.txt").write_text("A term")
    config_of("task=summarize", "input='~draft.txt'").check()
    config_of("task=generate", "generate.dir='~data'", "generate.terms_file='~draft.txt'").check()


def test_the_original_settings_follow_the_model():
    gpt2, t5 = (config_of("experiment=original", f"model={model}") for model in ("gpt2", "t5_base"))
    assert (gpt2.train.epochs, gpt2.train.batch_size, gpt2.model.lr) == (5, 8, 5e-5)
    assert (t5.train.epochs, t5.train.batch_size, t5.model.lr) == (4, 16, 2e-4)


@pytest.mark.parametrize("text", ["résumé.csv", "data (1).csv", "~/a.csv", "12e4", "007", "a,b.txt", "it's [v2] = x"])
def test_a_path_is_read_as_typed(text):
    assert parsed(f"output={text}").value() == text


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"], exclude_characters="$"), max_size=20))
def test_any_name_survives_the_override_grammar(name):
    assert parsed(f"output=x{name}").value() == f"x{name}"


def test_commas_still_make_sweeps_and_lists(tmp_path, monkeypatch):
    assert list(parsed("data.path=é 1.csv,b.csv").sweep_string_iterator()) == ["'é 1.csv'", "'b.csv'"]
    assert parsed("data.path=[é 1.csv, b.csv]").value() == ["é 1.csv", "b.csv"]
    assert parsed("compare.runs=12e4,007").value() == ["12e4", "007"]
    assert parsed("data.path=null").value() is None
    monkeypatch.chdir(tmp_path)
    (tmp_path / "[a], b.csv").touch()
    assert parsed("data.path=[a], b.csv").value() == "[a], b.csv"


MISTAKES = [
    (["train.epoch=2"], "Did you mean train.epochs?"),
    (["+train.epoch=2"], "Did you mean train.epochs?"),
    (["loss=doubel"], "Choose from: double, equal, summary_only"),
    (["-m", "loss=equal,doubel"], "Did you mean double?"),
    (["-m", "loss.doc_weight=1,-1"], "loss.doc_weight is -1.0"),
    (["data.path=résumé (1).csv"], "no file or folder 'résumé (1).csv'"),
    (["seed=one"], "seed cannot take that value"),
    (["loss=equal,double"], "Add -m"),
    (["-m", "seed=0,1", "data.doc_type=poem"], "No row has the type 'poem'"),
    (["task=summarize", "input=nothing.txt"], "no file or folder 'nothing.txt'"),
    (["task=summarize", "input=~draft.txt"], "no file or folder '~draft.txt'"),
    (["tracking.uri=http://[localhost"], "address is malformed"),
    (["loss=0.5"], "loss.doc_weight takes any number"),
    (["-m", "loss=1,0"], "loss.doc_weight takes any number"),
    (["model=openai-community/gpt2"], "model.checkpoint takes"),
    (["doc_type=[news,email]"], "data.doc_type=[news,email]"),
    (["experiment=none", "task=summarize", "data.path=.", "output=a.csv"], "reads `input`, not data.path"),
    (["run=best"], "task=train would ignore run. Add task=summarize"),
    (["-m", "task=inspect", "seed=0,1"], "task=inspect would ignore seed"),
    (["tracking.uri=postgresql://me:hunter2@localhost/runs"], "holds a password"),
]
_WATCHED = f"""
import atexit, runpy, sys
atexit.register(lambda: print(sorted({{"tensorflow", "keras", "mlflow"}} & set(sys.modules))))
runpy.run_path({str(ROOT / "run.py")!r}, run_name="__main__")
"""


def run_watched(folder, *arguments):
    return subprocess.run([sys.executable, "-c", _WATCHED, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(("arguments", "message"), MISTAKES)
def test_a_mistake_gets_one_message_before_anything_heavy_loads(tmp_path, arguments, message):
    done = run_watched(tmp_path, *arguments)
    assert done.returncode == 1
    assert len([line for line in done.stderr.splitlines() if not line.startswith("Read ")]) == 1
    assert message in done.stderr
    assert "hunter2" not in done.stderr
    assert done.stdout.strip() == "[]"
    assert not list(tmp_path.iterdir())


def test_help_shows_groups_and_examples(tmp_path):
    shown = run_watched(tmp_path, "--help").stdout
    assert "loss: double, equal, summary_only" in shown
    assert "-m loss=equal,double,summary_only" in shown
    assert "doc_weight: 1.0" in shown
    assert shown.endswith("[]\n")


@pytest.mark.parametrize(
    ("typed", "ignored"),
    [
        ("task=inspect data.max_train_rows=5", "data.max_train_rows"),
        ("task=compare data.path=.", "data.path"),
        ("task=summarize eval.max_rows=5", "eval.max_rows"),
        ("task=export input=.", "input"),
        ("task=evaluate run=best seed=1", "seed"),
        ("task=evaluate run=best model=t5", "model"),
        ("task=runs clean.keep=a", "clean.keep"),
        ("task=clean run=best", "run"),
        ("teacher.model=other", "teacher.model"),
        ("compare.runs=a", "compare.runs"),
        ("model.column=other", "model.column"),
        ("doc_type=email doc_type.max_words=400", "doc_type.max_words"),
        ("task=evaluate model=t5 data.max_train_rows=160 train.batch_size=4 eval.max_rows=100", None),
        ("task=evaluate run=best eval.doc_type=email decode.beams=4 train.precision=float32", None),
        ("task=summarize train.precision=float32 resources.cpus=1 tracking.experiment=a data.encoding=cp1252", None),
        ("model=teacher teacher.model=other", None),
    ],
)
def test_what_a_task_would_ignore_is_refused(typed, ignored):
    with pytest.raises(UserError, match=f"would ignore {ignored}\\. ") if ignored else nullcontext():
        refuse_unread([config_of(*typed.split())], typed.split())


def test_the_settings_of_a_sweep_are_those_of_its_first_job(summexp):
    shown = summexp("-m", "loss=double,equal", "seed=range(3,5)", "--cfg", "job").out
    assert shown.startswith("# The first job of a sweep over loss, seed\n")
    assert (yaml.safe_load(shown)["loss"]["name"], yaml.safe_load(shown)["seed"]) == ("double", 3)


def test_a_stored_command_keeps_what_it_needs_to_run_again():
    typed = ["-m", "data.path=a b.csv", "hydra.sweep.dir=x", "hydra.launcher.partition=gpu", "--config-dir", "mine"]
    assert repeatable(typed) == ["--config-dir=mine", "data.path=a b.csv", "hydra.launcher.partition=gpu"]
