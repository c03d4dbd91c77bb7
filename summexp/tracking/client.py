"""MLflow's client: quiet, without telemetry, and quick to say so when its store is away."""

import errno
import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from summexp.errors import StoreUnavailableError, is_disk_full
from summexp.redaction import without_credentials

# MLflow reads these when it is imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")

import requests
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)  # it warns of every retry

T = TypeVar("T")

PROBE_TIMEOUT_S = 8.0
_PROBE_EVERY_S = 1.0
# With these the store answers about the request itself, so asking again would not help.
_REFUSALS = ("RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS", "INVALID_PARAMETER_VALUE", "INVALID_STATE")
_next_probe: dict[str, float] = {}  # for each server that is away


class Client:
    """Has `MlflowClient`'s methods. They raise `StoreUnavailableError`, or `MlflowException` for a refused request."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._client = guarded(uri, lambda: MlflowClient(uri))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._client, name)
        return lambda *args, **kwargs: guarded(self._uri, lambda: method(*args, **kwargs))


def is_server(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def guarded(uri: str, request: Callable[[], T]) -> T:
    try:
        return _while_alive(uri, request) if is_server(uri) else request()
    except Exception as error:
        is_refusal = isinstance(error, MlflowException) and error.error_code in _REFUSALS
        is_local_fault = (
            isinstance(error, OSError) and error.errno is not None and not isinstance(error, ConnectionError)
        )
        if is_refusal or is_local_fault or isinstance(error, StoreUnavailableError | TypeError | AttributeError):
            raise
        if is_disk_full(error) and not is_server(uri):
            raise OSError(
                errno.ENOSPC, os.strerror(errno.ENOSPC), without_credentials(uri).partition(":///")[2]
            ) from None
        # MLflow's own error repeats the address with its password.
        raise _unavailable(uri, str(error)) from None


def _while_alive(uri: str, request: Callable[[], T]) -> T:
    """An upload may take minutes, so no timeout suits every request. Wait for as long as the server answers others."""
    if uri in _next_probe:
        _require_alive(uri)
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(request())
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()  # unlike a pool's thread, it does not hold up the exit
    while not wait([answer], _PROBE_EVERY_S).done:
        _require_alive(uri)
    return answer.result()


def _require_alive(uri: str) -> None:
    started = time.monotonic()
    if started >= _next_probe.get(uri, started):
        try:
            is_alive = requests.get(f"{uri.rstrip('/')}/health", timeout=PROBE_TIMEOUT_S).status_code < 500
        except requests.exceptions.SSLError:
            is_alive = True  # only MLflow's own requests have its certificates
        except requests.RequestException:
            is_alive = False
        if is_alive:
            _next_probe.pop(uri, None)
            return
        _next_probe[uri] = started + 4 * (time.monotonic() - started)  # so that little time goes to waiting
    raise _unavailable(uri, "")


def _unavailable(uri: str, cause: str) -> StoreUnavailableError:
    place = without_credentials(uri)
    if "Invalid Host header" in cause:
        host = uri.partition("://")[2].rpartition("@")[2].partition("/")[0]
        return StoreUnavailableError(
            f"The MLflow server at {place} does not accept the host name in that address. "
            f"Start it with --allowed-hosts '{host},localhost:*'."
        )
    problem = f"cannot be used. It says: {cause.strip().splitlines()[0].rstrip('.')}" if cause else "does not answer"
    return StoreUnavailableError(f"The MLflow store at {place} {problem}. Check tracking.uri and MLFLOW_TRACKING_URI.")
