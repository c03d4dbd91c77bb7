"""The small JSON files in a model's folder."""

import json
from pathlib import Path
from typing import Any

from summexp.errors import UserError


def read_json(path: Path, optional: bool = False) -> dict[str, Any]:
    if optional and not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {path} ({error}). Restore the file, or choose another model.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} does not hold a JSON object. Restore the file, or choose another model.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    # The old file may be a link to another model's, which must stay as it is.
    path.unlink(missing_ok=True)
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
