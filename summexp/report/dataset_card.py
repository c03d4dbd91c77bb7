"""A dataset's statistics as `stats.json` and a page."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from summexp.corpus.settings import local_path
from summexp.corpus.writing import atomic_write
from summexp.report.page import render

STATS_FILE = "stats.json"
PAGE_FILE = "dataset.html"


def write_card(stats: dict[str, Any], folder: str | Path, provenance: dict[str, Any] | None = None) -> Path:
    """Write what `describe` returned, and return the page's path. `provenance` may hold any nested values."""
    folder = local_path(folder)
    page = render(
        "dataset.html",
        stats=stats,
        provenance={name: list(_entries(value)) for name, value in (provenance or {}).items()},
    )
    with atomic_write(folder / STATS_FILE) as file:
        stored = {**stats, "provenance": provenance} if provenance else stats
        file.write(json.dumps(stored, indent=2, ensure_ascii=False, default=str) + "\n")
    with atomic_write(folder / PAGE_FILE) as file:
        file.write(page)
    return folder / PAGE_FILE


def stored_provenance(folder: Path) -> dict[str, Any] | None:
    """What an earlier card in the folder says of how the data was made, which a new one must not wipe out."""
    with suppress(OSError, ValueError, AttributeError):
        return json.loads((folder / STATS_FILE).read_bytes()).get("provenance")
    return None


def _entries(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _entries(inner, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list | tuple):
        yield name, ", ".join(map(str, value))
    else:
        yield name, "none" if value is None else str(value)
