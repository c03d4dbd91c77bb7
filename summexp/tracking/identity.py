"""Digests that tell whether two jobs would give the same result."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

from summexp.tracking.provenance import installed_version

_PACKAGE = Path(__file__).resolve().parents[1]
_TRAINING_SOURCE = ("models/**/*.py", "corpus/rows.py", "experiment/training.py")
_SCORING_SOURCE = (
    "metrics/*.py",
    "text.py",
    "numerals.py",
    "experiment/scoring.py",
)
_LIBRARIES = ("tensorflow", "keras", "keras-hub", "tokenizers", "numpy")


def identify(**parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


@cache
def training_code() -> str:
    """Changes with any source file, library or backend that decides a model's weights or its summaries."""
    backend = os.environ.get("KERAS_BACKEND", "tensorflow")
    versions = {name: installed_version(name) for name in (*_LIBRARIES, backend)}
    return identify(source=_source(_TRAINING_SOURCE), versions=versions, backend=backend)


@cache
def scoring_code() -> str:
    versions = {name: installed_version(name) for name in ("rouge-score", "nltk")}
    return identify(models=training_code(), source=_source(_SCORING_SOURCE), versions=versions)


def _source(patterns: tuple[str, ...]) -> dict[str, str]:
    files = (file for pattern in patterns for file in _PACKAGE.glob(pattern))
    return {file.relative_to(_PACKAGE).as_posix(): file.read_text(encoding="utf-8") for file in files}
