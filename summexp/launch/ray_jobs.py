"""Jobs as Ray tasks."""

import os
from collections.abc import Sequence
from typing import Any

import ray
from ray.exceptions import RayError

from summexp.errors import UserError
from summexp.launch.calls import JobCall, Outcome, WorkerCall
from summexp.launch.launchers import Endings

_OBJECT_STORE_BYTES = 75 * 2**20  # the least that Ray takes; jobs pass only their settings and messages


def on_ray(jobs: Sequence[JobCall], settings: dict[str, Any]) -> Endings:
    init, options = settings["ray"]["init"], settings["ray"]["remote"]
    is_ours = not ray.is_initialized()
    is_local = is_ours and (init.get("address") or os.environ.get("RAY_ADDRESS") or "local") == "local"
    if is_ours:
        ray.init(**{"object_store_memory": _OBJECT_STORE_BYTES} | init if is_local else init)
    running: dict[ray.ObjectRef, JobCall] = {}
    try:
        if is_local:
            _require_room(options)
        task = ray.remote(**options)(_call) if options else ray.remote(_call)
        for job in jobs:
            running[task.remote(WorkerCall(job))] = job
        while running:
            [ended], _ = ray.wait(list(running))
            yield running.pop(ended), _outcome(ended)
    finally:
        for each in running:
            ray.cancel(each, force=True)
        if is_ours:
            ray.shutdown()


def _call(call: WorkerCall) -> Outcome:
    return call()


def _outcome(result: ray.ObjectRef) -> Outcome:
    try:
        outcome: Outcome = ray.get(result)
    except RayError as error:
        return Outcome.of_lost(f"Ray says: {type(error).__name__}")
    return outcome


def _require_room(options: dict[str, Any]) -> None:
    """Ray would wait for ever for a larger machine to join."""
    for kind in ("cpus", "gpus"):
        wanted, found = options.get(f"num_{kind}") or 0, ray.cluster_resources().get(kind[:3].upper(), 0)
        if wanted > found:
            raise UserError(
                f"resources.{kind} is {wanted}, and Ray finds {found:g} on this machine. Lower it, or set RAY_ADDRESS."
            )
