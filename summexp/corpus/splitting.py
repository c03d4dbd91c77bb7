"""Train, validation and test: fixed by content, disjoint, and the same for every seed and type filter."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, product
from operator import not_
from typing import Any

from summexp.corpus.copies import CopyIndex
from summexp.corpus.fingerprints import fingerprint
from summexp.corpus.rows import Row
from summexp.corpus.selection import canonical_key, select
from summexp.corpus.settings import as_list
from summexp.corpus.sketches import sketch
from summexp.errors import UserError

SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.05  # each, for validation and test

_REMEDIES = {
    "train": "Add rows, or mark some as train in a `split` column. task=evaluate needs no training rows.",
    "validation": "Add rows, or mark some as validation in a `split` column.",
    "test": "Add rows, or mark some as test in a `split` column. eval.split=validation scores the validation rows.",
}


@dataclass(frozen=True)
class Splits:
    """Each list is in an order fixed by content, and each row's `split` names the list that it is in."""

    train: list[Row]
    validation: list[Row]
    test: list[Row]
    set_aside: list[Row]  # would have leaked; their `split` is where they would have been

    def get(self, name: str, doc_type: Any = "all", limit: int | None = None) -> list[Row]:
        """`select` from one split. The result may be empty; only a type that no split has is an error."""
        everything = [*self.train, *self.validation, *self.test, *self.set_aside]
        return select(getattr(self, name), doc_type, limit, among=everything)

    def require(self, name: str, doc_type: Any = "all", limit: int | None = None) -> list[Row]:
        """`get`, for a split that the task cannot do without."""
        if rows := self.get(name, doc_type, limit):
            return rows
        of_type = f" of type {', '.join(as_list(doc_type))}" if getattr(self, name) else ""
        counts = ", ".join(f"{len(self.get(split, doc_type)):,} {split}" for split in SPLITS)
        if aside := len(self.get("set_aside", doc_type)):
            counts += (
                f", and {aside:,} set aside because their term, their document or a near duplicate is in another split"
            )
        raise UserError(
            f"There are no {name} rows{of_type}: the data has {counts}. Rows that name no split are divided 90/5/5 "
            f"by document, or by `term` if they have one, which can leave a small set without any. {_REMEDIES[name]}"
        )


@dataclass(slots=True)
class _Placed:
    row: Row
    document: bytes
    group: bytes  # the term's fingerprint, or without a term the document's
    split: str = ""

    @property
    def position(self) -> float:
        """Evenly spread from 0 to 1."""
        return int.from_bytes(self.group[:6]) / 2**48

    @property
    def rank(self) -> tuple[bool, int]:
        """Rows that name their split claim a document first, and then test comes before validation before train."""
        return not self.row.split, -SPLITS.index(self.split)


def split_rows(rows: Sequence[Row]) -> Splits:
    """Call it on all rows, before any filter.

    A row's side follows from that row alone, so other rows cannot move it. Where two sides then share a document,
    or one has a near copy of the other's, one of the rows is set aside instead.
    """
    placed = []
    for row in rows:
        document = fingerprint(row.document)
        placed.append(_Placed(row, document, fingerprint(row.term) if row.term else document))
    placed.sort(key=lambda item: canonical_key(item.row, item.document))
    given = {row.split for row in rows}
    carve = "test" in given and "validation" not in given
    for item in placed:
        item.split = _side(item, carve)
    kept, aside = _without_leaks(placed)
    if carve and all(item.split != "validation" for item in kept):
        _take_one_group(kept)
    kept, copies = _without_near_copies(kept)
    train, validation, test = (_rows([item for item in kept if item.split == name]) for name in SPLITS)
    return Splits(train, validation, test, _rows(aside + copies))


def _side(item: _Placed, carve: bool) -> str:
    if item.row.split and not (carve and item.row.split == "train"):
        return item.row.split
    if item.position < HELD_OUT_SHARE:
        return "validation"
    return "test" if not item.row.split and item.position < 2 * HELD_OUT_SHARE else "train"


def _without_leaks(placed: list[_Placed]) -> tuple[list[_Placed], list[_Placed]]:
    documents: dict[bytes, str] = {}
    groups: dict[bytes, set[str]] = {}
    leaking = set()
    for item in sorted(placed, key=lambda item: item.rank):
        term_is_elsewhere = not item.row.split and item.split not in groups.get(item.group, {item.split})
        if term_is_elsewhere or documents.setdefault(item.document, item.split) != item.split:
            leaking.add(id(item))
        elif item.row.split:
            groups.setdefault(item.group, set()).add(item.split)
    return [item for item in placed if id(item) not in leaking], [item for item in placed if id(item) in leaking]


def _without_near_copies(placed: list[_Placed]) -> tuple[list[_Placed], list[_Placed]]:
    """Only held-out rows are looked up, since every leak has one. A row that is set aside displaces no other."""
    index = CopyIndex(sketch(item.row.document for item in placed))
    # Rows that differ only in punctuation share a place in the index, and those of one rank share their fate.
    nodes = [(item.rank, place) for item, place in zip(placed, index.places.tolist(), strict=True)]
    ranks = defaultdict(set)
    for rank, place in nodes:
        ranks[place].add(rank)
    held_out = sorted({place for item, (_, place) in zip(placed, nodes, strict=True) if item.split != "train"})
    clashes = []
    for place, copies in zip(held_out, index.copies(index.sketches[held_out]), strict=True):
        for copy in copies:
            pairs = product(ranks[place], ranks[copy])
            clashes += [sorted([(own, place), (its, copy)]) for own, its in pairs if own[1] != its[1]]
    losers = set()
    for winner, loser in sorted(clashes):
        if winner not in losers:
            losers.add(loser)
    lost = [node in losers for node in nodes]
    return list(compress(placed, map(not_, lost))), list(compress(placed, lost))


def _take_one_group(kept: list[_Placed]) -> None:
    """A few dozen training rows may have none in the validation range. The nearest group then stands in."""
    train = [item for item in kept if item.split == "train"]
    group_of = {item.document: item.group for item in train}
    entangled = {
        group
        for item in train
        if group_of[item.document] != item.group
        for group in (item.group, group_of[item.document])
    }
    groups = {item.group for item in train}
    if len(groups) > 1 and (nearest := min(groups - entangled, default=None)):
        for item in train:
            if item.group == nearest:
                item.split = "validation"


def _rows(placed: list[_Placed]) -> list[Row]:
    return [item.row if item.row.split == item.split else replace(item.row, split=item.split) for item in placed]
