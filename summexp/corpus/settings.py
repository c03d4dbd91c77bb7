"""The `data` settings."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from summexp.errors import UserError
from summexp.limits import require_choice

HUB_PREFIX = "hf://"
STARTER = Path(__file__).parent / "starter"


def is_list(value: Any) -> bool:
    return not isinstance(value, str | int | float | os.PathLike | None)


def as_list(value: Any) -> list[str]:
    """A setting that takes nothing, one value or a list, as a list of texts."""
    if value is None:
        return []
    return [str(item) for item in value] if is_list(value) else [str(value)]


def local_path(value: str | Path) -> Path:
    # Path.expanduser raises on a name such as "~draft.csv"; this leaves it alone.
    return Path(os.path.expanduser(value))  # noqa: PTH111


def existing_path(value: str, setting: str) -> Path:
    path = local_path(value)
    if not os.path.exists(path) or not value:  # noqa: PTH110  (Path.exists raises on an overlong name)
        raise UserError(f"{setting}: there is no file or folder '{value}' (the working folder is {Path.cwd()}).")
    return path


@dataclass
class Columns:
    """Each is a name or a list of names. Unset, the usual names are looked for."""

    document: Any = None
    summary: Any = None


@dataclass
class DataSettings:
    path: Any = None  # a file, a folder, hf://owner/name, or a list of them; None is the starter set
    columns: Columns = field(default_factory=Columns)
    doc_type: Any = "${doc_type.name}"  # "all", a label or a list of labels
    encoding: str = "utf-8"
    summary_list: str = "auto"  # a list in a summary's cell is "references", or "sentences" of one summary
    max_train_rows: int | None = None

    def check(self) -> None:
        if self.path is not None and not as_list(self.path):
            raise UserError("data.path is an empty list. Name a file, or leave it out to use the starter set.")
        for location in as_list(self.path):
            if not location.startswith(HUB_PREFIX):
                existing_path(location, "data.path")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise UserError(
                f"data.encoding: '{self.encoding}' is not a text encoding. Usual ones are utf-8, cp1252 and utf-16."
            ) from None
        require_choice("data.summary_list", self.summary_list, ("auto", "references", "sentences"))
        if self.max_train_rows is not None and self.max_train_rows < 1:
            raise UserError(f"data.max_train_rows must be 1 or more (or null for all), not {self.max_train_rows}.")
