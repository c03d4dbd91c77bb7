"""Which code and libraries made a run."""

import platform
import shutil
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

_LIBRARIES = ("summexp", "tensorflow", "keras", "keras-hub", "jax", "tokenizers", "rouge-score", "mlflow", "hydra-core")


@cache
def installed_version(library: str) -> str | None:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return None


@cache
def provenance_tags() -> dict[str, str]:
    found = {f"version.{name}": version for name in _LIBRARIES if (version := installed_version(name))}
    found["version.python"] = platform.python_version()
    root = Path(__file__).resolve().parents[2]
    if (root / ".git").exists() and shutil.which("git"):
        describe = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        if commit := subprocess.run(describe, capture_output=True, text=True, check=False).stdout.strip():
            found["mlflow.source.git.commit"] = commit.removesuffix("-dirty")
            found["version.git"] = commit
    return found
