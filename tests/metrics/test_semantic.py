import pytest

from summexp.corpus.rows import Row
from summexp.metrics.scorers import SemanticScorer
from summexp.metrics.semantic import Embedder, open_embedder
from summexp.metrics.settings import EvalSettings
from tests.metrics.tiny_encoders import EMBEDDED_TOKENS, write_tiny_encoder

# From sentence-transformers 6.3 with all-MiniLM-L6-v2.
PUBLISHED = [
    ("The bridge closed in March.", "The bridge was shut in early spring.", 0.83447),
    ("The bridge closed in March.", "The bridge did not close in March.", 0.83547),
    ("The bridge closed in March.", "Anna lends Ben $20.", 0.08735),
    ("Café prices rose 3.5% — again!", "Coffee got dearer.", 0.32519),
]


@pytest.fixture(scope="module", params=["mean", "cls"])
def embedder(request, tmp_path_factory):
    return Embedder(open_embedder(write_tiny_encoder(tmp_path_factory.mktemp("encoder"), "bert", request.param)))


def test_the_nearest_reference_counts(embedder):
    assert embedder.similarity("Cats sleep.", ["Dogs bark."]) < 0.999
    assert embedder.similarity("Cats sleep.", ["Dogs bark.", "Cats sleep.", ""]) == pytest.approx(1)


def test_an_empty_summary_scores_zero(embedder):
    assert embedder.similarity(" ", ["Cats sleep."]) == 0


def test_the_end_of_a_long_text_counts(embedder):
    opening = "a " * EMBEDDED_TOKENS
    assert embedder.similarity(opening + "cats sleep " * 20, [opening + "1234 5678 " * 20]) < 0.999


@pytest.mark.slow
def test_values_equal_sentence_transformers_and_another_script_is_warned_of(caplog):
    cases = [*PUBLISHED, ("Кошка спит.", "Кошка спит.", 1)]
    rows = [Row("a", "text", reference) for reference, _, _ in cases]
    scores = SemanticScorer().score(rows, [summary for _, summary, _ in cases], EvalSettings())
    assert [each["semantic"] for each in scores] == pytest.approx([value for _, _, value in cases], abs=1e-4)
    assert "1 of 5 summaries are not in the Latin alphabet" in caplog.text
