"""Set up `.venv` if it is missing or out of date, then run a command in it. Needs only Python.

python scripts/start.py [SETTINGS]      python run.py SETTINGS
python scripts/start.py test [OPTIONS]  the tests (options go to pytest)
python scripts/start.py lint            ruff and mypy
python scripts/start.py ui [OPTIONS]    mlflow ui
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")


def install(extras: str) -> None:
    """Install the tested set of libraries, once for each state of the files that list them."""
    listed = b"".join((ROOT / name).read_bytes() for name in ("setup.cfg", "constraints.txt"))
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(listed + extras.encode()).hexdigest()[:12]}"
    if stamp.exists():
        return
    if not (3, 11) <= sys.version_info[:2] < (3, 14):
        sys.exit(f"summexp needs Python 3.11, 3.12 or 3.13, and this is {sys.version.split()[0]}.")
    print(f"Installing the libraries into {ENVIRONMENT} (about 3 GB, once).", file=sys.stderr)
    if not (PROGRAMS / "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--constraint", "constraints.txt", "--editable", f".{extras}"], cwd=ROOT, check=True)
    stamp.touch()


def replace_with(*command: str) -> None:
    """Become the command, so that Ctrl-C and the exit status are its own."""
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def main(arguments: list[str]) -> None:
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")  # or `mlflow ui` may fetch a list of models from GitHub
    first, rest = (arguments[0], arguments[1:]) if arguments else ("", [])
    install("[dev,ray,submitit]" if first in ("test", "lint") else "")
    if first == "test":
        os.chdir(ROOT)
        replace_with(PYTHON, "-m", "pytest", "--numprocesses=2", "--dist=loadfile", *rest)
    elif first == "lint":
        for check in (["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"]):
            subprocess.run([PYTHON, "-m", *check], cwd=ROOT, check=True)
    elif first == "ui":
        replace_with(PYTHON, "-m", "mlflow", "ui", *rest)
    else:
        replace_with(PYTHON, str(ROOT / "run.py"), *arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
