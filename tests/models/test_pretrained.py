"""The real checkpoints against values that Transformers computed."""

import pytest

from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.settings import DecodeSettings
from summexp.models.summarizer import Summarizer
from tests.models.conftest import DECODED, DOCUMENTS, REFERENCE, ROWS, decoded_ids

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", REFERENCE["models"])
def test_ids_losses_and_summaries_equal_transformers(name):
    model, expected = Summarizer.load(resolve_checkpoint(name).folder, "float32"), REFERENCE["models"][name]
    for example, row in zip(model.prompter.examples(ROWS), expected["rows"], strict=True):
        assert (example.prompt.tolist(), example.summary.tolist()) == (row["prompt_ids"], row["summary_ids"])
    for doc_weight, loss in expected["losses"].items():
        assert model.measure(ROWS, float(doc_weight)).loss == pytest.approx(loss, abs=1e-3)
    texts = model.generate(DOCUMENTS, DecodeSettings(max_new_tokens=24)).texts
    assert texts == [row["greedy_24_text"].strip() for row in expected["rows"]]
    for case in DECODED.get(name, []):
        assert decoded_ids(model, DecodeSettings(**case["settings"])) == case["ids"], case["settings"]
    [ids] = model.prompter.encode(["a</s> </s> <|endoftext|>"])
    assert model.network.architecture.end_id not in ids
    if model.manifest.family == "t5":
        clean, untidy = model.prompter.prompts(["One two.", " One\r\n  two. \n"])
        assert untidy.tolist() == clean.tolist()


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "google-t5/t5-small"])
def test_bfloat16_loss_is_within_one_percent(name):
    model = Summarizer.load(resolve_checkpoint(name).folder, "bfloat16")
    assert model.measure(ROWS, 1.0).loss == pytest.approx(REFERENCE["models"][name]["losses"]["1.0"], rel=0.01)


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "google-t5/t5-small"])
def test_bfloat16_decodes_in_bands_as_float32_does(name):
    documents = [" ".join(row.document.split()[:words]) for row in ROWS[:4] for words in (8, 20)]
    half, full = (
        Summarizer.load(resolve_checkpoint(name).folder, precision).summarize(documents, DecodeSettings(3))
        for precision in ("bfloat16", "float32")
    )
    assert sum(ours == theirs for ours, theirs in zip(half, full, strict=True)) >= 6
