"""When two texts count as exactly the same. `copies.py` finds those that are nearly so."""

import hashlib
import unicodedata


def folded_words(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text).casefold().split()


def fingerprint(text: str) -> bytes:
    """Equal for texts that differ only in case and spacing. Splits derive from it, so it must never change."""
    return hashlib.sha256(" ".join(folded_words(text)).encode(errors="replace")).digest()[:16]
