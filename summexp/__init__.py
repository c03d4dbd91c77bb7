"""Build a summarization dataset, fine-tune small models on it and compare them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from summexp.analysis.pairwise import compare
    from summexp.api import load

__all__ = ["compare", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command starts fast.
    if name == "compare":
        from summexp.analysis.pairwise import compare

        return compare
    if name == "load":
        from summexp.api import load

        return load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
