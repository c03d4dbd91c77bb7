"""Which columns hold the document and the summary."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from summexp.corpus.settings import Columns, as_list
from summexp.corpus.table import Table, column_key
from summexp.errors import UserError
from summexp.terminal import listing

ID_KEYS = ("id", "docid", "documentid", "uid")
DOC_TYPE_KEYS = ("doctype", "documenttype", "type")

_USUAL_NAMES = {
    "document": "article dialogue dialog text source content body input src doc documents transcript conversation "
    "report story",
    "summary": "highlights target abstract tldr output tgt summaries summ referencesummary",
}
# Alone, a "note" may be anybody's remark; beside a dialogue it is what the clinician wrote of it.
_SUMMARIES_OF_DIALOGUE = ("note", "sectiontext")
# These count only where no name above does. A chat's two sides come last of all.
_RARER_NAMES = {"document": "articles texts turns utterances messages conversations", "summary": "completion"}
_NUMBERED = re.compile(r"(.+?)\d{1,3}")


class ColumnError(UserError):
    """The table does not have, or does not clearly have, a column that is needed."""


@dataclass(frozen=True)
class Wanted:
    """The columns to look for. `roles` holds "document", and "summary" where one is needed."""

    chosen: Columns
    roles: tuple[str, ...] = ("document", "summary")
    extra: tuple[str, ...] = ()  # further columns, which only some tables need to have

    def could_use(self, name: str) -> bool:
        return bool(self.roles_among([name])) or column_key(name) in map(column_key, self.extra)

    def roles_among(self, names: Iterable[str]) -> int:
        """How many of document and summary these names could fill, which tells a header from a title."""
        keys = [column_key(name) for name in names if len(name) < 200]
        return sum(bool(self._candidates(role, keys)) for role in _USUAL_NAMES)

    def find(self, table: Table) -> list[list[str]]:
        """For each role, the keys of its columns."""
        found = [self._find(role, table) for role in self.roles]
        if len(found) == 2 and set(found[0]) & set(found[1]):
            raise ColumnError(
                f"{table.name}: the same column would be both document and summary. {_listing(table)} "
                "Set data.columns.document and data.columns.summary to different ones."
            )
        if scored := [name for name in self.extra if column_key(name) in found[-1]]:
            others = [key for key in found[-1] if key not in map(column_key, scored)]
            raise UserError(
                f"{table.name}: '{scored[0]}' is read as a reference, so it would be scored against itself. "
                f"Add 'data.columns.summary=[{','.join(others) or 'NAME'}]' to name the references for all jobs."
            )
        return found

    def require_extra(self, tables: Sequence[Table]) -> None:
        keys = {column_key(name) for table in tables for name in table.columns}
        if absent := [name for name in self.extra if column_key(name) not in keys]:
            raise UserError(f"{tables[0].name} has no column '{absent[0]}'. {_listing(tables[0])}")

    def summary_in(self, names: Iterable[str]) -> list[str]:
        """The keys of the summary's columns where a table need not have one; none if there is any doubt."""
        groups = self._candidates("summary", list(map(column_key, names)))
        return groups[0] if len(groups) == 1 else []

    def _names(self, role: str) -> list[str]:
        return as_list(getattr(self.chosen, role))

    def _candidates(self, role: str, keys: Sequence[str]) -> list[list[str]]:
        if names := self._names(role):
            groups = [_matching(column_key(name), keys) for name in names]
            return [[key for group in groups for key in group]] if all(groups) else []
        if own := _matching(role, keys):
            return [own]
        other = "summary" if role == "document" else "document"
        taken = {column_key(name) for name in self._names(other)}
        usual, rarer = (
            [group for name in table[role].split() if name not in taken and (group := _matching(name, keys))]
            for table in (_USUAL_NAMES, _RARER_NAMES)
        )
        if role == "summary":
            rarer += [[key] for key in _SUMMARIES_OF_DIALOGUE if key in keys and "dialogue" in keys]
            return usual or rarer or [[key] for key in keys if key.endswith(".assistant")]
        # A chat is the document as a whole only if its summary lies elsewhere.
        is_exchange = all(group[0].endswith(".assistant") for group in self._candidates("summary", keys))
        groups = usual or rarer
        return [[f"{group[0]}.user"] if is_exchange and f"{group[0]}.user" in keys else group for group in groups]

    def _may_be_origin(self, group: list[str], keys: list[str]) -> bool:
        """Without a `target`, `source` often says where a text is from, and an unknown column holds the text."""
        summaries = [key for found in self._candidates("summary", keys) for key in found]
        unknown = set(keys) - {*group, *summaries, *ID_KEYS, *DOC_TYPE_KEYS, "split"}
        return group == ["source"] and "target" not in keys and bool(unknown)

    def _find(self, role: str, table: Table) -> list[str]:
        keys = list(dict.fromkeys(column_key(name) for name in table.columns if name))
        groups = self._candidates(role, keys)
        # Numbered summaries are references, but "text1, text2" may as well be two documents as one in parts.
        if role == "document" and not self._names(role):
            groups = [[key] for group in groups for key in group]
        if len(groups) == 1 and (self._names(role) or not self._may_be_origin(groups[0], keys)):
            return groups[0]
        setting = f"data.columns.{role}"
        if names := self._names(role):
            absent = next(name for name in names if not _matching(column_key(name), keys))
            raise ColumnError(f"{table.name} has no column '{absent}' ({setting}). {_listing(table)}")
        if len(groups) > 1:
            options = " or ".join(_override(setting, _spelling(table, group[0])) for group in groups)
            raise UserError(f"{table.name}: more than one column could be the {role}. {_listing(table)} Add {options}.")
        raise ColumnError(
            f"{table.name} has no column that is clearly the {role}. {_listing(table)} Add {setting}=NAME, or "
            f"'{setting}=[NAME,NAME]' for several. If those are not names, add a header row."
        )


def spelled(table: Table, keys: Sequence[str]) -> str:
    """These columns' names, for a message."""
    return ", ".join(repr(_spelling(table, key)) for key in keys)


def _spelling(table: Table, key: str) -> str:
    return next(name for name in table.columns if column_key(name) == key)


def _matching(key: str, keys: Sequence[str]) -> list[str]:
    """The column of that name, or else its numbered series (summary1, summary2)."""
    if key in keys:
        return [key]
    series = [other for other in keys if (match := _NUMBERED.fullmatch(other)) and match[1] == key]
    return sorted(series, key=lambda other: int(other[len(key) :]))


def _override(setting: str, name: str) -> str:
    return shlex.quote(f"{setting}={name if re.fullmatch(r'[A-Za-z0-9_.]+', name) else column_key(name)}")


def _listing(table: Table) -> str:
    names = [repr(name if len(name) <= 40 else name[:40] + "...") for name in table.columns if name]
    return f"Its columns are {listing(names, 40)}."
