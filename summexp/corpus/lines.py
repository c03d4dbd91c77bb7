"""Text files: the one place where bytes become text."""

import codecs
import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from summexp.corpus.settings import local_path
from summexp.errors import UserError

MAX_TEXT_CHARS = 20_000_000  # one cell or document; War and Peace has about 3 million
# These decode without complaint but wrongly: another encoding's byte-order mark, or the zeros of UTF-16.
_OTHER_ENCODING = re.compile("ï»¿|ÿþ|þÿ|.?\0")
_DATA_REMEDY = "Save it as UTF-8, or set data.encoding to the one it has: utf-8, cp1252 (Western Windows), utf-16."


def stream_lines(
    path: Path | None, encoding: str, max_chars: int = MAX_TEXT_CHARS, remedy: str = _DATA_REMEDY
) -> Iterator[str]:
    """The lines of a file (None is standard input) with their endings, without a byte-order mark."""
    name = path or "Standard input"
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with open(path or sys.stdin.fileno(), encoding=codec, newline="", closefd=path is not None) as file:
            for number, line in enumerate(iter(lambda: file.readline(max_chars + 1), ""), 1):
                if len(line) > max_chars:
                    raise UserError(f"{name}, line {number} is over the limit of {max_chars:,} characters. Divide it.")
                if number == 1 and _OTHER_ENCODING.match(line):
                    raise UnicodeError
                yield line
    except UnicodeError:
        raise UserError(f"{name} is not {encoding} text. {remedy}") from None
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error.strerror}. Check the path and its permissions.") from None


def read_text(path: Path | None, encoding: str, max_chars: int = MAX_TEXT_CHARS) -> str:
    lines, size = [], 0
    for line in stream_lines(path, encoding, max_chars):
        lines.append(line)
        if (size := size + len(line)) > max_chars:
            raise UserError(f"{path or 'Standard input'} is over the limit of {max_chars:,} characters. Divide it.")
    return "".join(lines)


def tidy(text: str) -> str:
    """Text without what depends on how it was saved: line endings, stray marks and space at either end."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        text = text.replace("\0", "")
    if not text.isascii():
        # JSON can hold half of an emoji, which no tokenizer or file accepts.
        text = text.replace("\ufeff", "").encode(errors="replace").decode()
    return text.strip()


def read_lines(path: str | Path) -> list[str]:
    """A user's list, one item a line. Blank lines are left out, and items that look the same are the same."""
    lines = stream_lines(local_path(path), "utf-8", remedy="Save it as UTF-8.")
    return [item for line in lines if (item := " ".join(unicodedata.normalize("NFC", tidy(line)).split()))]
