"""What can be scored beside the models: the lead baseline, a column of the data, and the teacher."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from summexp.corpus.rows import Row
from summexp.engine.summarizer import Summary
from summexp.errors import UserError
from summexp.experiment.predict import System
from summexp.experiment.stages import digest
from summexp.models.lead import Lead
from summexp.synthesis.settings import GenerateSettings, TeacherSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LeadSystem(System):
    lead: Lead

    def summarize(self, rows: Sequence[Row]) -> list[Summary]:
        return [Summary(self.lead.summarize(row.document)) for row in rows]


@dataclass(frozen=True)
class ColumnSystem(System):
    column: str

    def summarize(self, rows: Sequence[Row]) -> list[Summary]:
        return _given([row.extra[self.column] for row in rows], f"The column {self.column!r}", "Check model.column.")


@dataclass(frozen=True)
class TeacherSystem(System):
    teacher: TeacherSettings
    generate: GenerateSettings

    def summarize(self, rows: Sequence[Row]) -> list[Summary]:
        from summexp.synthesis.labelling import teacher_summaries

        texts = teacher_summaries([row.document for row in rows], self.teacher, self.generate)
        return _given(texts, "The teacher", "Check the teacher.* settings.")

    @property
    def settings(self) -> dict[str, Any]:
        from summexp.synthesis.labelling import summary_recipe

        recipe = summary_recipe(self.teacher, self.generate)
        return {"teacher.model": self.teacher.model, "model.revision": digest([recipe])}


def _given(texts: Sequence[str | None], source: str, remedy: str) -> list[Summary]:
    """A missing summary is scored as an empty one, so that every system is judged on the same rows."""
    missing = sum(not (text or "").strip() for text in texts)
    if missing == len(texts):
        raise UserError(f"{source} has no summary for any of the {len(texts):,} scored rows. {remedy}")
    if missing:
        log.warning("%s has no summary for %d of %d rows, which are scored as empty.", source, missing, len(texts))
    return [Summary((text or "").strip()) for text in texts]
