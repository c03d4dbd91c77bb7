"""Whether a document supports its summary, by an entailment model's verdict on each sentence."""

import re
from statistics import fmean
from typing import Any

import numpy as np

from summexp.metrics.checkpoints import EncoderCheckpoint, open_encoder
from summexp.metrics.encoder import Encoder
from summexp.metrics.evidence import Evidence, Passage
from summexp.text import sentences, words

SUPPORTED = 0.5
# Text that is beside the point misleads the judge, so it reads more only if a little does not convince it.
_EVIDENCE_TOKENS = (80, 160)
_PASSAGE_TOKENS = 80
_CLAIM_TOKENS = 128
_TEMPERATURE = 2.0  # the judge is surer than people's labels warrant
_ECHOED = re.compile(r"(?<!\S)(\w.{0,200}?)(?:[,;]?\s+\1(?![^\s\w]?\w))+")


def open_judge(name: str) -> EncoderCheckpoint:
    checkpoint = open_encoder(name, "eval.judge")
    _entailment_label(checkpoint)
    return checkpoint


class Judge:
    def __init__(self, checkpoint: EncoderCheckpoint) -> None:
        self._entailment = _entailment_label(checkpoint)
        self._encoder = Encoder(checkpoint, classify=True)

    def judge(self, summary: str, document: str) -> dict[str, Any]:
        """The mean support of the summary's distinct sentences, and the weak ones. An empty summary scores 0."""
        source = sentences(document)
        evidence = Evidence([passage for sentence in source for passage in self._split(sentence, _PASSAGE_TOKENS)])
        support = {
            sentence: 1.0 if sentence in source else self._sentence_support(sentence, evidence)
            for sentence in dict.fromkeys(sentences(summary))
            if words(sentence)
        }
        return {
            "faithfulness": fmean(support.values()) if support else 0.0,
            "least_supported": min(support, key=support.__getitem__, default=""),
            "unsupported_sentences": [sentence for sentence, value in support.items() if value < SUPPORTED],
        }

    def _sentence_support(self, sentence: str, evidence: Evidence) -> float:
        # The judge comes to believe a phrase that a looping model says again and again, so it hears it once.
        claims = self._split(_ECHOED.sub(r"\1", sentence), _CLAIM_TOKENS)
        return min((self._claim_support(claim.text, evidence) for claim in claims), default=0.0)

    def _claim_support(self, claim: str, evidence: Evidence) -> float:
        best, read = 0.0, ""
        for tokens in _EVIDENCE_TOKENS:
            if best < SUPPORTED and (premise := evidence.about(claim, tokens)) != read:
                best, read = max(best, self.entailment(premise, claim)), premise
        return best

    def entailment(self, premise: str, claim: str) -> float:
        """The judge's probability that the claim follows from the premise, softened by the temperature."""
        [logits] = self._encoder.run(self._encoder.tokenize(premise), self._encoder.tokenize(claim))
        log_odds = logits[self._entailment] - np.logaddexp.reduce(np.delete(logits, self._entailment))
        return float(1 / (1 + np.exp(-log_odds / _TEMPERATURE)))

    def _split(self, sentence: str, limit: int) -> list[Passage]:
        pieces = self._encoder.pieces(sentence, limit)
        return [Passage(sentence[piece.offsets[0][0] : piece.offsets[-1][1]].strip(), len(piece)) for piece in pieces]


def _entailment_label(checkpoint: EncoderCheckpoint) -> int:
    for number, label in (checkpoint.config.get("id2label") or {}).items():
        if str(label).lower() == "entailment":
            return int(number)
    raise checkpoint.refusal("has no label named entailment in its config.json, so it cannot judge")
