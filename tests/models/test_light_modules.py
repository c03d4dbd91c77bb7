"""Settings, checkpoints, manifests and the baseline, none of which loads TensorFlow."""

import json
import math
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.models import device
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.lead import LeadSummarizer
from summexp.models.manifest import TEMPLATES, Manifest, read_manifest, write_decode_settings, write_manifest
from summexp.models.settings import DecodeSettings, LossSettings, ModelSettings, TrainSettings


@pytest.fixture
def folder(folders, tmp_path):
    return shutil.copytree(folders["t5"], tmp_path / "model")


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=60)


def test_light_modules_do_not_load_tensorflow():
    code = "import sys; from summexp.models import checkpoints, device, lead, manifest; device.prepare_process()"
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
        (DecodeSettings(max_new_tokens=3, min_new_tokens=4), "decode.min_new_tokens"),
        (DecodeSettings(beams=0), "decode.beams"),
    ],
)
def test_a_bad_setting_is_named(settings, name):
    with pytest.raises(UserError, match=name):
        settings.check()


def test_a_folders_fingerprint_follows_content_not_place(folders, folder):
    original = resolve_checkpoint(folders["t5"])
    assert (resolve_checkpoint(folder).family, resolve_checkpoint(folder).fingerprint) == ("t5", original.fingerprint)
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    assert resolve_checkpoint(folder).fingerprint != original.fingerprint


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "bert"}, "'bert'"),
        ({"feed_forward_proj": "gated-silu"}, "silu"),
        ({"num_decoder_layers": 1}, "depths"),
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


def test_the_hub_is_asked_only_for_what_is_not_cached(folders, tmp_path):
    requests = []

    class EmptyHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    repository, revision = tmp_path / "models--a--b", "a" * 40
    shutil.copytree(folders["gpt2"], repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(revision)
    code = "from summexp.models.checkpoints import resolve_checkpoint as r; print(r('a/b').fingerprint); r('no/such')"
    with HTTPServer(("127.0.0.1", 0), EmptyHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        result = python(code, HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}", HF_HUB_CACHE=str(tmp_path))
        server.shutdown()
    assert result.stdout.strip() == revision
    assert "UserError: 'no/such' is neither a folder nor" in result.stderr
    assert requests and all(path.startswith("/no/such") for path in requests)


def test_new_decode_settings_reach_both_files(folder):
    assert read_manifest(folder) is None
    write_manifest(folder, Manifest("t5", TEMPLATES["t5"], 512, output_cap=40))
    write_decode_settings(folder, DecodeSettings(beams=4, no_repeat_ngram=3))
    assert read_manifest(folder) == Manifest("t5", TEMPLATES["t5"], 512, 40, DecodeSettings(beams=4, no_repeat_ngram=3))
    generation = json.loads((folder / "generation_config.json").read_text())
    assert {"max_new_tokens": 40, "num_beams": 4, "no_repeat_ngram_size": 3}.items() <= generation.items()


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"format_version": 2}', "Upgrade"), ('{"format_version": 1}', "damaged"), ("{", "Cannot read")],
)
def test_newer_and_damaged_manifests_are_clear_errors(tmp_path, content, cause):
    (tmp_path / "summexp.json").write_text(content)
    with pytest.raises(UserError, match=cause):
        read_manifest(tmp_path)


def test_lead_is_the_opening_at_the_median_summary_length():
    lead = LeadSummarizer.fit([Row("", "", summary) for summary in ("a", "a b c", "a b c d e f g h")])
    documents = [" One two\nthree four.", "Short.", "", "東京は晴れです"]
    assert lead.generate(documents).texts == ["One two\nthree", "Short.", "", "東京は"]
    assert LeadSummarizer.fit([]).generate(["word " * 99]).texts[0].split() == ["word"] * 30


@pytest.mark.parametrize(
    ("gpu", "cpu", "expected"),
    [(None, False, "float32"), (None, True, "bfloat16"), (7.5, True, "float32"), (8.0, False, "bfloat16")],
)
def test_auto_precision_follows_the_hardware(monkeypatch, gpu, cpu, expected):
    monkeypatch.setattr(device, "_gpu_capability", lambda: gpu)
    monkeypatch.setattr(device, "_cpu_has_bfloat16", lambda: cpu)
    assert (device.resolve_precision("auto"), device.resolve_precision("float32")) == (expected, "float32")


def test_thread_count_can_be_set(monkeypatch):
    monkeypatch.setenv("SUMMEXP_THREADS", "3")
    assert device.thread_count() == 3
    monkeypatch.setenv("SUMMEXP_THREADS", "many")
    with pytest.raises(UserError, match="SUMMEXP_THREADS"):
        device.thread_count()
