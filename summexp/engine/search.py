"""Chooses one document's summary from the model's best next tokens. With one beam this is greedy decoding."""

from bisect import insort
from collections.abc import Sequence
from typing import NamedTuple

from summexp.engine.rules import Draft, Rules
from summexp.models.settings import DecodeSettings

_SPARE_CANDIDATES = 7  # for the tokens that the rules put behind others


class Hypothesis(NamedTuple):
    score: float  # summed log-probability; once finished, per token
    ids: list[int]
    draft: Draft
    parent: int = 0  # the beam that it grew from

    @property
    def token(self) -> int:
        return self.ids[-1]


class Search:
    """Follows Transformers' beam search at its defaults: a length penalty of 1 and its rule for stopping."""

    def __init__(
        self, settings: DecodeSettings, cap: int, end_id: int, opening: Sequence[int] = (), rules: Rules | None = None
    ) -> None:
        """Every summary starts with the tokens of `opening`."""
        self._settings, self._cap, self._end_id, self._opening, self._rules = settings, cap, end_id, opening, rules
        self.beams = [Hypothesis(0.0, [], Draft())]
        self._finished: list[Hypothesis] = []
        self._banned = [self._bans([])]
        self._fewest_candidates = (1 if settings.beams == 1 else settings.beams + 1) + _SPARE_CANDIDATES * bool(rules)
        self.done = False

    @property
    def best(self) -> list[int]:
        """Ends with the end token unless the cap or a rule cut it off."""
        return (self._finished or self.beams)[0].ids

    @property
    def candidates_needed(self) -> int:
        """For each beam: enough to fill all beams when banned tokens and the end token are among them."""
        return self._fewest_candidates + max(map(len, self._banned))

    def advance(self, scores: Sequence[Sequence[float]], tokens: Sequence[Sequence[int]]) -> None:
        """Takes each beam's best next tokens, best first, and their log-probabilities."""
        width, length = self._settings.beams, len(self.beams[0].ids) + 1
        if length <= len(self._opening):
            scores, tokens = [[0.0]], [[self._opening[length - 1]]]
        candidates = [each for parent in range(len(self.beams)) for each in self._grow(parent, scores, tokens)]
        if width > 1:
            candidates.sort(key=_worst_last)
        growing = []
        for rank, candidate in enumerate(candidates):
            if candidate.token != self._end_id and length < self._cap and not candidate.draft.is_over:
                growing.append(candidate)
            elif rank < width:
                self._finished.append(candidate._replace(score=candidate.score / length))
                self._finished = sorted(self._finished, key=_worst_last)[:width]
        full = len(self._finished) == width
        self.done = not growing or (full and growing[0].score / length <= self._finished[-1].score)
        if not self.done:
            self.beams = growing[:width]
            self._banned = [self._bans(beam.ids) for beam in self.beams]

    def _grow(
        self, parent: int, scores: Sequence[Sequence[float]], tokens: Sequence[Sequence[int]]
    ) -> list[Hypothesis]:
        """The beam's best continuations after any penalties, as many as could be kept."""
        (total, ids, draft, _), width = self.beams[parent], self._settings.beams
        rules = self._rules if len(ids) >= len(self._opening) else None
        found: list[Hypothesis] = []
        wanted = 1 if width == 1 else width + 1
        for score, token in zip(scores[parent], tokens[parent], strict=True):
            if len(found) == wanted and total + score <= found[-1].score:
                break
            if token not in self._banned[parent]:
                longer, penalty = rules.extend(draft, token) if rules else (draft, 0)
                insort(found, Hypothesis(total + score - penalty, [*ids, token], longer, parent), key=_worst_last)
                del found[wanted:]
        return found

    def _bans(self, ids: list[int]) -> set[int]:
        banned = {self._end_id} if len(ids) < self._settings.min_new_tokens else set()
        if size := self._settings.no_repeat_ngram:
            starts = range(len(ids) - size + 1)
            opening = ids[len(starts) :]
            banned |= {ids[start + size - 1] for start in starts if ids[start : start + size - 1] == opening}
        return banned


def _worst_last(hypothesis: Hypothesis) -> float:
    return -hypothesis.score
