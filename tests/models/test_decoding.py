from dataclasses import replace

import numpy as np
import pytest

from summexp.models import backend, batching, head
from summexp.models.decoding import decode
from summexp.models.packing import bucket
from summexp.models.search import Search
from summexp.models.settings import DecodeSettings
from tests.models.conftest import DECODED, DOCUMENTS, decoded_ids


def test_greedy_beams_and_bans_agree_with_transformers(load, kind):
    model = load(kind)
    for case in DECODED[kind]:
        assert decoded_ids(model, DecodeSettings(**case["settings"])) == case["ids"], case["settings"]


def test_padded_compiled_shapes_decode_the_same(load, monkeypatch, family):
    monkeypatch.setattr(backend, "STATIC_SHAPES", True)
    case = DECODED[family][1]
    assert decoded_ids(load(family), DecodeSettings(**case["settings"])) == case["ids"]


def ending_early(model):
    """Makes a token that only some summaries reach the end token, so that rows finish at different steps."""
    summaries = decoded_ids(model, DecodeSettings(max_new_tokens=16))
    tokens = sorted({token for ids in summaries for token in ids})
    end_id = max(tokens, key=lambda token: len({[*ids, token].index(token) for ids in summaries}))
    model.network.architecture = replace(model.network.architecture, end_id=end_id)
    return model


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("kind", ["gpt2", "flan"])
def test_a_summary_does_not_depend_on_its_neighbours(load, kind, beams):
    model = ending_early(load(kind))
    together = decoded_ids(model, DecodeSettings(max_new_tokens=16, beams=beams))
    assert beams > 1 or len({len(ids) for ids in together}) > 1
    assert decoded_ids(model, DecodeSettings(max_new_tokens=16, beams=beams, batch_size=1)) == together


@pytest.mark.parametrize("beams", [1, 2])
@pytest.mark.parametrize("lengths", [[90, 12, 40, 88, 3, 41, 13, 60, 5, 39, 12], [20] * 9])
def test_bands_that_empty_at_different_steps_change_no_summary(load, family, beams, lengths):
    model, rng = ending_early(load(family)), np.random.default_rng(0)
    text = " ".join(DOCUMENTS)
    prompts = model.prompter.prompts([text[start : start + n] for n in lengths for start in [rng.integers(300)]])
    together, alone = (
        decode(model.network, prompts, DecodeSettings(beams=beams, batch_size=size), cap=12) for size in (128, 1)
    )
    assert together == alone
    assert beams > 1 or len(set(lengths)) == 1 or len({len(ids) for ids in together}) > 1


@pytest.mark.parametrize("static", [False, True])
def test_every_prompt_is_in_one_batch_that_fits_the_cache(load, monkeypatch, static):
    monkeypatch.setattr(backend, "STATIC_SHAPES", static)
    network, rng = load("gpt2").network, np.random.default_rng(0)
    model = network.architecture
    monkeypatch.setattr(batching, "_CACHE_BYTES", 3000 * 8 * model.layers * model.width)
    for _ in range(50):
        lengths = rng.integers(1, 400, rng.integers(0, 80))
        batches = list(batching.batches(network, lengths.tolist(), DecodeSettings(beams=2, batch_size=40), cap=10))
        assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
        for batch in batches:
            bands = np.split(lengths[batch], batching.band_cuts(lengths[batch]))
            assert len(batch) <= 20
            sizes = [(bucket(len(band)), bucket(int(band.max()))) for band in bands if len(band)]
            assert sum(rows * (length + 2 * bucket(10)) for rows, length in sizes) <= 3000


@pytest.mark.parametrize(("vocabulary", "count"), [(1000, 1), (1000, 4), (997, 2), (16, 16), (50257, 8)])
def test_best_tokens_are_those_of_a_full_sort(vocabulary, count):
    rng = np.random.default_rng(vocabulary)
    matrix, hidden = (rng.normal(size=(rows, 8)).astype("float32") for rows in (vocabulary, 5))
    logits = hidden @ matrix.T
    scores, tokens = map(np.asarray, head.best_tokens(matrix, hidden, count, normalized=True))
    assert tokens.tolist() == np.argsort(-logits)[:, :count].tolist()
    log_probabilities = logits - np.logaddexp.reduce(logits.astype("float64"), axis=1, keepdims=True)
    assert scores == pytest.approx(np.take_along_axis(log_probabilities, tokens, 1), abs=1e-4)


@pytest.mark.parametrize("beams", [1, 3])
def test_minimum_length_and_ngram_ban_hold(load, family, beams):
    model = ending_early(load(family))
    for ids in decoded_ids(model, DecodeSettings(16, min_new_tokens=12, no_repeat_ngram=2, beams=beams)):
        assert len(ids) > 12
        assert len({tuple(ids[i : i + 2]) for i in range(len(ids) - 1)}) == len(ids) - 1


def test_only_summaries_without_an_end_count_as_capped(load):
    model, settings = ending_early(load("gpt2")), DecodeSettings(max_new_tokens=16)
    unfinished = sum(ids[-1] != model.network.architecture.end_id for ids in decoded_ids(model, settings))
    assert model.generate(DOCUMENTS, settings).hit_cap == unfinished < len(DOCUMENTS)


def test_beams_find_a_likelier_summary_behind_a_worse_first_token():
    search = Search(DecodeSettings(beams=2), cap=5, end_id=0)
    search.advance([[-1.0, -1.5, -9.0]], [[1, 2, 3]])
    search.advance([[-3.0, -4.0, -5.0], [-0.1, -6.0, -7.0]], [[0, 1, 2], [0, 1, 2]])
    assert search.done
    assert search.best == [2, 0]
