import numpy as np
import pytest

from summexp.engine import backend, cache, head
from summexp.engine.decoding import Limits
from summexp.engine.runtime import KerasRuntime
from summexp.engine.search import Search
from summexp.models.settings import DecodeSettings
from tests.engine.conftest import DECODED, DOCUMENTS, VALUES, decoded_ids, plain


@pytest.mark.parametrize("kind", ["gpt2", "t5", "flan"])
def test_greedy_beams_and_bans_agree_with_transformers(load, kind):
    model = load(kind)
    for case in DECODED[kind]:
        assert decoded_ids(model, plain(**case["settings"])) == case["ids"], case["settings"]


@pytest.mark.parametrize("kind", ["t5", "llama"])
def test_padded_compiled_shapes_decode_the_same(load, monkeypatch, kind):
    monkeypatch.setattr(backend, "STATIC_SHAPES", True)
    expected = DECODED[kind][1]["ids"] if kind in DECODED else [row["beams"] for row in VALUES[kind]["rows"]]
    assert decoded_ids(load(kind), plain(12, beams=3, batch_size=9)) == expected


def early_end(model, prompts=None):
    """A token that the summaries reach at different steps, or never, to serve as the end token."""
    summaries = decoded_ids(model, plain(16), prompts)
    tokens = sorted({token for ids in summaries for token in ids})
    return max(tokens, key=lambda token: len({[*ids, token].index(token) for ids in summaries}))


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("kind", ["gpt2", "flan"])
def test_a_summary_depends_neither_on_its_neighbours_nor_on_those_that_it_replaces(load, monkeypatch, kind, beams):
    model, rng, text = load(kind), np.random.default_rng(0), " ".join(DOCUMENTS)
    lengths = [90, 12, 40, 88, 3, 41, 13, 60, 5, 39, 12]
    prompts = model.model.prompter.prompts([text[start : start + n] for n in lengths for start in [rng.integers(300)]])
    end_id = early_end(model, prompts)
    together = decoded_ids(model, plain(12, beams=beams), prompts, end_id)
    assert beams > 1 or len({len(ids) for ids in together}) > 1
    assert decoded_ids(model, plain(12, beams=beams, batch_size=1), prompts[:4], end_id) == together[:4]
    assert decoded_ids(model, plain(12, beams=beams, batch_size=4 * beams), prompts, end_id) == together
    sizes, storage = [], KerasRuntime.storage
    monkeypatch.setattr(KerasRuntime, "storage", lambda self, pages: sizes.append(pages) or storage(self, pages))
    block = model.runtime.architecture.block
    page_bytes = 2 * 2 * block.kv_heads * block.head_width * cache.PAGE_TOKENS * 4
    monkeypatch.setattr(KerasRuntime, "limits", Limits(cache_bytes=14 * page_bytes))
    assert decoded_ids(model, plain(12, beams=beams), prompts, end_id) == together
    assert sum(sizes) <= 14


def test_a_prompt_of_one_token_is_decoded(load):
    model = load("gpt2", template="{document}")
    prompts = model.model.prompter.prompts(["a", "a longer one", "a"])
    alone = decoded_ids(model, plain(4), prompts[:1])
    assert decoded_ids(model, plain(4), prompts)[::2] == alone * 2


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
    model = load(family)
    settings = plain(16, min_new_tokens=12, no_repeat_ngram=2, beams=beams)
    for ids in decoded_ids(model, settings, end_id=early_end(model)):
        assert len(ids) > 12
        assert len({tuple(ids[i : i + 2]) for i in range(len(ids) - 1)}) == len(ids) - 1


def test_only_summaries_without_an_end_count_as_capped(load):
    model = load("gpt2")
    model.model.tokenizer.end_id = end_id = early_end(model)
    unfinished = [ids[-1] != end_id for ids in decoded_ids(model, plain(16))]
    assert [summary.capped for summary in model.summarize(DOCUMENTS, plain(16))] == unfinished
    assert not all(unfinished)


def test_beams_find_a_likelier_summary_behind_a_worse_first_token():
    search = Search(DecodeSettings(beams=2), cap=5, end_id=0)
    search.advance([[-1.0, -1.5, -9.0]], [[1, 2, 3]])
    search.advance([[-3.0, -4.0, -5.0], [-0.1, -6.0, -7.0]], [[0, 1, 2], [0, 1, 2]])
    assert search.done
    assert search.best == [2, 0]
