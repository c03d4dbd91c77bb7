"""How near a summary's meaning is to its reference's, by the cosine of their sentence embeddings."""

from collections.abc import Sequence

import numpy as np

from summexp.metrics.checkpoints import EncoderCheckpoint, open_encoder
from summexp.metrics.encoder import Encoder
from summexp.models.files import read_json

_MODULES, _POOLING = "modules.json", "1_Pooling/config.json"
_LENGTHS = {"sentence_bert_config.json": "max_seq_length", "tokenizer_config.json": "model_max_length"}
_SPECIAL_TOKENS = 2


def open_embedder(name: str) -> EncoderCheckpoint:
    checkpoint = open_encoder(name, "eval.encoder", (_MODULES, _POOLING, *_LENGTHS))
    if b"Dense" in (checkpoint.folder / _MODULES).read_bytes():
        raise checkpoint.refusal("has a Dense layer after its pooling, which summexp does not implement")
    if (mode := _pooling_mode(checkpoint)) not in ("mean", "cls"):
        raise checkpoint.refusal(f"pools its tokens by {mode!r}, and summexp implements only mean and cls")
    return checkpoint


class Embedder:
    def __init__(self, checkpoint: EncoderCheckpoint) -> None:
        self._encoder = Encoder(checkpoint, classify=False)
        self._pooling = _pooling_mode(checkpoint)
        stated = [read_json(checkpoint.folder / file).get(key) for file, key in _LENGTHS.items()]
        self._limit = min(filter(None, [*stated, checkpoint.config["max_position_embeddings"]])) - _SPECIAL_TOKENS

    def similarity(self, summary: str, references: Sequence[str]) -> float:
        """The cosine with the nearest reference. An empty text is at 0 from every other."""
        embedding = self._embed(summary)
        return float(np.clip(max(np.sum(embedding * self._embed(reference)) for reference in references), -1, 1))

    def _embed(self, text: str) -> np.ndarray:
        """A text that is too long for the model is read in pieces, which are pooled together."""
        states = [self._encoder.run(piece) for piece in self._encoder.pieces(text, self._limit)]
        if not states:
            return np.zeros(1)
        pooled = np.concatenate([each[:1] if self._pooling == "cls" else each for each in states]).mean(axis=0)
        return pooled / np.linalg.norm(pooled)


def _pooling_mode(checkpoint: EncoderCheckpoint) -> str:
    """sentence-transformers writes the mode by name, and its older versions wrote a flag for each mode."""
    pooling = read_json(checkpoint.folder / _POOLING)
    flags = [key.removeprefix("pooling_mode_") for key, value in pooling.items() if value is True and "_mode_" in key]
    return str(pooling.get("pooling_mode") or "+".join(flags)).removesuffix("_tokens").removesuffix("_token")
