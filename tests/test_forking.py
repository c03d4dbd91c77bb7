"""Each case runs in a new interpreter, since the tests' own has threads."""

import subprocess
import sys

import pytest

from tests.commands import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="summexp forks on Linux only")
PRELUDE = """
import os, tempfile, time
from summexp.errors import UserError
from summexp.forking import forked
parent = os.getpid()
"""
CASES = {
    "the result comes from another process, and its files last for the block": """
with forked(lambda: (os.getpid(), tempfile.mkdtemp())) as result:
    pid, folder = result()
    assert pid != parent and os.path.isdir(folder)
assert not os.path.exists(folder)
""",
    "an error is raised where the result is asked for": """
def fail():
    raise UserError(f"In the parent: {os.getpid() == parent}")
with forked(fail) as result:
    try:
        raise SystemExit(f"returned {result()}")
    except UserError as error:
        assert str(error) == "In the parent: False"
""",
    "the work of a killed copy is done here": """
with forked(lambda: "done" if os.getpid() == parent else os._exit(9)) as result:
    assert result() == "done"
""",
    "leaving early ends the copy": """
with forked(lambda: time.sleep(600)):
    pass
""",
}


@pytest.mark.parametrize("case", CASES)
def test_forked(case):
    done = subprocess.run([sys.executable, "-c", PRELUDE + CASES[case]], cwd=ROOT, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
