"""Which columns hold the document and the summary."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from summexp.corpus.settings import Columns, as_list
from summexp.corpus.table import Table, column_key
from summexp.errors import UserError

ID_KEYS = ("id", "docid", "documentid", "uid")
DOC_TYPE_KEYS = ("doctype", "documenttype", "type")

_USUAL_NAMES = {
    "document": "article dialogue dialog text source content body input src doc documents transcript conversation "
    "report story",
    "summary": "highlights target abstract tldr output tgt summaries summ referencesummary",
}
# Alone, a "note" may be anybody's remark; beside a dialogue it is what the clinician wrote of it.
_SUMMARIES_OF_DIALOGUE = ("note", "sectiontext")
_NUMBERED = re.compile(r"(.+?)\d{1,3}")
_LISTED = 40


class ColumnError(UserError):
    """The table does not have, or does not clearly have, a column that is needed."""


@dataclass(frozen=True)
class Wanted:
    """The columns to look for. `roles` holds "document", and "summary" where one is needed."""

    chosen: Columns
    roles: tuple[str, ...] = ("document", "summary")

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
        return found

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
        usual = _USUAL_NAMES[role].split()
        groups = [group for name in usual if name not in taken and (group := _matching(name, keys))]
        if not groups and role == "summary" and "dialogue" in keys:
            return [[key] for key in _SUMMARIES_OF_DIALOGUE if key in keys]
        return groups

    def _may_be_origin(self, group: list[str], keys: list[str]) -> bool:
        """Without a `target`, `source` often says where a text is from, and an unknown column holds the text."""
        summaries = [key for found in self._candidates("summary", keys) for key in found]
        unknown = set(keys) - {*group, *summaries, *ID_KEYS, *DOC_TYPE_KEYS, "split"}
        return group == ["source"] and "target" not in keys and bool(unknown)

    def _find(self, role: str, table: Table) -> list[str]:
        spelled = {column_key(name): name for name in table.columns if name}
        groups = self._candidates(role, list(spelled))
        # Numbered summaries are references, but "text1, text2" may as well be two documents as one in parts.
        if role == "document" and not self._names(role):
            groups = [[key] for group in groups for key in group]
        if len(groups) == 1 and (self._names(role) or not self._may_be_origin(groups[0], list(spelled))):
            return groups[0]
        setting = f"data.columns.{role}"
        if names := self._names(role):
            absent = next(name for name in names if not _matching(column_key(name), list(spelled)))
            raise ColumnError(f"{table.name} has no column '{absent}' ({setting}). {_listing(table)}")
        if len(groups) > 1:
            options = " or ".join(_override(setting, spelled[group[0]]) for group in groups)
            raise UserError(f"{table.name}: more than one column could be the {role}. {_listing(table)} Add {options}.")
        raise ColumnError(
            f"{table.name} has no column that is clearly the {role}. {_listing(table)} Add {setting}=NAME, or "
            f"'{setting}=[NAME,NAME]' for several. If those are not names, add a header row."
        )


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
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return f"Its columns are {', '.join(names[:_LISTED])}{more}."
