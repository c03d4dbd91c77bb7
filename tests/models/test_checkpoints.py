"""Settings, checkpoints, manifests and the baseline, none of which loads TensorFlow."""

import json
import math
import os
import shutil
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from summexp.corpus.rows import Row
from summexp.engine import process
from summexp.errors import UserError
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.lead import Lead
from summexp.models.manifest import read_manifest
from summexp.models.model import Model
from summexp.models.settings import DecodeSettings, LossSettings, ModelSettings, TrainSettings
from summexp.models.tensors import read_tensors, write_tensors
from tests.tiny_models import WRITERS

REVISION = "a" * 40


@pytest.fixture
def folder(folders, tmp_path):
    return shutil.copytree(folders["t5"], tmp_path / "model")


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=60)


def test_light_modules_do_not_load_tensorflow():
    code = "import sys, summexp.engine.summarizer, summexp.experiment.plan, summexp.experiment.exporting"
    assert python(code + "; print({'tensorflow', 'keras'} & set(sys.modules))").stdout.strip() == "set()"


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        (LossSettings(doc_weight=-1), "loss.doc_weight"),
        (LossSettings(doc_weight=math.nan), "loss.doc_weight"),
        (TrainSettings(lr=math.inf), "train.lr"),
        (TrainSettings(precision="float16"), "train.precision"),
        (TrainSettings(dropout=1), "train.dropout"),
        (ModelSettings(), "model.checkpoint"),
        (ModelSettings(checkpoint="a", template="No place"), "model.template"),
        (ModelSettings(family="column"), "model.column"),
        (DecodeSettings(max_new_tokens=3, min_new_tokens=4), "decode.min_new_tokens"),
        (DecodeSettings(beams=0), "decode.beams"),
    ],
)
def test_a_bad_setting_is_named(settings, name):
    with pytest.raises(UserError, match=name):
        settings.check()


def test_a_folders_revision_follows_content_not_place(folders, folder):
    original = resolve_checkpoint(folders["t5"])
    assert (resolve_checkpoint(folder).family.name, resolve_checkpoint(folder).revision) == ("t5", original.revision)
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    assert resolve_checkpoint(folder).revision != original.revision


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "bert"}, "'bert'"),
        ({"feed_forward_proj": "gated-silu"}, "silu"),
        ({"num_decoder_layers": 1}, "num_decoder_layers"),
    ],
)
def test_unsupported_architectures_are_refused(folder, change, cause):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=cause):
        resolve_checkpoint(folder)


def test_pickled_weights_and_missing_folders_are_refused(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"no model\.safetensors"):
        resolve_checkpoint(folder)
    with pytest.raises(UserError, match="neither a folder nor"):
        resolve_checkpoint(folder / "not" / "here")


def test_an_unknown_rope_scaling_is_refused(folders, tmp_path):
    path = shutil.copytree(folders["qwen2"], tmp_path / "model") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"rope_scaling": {"type": "yarn", "factor": 4}}))
    with pytest.raises(UserError, match="yarn"):
        resolve_checkpoint(path.parent)


