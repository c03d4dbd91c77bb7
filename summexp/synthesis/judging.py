"""The optional filter on the faithfulness score."""

import asyncio
import hashlib
import json

from summexp.metrics.faithfulness import Judge, open_judge
from summexp.metrics.registry import METRICS
from summexp.synthesis.journal import Journal


class StoredJudge:
    """Keeps each score in the journal, since judging is slow and a run goes over its replies again when it resumes."""

    def __init__(self, name: str, journal: Journal) -> None:
        checkpoint = open_judge(name)
        self._identity = [checkpoint.revision, METRICS["faithfulness"].version]
        self._judge = Judge(checkpoint)
        self._journal = journal

    async def score(self, summary: str, document: str) -> float:
        key = hashlib.sha256(json.dumps([*self._identity, summary, document]).encode()).digest()[:20]
        if (score := self._journal.get_score(key)) is None:
            score = float((await asyncio.to_thread(self._judge.judge, summary, document))["faithfulness"])
            self._journal.put_score(key, score)
        return score
