"""A log handler that acts on the job which it runs in, so that a test can watch, stall or kill a launcher's workers."""

import json
import logging
import os
import signal
import time
from pathlib import Path

from hydra.core.hydra_config import HydraConfig


def trap(**actions):
    """The overrides that set it, such as `trap(kill=0)` for the first job."""
    settings = ",".join(f"{action}:{number}" for action, number in actions.items())
    return [
        f"+hydra.job_logging.handlers.trap={{class:tests.tasks.trap.Trap,{settings}}}",
        "hydra.job_logging.root.handlers=[console,file,trap]",
    ]


def visits():
    """By job number: its process, its GPUs, and when it held them."""
    return {int(file.stem): json.loads(file.read_text()) for file in Path().glob("*.visit")}


class Trap(logging.Handler):
    def __init__(self, kill=None, stall=None):
        super().__init__()
        self.kill, self.stall, self.is_set = kill, stall, True

    def emit(self, record):
        if not self.is_set:
            return
        self.is_set, number, started = False, HydraConfig.get().job.num, time.time()
        if number == self.kill:
            os.kill(os.getpid(), signal.SIGKILL)
        if self.stall is not None:
            time.sleep(1)  # long enough for two jobs that were started on one GPU to meet there
        visit = {"pid": os.getpid(), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"), "held": [started, time.time()]}
        Path(f"{number}.draft").write_text(json.dumps(visit))
        Path(f"{number}.draft").rename(f"{number}.visit")
        if number == self.stall:
            time.sleep(600)
