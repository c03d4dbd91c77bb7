"""The engine against values that Transformers computed, for real checkpoints and for tiny random ones."""

import numpy as np
import pytest

from summexp.engine.summarizer import Summarizer
from summexp.models.prompts import Example
from tests.engine.conftest import DECODED, DOCUMENTS, REFERENCE, ROWS, VALUES, decoded_ids, loss_of, plain, texts


def stored_examples(name):
    rows = REFERENCE["models"][name]["rows"]
    return [Example(np.array(row["prompt_ids"]), np.array(row["summary_ids"])) for row in rows]


def stored_loss(model, name, doc_weight):
    examples, doc_weight = stored_examples(name), doc_weight * (not model.model.prompter.has_encoder)
    sums = model.runtime.summed_nll(examples, doc_weight > 0).sum(axis=0)
    return (doc_weight * sums[0] + sums[1]) / sum(doc_weight * (len(e.prompt) - 1) + len(e.summary) for e in examples)


@pytest.mark.slow
@pytest.mark.parametrize("name", REFERENCE["models"])
def test_ids_losses_and_summaries_equal_transformers(name):
    model, expected = Summarizer.load(name, "float32"), REFERENCE["models"][name]
    prompter, tokenizer, stored = model.model.prompter, model.model.tokenizer, stored_examples(name)
    for row, ours, theirs in zip(ROWS, prompter.examples(ROWS), stored, strict=True):
        is_same = (ours.prompt.tolist(), ours.summary.tolist()) == (theirs.prompt.tolist(), theirs.summary.tolist())
        # Transformers drops the letters that T5 lacks, and summexp spells them.
        assert is_same == (row.id != "unicode" or not tokenizer.spelling)
    for doc_weight, loss in expected["losses"].items():
        assert stored_loss(model, name, float(doc_weight)) == pytest.approx(loss, abs=1e-3)
    prompts = [example.prompt for example in stored]
    written = [tokenizer.decode(ids) for ids in decoded_ids(model, plain(24), prompts)]
    assert written == [row["greedy_24_text"].strip() for row in expected["rows"]]
    for case in DECODED.get(name, []):
        assert decoded_ids(model, plain(**case["settings"]), prompts) == case["ids"], case["settings"]
    assert tokenizer.end_id not in tokenizer.encode(["a</s> </s> <|endoftext|>"])[0]
    if prompter.has_encoder:
        clean, untidy = prompter.prompts(["One two.", " One\r\n  two. \n"])
        assert untidy.tolist() == clean.tolist()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("/" in name)) for name in VALUES if name != "made_with"]
)
def test_templates_likelihoods_greedy_and_beams_equal_transformers(name, folders):
    model, expected = Summarizer.load(folders.get(name, name), "float32"), VALUES[name]["rows"]
    assert model.model.manifest.template == VALUES[name]["template"]
    assert [[len(e.prompt), len(e.summary)] for e in model.model.prompter.examples(ROWS)] == [
        row["tokens"] for row in expected
    ]
    measured = [[each.prompt_nll, each.summary_nll] for each in model.measure(ROWS, scores_prompt=True)]
    np.testing.assert_allclose(measured, [row["nll"] for row in expected], rtol=1e-4, atol=2e-3)
    assert texts(model.summarize(DOCUMENTS, plain(12))) == [row["text"] for row in expected]
    assert decoded_ids(model, plain(12, beams=3)) == [row["beams"] for row in expected]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "google-t5/t5-small"])
def test_bfloat16_measures_and_decodes_as_float32_does(name):
    half, full = Summarizer.load(name, "bfloat16"), Summarizer.load(name, "float32")
    assert stored_loss(half, name, 1.0) == pytest.approx(REFERENCE["models"][name]["losses"]["1.0"], rel=0.01)
    documents = [" ".join(row.document.split()[:words]) for row in ROWS[:4] for words in (8, 20)]
    pairs = zip(half.summarize(documents, plain(3)), full.summarize(documents, plain(3)), strict=True)
    assert sum(ours == theirs for ours, theirs in pairs) >= 6


@pytest.mark.parametrize("kind", ["bart", "qwen3"])
def test_bfloat16_is_close_in_the_other_families(load, kind):
    assert loss_of(load(kind, "bfloat16"), 1) == pytest.approx(loss_of(load(kind), 1), rel=0.01)
    assert len(load(kind, "bfloat16").summarize(DOCUMENTS, plain(3))) == len(DOCUMENTS)
