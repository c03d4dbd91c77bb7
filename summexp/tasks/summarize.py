"""Summarize the user's documents with a stored model."""

import logging
from collections.abc import Iterable, Iterator

from tqdm import tqdm

from summexp.config import Config
from summexp.corpus.documents import Document, is_standard_stream, iter_documents
from summexp.corpus.summaries import check_output, write_summaries
from summexp.engine.summarizer import Summarizer, Summary
from summexp.experiment.chosen import chosen_model

log = logging.getLogger(__name__)

# Enough at a time to keep the decoder's batch full, and little enough to bound memory.
_GROUP_DOCUMENTS = 1024
_GROUP_CHARACTERS = 4_000_000


def run(config: Config) -> list[str]:
    check_output(config.input, config.output)
    documents = iter_documents(config.input, config.data)
    model = chosen_model(config).model
    summarizer = Summarizer(model, model.manifest.decode.precision or config.train.precision)
    written: list[Summary] = []

    def pairs() -> Iterator[tuple[Document, str]]:
        for group in _groups(documents):
            summaries = summarizer.summarize(document.text for document in group)
            written.extend(summaries)
            yield from zip(group, (summary.text for summary in summaries), strict=True)

    quiet = True if is_standard_stream(config.output) else None
    write_summaries(tqdm(pairs(), "Written", unit=" summaries", disable=quiet), config.output)
    if split := sum(summary.in_parts for summary in written):
        log.info("%d of %d documents were too long to read at once, and were summarized in parts.", split, len(written))
    return [summary.text for summary in written]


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
