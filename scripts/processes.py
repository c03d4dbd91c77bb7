"""Runs a benchmark's contender in a process of its own. Unix only."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float


def run_process(command: list[Any], folder: Path, variables: dict[str, str]) -> Usage:
    with (folder / "output.log").open("w+") as log:
        started = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read()[-3000:]}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9)