class Hub(BaseHTTPRequestHandler):
    """Serves the folder `server.model` as a/b."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        body, path = b"", self.server.model / self.path.rpartition("/")[2]
        if self.path.startswith(f"/api/models/a/b/tree/{REVISION}"):
            files = [
                {"type": "file", "path": f.name, "size": f.stat().st_size, "oid": sha1(f.name.encode()).hexdigest()}
                for f in self.server.model.iterdir()
            ]
            body = json.dumps(files).encode()
        elif self.path.startswith("/a/b/"):
            body = path.read_bytes()
        self.send_response(200 if body else 404)
        headers = (
            {"X-Repo-Commit": REVISION, "ETag": sha1(path.name.encode()).hexdigest()}
            if body
            else {"X-Error-Code": "RepoNotFound"}
        )
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


def test_a_cache_that_another_tool_filled_in_part_is_completed_and_then_needs_no_request(folders, tmp_path):
    repository = tmp_path / "models--a--b"
    snapshot = repository / "snapshots" / REVISION
    shutil.copytree(folders["t5"], snapshot, ignore=shutil.ignore_patterns("tokenizer_config.json"))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(REVISION)
    code = "from summexp.models.checkpoints import resolve_checkpoint as r; print(r('a/b').revision); r('no/such')"
    assert "not whole in the cache" in python(code, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path)).stderr
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.model, server.requests = folders["t5"], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        result = python(code, **environment)
        assert (snapshot / "tokenizer_config.json").exists(), result.stderr
        server.requests.clear()
        result = python(code, **environment)
        server.shutdown()
    assert result.stdout.strip() == REVISION
    assert "UserError: 'no/such' is neither a folder nor" in result.stderr
    assert server.requests and all(path.startswith("/no/such") for path in server.requests)


@pytest.mark.parametrize("kind", WRITERS)
def test_writing_an_untouched_model_gives_the_checkpoints_tensors(folders, kind, tmp_path):
    checkpoint = resolve_checkpoint(folders[kind])
    write_tensors(checkpoint, read_tensors(checkpoint), tmp_path)
    saved, original = (
        {name.removeprefix(checkpoint.family.prefix): x for name, x in load_file(each / "model.safetensors").items()}
        for each in (tmp_path, folders[kind])
    )
    for name in (name for name in original if "embed_positions" in name):
        original[name][:2] = 0  # BART never reads these rows
    np.testing.assert_equal(saved, original)


def test_damaged_weights_are_a_clear_error(folders, tmp_path):
    path = shutil.copytree(folders["gpt2"], tmp_path / "model") / "model.safetensors"
    tensors = load_file(path)
    for damaged, cause in [({}, "is missing"), (tensors | {"wpe.weight": np.zeros(3, "float32")}, "shape")]:
        save_file(damaged, path)
        with pytest.raises(UserError, match=cause):
            list(read_tensors(resolve_checkpoint(path.parent)))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UserError, match="damaged"):
        list(read_tensors(resolve_checkpoint(path.parent)))


def test_sharded_bfloat16_weights_load(folders, tmp_path):
    folder = shutil.copytree(folders["gpt2"], tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    tensors = load_file(folders["gpt2"] / "model.safetensors")
    places = {name: f"model-{i % 2}-of-2.safetensors" for i, name in enumerate(tensors)}
    for shard in set(places.values()):
        save_file({name: x.astype("bfloat16") for name, x in tensors.items() if places[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    for narrow, wide in zip(
        *(read_tensors(resolve_checkpoint(each)) for each in (folder, folders["gpt2"])), strict=True
    ):
        np.testing.assert_allclose(narrow, wide, rtol=0.005)


def test_a_models_settings_reach_both_files_and_replace_the_checkpoints_own(folders, tmp_path):
    model = Model.of(resolve_checkpoint(folders["bart"]), "Say: {document}", 200)
    model = model.decoding_with(DecodeSettings(beams=2, no_repeat_ngram=5))
    model.write_settings(tmp_path)
    assert read_manifest(folders["bart"]) is None
    assert read_manifest(tmp_path) == model.manifest
    generation = json.loads((tmp_path / "generation_config.json").read_text())
    expected = {"max_new_tokens": 128, "num_beams": 2, "no_repeat_ngram_size": 5, "forced_bos_token_id": 0}
    assert expected.items() <= generation.items()
    assert "num_beams" not in json.loads((tmp_path / "config.json").read_text())


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"format_version": 3}', "Upgrade"), ('{"format_version": 1}', "damaged"), ("{", "Cannot read")],
)
def test_newer_and_damaged_manifests_are_clear_errors(tmp_path, content, cause):
    (tmp_path / "summexp.json").write_text(content)
    with pytest.raises(UserError, match=cause):
        read_manifest(tmp_path)


def test_lead_is_the_opening_at_the_median_summary_length():
    lead = Lead.fit([Row("", "", summary) for summary in ("a", "a b c", "a b c d e f g h")])
    documents = [" One two\nthree four.", "Short.", "", "東京は晴れです"]
    assert list(map(lead.summarize, documents)) == ["One two\nthree", "Short.", "", "東京は"]
    assert Lead.fit([]).summarize("word " * 99).split() == ["word"] * 30


def test_thread_count_can_be_set(monkeypatch):
    monkeypatch.setenv("SUMMEXP_THREADS", "3")
    assert process.thread_count() == 3
    monkeypatch.setenv("SUMMEXP_THREADS", "many")
    with pytest.raises(UserError, match="SUMMEXP_THREADS"):
        process.thread_count()
