import random

import openpyxl

from summexp.corpus.reading import read_corpus
from summexp.corpus.rows import Row
from summexp.corpus.settings import Columns, DataSettings


def read(path, document=None, summary=None, **settings):
    location = [str(item) for item in path] if isinstance(path, list) else str(path)
    return read_corpus(DataSettings(location, Columns(document, summary), **settings))


def saved(folder, name, text, encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def pairs(corpus):
    return [(row.document, row.summary) for row in corpus.rows]


def numbered_rows(count, start=0, **fields):
    return [Row(f"r{n}", f"Document {n}.", f"Summary {n}.", **fields) for n in range(start, start + count)]


def prose(seed, length=200):
    rng = random.Random(seed)
    return " ".join(f"w{rng.randrange(5000)}" for _ in range(length))


def letter(n):
    """Letters of one form."""
    place, name = ("ferry", "mill", "school", "harbour")[n % 4], ("Odile", "Rafiq", "Piet")[n % 3]
    return (
        f"The {place} in Quillmere closes on day {n + 1}. {name} Varnholt will lead the repairs. "
        f"It reopens after {n + 2} weeks. Residents of lane {n} were told by letter."
    )


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
