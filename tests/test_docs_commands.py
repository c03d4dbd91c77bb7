"""Follows each page of the manual, and the examples of --help, at tiny size.

Commands run in this process, in order, in a new folder for each page. Tiny checkpoints, rows and a loopback teacher
stand in for the real ones. All pages share one store, so that a model is trained once, and a training command that
several pages show runs on the first.
"""

import configparser
import csv
import gc
import json
import re
import shlex
import shutil
import socket
from pathlib import Path

import pytest
import yaml
from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from matplotlib.figure import Figure

from summexp.cli.arguments import tidy_arguments
from summexp.config import CONF_DIR, SCORED_TASKS, groups, typed_config
from tests import manual
from tests.commands import ROOT, runs
from tests.synthesis.standin import StandIn

# Any other command fails the test. Those of the product are still composed and checked, and of the others, the files,
# options and extras that they name.
NOT_RUN = {
    r"summexp .*\bcluster=": "needs Ray or Slurm; tasks/test_launchers.py runs the local launchers",
    r"summexp .*(tracking\.uri=|hf://)": "names a server",
    r"(python -m venv|(\S+/)?pip (install|freeze)|source|export) ": "sets up an environment",
    r"(python scripts/start\.py (test|lint)|pytest)\b": "runs these tests or the linters",
    r"(mlflow (ui|server|models serve|gc)|python scripts/start\.py ui)\b": "is MLflow's own command",
    r"curl http://127\.0\.0\.1:": "needs `mlflow models serve`",
    r"hf download ": "needs the Hugging Face Hub",
    r"python scripts/benchmark\w*\.py\b": "takes minutes, and needs the peers",
    r"summexp .*eval\.metrics=": "downloads two models; metrics/test_encoders.py runs it on tiny ones",
    r"python scripts/check_faithfulness\.py\b": "needs people's labels",
    r"python -m tests\.metrics\.test_versions": "rewrites a test's expected values",
    r"python tests/analysis/worlds\.py": "takes minutes; analysis/test_simulation.py runs fewer trials",
}
TINY_JOB = {"data.max_train_rows": 2, "eval.max_rows": 2, "decode.max_new_tokens": 3, "decode.min_new_tokens": 0}
GENERATED = "dataset.csv"  # never stood in for: an earlier command has to write it
DOCUMENT = "The ferry number {} leaves the pier at noon. Fares stay low."


