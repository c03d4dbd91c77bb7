import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from summexp.corpus.rows import Row
from summexp.engine.backend import keras, ops
from summexp.engine.learner import Learner
from summexp.engine.optimizer import apply_gradients, initial_state, learning_rate, step_factors
from summexp.engine.summarizer import Summarizer
from summexp.errors import UserError
from summexp.models.manifest import Base
from summexp.models.settings import TrainSettings
from summexp.models.tensors import read_tensors
from tests.engine.conftest import DOCUMENTS, ROWS, fit, loss_of, plain, texts, weights_in


def stop_at(last_step):
    def log(metrics, step):
        if step == last_step:
            raise KeyboardInterrupt

    return log


def values_of(progress, name="train/loss"):
    return {step: metrics[name] for metrics, step in progress.points if name in metrics}


@pytest.mark.parametrize("kind", ["gpt2", "bart"])
def test_training_lowers_the_loss_and_reports_its_work(model_of, load, kind, tmp_path):
    logged = []
    progress = fit(model_of(kind), tmp_path, epochs=2, log=lambda *point: logged.append(point))
    assert loss_of(Summarizer.load(tmp_path / "model", "float32"), 1) < loss_of(load(kind), 1) - 0.1
    assert (progress.best_epoch, progress.points) == (2, logged)
    assert list(values_of(progress)) == [1, 2, 3, 4, 5, 6]
    curve = values_of(progress, "validation/summary_nll")
    assert list(curve) == [0, 3, 6]
    assert curve[0] == pytest.approx(loss_of(load(kind), 0))


def test_a_job_depends_on_its_seed_and_not_on_earlier_jobs(model_of, tmp_path):
    def job(**options):
        return fit(model_of("gpt2"), tmp_path, validation=[], **options).points, weights_in(tmp_path)

    first = job()
    assert job(seed=1) != first
    job(doc_weight=0.0, lr=0.1)
    assert job() == first


