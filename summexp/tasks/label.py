"""`task=label`: have a teacher summarize the user's own documents."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from summexp.config import Config
from summexp.corpus.documents import Document, is_standard_stream, iter_documents
from summexp.corpus.reading import read_corpus
from summexp.corpus.settings import HUB_PREFIX, DataSettings, as_list, local_path
from summexp.corpus.summaries import lies_within
from summexp.corpus.writing import write_csv
from summexp.errors import UserError
from summexp.synthesis.folder import DATASET_FILE, FAILURES_FILE, open_folder, save
from summexp.synthesis.journal import JOURNAL_FILE, Journal
from summexp.synthesis.labelling import Labels, estimate_labelling, label
from summexp.synthesis.settings import FOR_GENERATING
from summexp.synthesis.table import holds_classes, labelled_table, summary_column
from summexp.tasks import datasets
from summexp.terminal import printable, show

log = logging.getLogger(__name__)

_LISTED_FAILURES = 5


def run(config: Config) -> Path | None:
    folder = local_path(config.generate.dir)
    documents = _read(config, folder)
    kept = sum(bool(document.summary) for document in documents) if config.generate.keep_summaries else 0
    texts = [document.text for document in documents if not (kept and document.summary)]
    if kept:
        log.info(
            "%s of %s rows keep their summary%s. generate.keep_summaries=false has new ones written.",
            f"{kept:,}",
            f"{len(documents):,}",
            f" from the column {column!r}" if (column := summary_column(documents)) else "",
        )
    if config.generate.dry_run:
        with open_folder(folder) if (folder / JOURNAL_FILE).exists() else closing(Journal(None)) as journal:
            expected = estimate_labelling(texts, config.teacher, config.generate, journal, config.seed)
        show(f"Rows:     {len(documents):,}\n{expected.describe(config.teacher)}")
        show("Rejected replies add to this. Nothing was sent.")
        return None
    with open_folder(folder) as journal:
        _label(documents, texts, config, folder, journal)
    return folder / DATASET_FILE


def _read(config: Config, folder: Path) -> list[Document]:
    source = config.input
    if source is None:
        raise UserError("task=label needs input=PATH: a table, a folder of text files, or - for standard input.")
    is_local = not is_standard_stream(source) and not source.startswith(HUB_PREFIX)
    if is_local and lies_within(folder / DATASET_FILE, local_path(source)):
        raise UserError(f"{folder / DATASET_FILE} would be the input or lie among it. Choose another generate.dir.")
    documents = list(iter_documents(source, config.data))
    if not any(document.text for document in documents):
        raise UserError(f"Every document in {source} is empty. Check data.columns.document.")
    named = as_list(config.data.columns.summary)
    if named and not any(document.summary for document in documents):
        raise UserError(
            f"{source} has no summary in a column {named[0]!r}. Check data.columns.summary, or leave it out."
        )
    if not named and holds_classes(documents):
        return [replace(document, summary="") for document in documents]
    return documents


def _label(documents: list[Document], texts: list[str], config: Config, folder: Path, journal: Journal) -> None:
    from summexp.report.dataset_card import PAGE_FILE, STATS_FILE

    generate = {name: value for name, value in asdict(config.generate).items() if name not in FOR_GENERATING}
    settings = {"seed": config.seed, "input": config.input, "generate": generate}
    with datasets.tracked_dataset(config, f"label {Path(config.input or '').name}", settings) as tracked:
        started = time.monotonic()
        labels = label(texts, config.teacher, config.generate, journal, config.seed)
        made = sum(text in labels.summaries for text in texts)
        datasets.log_result(tracked, labels, made, time.monotonic() - started)
        if labels.wanted and not made and not labels.shortfall:
            labels.shortfall = "No reply passed the checks. Look at the reasons, or try another teacher.model."
        columns, records = labelled_table(documents, labels.summaries, config.generate.keep_summaries)
        has_dataset = bool(made) or not labels.shortfall
        companions = [STATS_FILE, PAGE_FILE, FAILURES_FILE]
        folder = save(labels, columns, records if has_dataset else [], folder, journal, companions)
        failures = _failures(documents, records, labels)
        if has_dataset or labels.failures:
            write_csv(folder / FAILURES_FILE, ("id", "reason", "reply"), failures)
        if has_dataset:
            rows = read_corpus(DataSettings(path=str(folder / DATASET_FILE), doc_type="all")).rows
            counts = {"read": len(documents), "had a summary": len(documents) - len(texts), "labelled": made}
            provenance = {"teacher": asdict(config.teacher), "settings": settings, "rows": counts}
            datasets.publish(tracked, rows, folder, labels, provenance)
        datasets.print_spending(labels, folder)
        _print_failures(failures, folder)
        if labels.shortfall:
            raise datasets.shortfall_error(labels, len(labels.summaries), "summaries")
    datasets.print_next_step(rows, folder, "Label more documents, or mark some as test in a `split` column")


def _failures(documents: Sequence[Document], records: Sequence[list[str]], labels: Labels) -> list[list[str]]:
    """The id, the reason and the last reply of each row that the run gave up on."""
    failures = []
    for document, (*_, summary) in zip(documents, records, strict=True):
        if not summary and (failure := labels.failures.get(document.text)):
            failures.append([document.id, failure.reason, failure.reply])
        elif not summary and not document.text:
            failures.append([document.id, "empty_document", ""])
    return failures


def _print_failures(failures: Sequence[list[str]], folder: Path) -> None:
    if failures:
        show(f"Failed:   {len(failures):,} row(s) without a summary (see {folder / FAILURES_FILE})")
    for name, reason, reply in failures[:_LISTED_FAILURES]:
        complaint = f" ({reply[:200]})" if reason in ("failed", "blocked") and reply else ""
        show(printable(f"          {name[:60]}: {reason}{complaint}"))
