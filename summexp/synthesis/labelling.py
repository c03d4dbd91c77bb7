"""Has the teacher summarize documents that the user already has."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from summexp.corpus.settings import local_path
from summexp.errors import UserError
from summexp.synthesis.asking import Asker
from summexp.synthesis.consent import announce
from summexp.synthesis.estimate import CostEstimate, estimate_requests
from summexp.synthesis.folder import open_folder
from summexp.synthesis.journal import Journal
from summexp.synthesis.lengths import length_for_any
from summexp.synthesis.pacing import NotSentError
from summexp.synthesis.progress import Progress
from summexp.synthesis.result import Rejection, Result
from summexp.synthesis.settings import GenerateSettings, TeacherSettings
from summexp.synthesis.summarizing import Rejected, TeacherSummarizer
from summexp.synthesis.teacher import Request

log = logging.getLogger(__name__)

VERSION = 1  # of the requests' wording, the cleaning and the checks
_HOPELESS = 100  # so many rejected replies without a single summary stop the run


@dataclass
class Labels(Result):
    """Both mappings are by the document's text. A document that the run did not finish is in neither."""

    summaries: dict[str, str] = field(default_factory=dict)
    failures: dict[str, Rejected] = field(default_factory=dict)  # the last attempt


def teacher_summaries(
    documents: Sequence[str], teacher: TeacherSettings, generate: GenerateSettings, seed: int = 0
) -> list[str | None]:
    """A summary of each document, or None where it is empty or no reply passed the checks.

    Only the journal in `generate.dir` is written. A run that has to stop, as on a spent budget, raises a UserError.
    """
    teacher.check()
    generate.check()
    with open_folder(local_path(generate.dir), wait=True) as journal:
        labels = label(documents, teacher, generate, journal, seed)
    if labels.usage.replies:
        log.info("Spent: %s", labels.usage.describe())
    if labels.shortfall:
        raise UserError(f"The teacher summarized {len(labels.summaries):,} of {labels.wanted:,}. {labels.shortfall}")
    if reasons := Counter(failure.reason for failure in labels.failures.values()):
        counts = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        log.warning("The teacher gave no usable summary of %s documents (%s).", f"{reasons.total():,}", counts)
    return [labels.summaries.get(document) for document in documents]


def summary_recipe(teacher: TeacherSettings, generate: GenerateSettings, seed: int = 0) -> dict[str, Any]:
    """Everything that decides `teacher_summaries` apart from the documents. It holds no secret."""
    teacher.check()  # refuses an address with credentials
    return {
        "version": VERSION,
        "teacher": teacher.name,
        "url": teacher.url,
        "model": teacher.model,
        "max_output_tokens": teacher.max_output_tokens,
        "thinking": teacher.thinking,
        "temperature": generate.summary_temperature if teacher.use_temperature else None,
        "instruction": generate.instruction,
        "language": generate.language,
        "summary_words": generate.summary_words,
        "summary_ratio": generate.summary_ratio,
        "summary_tolerance": generate.summary_tolerance,
        "summary_attempts": generate.summary_attempts,
        "min_faithfulness": generate.min_faithfulness,
        "judge": generate.judge if generate.min_faithfulness else None,
        "seed": seed,
    }


def label(
    documents: Iterable[str], teacher: TeacherSettings, generate: GenerateSettings, journal: Journal, seed: int
) -> Labels:
    """Equal documents are asked about once, and a request does not depend on the other documents or their order."""
    labeller = _Labeller(documents, teacher, generate, journal, seed)

    def before_sending(requests: list[Request]) -> None:
        if requests:
            announce(f"{len(requests):,} document(s)", estimate_requests(requests), teacher, generate)

    with closing(labeller.progress):
        return labeller.asker.run(labeller.work, before_sending)


def estimate_labelling(
    documents: Iterable[str], teacher: TeacherSettings, generate: GenerateSettings, journal: Journal, seed: int
) -> CostEstimate:
    """One request for each document that still needs one. Nothing is sent, and no judge is loaded."""
    labeller = _Labeller(documents, teacher, replace(generate, min_faithfulness=0), journal, seed)
    with closing(labeller.progress):
        labeller.asker.rehearse(labeller.work)
    return estimate_requests(labeller.asker.unpaid_requests())


class _Labeller:
    def __init__(
        self,
        documents: Iterable[str],
        teacher: TeacherSettings,
        generate: GenerateSettings,
        journal: Journal,
        seed: int,
    ) -> None:
        self._documents = list(dict.fromkeys(document for document in documents if document.strip()))
        self.asker = Asker(teacher, generate, journal)
        self.progress = Progress(len(self._documents), "documents", teacher.tier)
        if not generate.instruction:
            generate = replace(generate, language=generate.language or "the language of the text")
        self._summarizer = TeacherSummarizer(self.asker, generate, journal, length_for_any)
        self._origin = (seed, "label")

    async def work(self) -> Labels:
        asker = self.asker
        labels = Labels(len(self._documents), asker.usage, asker.meter.prices)
        rejected: list[list[Rejected]] = [[] for _ in self._documents]
        places = iter(range(len(self._documents)))
        rejections = 0

        async def take_turns() -> None:
            nonlocal rejections
            for place in places:
                document = self._documents[place]
                with suppress(NotSentError):
                    if summary := await self._summarizer.summarize(document, self._origin, place, rejected[place]):
                        labels.summaries[document] = summary
                    else:
                        labels.failures[document] = rejected[place][-1]
                rejections += len(rejected[place])
                # Only new rejections count, so that the next run gets past a hundred hopeless documents.
                if not labels.summaries and min(rejections, asker.usage.replies) >= _HOPELESS:
                    asker.stop(f"None of the first {_HOPELESS} summaries passed the checks. Try another teacher.model.")
                self.progress.show(len(labels.summaries), rejections, asker.usage)
                await asyncio.sleep(0)  # lets Ctrl-C through while every reply comes from the journal

        await asyncio.gather(*(take_turns() for _ in range(asker.window)))
        labels.rejections = [
            Rejection("summary", each.reason, "", "", each.request, each.reply) for some in rejected for each in some
        ]
        if len(labels.summaries) + len(labels.failures) < labels.wanted:
            labels.shortfall = asker.stop_reason
        return labels