@pytest.mark.parametrize(("kind", "lora_rank"), [("gpt2", 0), ("bart", 0), ("t5", 2)])
def test_resumed_training_equals_uninterrupted(model_of, kind, lora_rank, tmp_path, caplog):
    caplog.set_level("INFO", "summexp")
    options = {"epochs": 2, "lora_rank": lora_rank}
    whole = fit(model_of(kind), tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        fit(model_of(kind), tmp_path, save_every_s=0, log=stop_at(4), **options)
    resumed = fit(model_of(kind), tmp_path, **options)
    assert "Resuming from step 4 of 6" in caplog.text
    assert resumed == replace(whole, seconds=resumed.seconds)
    assert weights_in(tmp_path) == weights_in(tmp_path / "whole")


def test_a_damaged_state_is_not_resumed(model_of, tmp_path, caplog):
    whole = fit(model_of("gpt2"), tmp_path, save_every_s=0)
    state = tmp_path / "state.safetensors"
    state.write_bytes(state.read_bytes()[:5000])
    assert fit(model_of("gpt2"), tmp_path).points == whole.points
    assert "damaged" in caplog.text


def test_the_best_epoch_is_kept_across_a_resumption(model_of, tmp_path):
    options = {"rows": [Row("a", "one", "a" * 30)] * 4, "validation": [Row("b", "two", "QRSTUVWXYZ")], "epochs": 3}
    with pytest.raises(KeyboardInterrupt):
        fit(model_of("gpt2"), tmp_path, doc_weight=0, lr=0.05, save_every_s=0, log=stop_at(3), **options)
    progress = fit(model_of("gpt2"), tmp_path, doc_weight=0, lr=0.05, **options)
    by_epoch = list(values_of(progress, "validation/summary_nll").values())[1:]
    assert progress.best_epoch == 1 + np.argmin(by_epoch) < 3
    trained = Summarizer.load(tmp_path / "model", "float32")
    assert loss_of(trained, 0, options["validation"]) == pytest.approx(min(by_epoch))


def test_a_loss_that_is_not_finite_is_a_clear_error(model_of, tmp_path):
    with pytest.raises(UserError, match=r"not finite.*train\.lr"):
        fit(model_of("gpt2"), tmp_path, lr=1e30)


@pytest.mark.parametrize("kind", ["gpt2", "t5", "bart", "qwen2"])
def test_lora_stores_a_small_adapter_whose_merge_is_the_model_that_was_trained(model_of, kind, tmp_path):
    model = model_of(kind)
    base = Base(str(model.checkpoint.folder), model.checkpoint.revision)
    progress = fit(replace(model, manifest=replace(model.manifest, base=base)), tmp_path, lora_rank=2)
    before, after = values_of(progress, "validation/summary_nll").values()
    merged = Summarizer.load(tmp_path / "model", "float32")
    assert before > after == pytest.approx(loss_of(merged, 0), rel=1e-5)
    assert all(2 in array.shape for array in load_file(tmp_path / "model/adapter.safetensors").values())
    assert not (tmp_path / "model/model.safetensors").exists()
    np.testing.assert_equal(next(read_tensors(merged.model.checkpoint)), next(read_tensors(model.checkpoint)))


def test_frozen_weights_get_no_optimizer_state(model_of):
    learner = Learner(model_of("llama").checkpoint, "float32", 3, np.random.default_rng(0))
    assert len(learner.state) == 2 * 7 * 2  # layers, linear layers and an adapter's halves
    assert all(3 in each.mean.shape for each in learner.state)


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
def test_bfloat16_trains_close_to_float32_and_keeps_float32_weights(model_of, kind, tmp_path):
    half, full = (
        list(values_of(fit(model_of(kind), tmp_path / name, validation=[], precision=name)).values())
        for name in ("bfloat16", "float32")
    )
    assert half == pytest.approx(full, rel=0.01) and half != full
    assert {x.dtype.name for x in load_file(tmp_path / "bfloat16/model/model.safetensors").values()} == {"float32"}


JOBS = """
import json, pathlib, sys
from tests.engine.test_training import short_job
print(json.dumps([short_job(folder, pathlib.Path(sys.argv[1], str(i))) for i, folder in enumerate(sys.argv[2:])]))
"""


def short_job(folder, scratch):
    model = Summarizer.load(folder, "float32").model
    losses = values_of(fit(model, scratch, ROWS[:4], validation=[], lr=1e-3, dropout=0)).values()
    return [*losses], texts(Summarizer.load(scratch / "model", "float32").summarize(DOCUMENTS, plain(6)))


@pytest.mark.slow
def test_jax_trains_and_decodes_the_same(folders, tmp_path):
    pytest.importorskip("jax")
    chosen = [folders["t5"], folders["llama"]]
    command = [sys.executable, "-c", JOBS, tmp_path / "jax", *chosen]
    result = subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "jax"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for folder, (losses, summaries) in zip(chosen, json.loads(result.stdout), strict=True):
        assert short_job(folder, tmp_path / folder.name) == (pytest.approx(losses, rel=1e-4), summaries)


def test_optimizer_equals_keras_adamw():
    rng = np.random.default_rng(0)
    start = rng.normal(size=(4, 3)).astype("float32")
    ours, theirs = keras.Variable(start), keras.Variable(start)
    state, settings = initial_state([ours]), TrainSettings(lr=0.1, weight_decay=0.2, clip_norm=2, warmup=0)
    schedule = keras.optimizers.schedules.PolynomialDecay(0.1, 5, end_learning_rate=0)
    expected = keras.optimizers.AdamW(schedule, weight_decay=0.2, global_clipnorm=2, epsilon=1e-10)
    for step in range(5):
        gradient = ops.convert_to_tensor(rng.normal(scale=0.3 * (1 + step), size=(4, 3)).astype("float32"))
        state, _ = apply_gradients(state, [gradient], step_factors(settings, step, 5))
        expected.apply([gradient], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-5)


def test_rate_warms_up_then_decays():
    settings = TrainSettings(lr=1, warmup=1 / 3)
    assert [learning_rate(settings, step, 6) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
