"""The data of a process's jobs, read and split once for as long as its files stay the same."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from summexp.corpus.files import paths_in
from summexp.corpus.reading import Corpus, read_corpus
from summexp.corpus.selection import digest
from summexp.corpus.settings import HUB_PREFIX, DataSettings, as_list, existing_path
from summexp.corpus.splitting import SPLITS, Splits, split_rows
from summexp.terminal import listing, say_once

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    """Shared between jobs, so take rows with `splits.get` or `splits.require`, which give new lists."""

    splits: Splits
    digest: str
    corpus: Corpus

    @property
    def skipped(self) -> int:
        return sum(self.corpus.skipped.values())

    @property
    def description(self) -> str:
        """How the data was read, in one line: files, columns, and where each split came from."""
        origins = self.corpus.split_origins
        counts = defaultdict(list)
        for split in SPLITS:
            found = [*origins.get(split, ()), *origins.get("", ())]
            if split == "validation" and "train" in origins and "test" in origins and split not in origins:
                found = ["hash from train"]
            how = f" by {listing(found, 3)}" if found else ""
            counts[how].append(f"{len(getattr(self.splits, split)):,} {split}")
        parts = [", ".join(counts[how]) + how for how in counts]
        if aside := len(self.splits.set_aside):
            parts.append(
                f"{aside:,} set aside because another split has their term, their document or a near duplicate"
            )
        return f"{self.corpus.description} Splits: {'; '.join(parts)}."


_kept: dict[str, Dataset] = {}


def load_dataset(settings: DataSettings, extra_columns: Sequence[str] = ()) -> Dataset:
    """Each row's `extra` holds its text in each of `extra_columns`, under the name given here; it may be empty."""
    settings.check()
    reading = (settings.path, settings.columns, settings.encoding, settings.summary_list, tuple(extra_columns))
    key = repr((reading, _file_states(settings)))
    if key not in _kept:
        _kept.clear()  # a corpus may take gigabytes, which training needs
        corpus = read_corpus(settings, extra_columns)
        _kept[key] = Dataset(split_rows(corpus.rows), digest(corpus.rows), corpus)
    say_once(log, _kept[key].description)
    return _kept[key]


def _file_states(settings: DataSettings) -> list[tuple[object, ...]]:
    """The change time also shows an edit that kept the size and put the modification time back."""
    paths = [existing_path(place, "data.path") for place in as_list(settings.path) if not place.startswith(HUB_PREFIX)]
    files = [file for path in paths for file in (sorted(paths_in(path)) if path.is_dir() else [path])]
    found = ((file, file.stat()) for file in files if file.exists())
    return [(file, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in found]
