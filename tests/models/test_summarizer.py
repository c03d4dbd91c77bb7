import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.models import summarizer
from summexp.models.settings import DecodeSettings
from summexp.models.summarizer import Summarizer
from tests.models.conftest import DOCUMENTS, ROWS, fit, weights_of

SHORT = DecodeSettings(max_new_tokens=6)


def test_saving_an_untouched_model_writes_the_checkpoints_tensors(load, folders, kind, tmp_path):
    load(kind).save(tmp_path, SHORT)
    saved = {name.removeprefix("transformer."): x for name, x in load_file(tmp_path / "model.safetensors").items()}
    np.testing.assert_equal(saved, load_file(folders[kind] / "model.safetensors"))


def test_a_saved_model_comes_back_with_its_settings(load, family, tmp_path):
    model, settings = load(family, max_tokens=200), DecodeSettings(max_new_tokens=7, beams=3)
    fit(model, tmp_path / "state")
    model.save(tmp_path / "my modèle", settings)
    loaded = Summarizer.load(tmp_path / "my modèle", "float32")
    assert weights_of(loaded) == weights_of(model)
    assert (loaded.manifest.max_tokens, loaded.manifest.output_cap) == (200, model.manifest.output_cap)
    assert loaded.summarize(DOCUMENTS) == model.summarize(DOCUMENTS, settings)
    generation = json.loads((tmp_path / "my modèle" / "generation_config.json").read_text())
    assert (generation["max_new_tokens"], generation["num_beams"]) == (7, 3)


def test_long_rows_lose_document_only_and_are_counted(load, family, tmp_path):
    model, row = load(family, max_tokens=64), Row("long", "word " * 100, "A summary.")
    [whole], [example] = model.prompter.prompts([row.document]), model.prompter.examples([row])
    assert (len(example) if family == "gpt2" else len(example.prompt)) == 64
    assert model.prompter.decode(example.summary) == row.summary
    assert model.prompter.decode(example.prompt).endswith("\nSummary:") == (family == "gpt2")
    assert example.prompt[-1] == whole[-1]
    report = fit(model, tmp_path, [row, Row("fits", "a", "b"), Row("no room", "word " * 9, "x" * 70)], [])[0]
    assert (report.shortened, report.tokens_cut, report.skipped) == (1, len(whole) - len(example.prompt), 1)
    generated = model.generate([row.document, "fits"], SHORT)
    assert (generated.shortened, generated.tokens_cut) == (1, len(whole) - 64 + (6 if family == "gpt2" else 0))


def test_summarize_reads_all_of_a_long_document(load, family, monkeypatch):
    model, rounds, decode = load(family, max_tokens=80), [], summarizer.decode_prompts

    def watched(network, prompts, settings, cap):
        rounds.append([model.prompter.document_of(prompt) for prompt in prompts])
        assert max(map(len, prompts)) + (cap if family == "gpt2" else 0) <= 80
        return decode(network, prompts, settings, cap)

    monkeypatch.setattr(summarizer, "decode_prompts", watched)
    document = " ".join(f"Fact {number} is é." for number in range(50))
    assert len(model.summarize([document], DecodeSettings(max_new_tokens=40, min_new_tokens=40))) == 1
    assert model.prompter.decode(np.concatenate(rounds[0])) == document
    assert len(rounds) > 2 and len(rounds[-1]) == 1


def test_summarize_keeps_order_and_empty_texts(load, family):
    model = load(family)
    first, second = model.generate(DOCUMENTS[:2], SHORT).texts
    assert model.summarize(iter(["", DOCUMENTS[0], " \n", DOCUMENTS[1]]), SHORT) == ["", first, "", second]
    assert model.summarize([]) == model.generate([], SHORT).texts == []
    for wrong in ("one text", [None]):
        with pytest.raises(TypeError, match="takes a list"):
            model.summarize(wrong)


def test_special_tokens_in_text_stay_text(load, family):
    model, text = load(family), "a <|endoftext|> b </s> c <pad>"
    [example] = model.prompter.examples([Row("a", text, text)])
    assert model.prompter.decode(example.summary) == text
    assert model.network.architecture.end_id not in [*example.prompt[:-1], *example.summary[:-1]]


def test_impossible_lengths_are_clear_errors(load):
    with pytest.raises(UserError, match="1024 positions"):
        load("gpt2", max_tokens=2048)
    with pytest.raises(UserError, match=r"decode\.max_new_tokens"):
        load("gpt2").generate(["a"], DecodeSettings(max_new_tokens=1020))


def test_damaged_weights_are_a_clear_error(load, folders, tmp_path):
    path = shutil.copytree(folders["gpt2"], tmp_path / "model") / "model.safetensors"
    tensors = load_file(path)
    for damaged, cause in [({}, "is missing"), (tensors | {"wpe.weight": np.zeros(3, "float32")}, "shape")]:
        save_file(damaged, path)
        with pytest.raises(UserError, match=cause):
            Summarizer.load(path.parent)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match="damaged"):
        Summarizer.load(path.parent)
    assert load("gpt2").summarize(["A later model still loads."], SHORT)


def test_sharded_bfloat16_weights_load(load, folders, tmp_path):
    folder = shutil.copytree(folders["gpt2"], tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    tensors = load_file(folders["gpt2"] / "model.safetensors")
    places = {name: f"model-{i % 2}-of-2.safetensors" for i, name in enumerate(tensors)}
    for shard in set(places.values()):
        save_file({name: x.astype("bfloat16") for name, x in tensors.items() if places[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    expected = load("gpt2").measure(ROWS, 1).loss
    assert Summarizer.load(folder, "float32").measure(ROWS, 1).loss == pytest.approx(expected, rel=0.005)


def test_bfloat16_trains_and_decodes_close_to_float32(load, family, tmp_path):
    half, full = load(family, "bfloat16"), load(family)
    losses = [[point[0]["train/loss"] for point in fit(model, tmp_path, validation=[])[1]] for model in (half, full)]
    assert losses[0] == pytest.approx(losses[1], rel=0.01) and losses[0] != losses[1]
    assert {weight.variable.dtype for weight in half.network.weights} == {"float32"}
    assert len(half.summarize(DOCUMENTS, SHORT)) == len(DOCUMENTS)


JOB = """
import json, pathlib, sys
from summexp.models.settings import DecodeSettings
from summexp.models.summarizer import Summarizer
from tests.models.conftest import DOCUMENTS, ROWS, fit

model = Summarizer.load(sys.argv[1], "float32")
points = fit(model, pathlib.Path(sys.argv[2]), validation=[], batch_size=5)[1]
print(json.dumps([points[0][0]["train/loss"], model.summarize(DOCUMENTS, DecodeSettings(6))]))
"""


@pytest.mark.slow
def test_jax_trains_and_decodes_the_same_in_silence(load, folders, family, tmp_path):
    pytest.importorskip("jax")
    command = [sys.executable, "-c", JOB, folders[family], tmp_path]
    result = subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    model = load(family)
    points = fit(model, tmp_path, validation=[], batch_size=5)[1]
    expected = [pytest.approx(points[0][0]["train/loss"], rel=1e-5), model.summarize(DOCUMENTS, SHORT)]
    assert json.loads(result.stdout) == expected
