import json
import shutil

import pytest
import tokenizers

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.model import Model
from summexp.models.readability import require_readable
from summexp.terminal import start_command

GIGABYTE = 1 << 30


@pytest.fixture(scope="module")
def model_of(folders):
    return lambda kind, *arguments, **options: Model.of(resolve_checkpoint(folders[kind]), *arguments, **options)


@pytest.fixture(scope="module")
def t5():
    return Model.of(resolve_checkpoint("google-t5/t5-small"))


@pytest.mark.parametrize("kind", ["gpt2", "t5", "bart", "llama"])
def test_special_tokens_in_text_stay_text(model_of, kind):
    model, text = model_of(kind), "a <|endoftext|> b </s> c <pad> <s> <|im_end|>"
    [example] = model.prompter.examples([Row("a", text, text)])
    assert model.tokenizer.decode(example.summary) == text
    assert model.tokenizer.decode(model.prompter.document_of(example.prompt)) == text
    assert model.tokenizer.end_id not in example.summary[:-1]


def test_special_tokens_in_a_template_are_special(model_of):
    model = model_of("llama", "<|im_start|>Say {this}: {document}<|im_end|>")
    [prompt] = model.prompter.prompts(["<|im_start|>"])
    assert [token for token in prompt if token < 3] == [1, 2]
    assert model.tokenizer.decode(prompt) == "Say {this}: <|im_start|>"


def test_bart_marks_both_ends_of_its_source_and_target_once(model_of):
    for template in (None, "<s>{document}</s>"):
        [example] = model_of("bart", template).prompter.examples([Row("a", "x", "y")])
        assert [(ids[0], len(ids), ids[-1]) for ids in (example.prompt, example.summary)] == [(0, 3, 2)] * 2


def test_the_end_token_is_the_tokenizers_and_is_checked(model_of, folders, tmp_path):
    assert model_of("llama").tokenizer.end_id == 2 != model_of("llama").checkpoint.config["eos_token_id"]
    folder = shutil.copytree(folders["llama"], tmp_path / "model")
    (folder / "tokenizer_config.json").write_text('{"eos_token": "<|missing|>"}')
    with pytest.raises(UserError, match="no end token"):
        Model.of(resolve_checkpoint(folder))


@pytest.mark.parametrize("chat", ["{{ ''.__class__.__mro__ }}", "{{ raise_exception('no') }}", "{% if"])
def test_a_chat_template_that_cannot_be_used_names_the_remedy(folders, tmp_path, chat):
    folder = shutil.copytree(folders["llama"], tmp_path / "model")
    (folder / "chat_template.jinja").write_text(chat)
    with pytest.raises(UserError, match=r"model\.template"):
        Model.of(resolve_checkpoint(folder))


@pytest.mark.parametrize("kind", ["gpt2", "t5", "llama"])
def test_a_long_row_loses_only_the_end_of_its_document(model_of, kind):
    prompter, row = model_of(kind, max_tokens=80).prompter, Row("long", "word " * 100, "A summary.")
    [whole] = prompter.prompts([row.document])
    example, skipped = prompter.examples([row, Row("no room", "word " * 9, "x" * 90)])
    assert (len(example.prompt) if prompter.has_encoder else len(example)) == 80
    assert prompter.tokenizer.decode(example.summary) == row.summary
    assert (example.prompt[-1], example.tokens_cut) == (whole[-1], len(whole) - len(example.prompt))
    assert skipped is None


@pytest.mark.parametrize(
    ("kind", "characters", "memory", "expected"),
    [
        ("t5", 100, GIGABYTE, 512),
        ("t5", 1500, GIGABYTE, 2048),
        ("t5", 1500, GIGABYTE // 4, 1024),
        ("llama", 100, GIGABYTE, 1024),
        ("llama", 9000, GIGABYTE, 4096),
        ("bart", 9000, GIGABYTE, 512),
    ],
)
def test_the_context_fits_the_data_within_the_model_and_the_memory(model_of, kind, characters, memory, expected):
    rows = [Row("a", "x" * characters, "A summary.")] * 3
    assert model_of(kind, rows=rows, memory=memory).manifest.max_tokens == expected


SPELLED = {
    "ALT <ULN and AST >ULN": "ALT less than ULN and AST >ULN",
    "ages 5~10 have 10¹² cells": "ages 5 to 10 have 10**12 cells",
    "potassium < 5 mmol/L, weight ~70 kg": "potassium less than 5 mmol/L, weight about 70 kg",
    "p<0.05, n≥12, 4±1, 2×3": "p less than 0.05, n at least 12, 4+/-1, 2x3",
    "Łucja met Nguyễn Văn Đạt in Łódź": "Lucja met Nguyen Văn Dat in Lódz",
    "10² cells, 1½ cups, 5 µg of β-blocker": "10**2 cells, 1 1/2 cups, 5 microg of beta-blocker",
    "<b>{x^2}</b>": "«b>(x**2)«/b>",
}


@pytest.mark.slow
def test_t5_spells_what_its_vocabulary_lacks_and_an_export_does_too(t5, tmp_path):
    t5.tokenizer.save(tmp_path, for_transformers=True)
    exported = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    for (text, spelled), ids in zip(SPELLED.items(), t5.tokenizer.encode(list(SPELLED)), strict=True):
        assert t5.tokenizer.decode(ids) == spelled
        assert exported.encode(text, add_special_tokens=False).ids == ids.tolist()
    assert json.loads((tmp_path / "tokenizer_config.json").read_text())["tokenizer_class"] == "PreTrainedTokenizerFast"
    assert t5.tokenizer.restore("Lucja is in Lódz.", "Łucja lives in Łódź") == "Łucja is in Łódź."
    assert t5.tokenizer.restore("The boss is The Anh.", "Ask Nguyễn Thế Anh.") == "The boss is Thế Anh."


@pytest.mark.slow
def test_t5_refuses_a_script_that_it_cannot_read_but_not_a_stray_character(t5, caplog):
    start_command()
    caplog.set_level("INFO", "summexp")
    for text in ("Паром закрыт до весны.", "東京の会議は延期された。", "Το πλοίο δεν θα φύγει σήμερα."):
        with pytest.raises(UserError, match=r"rows\.csv, line 3.*model=bart"):
            require_readable(t5, ["Fine.", text], ["rows.csv, line 2", "rows.csv, line 3"])
    require_readable(t5, ["See you in Łódź 😀", "The office in Tokyo (東京) opens on Monday.", "α and β differ."])
    assert "京 東 😀" in caplog.text
