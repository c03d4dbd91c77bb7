"""The Hydra application behind `python run.py` and `summexp`."""

import gc
import io
import logging
import os
import shlex
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from summexp.cli.arguments import repeatable, showing_first_job, tidy_arguments
from summexp.cli.mistakes import explain, is_mistake
from summexp.cli.native_log import native_output_to
from summexp.cli.unread import refuse_unread
from summexp.config import CONF_DIR, SCORED_TASKS, Config, groups, job_dir, own_settings, typed_config
from summexp.engine.process import keep_freed_memory
from summexp.errors import UserError, is_disk_full
from summexp.launch.calls import JobCall
from summexp.launch.launchers import can_launch, launch, uses_workers
from summexp.terminal import start_command

if TYPE_CHECKING:
    from summexp.experiment.grid import GridJob
    from summexp.experiment.sweep import Sweep

log = logging.getLogger(__name__)

_LOG_FILE = "summexp.log"
# Imports and Hydra make millions of small objects, and Python's default looks for garbage after every 700.
_OBJECTS_PER_COLLECTION = 100_000


class JobFailedError(Exception):
    """A job failed, and its cause is already in its log and on the terminal."""


@dataclass
class _Command:
    """What the running command has started and got so far. A launcher's worker keeps the empty one."""

    owns_process: bool = True  # false for summexp.run, whose caller's process must stay as it is
    sweep: "Sweep | None" = None
    results: list[Any] = field(default_factory=list)
    errors: list[Exception] = field(default_factory=list)


_command = _Command()


class _Composed(BaseException):
    """Takes a sweep out of Hydra once its jobs are composed. Hydra would turn an `Exception` into a warning."""

    def __init__(self, values: DictConfig, jobs: list["GridJob"]) -> None:
        self.values, self.jobs = values, jobs


class _ReaderLeft(BaseException):
    """A reader such as `head` has all that it wants. Hydra would report an `Exception` as the job's failure."""


class SweepCallback(Callback):
    """Checks the settings before Hydra writes anything, and opens a sweep's parent run.

    `_run_command` closes the sweep, because Hydra skips `on_multirun_end` when a job fails.
    """

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _exit_on_error():
            typed = typed_config(config)
            typed.check()
            refuse_unread([typed], config.hydra.overrides.task)
            if typed.sweep_doc_types:
                raise UserError("sweep_doc_types makes several jobs. Add -m.")

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        from summexp.experiment.grid import compose_jobs
        from summexp.experiment.sweep import open_sweep

        with _exit_on_error():
            jobs = compose_jobs(config)
            refuse_unread([job.config for job in jobs], config.hydra.overrides.task)
            _command.sweep = open_sweep(config, jobs)
        if can_launch(config):
            raise _Composed(config, jobs)


@contextmanager
def _exit_on_error() -> Iterator[None]:
    """Hydra turns a callback's exception into a warning, but lets an exit through."""
    try:
        yield
    except Exception as error:
        _command.errors.append(error)
        sys.exit(f"Error: {explain(error)}")


def run_task(values: DictConfig) -> None:
    try:
        config = typed_config(values)
        config.check()
        if config.resources.cpus:
            os.environ["SUMMEXP_THREADS"] = str(config.resources.cpus)
        with _process_for(config):
            _command.results.append(import_module(f"summexp.tasks.{config.task.name}").run(config))
    except BrokenPipeError as error:
        _command.errors.append(error)
        raise _ReaderLeft from None
    except Exception as error:
        if is_mistake(error):
            log.error("%s", explain(error))
        else:
            log.exception("%s: %s (more in %s)", type(error).__name__, error, job_dir() / _LOG_FILE)
        traceback.clear_frames(error.__traceback__)  # they may hold a model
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
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        sys.exit(_run_command(sys.argv[1:], _Command()))
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from what was saved.", file=sys.stderr)
        sys.exit(130)
    except (BrokenPipeError, _ReaderLeft):
        with suppress(BrokenPipeError):  # Python would complain when flushing at exit
            sys.stdout.close()
        sys.exit(141)
    except Exception as error:
        if not is_mistake(error):
            raise
        sys.exit(f"Error: {explain(error)}")


def run_in_library(arguments: Sequence[str]) -> Any:
    """The command for `summexp.run`: errors are raised, and the caller's logging is left as it was."""
    command = _Command(owns_process=False)
    try:
        with _logging_restored(), suppress(_ReaderLeft):
            _run_command(list(arguments), command)
    except SystemExit as stop:
        if stop.code and not command.errors:
            raise UserError(f"These are not arguments that summexp takes: {shlex.join(arguments)}") from None
    except Exception as error:
        command.errors.append(error)
    if command.errors:
        first = command.errors[0]
        raise UserError(explain(first)) if is_mistake(first) else first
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
    start_command(repeatable(arguments))
    # Hydra then raises its errors instead of printing them, and they can be put plainly.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if arguments in (["--help"], ["-h"]):
        print(_help(), end="")
        return 0
    failed = True
    try:
        sys.argv[1:] = showing_first_job(tidy_arguments(arguments, groups()))  # Hydra reads no other arguments
        failed = not _run_jobs()
    except KeyboardInterrupt:
        if command.sweep:
            command.sweep.abandon("KILLED")
        raise
    except Exception as error:
        if not command.sweep:
            raise
        if isinstance(error, UserError):  # the launcher has refused the jobs
            command.sweep.abandon("FAILED")
            raise
        log.error("%s", explain(error) if is_mistake(error) else f"The launcher failed: {error}")
        command.errors.append(error)
    finally:
        sys.argv[1:] = typed
    if command.sweep and command.errors and is_disk_full(command.errors[-1]):
        command.sweep.abandon("FAILED")
    elif command.sweep:
        command.results.append(command.sweep.finish(failed))
    return int(failed)


def _run_jobs() -> bool:
    """Whether they all succeeded."""
    try:
        hydra.main(str(CONF_DIR), "config", version_base="1.3")(run_task)()
    except JobFailedError:
        return False
    except _Composed as composed:
        values, jobs = composed.values, composed.jobs
    else:
        return True
    return _launch(values, [JobCall(run_task, job.values) for job in jobs])


def _launch(values: DictConfig, jobs: list[JobCall]) -> bool:
    folder, succeeded = Path(values.hydra.sweep.dir), True
    folder.mkdir(parents=True, exist_ok=True)
    # The processes that a launcher starts would write their own tracebacks to the terminal.
    quiet = native_output_to(folder / _LOG_FILE) if uses_workers(values) and _command.owns_process else nullcontext()
    with quiet, closing(launch(values, jobs)) as endings:
        for job, outcome in endings:
            succeeded &= not outcome.failed
            if outcome.failed and uses_workers(values):
                _command.errors.append(UserError(outcome.cause))
            if outcome.lost and _command.sweep:
                _command.sweep.lost[job.number] = outcome.lost
            if outcome.failed and not uses_workers(values) and _command.errors and is_disk_full(_command.errors[-1]):
                break  # each later job would train, only to fail in the same way
    return succeeded
