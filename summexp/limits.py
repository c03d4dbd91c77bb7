"""Checks of one setting's value, worded alike for every section."""

import math
from collections.abc import Collection

from summexp.errors import UserError


def require_range(setting: str, value: float | None, low: float, high: float = math.inf) -> None:
    """An optional setting that is unset passes."""
    if value is not None and not (low <= value <= high and value != math.inf):
        allowed = f"from {low:,} up" if high == math.inf else f"from {low:,} to {high:,}"
        raise UserError(f"{setting} is {value}. Set it to a finite number {allowed}.")


def require_choice(setting: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(f"{setting} is {value!r}. Set it to one of: {', '.join(choices)}.")
