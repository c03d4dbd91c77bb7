"""Summarize the user's documents with a stored model."""

from collections.abc import Iterable, Iterator

from tqdm import tqdm

from summexp.api import LoadedModel
from summexp.config import Config, typed_values
from summexp.corpus.documents import Document, is_standard_stream, iter_documents
from summexp.corpus.summaries import check_output, write_summaries
from summexp.tracking.stored import BEST, find_model

# Enough at a time to fill the decoder's batches, and little enough to bound memory.
_GROUP_DOCUMENTS = 512
_GROUP_CHARACTERS = 2_000_000


def run(config: Config) -> None:
    check_output(config.input, config.output)
    documents = iter_documents(config.input, config.data)
    stored = find_model(config.run or BEST, config.tracking, typed_values("decode", config.decode))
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
