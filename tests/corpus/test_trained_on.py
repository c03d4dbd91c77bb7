import hashlib
import random

import numpy as np
import pytest

from summexp.corpus.fingerprints import fingerprint
from summexp.corpus.sketches import sketch
from summexp.corpus.trained_on import TrainedOn
from summexp.errors import UserError
from tests.corpus.helpers import letter, prose

SHORT = "Dear Zoë, the ferry to Quillmere won't run on 3 May, so please take the early bus instead."
EDITS = {
    "punctuation": lambda text: text.replace(",", "").replace("'", "’") + "!",
    "case": str.upper,
    "typo": lambda text: text.replace(" the ", " teh ", 1),
    "added word": lambda text: text.replace(" the ", " the usual ", 1),
    "added line": lambda text: text + "\nSent from my phone at 9.",
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_document_is_still_seen(edit):
    documents = [SHORT, letter(5), *(f"{prose(n, 40 * n)} of the day, {prose(-n - 50, 9)}" for n in range(1, 30))]
    trained_on = TrainedOn.of([*documents, *map(letter, range(40))])
    assert trained_on.seen(list(map(EDITS[edit], documents))) == [True] * len(documents)


def test_other_documents_are_not_seen():
    chinese = "".join(chr(0x4E00 + n * 7) for n in range(60))
    trained_on = TrainedOn.of([*map(prose, range(50)), prose(50, 5000), "", "yes", "👍", chinese])
    half = " ".join(prose(50, 5000).split()[:2500]) + " " + prose(51, 2500)
    assert not any(trained_on.seen([*map(prose, range(60, 110)), half, "no", "👎", chinese[::-1]]))
    assert all(trained_on.seen(["", "Yes!", "👍", chinese[:20] + chinese[21:] + "。"]))


@pytest.mark.parametrize(
    "form",
    [
        letter,
        lambda n: f"Invoice {n}. {prose(0)}",
        lambda n: f"please send w{n % 20} and w{n // 20 + 20} {prose(0, 20)}",
    ],
)
@pytest.mark.parametrize("count", [12, 400])
def test_other_letters_of_a_form_are_not_seen(form, count):
    letters = random.Random(0).sample(list(map(form, range(count))), count)
    assert not any(TrainedOn.of(letters[::2]).seen(letters[1::2]))


def test_two_letters_alone_differ_by_their_numbers_and_names():
    """With no third letter to show the form, a pair that differs in two facts is missed when they share a bin."""
    seen = [mark for n in range(30) for mark in TrainedOn.of([letter(n)]).seen(list(map(letter, range(n))))]
    assert sum(seen) < len(seen) / 20


def test_versions_of_one_document_are_not_taken_for_a_form():
    versions = [prose(0).replace(f" {word} ", " typo ") for word in prose(0).split()[10:70:10]]
    assert TrainedOn.of(versions[1:]).seen(versions[:1]) == [True]


def test_a_union_is_stored_and_read(tmp_path):
    assert len(TrainedOn.read(tmp_path)) == 0 and TrainedOn().seen(["a"]) == [False]
    old = TrainedOn.from_exact([fingerprint("Old text").hex(), ""])
    path = (TrainedOn.of([SHORT, prose(1)]) | TrainedOn.of([prose(1)]) | old).write(tmp_path)
    stored = TrainedOn.read(tmp_path)
    assert len(stored) == 3
    assert stored.seen(["old  TEXT", SHORT + " Thanks.", prose(1), prose(2)]) == [True, True, True, False]
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(UserError, match="damaged"):
        TrainedOn.read(tmp_path)
    np.savez(path, version=2)
    with pytest.raises(UserError, match="later summexp"):
        TrainedOn.read(tmp_path)


def test_sketches_never_change():
    """Exported models hold them."""
    sketches = sketch([SHORT, "Паром закрыт до весны. 渡船停运", "", letter(3)])
    assert hashlib.sha256(sketches.tobytes()).hexdigest()[:16] == "6a5d94e07bca400f"
