"""The data of a process's jobs, read and split once for as long as its files stay the same."""

from collections.abc import Sequence
from dataclasses import dataclass

from summexp.corpus.reading import read_corpus
from summexp.corpus.selection import digest
from summexp.corpus.settings import HUB_PREFIX, DataSettings, as_list, existing_path
from summexp.corpus.sources import tables_in
from summexp.corpus.splitting import Splits, split_rows


@dataclass(frozen=True)
class Dataset:
    """Shared between jobs, so take rows with `splits.get` or `splits.require`, which give new lists."""

    splits: Splits
    digest: str
    skipped: int


_kept: dict[str, Dataset] = {}


def load_dataset(settings: DataSettings, extra_columns: Sequence[str] = ()) -> Dataset:
    """Each row's `extra` holds its text in each of `extra_columns`, under the name given here; it may be empty."""
    settings.check()
    key = repr((settings.path, settings.columns, settings.encoding, tuple(extra_columns), _file_states(settings)))
    if key not in _kept:
        _kept.clear()  # a corpus may take gigabytes, which training needs
        corpus = read_corpus(settings, extra_columns)
        _kept[key] = Dataset(split_rows(corpus.rows), digest(corpus.rows), sum(corpus.skipped.values()))
    return _kept[key]


def _file_states(settings: DataSettings) -> list[tuple[object, ...]]:
    """The change time also shows an edit that kept the size and put the modification time back."""
    paths = [existing_path(place, "data.path") for place in as_list(settings.path) if not place.startswith(HUB_PREFIX)]
    files = [file for path in paths for file in (tables_in(path) if path.is_dir() else [path])]
    found = ((file, file.stat()) for file in files if file.exists())
    return [(file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in found]
