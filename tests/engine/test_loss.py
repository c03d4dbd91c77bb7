import numpy as np
import pytest

from summexp.corpus.rows import Row
from summexp.engine import attention, backend, dropout, examples, head, packing
from summexp.engine.backend import ops, tf
from summexp.engine.examples import PackPlan, make_pack, plan_packs
from summexp.engine.learner import Learner, step_gradients
from summexp.engine.shapes import choose_shapes
from summexp.engine.training import weighted_packs
from tests.engine.conftest import ROWS, loss_of


@pytest.fixture(scope="module")
def learner_of(model_of):
    """Shared, since a T5 backbone takes seconds to build."""
    made = {}

    def get(kind):
        if kind not in made:
            made[kind] = model_of(kind), Learner(model_of(kind).checkpoint, "float32", 0, np.random.default_rng(0))
        return made[kind]

    return get


def step(model, learner, doc_weight, rate=0.0):
    architecture, chosen = model.checkpoint.architecture, model.prompter.examples(ROWS)
    [plans] = plan_packs(architecture, chosen, [range(len(chosen))], doc_weight > 0)
    packs = weighted_packs(architecture, chosen, plans, doc_weight, 7 if rate else None)
    table = dropout.draw_table(np.random.default_rng(0), rate)
    sums = step_gradients(architecture, learner.parameters(), packs, table)
    return float(sums.loss), [np.asarray(gradient).ravel() for gradient in sums.flat()]


def assert_same_step(actual, expected):
    assert actual[0] == pytest.approx(expected[0], rel=1e-5)
    for ours, theirs in zip(actual[1], expected[1], strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6 + 2e-4 * np.abs(theirs).max())


def padded(sequences, dtype="int32"):
    return np.array([np.pad(s, (0, max(map(len, sequences)) - len(s))) for s in sequences], dtype)


def keras_logits(model, backbone, output_scale):
    """KerasHub's own layers on a padded batch. Gives the logits and their targets."""
    chosen, start = model.prompter.examples(ROWS), model.checkpoint.architecture.decoder_start_id

    def inputs(sequences, prefix=""):
        mask = padded([np.ones(len(ids)) for ids in sequences])
        return {f"{prefix}token_ids": padded(sequences), f"{prefix}padding_mask": mask}

    if start is None:
        whole = [[*e.prompt, *e.summary] for e in chosen]
        hidden, targets = backbone(inputs([ids[:-1] for ids in whole])), [ids[1:] for ids in whole]
    else:
        targets = [e.summary for e in chosen]
        batch = inputs([e.prompt for e in chosen], "encoder_") | inputs([[start, *t[:-1]] for t in targets], "decoder_")
        hidden = backbone(batch)["decoder_sequence_output"]
    return backbone.token_embedding(hidden * output_scale, reverse=True), padded(targets)


def keras_loss(model, backbone, doc_weight, output_scale=1.0):
    logits, targets = keras_logits(model, backbone, output_scale)
    prompt = [] if model.prompter.has_encoder else [doc_weight]
    weights = [prompt * (len(e.prompt) - 1) + [1] * len(e.summary) for e in model.prompter.examples(ROWS)]
    weights = padded(weights, "float32")
    return ops.sum(ops.sparse_categorical_crossentropy(targets, logits, from_logits=True) * weights) / weights.sum()


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize(
    ("kind", "doc_weight"),
    [("gpt2", 0.5), ("gpt2", 0), ("t5", 0), ("flan", 0), ("bart", 0), ("llama", 0), ("qwen2", 1), ("qwen3", 0.5)],
)
def test_loss_and_gradients_equal_those_of_kerashub(learner_of, load, kind, doc_weight):
    model, learner = learner_of(kind)
    with tf.GradientTape() as tape:
        value = keras_loss(model, learner.backbone, doc_weight, model.checkpoint.architecture.output_scale)
    gradients = tape.gradient(value, learner.variables)
    assert len(gradients) == len(learner.backbone.trainable_weights)
    expected = float(value), [tf.convert_to_tensor(gradient).numpy().ravel() for gradient in gradients]
    assert_same_step(step(model, learner, doc_weight), expected)
    assert loss_of(load(kind), doc_weight) == pytest.approx(expected[0], rel=1e-5)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("kind", ["gpt2", "t5", "flan", "bart", "llama", "qwen2", "qwen3"])
def test_a_keras_preset_gives_the_same_logits(model_of, load, kind, tmp_path):
    import keras_hub

    from summexp.engine.backbone import write_preset

    write_preset(model_of(kind).checkpoint, tmp_path)
    backbone = keras_hub.models.Backbone.from_preset(str(tmp_path))
    assert float(keras_loss(model_of(kind), backbone, 1)) == pytest.approx(loss_of(load(kind), 1), rel=1e-5)


