import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from summexp.engine.int8_runtime import Int8Runtime
from summexp.engine.runtime import KerasRuntime
from summexp.engine.summarizer import Summarizer
from tests.commands import GPT2, ROOT, predictions, runs
from tests.engine.conftest import DOCUMENTS, decoded_ids, plain


@pytest.mark.parametrize("kind", ["flan", "bart", "qwen3"])
def test_int8_is_close_to_float32_and_depends_on_no_neighbour(load, monkeypatch, kind):
    def watched(self, *arguments, step):
        scores, tokens, new = step(self, *arguments)
        seen[type(self)] += [scores[::3], np.asarray(new[-1][1])[::3]]  # each document's first beam
        return scores, tokens, new

    seen = {Int8Runtime: [], KerasRuntime: []}
    for runtime in seen:
        monkeypatch.setattr(runtime, "step", lambda *given, step=runtime.step: watched(*given, step=step))
    rounded = load(kind, "int8")
    for model in (rounded, load(kind)):
        decoded_ids(model, plain(1, beams=3))
    for ours, exact in zip(*seen.values(), strict=True):
        assert 0 < np.abs(ours - exact).mean() < 0.05 * np.abs(exact).mean()
    together = decoded_ids(rounded, plain(8))
    assert decoded_ids(rounded, plain(8, batch_size=1)) == together
    assert len(together) == len(DOCUMENTS)


@pytest.mark.slow
def test_int8_survives_the_huge_features_of_a_real_gpt2():
    openings = [" ".join(text.split()[:count]) for text in DOCUMENTS[:4] for count in range(3, 13)]
    found = []
    for precision in ("int8", "float32"):
        model = Summarizer.load("distilbert/distilgpt2", precision)
        found.append(decoded_ids(model, plain(1), model.model.tokenizer.encode(openings)))
    assert np.mean(np.equal(*found)) > 0.8


# Only what the manual's small install has may be imported.
LIGHT = """
import json, sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "pyarrow", "scipy", "onnx", "huggingface_hub"]))
sys.path.insert(0, sys.argv.pop(1))
import summexp
loaded = summexp.load("light").summarize([open("letter.txt").read()])
sys.modules.update(mlflow=None)
print(json.dumps([loaded, summexp.run("task=summarize", "run=light", "input=letter.txt", "output=out.txt")]))
"""


@pytest.mark.slow
def test_an_export_writes_what_was_scored_and_needs_no_tensorflow(summexp, one_run):
    import mlflow.pyfunc

    summexp(*GPT2, "decode.precision=int8")
    made, rounded = runs()
    assert rounded.data.tags["summexp.model_run"] == made.info.run_id
    line = predictions(rounded)[0]
    summexp("task=export", f"run={made.info.run_id}", "format=int8", "output=light")
    Path("letter.txt").write_text(line["document"])
    done = subprocess.run([sys.executable, "-c", LIGHT, ROOT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [[line["prediction"]]] * 2
    served = mlflow.pyfunc.load_model("light").predict({"document": [line["document"]]})
    assert served["summary"].tolist() == [line["prediction"]]
    assert "tensorflow" not in Path("light/requirements.txt").read_text()
    assert "cannot be trained" in summexp(*GPT2, "model.checkpoint=light", ok=False).err
