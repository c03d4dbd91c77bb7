"""Runs an encoder with ONNX Runtime in float32. Each text runs alone, so its result depends on no other."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from tokenizers import Encoding, Tokenizer
from tqdm import tqdm

from summexp.engine.process import thread_count
from summexp.metrics.checkpoints import TOKENIZER, EncoderCheckpoint
from summexp.metrics.graph import EncoderGraph

Source = TypeVar("Source")
Result = TypeVar("Result")


class Encoder:
    def __init__(self, checkpoint: EncoderCheckpoint, classify: bool) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / TOKENIZER))
            self._graph = EncoderGraph(checkpoint, classify)
            self._session = _session(self._graph)
        except Exception as error:  # these libraries share no narrower class
            raise checkpoint.refusal(f"is damaged or incomplete ({error!r})") from error
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True

    def tokenize(self, text: str) -> Encoding:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def pieces(self, text: str, limit: int) -> list[Encoding]:
        """All of the text's tokens, in pieces of about equal length and of `limit` at most."""
        tokens = self.tokenize(text)
        if len(tokens) <= limit:
            return [tokens] if len(tokens) else []
        tokens.truncate(math.ceil(len(tokens) / math.ceil(len(tokens) / limit)))
        return [tokens, *tokens.overflowing]

    def run(self, first: Encoding, second: Encoding | None = None) -> np.ndarray:
        tokens = self._tokenizer.post_process(first, second)
        return self._session.run(None, self._graph.inputs(tokens.ids, tokens.type_ids))[0]


def in_threads(
    score: Callable[[str, Source], Result], summaries: Sequence[str], sources: Sequence[Source], title: str
) -> list[Result]:
    """Scores each summary against its source, with a row on each core."""
    with ThreadPoolExecutor(thread_count()) as pool:
        results = pool.map(score, summaries, sources)
        return list(tqdm(results, title, len(summaries), unit="row", disable=None, leave=False, delay=1))


def _session(graph: EncoderGraph) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in graph.weights.values()]
    options.add_external_initializers(list(graph.weights), values)
    session = onnxruntime.InferenceSession(graph.model().SerializeToString(), options, ["CPUExecutionProvider"])
    graph.release_weights()  # the session has made its own copy
    return session
