"""The real local launchers, and what else needs a real MLflow server: its pages, and cleaning through it."""

import os
import re
import shutil
import signal
import subprocess
from itertools import combinations
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser import chromium, mlflow_ui
from tests.commands import COMMAND, GPT2, ROOT, predictions, run_process, runs, scores, store, wait_for
from tests.tasks.trap import trap, visits

pytestmark = pytest.mark.slow
SWEEP = ("-m", *GPT2, "loss=equal,double")


@pytest.fixture(scope="module")
def server(project_template, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    shutil.copy(project_template / "mlflow.db", folder)
    with mlflow_ui(folder) as address:
        yield address


@pytest.fixture
def workers(tmp_path):
    """The environment of a command that starts workers."""
    # Ray asks cloud metadata services where it runs unless it finds this file, and by default it listens on the
    # machine's public address. A test keeps to loopback.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    loopback_only = {"HOME": str(tmp_path), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_ADDRESS": "local"}
    return loopback_only | {"PYTHONPATH": str(ROOT)}


@pytest.mark.parametrize("cluster", ["processes", "ray"])
def test_a_launcher_gives_the_same_scores_to_a_shared_server_and_outlives_a_lost_job(cluster, summexp, server, workers):
    summexp(*SWEEP, f"tracking.uri={server}")
    here = runs(uri=server)[-1]
    settings = [f"cluster={cluster}", f"tracking.uri={server}", "force=true", "hydra.sweep.dir=sweep", *trap(kill=0)]
    settings += ["+hydra.launcher.ray.remote.max_retries=0", "resources.cpus=1"] * (cluster == "ray")
    outcome = run_process(*SWEEP, *settings, env=workers)

    assert outcome.code == 1
    assert "2 jobs: 1 killed, 1 trained." in outcome.out
    assert "tiny-gpt2 equal did not finish: Its process was lost" in outcome.out
    assert "Job 2: tiny-gpt2 double\nTraining on 12 rows" in outcome.err
    assert outcome.err.count("Read 20 rows") == 1 and "Traceback" not in outcome.err
    assert "oneDNN" in Path("sweep/1/summexp.log").read_text() and "oneDNN" not in outcome.err + outcome.out
    sweep, (there, lost) = runs("sweep", server)[-1], runs(uri=server)[-2:]
    assert (sweep.info.status, lost.info.status, there.info.run_name) == ("FAILED", "KILLED", here.info.run_name)
    assert there.data.tags["mlflow.parentRunId"] == sweep.info.run_id
    assert scores(here).items() <= scores(there).items()
    assert predictions(there, server) == predictions(here, server)
    assert "report.html" in {item.path for item in store(server).client.list_artifacts(sweep.info.run_id)}


@pytest.mark.parametrize("cluster", ["processes", "ray"])
def test_jobs_take_turns_on_the_gpus_and_ctrl_c_cancels_them(cluster, project, workers):
    arguments = ["task=inspect", "data.path=rows.jsonl", f"cluster={cluster}", "+preset.turn=0,1,2", *trap(stall=2)]
    arguments += ["resources.gpus=1", "resources.cpus=1"]
    arguments += ["+hydra.launcher.ray.init.num_gpus=2", "+hydra.launcher.ray.init.num_cpus=3"] * (cluster == "ray")
    with subprocess.Popen(
        [*COMMAND, *arguments],
        env=os.environ | workers | {"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b"},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    ) as command:
        try:
            wait_for(lambda: len(visits()) == 3 or command.poll() is not None)
        finally:
            command.send_signal(signal.SIGINT)
        said = command.communicate()[1]
    assert command.returncode == 130 and "Interrupted." in said and "Traceback" not in said
    assert {visit["gpus"] for visit in visits().values()} == {"GPU-a", "GPU-b"}
    for first, second in combinations(sorted(visits().values(), key=lambda visit: visit["held"]), 2):
        assert first["gpus"] != second["gpus"] or first["held"][1] < second["held"][0]
    stalled = visits()[2]["pid"]
    wait_for(lambda: not psutil.pid_exists(stalled) or psutil.Process(stalled).status() == "zombie", seconds=30)


def test_more_gpus_than_the_machine_has_are_refused_before_any_job(summexp, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    assert "this machine shows 1" in summexp(*SWEEP, "cluster=processes", "resources.gpus=2", ok=False).err
    assert ([run.info.status for run in runs("sweep")], runs()) == (["FAILED"], [])


def test_the_printed_link_leads_to_the_scores_and_the_predictions(summexp, server):
    printed = summexp(*SWEEP, f"tracking.uri={server}").out
    job = runs(uri=server)[-1]
    score, line = f"{job.data.metrics['test/rougeL']:.3f}", predictions(job, server)[0]
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        expect.set_options(timeout=30_000)

        def follow(name):
            """A description's links would open new tabs, in each of which MLflow takes seconds to load."""
            page.goto(f"{server}/{page.get_by_role('link', name=name, exact=True).get_attribute('href')}")

        page.goto(re.search(r"Runs: +open (\S+)", printed)[1])
        frame = page.frame_locator("iframe")
        expect(frame.get_by_role("heading", name="Which loss is best?")).to_be_in_viewport()
        expect(frame.locator(".ranking tr", has_text="tiny-gpt2/double").first).to_contain_text(score)

        page.get_by_role("link", name="Runs", exact=True).first.click()
        follow("Latest sweep")
        expect(page.locator("tr", has_text="tiny-gpt2/double")).to_contain_text(score)
        expect(page.get_by_role("link", name="best/rougeL")).to_be_visible()
        follow("tiny-gpt2/double")
        expect(page.get_by_text(f"ROUGE-L {score} on 4 test rows")).to_be_visible()
        expect(page.locator("td", has_text="<b>on day</b>")).to_have_count(2)
        curves = page.get_by_role("link", name="Learning curves").get_attribute("href")
        follow("Read the summaries")
        expect(frame.locator("article")).to_have_count(4)
        expect(frame.locator("article").first.locator(".text")).to_have_text(
            [line["prediction"], line["reference"], line["document"]]
        )
        page.goto(f"{server}/{curves}")
        expect(page.get_by_text("train/loss vs validation/summary_nll")).to_be_visible()


def test_models_on_a_server_are_exported_listed_and_freed(summexp, server):
    there = [f"tracking.uri={server}", "tracking.experiment=cleaned"]
    summexp(*SWEEP, *there)
    assert re.search(r"double .* 1\d\d\.\d kB", summexp("task=runs", *there).out)
    assert "Freed 1 model (1" in summexp("task=clean", "clean.confirm=true", *there).out
    assert "nothing to free" in summexp("task=clean", *there).out
    summexp("task=export", "output=model", *there)
    assert Path("model/model.safetensors").exists()
