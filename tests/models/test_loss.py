import numpy as np
import pytest

from summexp.corpus.rows import Row
from summexp.models import attention, backend, dropout, loss, packing
from summexp.models.backend import ops, tf
from summexp.models.network import Network
from summexp.models.packing import share_out
from tests.models.conftest import ROWS


def step(model, doc_weight, rate=0.0, rows=ROWS):
    examples = model.prompter.examples(rows)
    value, gradients = loss.loss_and_gradients(model.network, examples, doc_weight, rate, np.random.default_rng(0))
    return value, [np.asarray(gradient).ravel() for gradient in gradients]


def assert_same_step(actual, expected):
    assert actual[0] == pytest.approx(expected[0], rel=1e-5)
    for ours, theirs in zip(actual[1], expected[1], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6 + 2e-4 * np.abs(theirs).max())


def step_of_backbone(model, doc_weight):
    """The loss as defined, through KerasHub's own call, a padded batch and TensorFlow's own gradients."""
    backbone, examples = model.network.backbone, model.prompter.examples(ROWS)

    def padded(sequences, dtype="int32"):
        return np.array([np.pad(s, (0, max(map(len, sequences)) - len(s))) for s in sequences], dtype)

    def inputs(sequences, prefix=""):
        mask = padded([np.ones(len(ids)) for ids in sequences])
        return {f"{prefix}token_ids": padded(sequences), f"{prefix}padding_mask": mask}

    with tf.GradientTape() as tape:
        if model.manifest.family == "gpt2":
            whole = [[*e.prompt, *e.summary] for e in examples]
            hidden, targets = backbone(inputs([ids[:-1] for ids in whole])), [ids[1:] for ids in whole]
            weights = [[doc_weight] * (len(e.prompt) - 1) + [1] * len(e.summary) for e in examples]
        else:
            targets = [e.summary for e in examples]
            batch = inputs([e.prompt for e in examples], "encoder_")
            hidden = backbone(batch | inputs([[0, *ids[:-1]] for ids in targets], "decoder_"))[
                "decoder_sequence_output"
            ]
            hidden *= backbone.hidden_dim**-0.5 if backbone.tie_embedding_weights else 1
            weights = [[1] * len(ids) for ids in targets]
        logits, weights = backbone.token_embedding(hidden, reverse=True), padded(weights, "float32")
        nll = ops.sparse_categorical_crossentropy(padded(targets), logits, from_logits=True)
        value = ops.sum(nll * weights) / weights.sum()
    gradients = tape.gradient(value, [weight.variable for weight in model.network.weights])
    assert len(gradients) == len(backbone.trainable_weights)
    return float(value), [tf.convert_to_tensor(gradient).numpy().ravel() for gradient in gradients]


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize(("kind", "doc_weight"), [("gpt2", 0.5), ("gpt2", 0.0), ("t5", 1.0), ("flan", 0.0)])
def test_loss_and_gradients_equal_those_of_kerashub(load, kind, doc_weight):
    model = load(kind)
    expected = step_of_backbone(model, doc_weight)
    assert_same_step(step(model, doc_weight), expected)
    assert model.measure(ROWS, doc_weight).loss == pytest.approx(expected[0], rel=1e-5)


@pytest.mark.parametrize(("kind", "doc_weight"), [("gpt2", 0.5), ("gpt2", 0.0), ("t5", 0.0)])
def test_packs_blocks_and_chunks_change_nothing_even_with_dropout(load, monkeypatch, kind, doc_weight):
    model = load(kind)
    together = step(model, doc_weight, rate=0.2)
    assert together[0] != pytest.approx(step(model, doc_weight)[0], rel=1e-4)
    monkeypatch.setattr(loss, "_HEAD_ROWS", 50)
    monkeypatch.setattr(attention, "_MOST_KEPT_KEYS", 100)
    monkeypatch.setattr(packing, "_BLOCK_QUERIES", 40)
    for tokens in (1, 500):
        monkeypatch.setattr(Network, "pack_tokens", tokens)
        assert_same_step(step(model, doc_weight, rate=0.2), together)


def test_skipping_the_last_layer_for_the_document_changes_nothing(load):
    model = load("gpt2")
    assert_same_step(step(model, 0.0, rate=0.2), step(model, 1e-12, rate=0.2))


def test_gradient_with_dropout_is_the_slope_of_the_loss(load, family):
    model = load(family)
    value, gradients = step(model, 1.0, rate=0.3)
    norm = np.sqrt(sum(np.square(gradient).sum() for gradient in gradients))
    for weight, gradient in zip(model.network.weights, gradients, strict=True):
        weight.variable.assign_sub(1e-3 / norm * gradient.reshape(weight.variable.shape))
    assert (value - step(model, 1.0, rate=0.3)[0]) / 1e-3 == pytest.approx(norm, rel=0.03)


def test_padded_compiled_shapes_give_the_same_step(load, monkeypatch, family):
    model = load(family)
    expected = step(model, 0.0, rate=0.2)
    monkeypatch.setattr(backend, "STATIC_SHAPES", True)
    assert_same_step(step(model, 0.0, rate=0.2), expected)


def test_parts_come_from_counts_not_from_marker_tokens(load):
    model = load("gpt2")
    [example] = model.prompter.examples([Row("a", "Wow!\nSummary: no! Summary:", "Yes! Summary:!")])
    assert 0 in example.prompt and 0 in example.summary
    pack = model.network.architecture.pack([example], [], scores_prompt=True)
    assert pack.targets[pack.in_summary == 1].tolist() == example.summary.tolist()
    assert pack.targets[pack.in_prompt == 1].tolist() == example.prompt[1:].tolist()


def test_dropout_masks_keep_the_right_share_and_are_unrelated():
    rng = np.random.default_rng(0)
    noise = dropout.noise_for(dropout.draw_table(rng, 0.1), rng.integers(2**31, size=2000, dtype="int32"))
    first, second = (np.asarray(dropout.mask(dropout.at(noise, site), 200)) for site in (1, 2))
    assert first.shape == (2000, 200)
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.003)
    assert first.mean() == pytest.approx(1, abs=0.004)
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 64:], first[:, :-64])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01


@pytest.mark.parametrize("static", [False, True])
def test_packs_hold_every_sequence_once_within_the_budget(monkeypatch, static):
    monkeypatch.setattr(backend, "STATIC_SHAPES", static)
    rng = np.random.default_rng(0)
    for _ in range(200):
        lengths = rng.integers(1, 600, size=rng.integers(1, 30)).tolist()
        packs = share_out(lengths, 512)
        assert sorted(i for pack in packs for i in pack) == list(range(len(lengths)))
        assert all(len(pack) == 1 or sum(lengths[i] for i in pack) <= 512 for pack in packs)
