"""The unit of data that every other part passes around."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Row:
    id: str
    document: str
    summary: str
    doc_type: str = ""
    prompt: str = ""
    category: str = ""
    term: str = ""
    split: str = ""  # train, validation, test, or empty when the data does not say
    other_summaries: tuple[str, ...] = ()
    # Neither of these counts towards equality, digests or splits.
    extra: Mapping[str, str] = field(default_factory=dict, compare=False)  # the `extra_columns` that were asked for
    place: str = field(default="", compare=False)  # such as "notes.csv, line 7"

    @property
    def references(self) -> tuple[str, ...]:
        """Every acceptable summary. Training uses the first."""
        return (self.summary, *self.other_summaries)
