"""Text files: the one place where bytes become text."""

import codecs
import io
import lzma
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from summexp.corpus.files import File
from summexp.corpus.settings import local_path
from summexp.errors import UserError

MAX_TEXT_CHARS = 20_000_000  # one cell or document; War and Peace has about 3 million
# These decode without complaint but wrongly: another encoding's byte-order mark, or the zeros of UTF-16.
_OTHER_ENCODING = re.compile("ï»¿|ÿþ|þÿ|.?\0")
_BAD_BYTE = re.compile("[\udc80-\udcff]")  # as the error handler "surrogateescape" decodes one
_DATA_REMEDY = "save it as UTF-8 or set data.encoding to that one (such as utf-16, or cp1252 from Western Windows)."


def stream_lines(file: File, max_chars: int = MAX_TEXT_CHARS, remedy: str = _DATA_REMEDY) -> Iterator[str]:
    """The lines with their endings, without a byte-order mark."""
    codec = "utf-8-sig" if codecs.lookup(file.encoding).name == "utf-8" else file.encoding
    try:
        with file.open() as raw, io.TextIOWrapper(raw, codec, "surrogateescape", newline="") as text:
            for number, line in enumerate(iter(lambda: text.readline(max_chars + 1), ""), 1):
                if len(line) > max_chars:
                    raise UserError(
                        f"{file.name}, line {number} is over the limit of {max_chars:,} characters. Divide it."
                    )
                if number == 1 and (_OTHER_ENCODING.match(line) or line.startswith(("\udcff", "\udcfe"))):
                    raise UnicodeError
                if not line.isascii() and (bad := _BAD_BYTE.search(line)):
                    before = line[max(bad.start() - 30, 0) : bad.start()]
                    raise UserError(
                        f"{file.name}, line {number} is not {file.encoding} text: it has the byte "
                        f"0x{ord(bad[0]) & 255:02X} after {before!r}. Type that character again. "
                        f"Only if the whole file has another encoding, {remedy}"
                    )
                yield line
    except UnicodeError:
        raise UserError(f"{file.name} is not {file.encoding} text. It has another encoding, so {remedy}") from None
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read {file.name}: {cause}. Check that it is whole and that you may read it.") from None


def read_text(file: File, max_chars: int = MAX_TEXT_CHARS) -> str:
    text = io.StringIO(newline="")
    for line in stream_lines(file, max_chars):
        if text.write(line) and text.tell() > max_chars:
            raise UserError(f"{file.name} is over the limit of {max_chars:,} characters. Divide it.")
    return text.getvalue()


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
    lines = stream_lines(File(str(path), Path(path), lambda: local_path(path).open("rb")), remedy="save it as UTF-8.")
    return [item for line in lines if (item := " ".join(unicodedata.normalize("NFC", tidy(line)).split()))]
