"""The table that `task=label` writes: the user's own, with a summary in each row."""

from collections.abc import Mapping, Sequence

from summexp.corpus.documents import Document
from summexp.corpus.lines import tidy
from summexp.corpus.split_names import SPLIT_NAMES
from summexp.corpus.table import column_key
from summexp.synthesis.lengths import count_words


def summary_column(documents: Sequence[Document]) -> str | None:
    """The name of the column that the rows' own summaries were read from, if it holds them as plain text."""
    cells = ((name, cell, document.summary) for document in documents for name, cell in document.columns.items())
    return next((name for name, cell, summary in cells if summary and tidy(cell) == summary), None)


def holds_classes(documents: Sequence[Document]) -> bool:
    """Whether a column such as `target` was taken for summaries, though it has only numbers or single words."""
    is_named_so = column_key(summary_column(documents) or "") == "summary"
    return not is_named_so and all(count_words(document.summary) < 2 for document in documents)


def labelled_table(
    documents: Sequence[Document], summaries: Mapping[str, str], keep_summaries: bool
) -> tuple[list[str], list[list[str]]]:
    """The columns and rows. `summaries` are the teacher's, by document, and a row without any has an empty cell."""
    kept = [document.summary if keep_summaries else "" for document in documents]
    first = {"id": [document.id for document in documents], "document": [document.text for document in documents]}
    held = {**first, "summary": kept}
    names = list(dict.fromkeys(name for document in documents for name in document.columns))
    others: dict[str, list[str]] = {}
    for name in names:
        cells = [document.columns.get(name, "") for document in documents]
        same = held.get(column_key(name), held["document"])
        if all(tidy(cell) in ("", own) for cell, own in zip(cells, same, strict=True)) and (
            column_key(name) in held or any(cells)
        ):
            continue
        # Training would refuse a `split` column that means something else.
        is_other_split = column_key(name) == "split" and not {*map(column_key, cells)} <= {"", *SPLIT_NAMES}
        title = f"original_{name}" if column_key(name) in held or is_other_split else name
        while title in others or (title != name and title in names):
            title = f"original_{title}"
        others[title] = cells
    # A split that only the files' names gave would be lost in one file.
    if any(document.split for document in documents):
        title = next((name for name in others if column_key(name) == "split"), "split")
        given = others.get(title, [""] * len(documents))
        others[title] = [cell.strip() or document.split for cell, document in zip(given, documents, strict=True)]
    last = [own or summaries.get(document.text, "") for own, document in zip(kept, documents, strict=True)]
    table = {**first, **others, "summary": last}
    return list(table), [list(row) for row in zip(*table.values(), strict=True)]
