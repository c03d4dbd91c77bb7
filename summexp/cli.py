"""The Hydra application behind `python run.py` and `summexp`."""

import logging
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

import hydra
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from summexp.arguments import quote_text_values
from summexp.config import CONF_DIR, job_dir, typed_config
from summexp.mistakes import MISTAKES, explain

if TYPE_CHECKING:
    from summexp.tasks.jobs.sweep import Sweep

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
        from summexp.tasks.jobs.sweep import open_sweep

        try:
            if sweep := open_sweep(config):
                self.opened.append(sweep)
        except Exception as error:
            sys.exit(f"Error: {explain(error)}")


@hydra.main(config_path=str(CONF_DIR), config_name="config", version_base="1.3")
def run_job(values: DictConfig) -> None:
    try:
        config = typed_config(values)
        config.check()
        import_module(f"summexp.tasks.{config.task.name}").run(config)
    except BrokenPipeError:
        raise
    except MISTAKES as error:
        log.error("%s", explain(error))
        raise JobFailedError from None
    except Exception as error:
        log.exception("%s: %s (more in %s)", type(error).__name__, error, job_dir() / "summexp.log")
        raise JobFailedError from None


def main() -> None:
    sys.argv[1:] = map(quote_text_values, sys.argv[1:])
    # Hydra then raises its errors instead of printing them, and they can be put plainly.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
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


def _run_command() -> int:
    failed = False
    try:
        run_job()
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
