"""Summarize the user's documents with a stored model."""

from collections.abc import Iterable, Iterator

from tqdm import tqdm

from summexp.api import LoadedModel
from summexp.config import Config
from summexp.corpus.documents import Document, is_standard_stream, iter_documents
from summexp.corpus.settings import as_list
from summexp.corpus.summaries import check_output, write_summaries
from summexp.tasks.jobs.chosen import chosen_model

# Enough at a time to fill the decoder's batches, and little enough to bound memory.
_GROUP_DOCUMENTS = 512
_GROUP_CHARACTERS = 2_000_000


def run(config: Config) -> None:
    for source in (config.input, *as_list(config.data.path)):
        check_output(source, config.output)
    documents = iter_documents(config.input, config.data)
    stored = chosen_model(config)
    model = LoadedModel(stored, config.train.precision)
    pairs = (
        pair
        for group in _groups(documents)
        for pair in zip(group, model.summarize([document.text for document in group]), strict=True)
    )
    quiet = True if is_standard_stream(config.output) else None
    write_summaries(tqdm(pairs, "Written", unit=" summaries", disable=quiet), config.output)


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
