import gc
import weakref
from dataclasses import replace

import numpy as np
import psutil
import pytest

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.models.backend import keras, ops
from summexp.models.optimizer import AdamW, global_norm
from summexp.models.settings import DecodeSettings, TrainSettings
from summexp.models.weights import Weight
from tests.models.conftest import DOCUMENTS, ROWS, fit, weights_of


def stop_at(last_step):
    def log(metrics, step):
        if step == last_step:
            raise KeyboardInterrupt

    return log


def test_training_lowers_the_loss_and_reports_its_work(load, family, tmp_path):
    model = load(family)
    before = model.measure(ROWS, 1.0)
    report, points = fit(model, tmp_path, epochs=2)
    assert model.measure(ROWS, 1.0).loss < before.loss - 0.1
    assert (report.best_epoch, report.skipped) == (2, 0)
    assert report.tokens == 2 * sum(map(len, model.prompter.examples(ROWS)))
    assert [step for metrics, step in points if "train/loss" in metrics] == [1, 2, 3, 4, 5, 6]
    curve = {step: metrics["validation/summary_nll"] for metrics, step in points if "train/loss" not in metrics}
    assert list(curve) == [0, 3, 6]
    assert curve[0] == pytest.approx(before.summary_nll)
    assert model.manifest.output_cap == model.output_cap(ROWS)


def test_a_job_depends_on_its_seed_and_not_on_earlier_jobs(load, family, tmp_path):
    def job(**options):
        model = load(family)
        return fit(model, tmp_path, validation=[], **options)[1], weights_of(model)

    first = job()
    assert job(seed=1) != first
    job(doc_weight=0.0, lr=0.1)
    assert job() == first


def test_resumed_training_equals_uninterrupted(load, family, tmp_path, caplog):
    caplog.set_level("INFO", "summexp")
    whole = load(family)
    report, points = fit(whole, tmp_path, epochs=2)
    with pytest.raises(KeyboardInterrupt):
        fit(load(family), tmp_path, epochs=2, save_every_s=0, log=stop_at(4))
    resumed = load(family)
    resumed_report, resumed_points = fit(resumed, tmp_path, epochs=2)
    assert resumed_report == replace(report, seconds=resumed_report.seconds)
    assert "Resuming from step 4 of 6" in caplog.text
    assert resumed_points == points
    assert weights_of(resumed) == weights_of(whole)
    assert not list(tmp_path.iterdir())


def test_foreign_or_damaged_state_is_not_resumed(load, tmp_path, caplog):
    caplog.set_level("INFO", "summexp")
    with pytest.raises(KeyboardInterrupt):
        fit(load("gpt2"), tmp_path, save_every_s=0, log=stop_at(2))
    state = (tmp_path / "state.safetensors").read_bytes()
    fit(load("gpt2"), tmp_path, seed=1)
    (tmp_path / "state.safetensors").write_bytes(state[: len(state) // 2])
    fit(load("gpt2"), tmp_path)
    assert "Resuming" not in caplog.text


def test_the_best_epoch_is_kept_across_a_resumption(load, tmp_path):
    options = {"rows": [Row("a", "one", "a" * 30)] * 4, "validation": [Row("b", "two", "QRSTUVWXYZ")], "epochs": 3}
    with pytest.raises(KeyboardInterrupt):
        fit(load("gpt2"), tmp_path, doc_weight=0, lr=0.05, save_every_s=0, log=stop_at(3), **options)
    model = load("gpt2")
    report, points = fit(model, tmp_path, doc_weight=0, lr=0.05, **options)
    by_epoch = [metrics["validation/summary_nll"] for metrics, step in points if step and "train/loss" not in metrics]
    assert report.best_epoch == 1 + np.argmin(by_epoch) < 3
    assert model.measure(options["validation"], 0).summary_nll == pytest.approx(min(by_epoch))


def test_what_cannot_be_trained_is_a_clear_error(load, tmp_path):
    with pytest.raises(UserError, match=r"not finite.*train\.lr"):
        fit(load("gpt2"), tmp_path, lr=1e30)
    with pytest.raises(UserError, match="needs validation rows"):
        fit(load("gpt2"), tmp_path, validation=[], epochs=2)
    with pytest.raises(UserError, match=r"model\.max_tokens"):
        fit(load("gpt2"), tmp_path, rows=[Row("a", "text", "long " * 300)])


def test_finished_jobs_leave_nothing_in_memory(load, family, tmp_path):
    def job():
        model = load(family)
        fit(model, tmp_path)
        model.generate(DOCUMENTS, DecodeSettings(max_new_tokens=3))
        variables = [weakref.ref(weight.variable.value) for weight in model.network.weights]
        del model
        gc.collect()
        assert not any(variable() is not None for variable in variables)
        return psutil.Process().memory_info().rss

    job()
    before, _, after = job(), job(), job()
    assert after - before < 30e6


def test_optimizer_equals_keras_adamw():
    rng = np.random.default_rng(0)
    start = rng.normal(size=(4, 3)).astype("float32")
    ours, theirs = keras.Variable(start), keras.Variable(start)
    optimizer = AdamW([Weight(ours, "w")], TrainSettings(lr=0.1, weight_decay=0.2, clip_norm=2), steps=5)
    schedule = keras.optimizers.schedules.PolynomialDecay(0.1, 5, end_learning_rate=0)
    expected = keras.optimizers.AdamW(schedule, weight_decay=0.2, global_clipnorm=2, epsilon=1e-10)
    for step in range(5):
        gradient = ops.convert_to_tensor(rng.normal(scale=0.3 * (1 + step), size=(4, 3)).astype("float32"))
        optimizer.apply([gradient], global_norm([gradient]), step)
        expected.apply([gradient], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-5)


def test_rate_warms_up_then_decays():
    optimizer = AdamW([], TrainSettings(lr=1, warmup=1 / 3), steps=6)
    assert [optimizer.rate(step) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
