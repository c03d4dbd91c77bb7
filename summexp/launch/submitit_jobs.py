"""Jobs through Submitit: as processes on this machine, or as a Slurm array."""

import os
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

import psutil
import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from submitit.core.utils import FailedSubmissionError, UncompletedJobError

from summexp.errors import UserError
from summexp.launch.calls import JobCall, Outcome, WorkerCall
from summexp.launch.launchers import Endings

_POLL_S = 0.2
_GRACE_S = 5  # for a job to mark its run as killed


def as_processes(jobs: Sequence[JobCall], settings: dict[str, Any]) -> Endings:
    """All at once, or with GPUs as many at once as can have GPUs of their own."""
    wanted = settings["gpus_per_node"] or 0
    free = deque(_gpu_shares(wanted) if wanted else [""] * len(jobs))
    executor = _executor("local", settings | {"gpus_per_node": 0})
    waiting, running = deque(jobs), dict[submitit.Job, WorkerCall]()
    try:
        while waiting or running:
            while waiting and free:
                call = WorkerCall(waiting.popleft(), free.popleft())
                running[executor.submit(call)] = call
            time.sleep(_POLL_S)
            for ended in [each for each in running if each.done()]:
                call = running.pop(ended)
                free.append(call.gpus or "")
                # Submitit would wait for a missing result, in case the disk is another machine's.
                yield call.job, _outcome(ended) if ended.paths.result_pickle.exists() else _lost(ended)
    finally:
        _stop(list(running))


def on_slurm(jobs: Sequence[JobCall], settings: dict[str, Any]) -> Endings:
    if not shutil.which("sbatch"):
        raise UserError("This machine has no `sbatch`. Run the command on a Slurm node, or set cluster=processes.")
    try:
        submitted = _executor("slurm", settings).submit_array([WorkerCall(job) for job in jobs])
    except (UncompletedJobError, FailedSubmissionError) as error:
        raise UserError(f"Slurm did not take the jobs. Check hydra.launcher.*. It says: {error}") from None
    running = dict(zip(submitted, jobs, strict=True))
    try:
        while running:
            time.sleep(5 * _POLL_S)
            for ended in [each for each in running if each.done()]:
                yield running.pop(ended), _outcome(ended)
    finally:
        for each in running:
            each.cancel(check=False)


def _executor(cluster: str, settings: dict[str, Any]) -> submitit.Executor:
    """Submitit wants the cluster's name before each setting that not all clusters have."""
    shared = {each.name for each in fields(BaseQueueConf)}
    named = {key if key in shared else f"{cluster}_{key}": value for key, value in settings.items()}
    at_start = {key: named.pop(key) for key in named.keys() & {"slurm_max_num_timeout"}}
    executor = submitit.AutoExecutor(named.pop("submitit_folder"), cluster, **at_start)
    executor.update_parameters(**named)
    return executor


def _outcome(job: submitit.Job) -> Outcome:
    try:
        outcome: Outcome = job.results()[0]
    except UncompletedJobError:
        return _lost(job)
    return outcome


def _lost(job: submitit.Job) -> Outcome:
    return Outcome.of_lost(f"see {job.paths.stderr}")


def _gpu_shares(each: int) -> list[str]:
    """This machine's GPUs in groups that do not overlap, each as a value of CUDA_VISIBLE_DEVICES."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True, check=False)
        listed = "" if answer.returncode else answer.stdout
    ids = [name for name in dict.fromkeys((listed or "").replace(",", " ").split()) if name != "-1"]
    if len(ids) < each:
        raise UserError(
            f"resources.gpus is {each}, and this machine shows {len(ids)}. "
            "Lower it, or check nvidia-smi and CUDA_VISIBLE_DEVICES."
        )
    return [",".join(ids[start : start + each]) for start in range(0, len(ids) - each + 1, each)]


def _stop(jobs: Sequence[submitit.Job]) -> None:
    """A local job's id is the process id of its controller, which passes an interrupt on to the worker."""
    processes = []
    for job in jobs:
        with suppress(psutil.NoSuchProcess):
            if not job.done():
                controller = psutil.Process(int(job.job_id))
                processes += [controller, *controller.children()]
                job.cancel()
    for survivor in psutil.wait_procs(processes, _GRACE_S)[1]:
        with suppress(psutil.NoSuchProcess):
            survivor.kill()
