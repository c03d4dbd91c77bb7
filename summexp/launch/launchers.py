"""Chooses how a sweep's jobs run, and runs them all, whatever becomes of any one."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from hydra.core.utils import configure_log
from omegaconf import DictConfig, OmegaConf

from summexp.launch.calls import JobCall, Outcome

log = logging.getLogger(__name__)

# Each job with its outcome, as it ends. Closing this, or interrupting it, cancels the jobs that are left.
Endings = Generator[tuple[JobCall, Outcome], None, None]
Launcher = Callable[[Sequence[JobCall], dict[str, Any]], Endings]

# By the class that `hydra.launcher` names: the module here and its function.
_LAUNCHERS = {
    "BasicLauncher": ("launchers", "one_by_one"),
    "LocalLauncher": ("submitit_jobs", "as_processes"),
    "SlurmLauncher": ("submitit_jobs", "on_slurm"),
    "RayLauncher": ("ray_jobs", "on_ray"),
}


def can_launch(values: DictConfig) -> bool:
    """A sweep with any other launcher, sweeper or callback is left to Hydra."""
    hydra = values.hydra
    is_grid = _class_of(hydra.sweeper) == "BasicSweeper"
    return is_grid and _class_of(hydra.launcher) in _LAUNCHERS and list(hydra.callbacks) == ["sweep"]


def uses_workers(values: DictConfig) -> bool:
    return _class_of(values.hydra.launcher) != "BasicLauncher"


def launch(values: DictConfig, jobs: Sequence[JobCall]) -> Endings:
    """`values` is the sweep's own config, and the folder that it names exists."""
    hydra = values.hydra
    OmegaConf.save(values, Path(hydra.sweep.dir, "multirun.yaml"))
    module, function = _LAUNCHERS[_class_of(hydra.launcher)]
    launcher: Launcher = getattr(import_module(f"summexp.launch.{module}"), function)
    settings = cast(dict[str, Any], OmegaConf.to_container(hydra.launcher, resolve=True))
    del settings["_target_"]
    if uses_workers(values):
        log.info("Starting %d jobs. Each is shown when it ends, and has its log in %s.", len(jobs), hydra.sweep.dir)
    size = hydra.sweeper.max_batch_size or len(jobs)
    for start in range(0, len(jobs), size):
        with closing(launcher(jobs[start : start + size], settings)) as endings:
            for job, outcome in endings:
                configure_log(hydra.hydra_logging, hydra.verbose)  # a job in this process has set up its own
                outcome.show_messages()
                if outcome.lost:
                    log.error("Job %d did not finish. %s", job.number + 1, outcome.lost)
                yield job, outcome


def one_by_one(jobs: Sequence[JobCall], settings: dict[str, Any]) -> Endings:
    for job in jobs:
        yield job, job()


def _class_of(plugin: DictConfig) -> str:
    return str(plugin["_target_"]).rpartition(".")[2]