class Reader:
    """Does what a page says."""

    def __init__(self, summexp, teacher, steps, trainings):
        self.summexp, self.teacher, self.steps = summexp, teacher, steps
        self.trainings = trainings  # the commands of task=train that have worked, on any page
        self.has_trained = False

    def follow(self):
        for step in self.steps:
            try:
                self.take(step)
            except Exception as error:
                error.add_note(f"The manual says: {step.text}")
                raise

    def take(self, step):
        if step.kind == "file":
            Path(step.path).parent.mkdir(parents=True, exist_ok=True)
            Path(step.path).write_text(step.text, encoding="utf-8")
        elif step.kind == "python":
            self.train_first()
            exec(step.text, {})
        else:
            program, *arguments = shlex.split(step.text)
            is_listed = any(re.match(pattern, step.text) for pattern in NOT_RUN)
            if program != "summexp":
                assert is_listed, "Teach this test to run the command, or add it to NOT_RUN with the reason."
                check_names(arguments)
                return
            self.supply_files(settings_of(arguments))
            if is_listed:
                check_as_typed(arguments)
            elif arguments not in self.trainings:
                self.run(arguments)

    def train_first(self):
        """A page may take for granted that its reader has run the README's first sweep."""
        if not self.has_trained:
            first = next(step for step in manual.steps("README.md") if step.text.startswith("summexp "))
            self.run(shlex.split(first.text)[1:])

    def run(self, arguments):
        typed = settings_of(arguments)
        task = typed.get("task", "train")
        if {"--help", "--cfg"} & set(arguments):
            assert "doc_weight" in self.summexp(*arguments).out
            return
        if "run" in typed or task in ("compare", "summarize", "export", "runs", "clean"):
            self.train_first()
        changes = {key: str(value) for key, value in self.shrink(task, typed).items()}
        if arguments not in self.trainings and any(typed[key] != changes[key] for key in typed.keys() & changes.keys()):
            check_as_typed(arguments)
        kept = [argument for argument in arguments if argument.partition("=")[0] not in changes]
        # Hydra wants all settings side by side, with its own options before or after them.
        first = next((i for i, argument in enumerate(kept) if "=" in argument), len(kept))
        outcome = self.summexp(*kept[:first], *(f"{key}={value}" for key, value in changes.items()), *kept[first:])
        if task == "train":
            self.has_trained = True
            self.trainings.append(arguments)
        if "output" in typed:
            assert Path(typed["output"]).exists()
        else:
            assert ("Report:" if task in (*SCORED_TASKS, "compare") else "\n") in outcome.out

    def shrink(self, task, typed):
        """A sweep keeps one seed, and the first and last of any other setting's values."""
        changes = {}
        for key, value in typed.items():
            if "," in value and not re.search(r"[\[(]", value):
                first, *_, last = value.split(",")
                changes[key] = first if key == "seed" else f"{first},{last}"
        if re.fullmatch(r"[A-Z_\d]+", typed.get("run", "")):
            changes["run"] = "best"
        if "compare.runs" in typed:
            sweeps = runs("sweep")[-len(typed["compare.runs"].split(",")) :]
            changes["compare.runs"] = ",".join(sweep.info.run_id for sweep in sweeps)
        if task in SCORED_TASKS:
            changes |= TINY_JOB
            if not typed.keys() & {"data.path", "run"}:
                changes["data.path"] = self.write_rows(Path("starter.jsonl"), {})
        elif task == "generate":
            # It takes some dozens of rows for the hash to pick a test row.
            is_trained_on = any(GENERATED in step.text for step in self.steps) and not Path("data/generated").exists()
            changes["generate.rows"] = 80 if is_trained_on else 3
        elif task == "label":
            changes["generate.keep_summaries"] = "false"
        if task in ("generate", "label") or "teacher" in typed.get("model", ""):
            changes |= {"teacher.base_url": self.teacher.url(typed.get("teacher", "gemini")), "teacher.rpm": 0}
        return changes

    def supply_files(self, typed):
        """The reader's own files, made when a page first names them."""
        for key in ("data.path", "input", "generate.terms_file", "generate.prompts_file"):
            for name in re.findall(r"[^\[\],]+", typed.get(key, "")):
                path = Path(name.strip())
                if path.exists() or path.name == GENERATED or name.startswith("hf://"):
                    continue
                assert Path.cwd() in path.resolve().parents, "Name a file in the working folder."
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.suffix == ".txt":
                    path.write_text("\n".join(map(DOCUMENT.format, range(3))))
                elif path.suffix in (".csv", ".jsonl"):
                    self.write_rows(path, typed)

    def write_rows(self, path, typed):
        """The same rows in every file, of two types and of any others that the page trains or scores on."""
        commands = " ".join(step.text for step in self.steps if "task=generate" not in step.text)
        named = re.findall(r"\w+", " ".join(re.findall(r"doc_type=(\S+)", commands)))
        types = sorted({"email", "news", *named} - {"all"})
        columns = [typed.get(f"data.columns.{role}", role) for role in ("document", "summary")]
        kinds = [(doc_type, split) for doc_type in types for split in ("train", "train", "validation", "test")]
        names = [*columns, "doc_type", "split", typed.get("model.column", "note")]
        rows = [(DOCUMENT.format(i), f"Ferry {i} leaves.", *kind, "A ferry leaves.") for i, kind in enumerate(kinds)]
        with path.open("w", newline="") as file:
            if path.suffix == ".csv":
                csv.writer(file).writerows([names, *rows])
            else:
                file.writelines(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)
        return path


def settings_of(arguments):
    return dict(argument.split("=", 1) for argument in arguments if "=" in argument)


