"""Decodes with ONNX Runtime in int8. It needs no TensorFlow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnxruntime
import optree

from summexp.engine.cache import HostStorage, Layers, Storage, pairs
from summexp.engine.decoding import Limits, StepInputs
from summexp.engine.packing import Shape, lay_out
from summexp.engine.process import thread_count
from summexp.errors import UserError
from summexp.models.architecture import Architecture
from summexp.models.checkpoints import INT8_FILES


class Int8Runtime:
    cache_dtype = "float32"
    limits = Limits(prefill_tokens=768, cache_bytes=1 << 29)

    def __init__(self, architecture: Architecture, folder: Path) -> None:
        self.architecture = architecture
        self._prefill, self._step = (_Graph(folder / name) for name in INT8_FILES[:2])

    def storage(self, pages: int) -> Storage:
        return HostStorage(self.architecture, pages, self.cache_dtype, lambda size: np.zeros(size, "uint8"))

    def prefill(self, prompts: Sequence[np.ndarray], shape: Shape | None) -> Layers:
        lengths = list(map(len, prompts))
        one_group = Shape(sum(lengths), len(lengths), max(lengths))
        return pairs(self._prefill(lay_out(prompts, not self.architecture.has_encoder, one_group)[0]))

    def step(
        self, inputs: StepInputs, own: Layers, encoded: Layers | None, count: int, normalized: bool
    ) -> tuple[np.ndarray, np.ndarray, Layers]:
        logits, scores, tokens, *new = self._step(inputs, own, encoded, np.array(count, "int32"))
        if normalized:
            logits -= scores[:, :1]
            scores = scores - scores[:, :1] - np.log(np.exp(logits, out=logits).sum(axis=1, keepdims=True))
        return scores, tokens, pairs(new)


class _Graph:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = thread_count(), 3
        # Every call has other sizes, and the two graphs take turns on the same cores.
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # the library's errors share no narrower class
            raise UserError(f"Cannot load {path} ({error}). Export the model again.") from error
        self._inputs = {each.name: int(each.name.removeprefix("input_")) for each in self._session.get_inputs()}

    def __call__(self, *arguments: Any) -> list[np.ndarray]:
        arrays = [leaf for leaf in optree.tree_leaves(cast(Any, arguments)) if isinstance(leaf, np.ndarray)]
        return cast(list[np.ndarray], self._session.run(None, {name: arrays[i] for name, i in self._inputs.items()}))
