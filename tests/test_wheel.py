import os
import shutil
import subprocess
import sys

import pytest

from tests.commands import GPT2, ROOT, runs


@pytest.mark.slow
def test_the_wheel_holds_the_whole_product_and_works_outside_the_checkout(project, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("summexp", "conf"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {str(file.relative_to(source / "summexp")) for file in source.glob("summexp/**/*.*")}
    expected |= {str(file.relative_to(source)) for file in source.glob("conf/**/*.*")}

    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--no-compile", "--target", site, wheel], check=True)
    assert {str(file.relative_to(site / "summexp")) for file in site.glob("summexp/**/*.*")} == expected

    def installed(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        command = [site / "bin" / "summexp", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout

    assert str(site / "summexp" / "conf") in installed("--info", "searchpath")
    starter_set = ("data.path=null", "data.max_train_rows=4", "eval.max_rows=2")
    assert "Report:" in installed("-m", "experiment=quick", "loss=equal,summary_only", *GPT2, *starter_set)
    assert [run.info.status for run in runs()] == ["FINISHED"] * 2
