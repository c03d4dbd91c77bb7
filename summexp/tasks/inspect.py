"""`task=inspect`: what a dataset is like, before anything is trained on it."""

from pathlib import Path
from typing import Any

from summexp.config import Config, job_dir
from summexp.corpus.dataset import load_dataset
from summexp.corpus.reading import describe_source
from summexp.corpus.selection import select
from summexp.corpus.settings import as_list, local_path
from summexp.corpus.splitting import SPLITS, Splits
from summexp.corpus.statistics import describe
from summexp.errors import UserError
from summexp.report.dataset_card import STATS_FILE, stored_provenance, write_card
from summexp.report.dataset_table import print_dataset
from summexp.terminal import show


def run(config: Config) -> dict[str, Any]:
    folder = local_path(config.output or job_dir())
    provenance = stored_provenance(folder)
    _check_output(folder, as_list(config.data.path), holds_generation=bool(provenance))
    dataset = load_dataset(config.data)
    doc_type = config.data.doc_type
    corpus, splits = dataset.corpus, dataset.splits
    chosen = Splits(*(splits.get(name, doc_type) for name in (*SPLITS, "set_aside")))
    stats = describe(select(corpus.rows, doc_type), chosen)
    stats |= {"source": describe_source(config.data), "reading": dataset.description, "skipped": corpus.skipped}
    page = write_card(stats, folder, provenance)
    print_dataset(stats)
    show(f"Page:       {page}\nStatistics: {page.with_name(STATS_FILE)}")
    return stats


def _check_output(folder: Path, inputs: list[str], holds_generation: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"output={folder} is a file, but task=inspect writes a folder. Choose another name.")
    stats = folder / STATS_FILE
    paths = [local_path(location).resolve() for location in inputs]
    if stats.resolve() in paths:
        raise UserError(f"output={folder} would replace the data in {stats}. Choose another folder.")
    if holds_generation and [folder.resolve()] not in (paths, [path.parent for path in paths]):
        raise UserError(f"output={folder} holds the card of another, generated dataset. Choose another folder.")
