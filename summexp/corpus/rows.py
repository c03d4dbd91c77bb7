"""The unit of data that every other part passes around."""

from dataclasses import dataclass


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

    @property
    def references(self) -> tuple[str, ...]:
        """Every acceptable summary. Training uses the first."""
        return (self.summary, *self.other_summaries)
