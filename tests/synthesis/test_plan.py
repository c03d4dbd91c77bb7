"""Settings, document types, the mix of rows and the prompts."""

import math
from collections import Counter
from dataclasses import replace
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.config import CONF_DIR
from summexp.errors import UserError
from summexp.synthesis.estimate import estimate
from summexp.synthesis.plan import make_plan, read_doc_types, take_turns
from summexp.synthesis.prompts import Patterns
from summexp.synthesis.settings import CategorySettings, DocTypeSettings, GenerateSettings, TeacherSettings
from tests.synthesis.conftest import NOTES
from tests.synthesis.standin import StandIn

EVERY_TYPE = DocTypeSettings()


def test_the_built_in_types_have_the_studys_mix_and_distinct_prompts():
    plan = make_plan(EVERY_TYPE, GenerateSettings(rows=11_834), [CONF_DIR])
    assert len(plan.doc_types) == 13
    assert Counter(plan.order) == {name: doc_type.share for name, doc_type in plan.doc_types.items()}
    for doc_type in plan.doc_types.values():
        for name, category in doc_type.categories.items():
            patterns = Patterns(doc_type, name)
            texts = {prompt.text for prompt in patterns.fill("a {term}", 0)}
            assert len(category.patterns) >= 3
            assert len(texts) == patterns.count >= 10
            assert all(text.count("{") == 1 for text in texts)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 3000), min_size=1, max_size=13), st.integers(1, 500))
def test_any_number_of_rows_follows_the_shares(shares, rows):
    named = {str(place): share for place, share in enumerate(shares)}
    counts = Counter(islice(take_turns(named, dict.fromkeys(named, math.inf)), rows))
    assert counts.total() == rows
    for name, share in named.items():
        fraction = share / sum(shares)
        assert abs(counts[name] - rows * fraction) <= 0.5 + fraction * len(shares) / 2


def test_the_estimate_matches_a_run_without_rejections(make):
    options = GenerateSettings(rows=90, terms_per_request=5)
    expected = estimate(make_plan(NOTES, options, []), options)
    with StandIn() as server:
        usage = make(server, 90).usage
    assert expected.requests == usage.requests
    assert expected.input_tokens + expected.output_tokens == pytest.approx(usage.tokens, rel=0.15)


def test_own_terms_replace_the_teachers(make, tmp_path):
    (tmp_path / "terms.txt").write_bytes("\ufeffattic\r\n\r\n café \r\nattic\r\n".encode())
    with StandIn() as server:
        result = make(server, 6, terms_file=str(tmp_path / "terms.txt"), categories=["home"])
    assert Counter((row.category, row.term) for row in result.rows) == {("home", "attic"): 3, ("home", "café"): 3}
    assert server.count("terms") == 0


def test_own_prompts_set_the_rows_unless_more_are_asked_for(tmp_path):
    (tmp_path / "prompts.txt").write_text("Write {this}.\nWrite that.\n")
    options = GenerateSettings(prompts_file=str(tmp_path / "prompts.txt"))
    assert make_plan(EVERY_TYPE, options, []).order == ["custom"] * 2
    with pytest.raises(UserError, match="only 2 distinct prompts"):
        make_plan(EVERY_TYPE, replace(options, rows=3), [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("categories: {a: {prompts: [b]}}", "no name"),
        ("name: x\ncategoris: {}", "categoris"),
        ("name: x\ncategories: {a: {terms: [b], patterns: ['{term} {size}']}}", "{size}"),
        ("name: x\ncategories: {a: {terms: [b], patterns: [c]}}", "without {term}"),
        ("name: x\ncategories:\n  a:\n    prompts:\n      - Write this: a note", "in quotes"),
        ("name: x\nslots: {a: [' ']}\ncategories: {a: {terms: [b], patterns: ['{term} {a}']}}", "no values"),
        ("name: [x", "x.yaml"),
        ("- x", "x.yaml"),
    ],
)
def test_a_faulty_type_file_is_explained(tmp_path, content, cause):
    (tmp_path / "doc_type").mkdir()
    (tmp_path / "doc_type/x.yaml").write_text(content)
    with pytest.raises(UserError) as error:
        read_doc_types([tmp_path])
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (TeacherSettings(model=""), "teacher.model"),
        (TeacherSettings(model="m", rpm=-1), "teacher.rpm"),
        (TeacherSettings(model="m", thinking="lots"), "teacher.thinking"),
        (TeacherSettings(model="m", base_url="localhost:8080"), "not an address"),
        (TeacherSettings(model="m", base_url="http://me:secret@localhost"), "credentials"),
        (TeacherSettings(model="m", base_url="http://localhost/?key=secret"), "credentials"),
        (TeacherSettings("openai_compatible", "m"), "teacher.base_url"),
        (GenerateSettings(rows=0), "generate.rows"),
        (GenerateSettings(summary_ratio=19), "generate.summary_ratio"),
        (GenerateSettings(terms_file="missing.txt"), "generate.terms_file"),
        (replace(NOTES, categories={"a": CategorySettings()}), "makes no prompts"),
    ],
)
def test_faulty_settings_are_named_and_secrets_are_not(faulty, cause):
    with pytest.raises(UserError, match=cause) as error:
        faulty.check()
    assert "secret" not in str(error.value)
