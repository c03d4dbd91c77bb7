"""Summarize the user's documents with a stored model."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

from tqdm import tqdm

from summexp.api import LoadedModel
from summexp.config import Config
from summexp.corpus.documents import Document, is_standard_stream, iter_documents
from summexp.corpus.settings import as_list
from summexp.corpus.summaries import check_output, write_summaries
from summexp.experiment.chosen import chosen_model, chosen_run
from summexp.forking import forked
from summexp.tracking.stored import StoredModel, is_in_store

# Enough at a time to fill the decoder's batches, and little enough to bound memory.
_GROUP_DOCUMENTS = 512
_GROUP_CHARACTERS = 2_000_000


def run(config: Config) -> None:
    for source in (config.input, *as_list(config.data.path)):
        check_output(source, config.output)
    with _lookup(config) as found:
        documents = iter_documents(config.input, config.data)
        _summarize(LoadedModel(found(), config.train.precision), documents, config.output)


@contextmanager
def _lookup(config: Config) -> Iterator[Callable[[], StoredModel]]:
    """MLflow and TensorFlow each take seconds to import, so where it is safe to fork they load side by side."""
    is_fresh = sys.modules.keys().isdisjoint({"keras", "mlflow"}) and threading.active_count() == 1
    if not (is_in_store(chosen_run(config)) and sys.platform == "linux" and is_fresh):
        yield lambda: chosen_model(config)
        return
    with forked(lambda: replace(chosen_model(config), record=None)) as result:

        def found() -> StoredModel:
            import_module("summexp.models.summarizer")
            return result()

        yield found


def _summarize(model: LoadedModel, documents: Iterable[Document], output: str | None) -> None:
    pairs = (
        pair
        for group in _groups(documents)
        for pair in zip(group, model.summarize([document.text for document in group]), strict=True)
    )
    quiet = True if is_standard_stream(output) else None
    write_summaries(tqdm(pairs, "Written", unit=" summaries", disable=quiet), output)


def _groups(documents: Iterable[Document]) -> Iterator[list[Document]]:
    group: list[Document] = []
    characters = 0
    for document in documents:
        group.append(document)
        characters += len(document.text)
        if len(group) == _GROUP_DOCUMENTS or characters >= _GROUP_CHARACTERS:
            yield group
            group, characters = [], 0
    if group:
        yield group
