"""A real browser and a real `mlflow ui`, both confined to this machine."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import sync_playwright

from tests.commands import wait_for

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
]
_MLFLOW_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # or it would fetch a list of models
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several more processes, which serve no page
}


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        reason = f"The browser tests need one of {', '.join(_PROGRAMS)} on PATH."
        (pytest.fail if os.environ.get("SUMMEXP_REQUIRE_BROWSER") else pytest.skip)(reason)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser:
        yield browser


@contextmanager
def mlflow_ui(folder, *options):
    """Serves the folder's store on a free port, and gives its address. It is a tracking server too."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "ui", "--host=127.0.0.1", f"--port={port}", "--workers=1", *options]
    server = subprocess.Popen(
        command, cwd=folder, env=os.environ | _MLFLOW_SETTINGS, start_new_session=True, stdout=subprocess.DEVNULL
    )

    def is_up():
        assert server.poll() is None, "mlflow ui stopped"
        with suppress(OSError), build_opener(ProxyHandler({})).open(f"{address}/health", timeout=5):
            return True
        return False

    try:
        wait_for(is_up)
        yield address
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
