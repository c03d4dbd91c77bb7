import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summexp.corpus.rows import Row
from summexp.corpus.selection import digest, doc_types, select
from summexp.corpus.splitting import SPLITS, split_rows
from summexp.corpus.trained_on import TrainedOn
from summexp.errors import UserError
from tests.corpus.helpers import letter, numbered_rows, prose

# Few documents and terms, so that they collide.
TANGLED = st.lists(
    st.tuples(st.integers(0, 40), st.sampled_from(["", *map(str, range(30))]), st.sampled_from(["", "", *SPLITS])),
    max_size=80,
).map(lambda specs: [Row(f"r{n}", f"Text {d}", "s", term=t, split=s) for n, (d, t, s) in enumerate(specs)])


def sides(rows):
    splits = split_rows(rows)
    return {row.id: name for name in SPLITS for row in getattr(splits, name)}


def test_the_hash_is_fixed_and_divides_90_5_5():
    splits = split_rows(numbered_rows(4000))
    assert [len(getattr(splits, name)) for name in SPLITS] == [3643, 162, 195]  # any change moves users' rows
    assert abs(len(splits.test) - 200) < 45 and abs(len(splits.validation) - 200) < 45


@settings(derandomize=True, deadline=None, max_examples=150)
@given(TANGLED, st.randoms(use_true_random=False))
def test_nothing_leaks_nothing_is_lost_and_order_does_not_matter(rows, rng):
    splits = split_rows(rows)
    kept = [row for name in SPLITS for row in getattr(splits, name)]
    assert sorted(row.id for row in kept + splits.set_aside) == sorted(row.id for row in rows)
    assert len({(row.document, row.split) for row in kept}) == len({row.document for row in kept})
    labels = {row.id: row.split for row in rows}
    for row in kept:
        assert labels[row.id] in ("", row.split) or (labels[row.id], row.split) == ("train", "validation")
    hashed = [row for row in kept if row.term and not labels[row.id]]
    assert len({(row.term, row.split) for row in hashed}) == len({row.term for row in hashed})
    assert split_rows(rng.sample(rows, len(rows))) == splits


@settings(derandomize=True, deadline=None, max_examples=150)
@given(TANGLED, st.integers(0, 80))
def test_adding_rows_never_moves_a_row(rows, cut):
    rows = [Row("held", "Held out", "s", split="validation"), *rows]
    before, after = sides(rows[: cut + 1]), sides(rows)
    assert all(after.get(name, side) == side for name, side in before.items())


def test_a_term_or_a_retyped_document_stays_on_one_side():
    rows = [replace(row, term=f"{'Term' if n % 2 else 'term'} {n // 4}") for n, row in enumerate(numbered_rows(800))]
    placed = sides(rows)
    assert set(placed.values()) == set(SPLITS)
    assert all(placed[f"r{n}"] == placed[f"r{n // 4 * 4}"] for n in range(800))
    plain = numbered_rows(300)
    assert sides([replace(row, document=row.document.upper().replace(" ", "\n ")) for row in plain]) == sides(plain)


def test_a_shared_document_stays_in_the_most_held_out_split():
    splits = split_rows(
        [Row(name, "Same  text" if name == "test" else "same text", "s", split=name) for name in SPLITS]
    )
    assert [row.id for row in splits.test] == ["test"]
    assert {row.id for row in splits.set_aside} == {"train", "validation"}


def test_an_unmarked_row_yields_to_a_marked_row_of_its_term():
    unmarked = Row("unmarked", "a", "s", term="knee")
    assert sides([unmarked]) == {"unmarked": "train"}
    assert sides([unmarked, Row("marked", "b", "s", term="Knee", split="test")]) == {"marked": "test"}


@pytest.mark.parametrize("count", [2, 5, 1000])
def test_validation_is_taken_from_train_when_only_train_and_test_are_given(count):
    splits = split_rows(numbered_rows(count, split="train") + numbered_rows(3, count, split="test"))
    assert len(splits.test) == 3 and len(splits.train) + len(splits.validation) == count
    assert 1 <= len(splits.validation) <= max(1, count * 0.07)


def test_a_missing_split_is_explained():
    splits = split_rows(numbered_rows(4, split="train", doc_type="memo") + numbered_rows(1, 4, split="validation"))
    assert len(splits.require("train", "Memo", limit=3)) == 3
    assert splits.get("validation", "memo") == []
    with pytest.raises(UserError, match=r"no test rows: the data has 4 train, 1 validation, 0 test.*`split` column"):
        splits.require("test")
    with pytest.raises(UserError, match="no validation rows of type memo"):
        splits.require("validation", "memo")


def test_labels_match_loosely_and_an_unknown_one_lists_those_present():
    rows = numbered_rows(2, doc_type="Job description") + numbered_rows(3, 2, doc_type="2024") + numbered_rows(1, 5)
    assert doc_types(rows) == ["2024", "Job description"]
    assert [len(select(rows, kind)) for kind in ("ALL", "job_description", 2024, [2024, "JOB DESCRIPTION"])] == [
        6,
        2,
        3,
        5,
    ]
    with pytest.raises(UserError, match=r"'chat'.*2024, Job description"):
        select(rows, ["2024", "chat"])
    with pytest.raises(UserError, match="no doc_type labels"):
        select(rows[-1:], "chat")


def test_a_limit_is_stable_nested_and_spread_over_types():
    rows = numbered_rows(90, doc_type="many") + numbered_rows(10, 90, doc_type="few")
    chosen = select(rows, "all", 12)
    assert [row.doc_type for row in chosen] == ["many"] * 6 + ["few"] * 6
    assert set(select(random.Random(0).sample(rows, 100), "all", 12)) == set(chosen) < set(select(rows, "all", 50))


def test_the_digest_covers_every_field_and_ignores_order():
    rows = numbered_rows(3)
    names = ("id", "document", "summary", "doc_type", "prompt", "category", "term", "split")
    changed = [replace(rows[-1], **{name: "x"}) for name in names] + [replace(rows[-1], other_summaries=("x",))]
    assert len({digest([*rows[:-1], last]) for last in [rows[-1], *changed]}) == 10
    assert digest(rows[::-1]) == digest(rows)


@pytest.mark.parametrize("text", [letter, lambda n: prose(n, 60)])
@pytest.mark.parametrize("edit", [lambda text: text + "!", lambda text: "Hello, " + text], ids=["mark", "word"])
def test_no_held_out_row_has_a_near_copy_in_another_split(text, edit):
    rows = [Row(str(n), document, "s") for n in range(300) for document in (text(n), edit(text(n)))]
    splits = split_rows(rows)
    kept = {(row.id, name) for name in SPLITS for row in getattr(splits, name)}
    assert len(kept) == len({number for number, _ in kept}) == 300
    assert len(splits.test) > 15 and 30 < len(splits.set_aside) < 90
    assert split_rows(rows[::-1]) == splits
    assert not any(TrainedOn.of(row.document for row in splits.train).seen([row.document for row in splits.test]))


@pytest.mark.parametrize("text", [letter, "Sample {} came in on day 3 and was looked at twice before signing.".format])
def test_letters_of_one_form_are_all_kept(text):
    assert split_rows([Row(str(n), text(n), "s") for n in range(1000)]).set_aside == []
