from dataclasses import replace

import pytest

from summexp.models import backend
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
