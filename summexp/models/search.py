"""Chooses one document's summary from the model's best next tokens. With one beam this is greedy decoding."""

from collections.abc import Sequence
from typing import NamedTuple

from summexp.models.settings import DecodeSettings


class Hypothesis(NamedTuple):
    score: float  # summed log-probability; once finished, per token
    ids: list[int]
    parent: int = 0  # the beam that it grew from


class Search:
    """Follows Transformers' beam search at its defaults: a length penalty of 1 and its rule for stopping."""

    def __init__(self, settings: DecodeSettings, cap: int, end_id: int) -> None:
        self._settings, self._cap, self._end_id = settings, cap, end_id
        self.beams = [Hypothesis(0.0, [])]
        self._finished: list[Hypothesis] = []
        self._banned = [self._bans([])]
        self.done = False

    @property
    def best(self) -> list[int]:
        """Ends with the end token unless the cap cut it off."""
        return (self._finished or self.beams)[0].ids

    @property
    def candidates_needed(self) -> int:
        """For each beam: enough to fill all beams when banned tokens and the end token are among them."""
        width = self._settings.beams
        return (1 if width == 1 else width + 1) + max(map(len, self._banned))

    def advance(self, scores: Sequence[Sequence[float]], tokens: Sequence[Sequence[int]]) -> None:
        """Takes each beam's best next tokens and their log-probabilities."""
        width, length = self._settings.beams, len(self.beams[0].ids) + 1
        candidates = [
            (beam.score + score, parent, token)
            for parent, beam in enumerate(self.beams)
            for score, token in zip(scores[parent], tokens[parent], strict=True)
            if token not in self._banned[parent]
        ]
        candidates.sort(key=lambda candidate: -candidate[0])
        growing = []
        for rank, (score, parent, token) in enumerate(candidates[: 2 * width]):
            ids = [*self.beams[parent].ids, token]
            if token != self._end_id and length < self._cap:
                growing.append(Hypothesis(score, ids, parent))
            elif rank < width:
                self._finished.append(Hypothesis(score / length, ids))
        self._finished = sorted(self._finished, key=lambda hypothesis: -hypothesis.score)[:width]
        full = len(self._finished) == width
        self.done = not growing or (full and growing[0].score / length <= self._finished[-1].score)
        if not self.done:
            self.beams = growing[:width]
            self._banned = [self._bans(beam.ids) for beam in self.beams]

    def _bans(self, ids: list[int]) -> set[int]:
        banned = {self._end_id} if len(ids) < self._settings.min_new_tokens else set()
        if size := self._settings.no_repeat_ngram:
            starts = range(len(ids) - size + 1)
            opening = ids[len(starts) :]
            banned |= {ids[start + size - 1] for start in starts if ids[start : start + size - 1] == opening}
        return banned
