"""The folder of a generation: one run at a time, and no finished dataset is ever overwritten."""

import hashlib
import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from summexp.corpus.writing import write_csv
from summexp.errors import UserError
from summexp.synthesis.journal import Journal
from summexp.synthesis.result import Rejection, Result

log = logging.getLogger(__name__)

DATASET_FILE = "dataset.csv"
REJECTIONS_FILE = "rejected.csv"
FAILURES_FILE = "failed.csv"


@contextmanager
def open_folder(folder: Path, wait: bool = False) -> Iterator[Journal]:
    """The folder's journal, for this run alone. The system releases the lock however the process ends."""
    lock = FileLock(folder / ".lock", blocking=wait)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another run is generating in {folder}. Wait for it, or choose another generate.dir."
        ) from None
    except OSError as error:
        raise UserError(f"Cannot write in {folder}: {error.strerror}. Choose another generate.dir.") from None
    try:
        with closing(Journal(folder)) as journal:
            yield journal
    finally:
        lock.release()


def save(
    result: Result,
    columns: Sequence[str],
    records: Sequence[Sequence[str]],
    folder: Path,
    journal: Journal,
    card_files: Sequence[str],
) -> Path:
    """Write the records, if any, as the dataset, and the rejections.

    Returns the folder that they went to. Unfinished rows go to `unfinished/` if there is a finished dataset. Any other
    dataset that is in the way, and that is not itself the untouched output of an unfinished run, is first copied to
    `earlier/` with its `card_files`.
    """
    try:
        unfinished = result.shortfall is not None
        if unfinished and _is_precious(folder / DATASET_FILE, journal):
            folder /= "unfinished"
        if records:
            dataset, draft = folder / DATASET_FILE, folder / f".{DATASET_FILE}.new"
            write_csv(draft, columns, records)
            digest = _sha256(draft)
            if _is_precious(dataset, journal) and _sha256(dataset) != digest:
                _keep_copy(dataset, [REJECTIONS_FILE, *card_files])
            journal.mark_unfinished(digest, unfinished)
            draft.replace(dataset)
        if records or result.rejections:
            write_csv(folder / REJECTIONS_FILE, Rejection._fields, result.rejections)
    except OSError as error:
        raise UserError(
            f"Cannot write in {folder}: {error.strerror}. Free some space, close any program that has "
            f"{DATASET_FILE} open, and run the same command again."
        ) from None
    return folder


def _is_precious(dataset: Path, journal: Journal) -> bool:
    return dataset.exists() and not journal.is_unfinished(_sha256(dataset))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _keep_copy(dataset: Path, companions: Sequence[str]) -> None:
    written = datetime.fromtimestamp(dataset.stat().st_mtime)
    archive = dataset.parent / "earlier" / f"{written:%Y-%m-%d_%H-%M-%S}_{_sha256(dataset)[:8]}"
    archive.mkdir(parents=True, exist_ok=True)
    for path in (dataset, *map(dataset.with_name, companions)):
        if path.exists():
            shutil.copy2(path, archive)
    log.info("The earlier dataset is kept in %s", archive)
