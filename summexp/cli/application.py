"""The Hydra application behind `python run.py` and `summexp`."""

import io
import logging
import os
import shlex
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib import import_module
from string import Template
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from summexp.cli.arguments import tidy_arguments
from summexp.cli.mistakes import MISTAKES, explain
from summexp.cli.native_log import native_output_to
from summexp.config import CONF_DIR, SCORED_TASKS, Config, groups, job_dir, own_settings, typed_config
from summexp.engine.process import keep_freed_memory
from summexp.errors import UserError
from summexp.terminal import start_command

if TYPE_CHECKING:
    from summexp.experiment.sweep import Sweep

log = logging.getLogger(__name__)

_LOG_FILE = "summexp.log"


class JobFailedError(Exception):
    """A job failed, and its cause is already in its log and on the terminal."""


@dataclass
class _Command:
    """What the running command has started and got so far. A launcher's worker keeps the empty one."""

    owns_process: bool = True  # false for summexp.run, whose caller's process must stay as it is
    sweeps: list["Sweep"] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)


_command = _Command()


class SweepCallback(Callback):
    """Checks the settings before Hydra writes anything, and opens a sweep's parent run.

    `_run_command` closes the sweep, because Hydra skips `on_multirun_end` when a job fails.
    """

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _exit_on_error():
            typed_config(config).check()

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from summexp.experiment.sweep import open_sweep

        with _exit_on_error():
            if sweep := open_sweep(config):
                _command.sweeps.append(sweep)


@contextmanager
def _exit_on_error() -> Iterator[None]:
    """Hydra turns a callback's exception into a warning, but lets an exit through."""
    try:
        yield
    except Exception as error:
        _command.errors.append(error)
        sys.exit(f"Error: {explain(error)}")


@hydra.main(config_path=str(CONF_DIR), config_name="config", version_base="1.3")
def run_task(values: DictConfig) -> None:
    try:
        config = typed_config(values)
        config.check()
        if config.resources.cpus:
            os.environ["SUMMEXP_THREADS"] = str(config.resources.cpus)
        with _process_for(config):
            _command.results.append(import_module(f"summexp.tasks.{config.task.name}").run(config))
    except BrokenPipeError:
        raise
    except MISTAKES as error:
        log.error("%s", explain(error))
        _command.errors.append(error.with_traceback(None))  # its frames may hold a model
    except Exception as error:
        log.exception("%s: %s (more in %s)", type(error).__name__, error, job_dir() / _LOG_FILE)
        traceback.clear_frames(error.__traceback__)
        _command.errors.append(error)
    else:
        return
    # In a sweep, Hydra keeps an exception and goes on to the next job.
    raise JobFailedError if HydraConfig.get().mode == RunMode.MULTIRUN else SystemExit(1)


def _process_for(config: Config) -> AbstractContextManager[None]:
    if not _command.owns_process or config.task.name not in (*SCORED_TASKS, "summarize", "export"):
        return nullcontext()
    keep_freed_memory()
    has_log = "file" in HydraConfig.get().job_logging["root"]["handlers"]
    return native_output_to(job_dir() / _LOG_FILE if has_log else None)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow encoding must not lose a finished job's report
    try:
        sys.exit(_run_command(sys.argv[1:], _Command()))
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


def run_in_library(arguments: Sequence[str]) -> Any:
    """The command for `summexp.run`: errors are raised, and the caller's logging is left as it was."""
    command = _Command(owns_process=False)
    try:
        with _logging_restored():
            _run_command(list(arguments), command)
    except SystemExit as stop:
        if stop.code and not command.errors:
            raise UserError(f"These are not arguments that summexp takes: {shlex.join(arguments)}") from None
    except MISTAKES as error:
        command.errors.append(error)
    if command.errors:
        first = command.errors[0]
        raise UserError(explain(first)) if isinstance(first, MISTAKES) else first
    results = [result for result in command.results if result is not None]
    return results[0] if len(results) == 1 else results or None


@contextmanager
def _logging_restored() -> Iterator[None]:
    loggers = [(each, each.level, each.handlers[:]) for each in (logging.getLogger(), logging.getLogger("summexp"))]
    try:
        yield
    finally:
        for logger, level, handlers in loggers:
            for added in set(logger.handlers) - set(handlers):
                added.close()
            logger.setLevel(level)
            logger.handlers[:] = handlers


def _help() -> str:
    """Hydra's own help, without the second that it spends copying its config store for every group."""
    with hydra.initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        values = hydra.compose("config", return_hydra_config=True)
    return Template(values.hydra.help.template).substitute(
        APP_CONFIG_GROUPS="".join(f"{group}: {', '.join(options)}\n" for group, options in groups().items()),
        CONFIG=OmegaConf.to_yaml(own_settings(values)),
    )


def _run_command(arguments: list[str], command: _Command) -> int:
    global _command
    _command, typed = command, sys.argv[1:]
    start_command()
    # Hydra then raises its errors instead of printing them, and they can be put plainly.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if arguments in (["--help"], ["-h"]):
        print(_help(), end="")
        return 0
    failed = False
    try:
        sys.argv[1:] = tidy_arguments(arguments, groups())  # Hydra reads no other arguments
        run_task()
    except JobFailedError:
        failed = True
    except KeyboardInterrupt:
        for sweep in command.sweeps:
            sweep.abandon()
        raise
    except Exception as error:
        if not command.sweeps:
            raise
        # The launcher lost a job, perhaps to a lack of memory. The others still get their report.
        log.error("The launcher failed: %s", error)
        command.errors.append(error)
        failed = True
    finally:
        sys.argv[1:] = typed
    command.results += [sweep.finish(failed) for sweep in command.sweeps]
    return int(failed)
