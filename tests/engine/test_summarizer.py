import numpy as np
import pytest

from summexp.engine import summarizer
from summexp.errors import UserError
from tests.engine.conftest import DOCUMENTS, plain, texts


def test_a_long_document_is_read_whole(load, family, monkeypatch):
    model, rounds, decode = load(family, max_tokens=80), [], summarizer.decode

    def watched(runtime, prompts, new_search, settings, cap):
        rounds.append([model.model.prompter.document_of(prompt) for prompt in prompts])
        assert max(map(len, prompts)) + (cap if family == "gpt2" else 0) <= 80
        return decode(runtime, prompts, new_search, settings, cap)

    monkeypatch.setattr(summarizer, "decode", watched)
    document = " ".join(f"Fact {number} is é." for number in range(30))
    long, short = model.summarize([document, "It fits."], plain(30, min_new_tokens=30))
    assert (long.in_parts, short.in_parts) == (True, False)
    assert model.model.tokenizer.decode(np.concatenate(rounds[0])) == document
    assert len(rounds) > 2 and len(rounds[-1]) == 2


def test_summarize_keeps_order_and_empty_texts(load, family):
    model = load(family)
    first, second = texts(model.summarize(DOCUMENTS[:2], plain(6)))
    assert texts(model.summarize(iter(["", DOCUMENTS[0], " \n", DOCUMENTS[1]]), plain(6))) == ["", first, "", second]
    assert model.summarize([]) == []
    for wrong in ("one text", [None]):
        with pytest.raises(TypeError, match="takes a list"):
            model.summarize(wrong)


def test_impossible_lengths_are_clear_errors(load):
    with pytest.raises(UserError, match="1024 positions"):
        load("gpt2", max_tokens=2048)
    for kind in ("gpt2", "bart"):
        with pytest.raises(UserError, match=r"decode\.max_new_tokens"):
            load(kind).summarize(["a"], plain(1020))
