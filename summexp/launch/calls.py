"""A job as something to call, here or in another process, and what comes back from it."""

import logging
import os
from dataclasses import dataclass, field
from typing import Any, cast

from hydra.core.singleton import Singleton
from hydra.core.utils import JobStatus, run_job, setup_globals
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from summexp.redaction import hide
from summexp.terminal import ONCE, say_once, start_command

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    failed: bool
    lost: str = ""  # why a worker gave no result at all
    messages: list[tuple[int, str, bool]] = field(default_factory=list)  # a worker's: level, text, and whether once

    @classmethod
    def of_lost(cls, details: object) -> "Outcome":
        return cls(True, f"Its process was lost, perhaps to a lack of memory or time ({details}).")

    @property
    def cause(self) -> str:
        """Why a worker's job failed."""
        errors = [text for level, text, _ in self.messages if level >= logging.ERROR]
        return self.lost or (errors[-1] if errors else "A job failed, and its log has the cause.")

    def show_messages(self) -> None:
        for level, text, once in self.messages:
            if once:
                say_once(log, text, level)
            else:
                log.log(level, "%s", text)


@dataclass(frozen=True)
class JobCall:
    task: TaskFunction
    values: DictConfig  # the job's composed config

    @property
    def number(self) -> int:
        return int(self.values.hydra.job.num)

    def __call__(self) -> Outcome:
        # A job that is composed already needs no loader, and Hydra's base callback does nothing.
        context = HydraContext(cast(Any, None), cast(Any, Callback()))
        result = run_job(self.task, self.values, "hydra.sweep.dir", "hydra.sweep.subdir", context)
        return Outcome(failed=result.status is not JobStatus.COMPLETED)


@dataclass(frozen=True)
class WorkerCall:
    """A worker has no terminal, so it keeps its messages for the command to show when the job ends."""

    job: JobCall
    gpus: str | None = None  # the ids of those that it may use, unless the cluster says
    hydra_state: Any = field(default_factory=Singleton.get_state)

    def __call__(self) -> Outcome:
        Singleton.set_state(self.hydra_state)
        setup_globals()
        start_command()
        if self.gpus is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = self.gpus
        if root := self.job.values.hydra.job_logging.get("root"):
            root.handlers = [name for name in root.get("handlers", []) if name != "console"]
        kept, logger = _Messages(), logging.getLogger("summexp")

        def task(values: DictConfig) -> None:
            logger.addHandler(kept)  # only now, since Hydra has just replaced the handlers
            try:
                self.job.task(values)
            finally:
                logger.removeHandler(kept)

        return Outcome(JobCall(task, self.job.values)().failed, messages=kept.messages)

    def checkpoint(self) -> Any:
        """Submitit queues this when a job runs out of time."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


class _Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[tuple[int, str, bool]] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append((record.levelno, hide(record.getMessage()), hasattr(record, ONCE)))
