import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.corpus.rows import Row
from summexp.errors import UserError
from summexp.metrics.checkpoints import open_encoder
from summexp.metrics.encoder import Encoder
from summexp.metrics.scorers import FaithfulnessScorer, SemanticScorer, scorers
from summexp.metrics.settings import EvalSettings
from tests.metrics.tiny_encoders import write_tiny_encoder

ROWS = [Row("a", "The bridge closed.", "It closed.")]


# From Transformers 5.27. The text is long enough to reach DeBERTa's logarithmic positions.
@pytest.mark.parametrize(
    ("kind", "logits"), [("bert", [0.72443, 2.52292, 0.33659]), ("deberta-v2", [0.19935, -0.49743, -0.56643])]
)
def test_logits_equal_transformers(tmp_path, kind, logits):
    encoder = Encoder(open_encoder(write_tiny_encoder(tmp_path, kind), "eval.judge"), classify=True)
    premise = encoder.tokenize("The bridge closed in March, after inspectors found rust in 3 of its cables.")
    assert encoder.run(premise, encoder.tokenize("The bridge is shut."))[0] == pytest.approx(logits, abs=1e-4)


def test_pieces_hold_every_token_within_the_limit(tiny):
    encoder = Encoder(open_encoder(tiny.encoder, "eval.encoder"), classify=False)

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(st.text("ab ,\n猫", max_size=80), st.integers(1, 20))
    def check(text, limit):
        pieces = encoder.pieces(text, limit)
        assert [token for piece in pieces for token in piece.ids] == encoder.tokenize(text).ids
        assert all(0 < len(piece) <= limit for piece in pieces)

    check()


@pytest.mark.parametrize(
    ("metrics", "added"),
    [
        ([], []),
        (None, []),
        ("rougeL", []),
        ("semantic", ["semantic"]),
        (["semantic", "faithfulness"], ["faithfulness", "semantic"]),
    ],
)
def test_costly_scorers_run_only_when_named(metrics, added):
    chosen = EvalSettings(metrics=metrics)
    chosen.check()
    assert [scorer.name for scorer in scorers(chosen)] == ["rouge", "descriptive", *added]


def test_a_mistyped_metric_is_refused():
    with pytest.raises(UserError, match="can add faithfulness and semantic"):
        EvalSettings(metrics="faithfullness").check()


def test_the_identity_follows_a_folders_content(tmp_path):
    chosen = EvalSettings(encoder=write_tiny_encoder(tmp_path, "bert"))
    before = SemanticScorer().identity(chosen)
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    assert SemanticScorer().identity(chosen) != before


@pytest.mark.parametrize(
    ("scorer", "options", "message"),
    [
        (FaithfulnessScorer(), {"model_type": "t5"}, "type 't5'.*eval.judge"),
        (FaithfulnessScorer(), {"conv_kernel_size": 3}, "conv_kernel_size=3.*eval.judge"),
        (FaithfulnessScorer(), {"pos_att_type": ["c2p"]}, "pos_att_type.*eval.judge"),
        (FaithfulnessScorer(), {"id2label": {"0": "LABEL_0"}}, "no label named entailment.*eval.judge"),
        (SemanticScorer(), {"pooling": "max"}, "'max'.*eval.encoder"),
    ],
)
def test_an_unsupported_model_is_refused_before_it_is_loaded(tmp_path, scorer, options, message):
    folder = write_tiny_encoder(tmp_path, "deberta-v2", **options)
    with pytest.raises(UserError, match=message):
        scorer.identity(EvalSettings(judge=folder, encoder=folder))


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json"])
def test_a_damaged_or_missing_file_is_named(tmp_path, file):
    chosen = EvalSettings(judge=write_tiny_encoder(tmp_path, "bert"))
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:100])
    with pytest.raises(UserError, match="damaged"):
        FaithfulnessScorer().score(ROWS, ["It shut."], chosen)
    (tmp_path / file).unlink()
    with pytest.raises(UserError, match=f"has no {file}"):
        FaithfulnessScorer().identity(chosen)


def test_a_missing_folder_names_its_setting(tiny):
    with pytest.raises(UserError, match=r"neither a folder.*eval\.judge"):
        FaithfulnessScorer().identity(replace(tiny, judge="./no/such/folder"))


def test_the_command_adds_metrics_to_a_finished_job(summexp, tiny):
    job = ("model=lead", "data.path=rows.jsonl")
    summexp(*job)
    summexp(*job, "eval.metrics=faithfulness,semantic", f"eval.judge={tiny.judge}", f"eval.encoder={tiny.encoder}")
    before, after = (
        json.loads(file.read_text().splitlines()[0]) for file in sorted(Path("outputs").rglob("predictions.jsonl"))
    )
    assert after.keys() - before.keys() == {"faithfulness", "least_supported", "unsupported_sentences", "semantic"}
