"""The Hydra application behind `python run.py` and `summexp`."""

import io
import logging
import os
import sys
from contextlib import suppress
from importlib import import_module
from string import Template
from typing import TYPE_CHECKING, Any, ClassVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from summexp.cli.arguments import tidy_arguments
from summexp.cli.mistakes import MISTAKES, explain
from summexp.config import CONF_DIR, SCORED_TASKS, groups, job_dir, own_settings, typed_config
from summexp.models.device import prepare_process
from summexp.terminal import start_command

if TYPE_CHECKING:
    from summexp.experiment.sweep import Sweep

log = logging.getLogger(__name__)


class JobFailedError(Exception):
    """A job failed, and its cause is already in its log and on the terminal."""


class SweepCallback(Callback):
    """Checks the settings before Hydra writes anything, and opens a sweep's parent run.

    `main` closes the sweep, because Hydra skips `on_multirun_end` when a job fails.
    """

    opened: ClassVar[list["Sweep"]] = []

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            typed_config(config).check()
        except MISTAKES as error:
            # Hydra turns a callback's exception into a warning, but lets an exit through.
            sys.exit(f"Error: {explain(error)}")

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from summexp.experiment.sweep import open_sweep

        try:
            if sweep := open_sweep(config):
                self.opened.append(sweep)
        except Exception as error:
            sys.exit(f"Error: {explain(error)}")


@hydra.main(config_path=str(CONF_DIR), config_name="config", version_base="1.3")
def run_task(values: DictConfig) -> None:
    try:
        config = typed_config(values)
        config.check()
        if config.resources.cpus:
            os.environ["SUMMEXP_THREADS"] = str(config.resources.cpus)
        if config.task.name in (*SCORED_TASKS, "summarize"):
            prepare_process()
        import_module(f"summexp.tasks.{config.task.name}").run(config)
    except BrokenPipeError:
        raise
    except MISTAKES as error:
        log.error("%s", explain(error))
    except Exception as error:
        log.exception("%s: %s (more in %s)", type(error).__name__, error, job_dir() / "summexp.log")
    else:
        return
    # In a sweep, Hydra keeps an exception and goes on to the next job.
    raise JobFailedError if HydraConfig.get().mode == RunMode.MULTIRUN else SystemExit(1)


def main() -> None:
    start_command()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow encoding must not lose a finished job's report
    # Hydra then raises its errors instead of printing them, and they can be put plainly.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        sys.argv[1:] = tidy_arguments(sys.argv[1:], groups())
        sys.exit(_run_command())
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from what was saved.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:
        # A reader such as `head` has all it wants. Python would complain when flushing at exit.
        with suppress(BrokenPipeError):
            sys.stdout.close()
        sys.exit(141)
    except MISTAKES as error:
        sys.exit(f"Error: {explain(error)}")


def _help() -> str:
    """Hydra's own help, without the second that it spends copying its config store for every group."""
    with hydra.initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        values = hydra.compose("config", return_hydra_config=True)
    return Template(values.hydra.help.template).substitute(
        APP_CONFIG_GROUPS="".join(f"{group}: {', '.join(options)}\n" for group, options in groups().items()),
        CONFIG=OmegaConf.to_yaml(own_settings(values)),
    )


def _run_command() -> int:
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(_help(), end="")
        return 0
    failed = False
    try:
        run_task()
    except JobFailedError:
        failed = True
    except KeyboardInterrupt:
        while SweepCallback.opened:
            SweepCallback.opened.pop().abandon()
        raise
    except Exception as error:
        if not SweepCallback.opened:
            raise
        # The launcher lost a job, perhaps to a lack of memory. The others still get their report.
        log.error("The launcher failed: %s", error)
        failed = True
    while SweepCallback.opened:
        SweepCallback.opened.pop().finish(failed)
    return int(failed)