def check_as_typed(arguments):
    """Compose and check every value of the full-size command, without running it."""
    overrides = [argument for argument in tidy_arguments(arguments, groups()) if "=" in argument]
    if "--config-dir" in arguments:
        folder = Path(arguments[arguments.index("--config-dir") + 1]).resolve()
        overrides.append(f"hydra.searchpath=['file://{folder}']")
    choices = [
        [f"{parsed.get_key_element()}={value}" for value in parsed.sweep_string_iterator()]
        if parsed.is_sweep_override()
        else [parsed.input_line]
        for parsed in OverridesParser.create().parse_overrides(overrides)
    ]
    longest = max(map(len, choices))
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        for turn in range(longest):
            values = compose("config", [each[turn % len(each)] for each in choices], return_hydra_config=True)
            typed_config(values).check()
    assert longest == 1 or "-m" in arguments or values.hydra.mode == RunMode.MULTIRUN, "A sweep needs -m."


def check_names(arguments):
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    for argument in arguments:
        if argument.startswith(("scripts/", "tests/")):
            assert (ROOT / argument).exists()
        elif extras := re.fullmatch(r"\.\[(.+)\]", argument):
            assert set(extras[1].split(",")) <= set(setup["options.extras_require"])
        elif argument.startswith("--") and arguments[0].startswith("scripts/benchmark"):
            assert f'"{argument}"' in (ROOT / arguments[0]).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def shared_store(project_template, tmp_path_factory):
    return f"sqlite:///{shutil.copy(project_template / 'mlflow.db', tmp_path_factory.mktemp('manual'))}"


@pytest.fixture(scope="module")
def trainings():
    return []


@pytest.fixture
def haste(monkeypatch):
    """Plots are built but not drawn, which tests/report does, and Hydra's many small objects are collected rarely."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    yield
    gc.set_threshold(*usual)


@pytest.fixture
def teacher(monkeypatch):
    """The stand-in, which is also the only server that a page can reach."""

    def only_to_the_stand_in(function, host_and_port):
        def guarded(*arguments, **options):
            host, port = host_and_port(arguments)
            assert f"http://{host}:{port}" == server.address, f"The manual reaches for {host}:{port}."
            return function(*arguments, **options)

        return guarded

    for name in ("GOOGLE_API_KEY", "TEACHER_API_KEY"):
        monkeypatch.setenv(name, "stand-in-key")
    with StandIn(keep_calls=False) as server, monkeypatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", only_to_the_stand_in(socket.getaddrinfo, lambda given: given[:2]))
        patch.setattr(socket.socket, "connect", only_to_the_stand_in(socket.socket.connect, lambda given: given[1][:2]))
        yield server


@pytest.fixture
def follow(summexp, teacher, shared_store, trainings, haste, project, folders, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared_store)
    # A folder of a Hub id's name is found before the Hub is asked.
    for file in CONF_DIR.glob("model/*.yaml"):
        model = yaml.safe_load(file.read_text(encoding="utf-8"))
        if "checkpoint" in model:
            kind = next((kind for kind in ("gpt2", "t5", "bart") if kind in model["name"]), "llama")
            shutil.copytree(folders[kind], project / model["checkpoint"], dirs_exist_ok=True)
    return lambda steps: Reader(summexp, teacher, steps, trainings).follow()


@pytest.mark.slow
@pytest.mark.parametrize("page", manual.PAGES)
def test_a_reader_can_follow_the_page(page, follow):
    follow(manual.steps(page))


@pytest.mark.slow
def test_the_examples_of_help_work(summexp, follow):
    steps = manual.help_steps(summexp("--help").out)
    assert len(steps) > 5
    follow(steps)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("make docs", "NOT_RUN"),
        ("python run.py train.epoch=2", "no setting 'train.epoch'"),
        ("summexp -m loss=equal,tripled,double", "tripled"),
        ("summexp seed=0,1,2", "needs -m"),
        ("summexp cluster=slurm hydra.launcher.partitions=gpu", "partitions"),
        ("summexp data.path=data/elsewhere/dataset.csv", "no file or folder"),
        ('pip install ".[rays]"', "rays"),
    ],
)
def test_a_rotten_command_is_noticed(line, complaint, follow):
    with pytest.raises(Exception) as raised:
        follow(manual.commands(line))
    assert complaint in str(raised.value)


def test_a_page_reaches_no_server_but_the_stand_in(teacher):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(AssertionError, match="reaches for"):
        socket.create_connection(other.getsockname())