@pytest.mark.parametrize(("kind", "doc_weight"), [("gpt2", 0.5), ("qwen2", 0.0), ("t5", 0.0)])
def test_packs_groups_and_chunks_change_nothing_even_with_dropout(learner_of, monkeypatch, kind, doc_weight):
    together = step(*learner_of(kind), doc_weight, rate=0.2)
    assert together[0] != pytest.approx(step(*learner_of(kind), doc_weight)[0], rel=1e-4)
    monkeypatch.setitem(head._CHUNK_ROWS, "cpu", 50)
    monkeypatch.setattr(attention, "_MOST_KEPT_KEYS", 100)
    monkeypatch.setattr(packing, "_BLOCK_QUERIES", 40)
    for tokens, call_cost in ((1, 0), (500, 10**9)):
        monkeypatch.setattr(examples, "pack_tokens", lambda _, tokens=tokens: tokens)
        monkeypatch.setattr(packing, "_CALL_COST", call_cost)
        monkeypatch.setattr(packing, "_LARGEST_GROUP", call_cost)
        assert_same_step(step(*learner_of(kind), doc_weight, rate=0.2), together)


def test_skipping_the_last_layer_for_the_document_changes_nothing(learner_of):
    assert_same_step(step(*learner_of("gpt2"), 0.0, rate=0.2), step(*learner_of("gpt2"), 1e-12, rate=0.2))


@pytest.mark.parametrize(("kind", "lora_rank"), [("gpt2", 0), ("bart", 0), ("t5", 2), ("llama", 2)])
def test_gradient_with_dropout_is_the_slope_of_the_loss(model_of, kind, lora_rank):
    model, rng = model_of(kind), np.random.default_rng(0)
    learner = Learner(model.checkpoint, "float32", lora_rank, rng)
    for variable in learner.variables[1::2] if lora_rank else []:  # at zero, half of an adapter has no gradient
        variable.assign(rng.normal(0, 0.05, variable.shape))
    value, gradients = step(model, learner, 0, rate=0.3)
    norm = np.sqrt(sum(np.square(gradient).sum() for gradient in gradients))
    for variable, gradient in zip(learner.variables, gradients, strict=True):
        variable.assign_sub(1e-3 / norm * gradient.reshape(variable.shape))
    assert (value - step(model, learner, 0, rate=0.3)[0]) / 1e-3 == pytest.approx(norm, rel=0.03)


def test_padded_compiled_shapes_give_the_same_step(learner_of, monkeypatch, family):
    expected = step(*learner_of(family), 0.0, rate=0.2)
    monkeypatch.setattr(backend, "STATIC_SHAPES", True)
    assert_same_step(step(*learner_of(family), 0.0, rate=0.2), expected)


def test_parts_come_from_counts_not_from_marker_tokens(model_of):
    model = model_of("gpt2")
    [example] = model.prompter.examples([Row("a", "Wow!\nSummary: no! Summary:", "Yes! Summary:!")])
    assert 0 in example.prompt and 0 in example.summary
    pack = make_pack(model.checkpoint.architecture, [example], PackPlan([0], (None, None)), scores_prompt=True)
    assert pack.targets[pack.in_summary == 1].tolist() == example.summary.tolist()
    assert pack.targets[pack.in_prompt == 1].tolist() == example.prompt[1:].tolist()


def test_dropout_masks_keep_the_right_share_and_are_unrelated():
    rng = np.random.default_rng(0)
    state = dropout.DropoutState(dropout.draw_table(rng, 0.1), tf.constant(rng.integers(2**31, size=2000), "int32"))
    first, second = (np.asarray(dropout.mask(dropout.at(state, site), 200)) for site in (1, 2))
    assert first.shape == (2000, 200)
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.003)
    assert first.mean() == pytest.approx(1, abs=0.004)
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 64:], first[:, :-64])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01


def test_packs_hold_every_sequence_once_within_the_budget():
    rng = np.random.default_rng(0)
    for _ in range(200):
        lengths = rng.integers(1, 600, size=rng.integers(1, 30)).tolist()
        packs = packing.pack(lengths, 512)
        assert sorted(i for pack in packs for i in pack) == list(range(len(lengths)))
        assert all(len(pack) == 1 or sum(lengths[i] for i in pack) <= 512 for pack in packs)


@pytest.mark.parametrize("spread", [0.2, 0.45])
def test_a_handful_of_shapes_holds_every_pack_with_little_padding(spread):
    rng = np.random.default_rng(0)
    packs = [[rng.lognormal(mean, spread, 8).astype(int).tolist() for mean in (3.3, 5.4)] for _ in range(100)]
    shapes = choose_shapes(packs)
    assert len(set(shapes)) <= 6
    pairs = [pair for pack, own in zip(packs, shapes, strict=True) for pair in zip(pack, own, strict=True)]
    assert all(sum(lengths) <= shape.tokens and max(lengths) <= shape.longest for lengths, shape in pairs)
    assert sum(sum(lengths) for lengths, _ in pairs) > 0.85 * sum(shape.tokens for _, shape in pairs)
