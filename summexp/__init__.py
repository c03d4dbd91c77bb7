"""Build a summarization dataset, fine-tune small models on it and compare them."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from summexp.analysis.pairwise import compare
    from summexp.api import load, run
    from summexp.errors import UserError

__all__ = ["UserError", "compare", "load", "run"]
_MODULES = {"UserError": "errors", "compare": "analysis.pairwise", "load": "api", "run": "api"}

# These libraries report to their makers unless told otherwise before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command starts fast.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
