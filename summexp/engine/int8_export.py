"""Traces the engine's prefill and decoding step to ONNX, with int8 weights.

Linear layers, norms and activations go in as ONNX Runtime's own operations. All else is converted from the trace.
"""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
import onnx
import optree
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data

from summexp.engine import backend, layers, transformer
from summexp.engine.backend import Tensor
from summexp.engine.cache import PAGE_TOKENS, PageView
from summexp.engine.decoding import StepInputs
from summexp.engine.packing import Shape, lay_out
from summexp.engine.process import require_int8_backend
from summexp.engine.step import step_to_head
from summexp.models.architecture import Architecture, BlockConfig
from summexp.models.checkpoints import INT8_FILES, Checkpoint
from summexp.models.tensors import read_tensors
from summexp.models.weights import Linear, Norm, Weights, filled, slots_of

_OPSET, _RUNTIME_DOMAIN = 18, "com.microsoft"
# Without VNNI a processor adds two products in 16 bits, which weights beyond 63 would overflow.
_LARGEST_WEIGHT = 63
_SMALLEST_STORED_APART = 1024  # bytes


def write_int8(checkpoint: Checkpoint, folder: Path) -> None:
    require_int8_backend()
    architecture = checkpoint.architecture
    weights = filled(slots_of(architecture), read_tensors(checkpoint))
    head, evening = _evened_head(architecture, weights)

    def step(inputs: StepInputs, own: Any, encoded: Any, count: Tensor) -> Any:
        hidden, new = step_to_head(architecture, weights, inputs, own, encoded)
        logits = layers.linear(head, hidden * evening)
        return logits, *backend.tf.math.top_k(logits, count), new

    # A stream of one padded group, which has every kind of array.
    stream = lay_out([np.zeros(1)], not architecture.has_encoder, Shape(1, 1, 1))[0]
    with (folder / INT8_FILES[2]).open("wb") as file:
        graphs = _Graphs(file)
        onnx.save(graphs.trace(lambda x: transformer.prefill(architecture, weights, x), stream), folder / INT8_FILES[0])
        onnx.save(graphs.trace(step, *_step_arguments(architecture)), folder / INT8_FILES[1])


def _evened_head(architecture: Architecture, weights: Weights[np.ndarray]) -> tuple[Linear[np.ndarray], np.ndarray]:
    """The head, and factors for its input, which together give the same softmax.

    GPT-2's last norm makes a few features hundreds of times larger than the rest, which would then round to zero.
    Those features' weights hardly vary between tokens, so once centred they have room to take the scale over.
    """
    decoder = weights.body.decoder
    sizes = np.abs((decoder.norm if architecture.block.norm_first else decoder.blocks[-1].feed_forward.norm).scale)
    sizes = np.maximum(sizes / np.median(sizes), 1)
    kernel = cast(np.ndarray, weights.head.kernel) if weights.head else weights.embedding.T
    return Linear((kernel - kernel.mean(axis=1, keepdims=True)) * sizes[:, None]), 1 / sizes


def _step_arguments(architecture: Architecture) -> tuple[Any, ...]:
    """Only their types and their numbers of axes matter."""

    def whole(axes: int) -> np.ndarray:
        return np.zeros((1,) * axes, "int32")

    real = np.zeros((1, 1, 1, PAGE_TOKENS), "float32")
    view, pages = PageView(whole(1), real, whole(2), whole(2), real), [(real, real)] * architecture.layers
    encoded = (view, pages) if architecture.has_encoder else (None, None)
    return StepInputs(whole(1), whole(1), view, encoded[0]), pages, encoded[1], whole(0)


class _Graphs:
    """Makes ONNX models whose large weights lie in one file, each once."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._stored: dict[str, onnx.TensorProto] = {}
        self._names: dict[tuple[int, str], str] = {}
        self._nodes: dict[str, list[onnx.NodeProto]] = {}  # what each placeholder in a trace stands for

    def trace(self, function: Callable[..., Any], *example: Any) -> onnx.ModelProto:
        """The model's inputs are named by their places among the example's arrays, and its outputs lie flat."""
        import tf2onnx

        tf = backend.tf
        leaves, structure = optree.tree_flatten(cast(Any, example))
        arrays = [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]
        specs = [tf.TensorSpec([None] * each.ndim, each.dtype, f"input_{i}") for i, each in enumerate(arrays)]
        substitutes: dict[Any, Any] = {
            layers.linear: self._linear,
            layers.normalize: self._normalize,
            layers.activate: self._activate,
            transformer.look_up: self._look_up,
        }

        def of_arrays(*tensors: Tensor) -> list[Tensor]:
            given = iter(tensors)
            arguments: Any = structure.unflatten(next(given) if isinstance(x, np.ndarray) else x for x in leaves)
            with backend.substituting(substitutes):
                return optree.tree_leaves(function(*arguments))

        logging.getLogger("tf2onnx").setLevel(logging.ERROR)
        traced = tf.function(of_arrays, autograph=False)
        model, _ = tf2onnx.convert.from_function(traced, specs, opset=_OPSET, custom_ops={"PyFunc": _RUNTIME_DOMAIN})
        return self._filled_in(model)

    def _filled_in(self, model: onnx.ModelProto) -> onnx.ModelProto:
        nodes = []
        for node in model.graph.node:
            if node.op_type != "PyFunc":
                nodes.append(node)
                continue
            token = helper.get_node_attr_value(node, "token").decode()
            names = {"x": node.input[0], "y": node.output[0]}
            for each in self._nodes[token]:
                for places in (each.input, each.output):
                    places[:] = [names.get(n) or (n if n in self._stored else f"{token}_{n}") for n in places]
                nodes.append(each)
        used = {name for node in nodes for name in node.input}
        del model.graph.node[:]
        model.graph.node.extend(nodes)
        model.graph.initializer.extend(tensor for name, tensor in self._stored.items() if name in used)
        if _RUNTIME_DOMAIN not in {each.domain for each in model.opset_import}:
            model.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))
        return model

    def _placeholder(self, x: Tensor, width: int | None, *nodes: onnx.NodeProto) -> Tensor:
        """Stands in the trace for nodes that lead from "x" to "y"."""
        token = f"part{len(self._nodes)}"
        self._nodes[token] = list(nodes)
        [y] = backend.tf.raw_ops.PyFunc(input=[x], token=token, Tout=["float32"])
        y.set_shape([*[None] * max(1, x.shape.rank - 1), width])
        return y

    def _store(self, array: np.ndarray, name: str) -> str:
        if name not in self._stored:
            tensor = self._stored[name] = numpy_helper.from_array(array, name)
            if array.nbytes >= _SMALLEST_STORED_APART:
                offset = self._file.seek(-self._file.tell() % 4096, os.SEEK_CUR)  # so that it can be mapped
                set_external_data(tensor, INT8_FILES[2], offset, self._file.write(tensor.raw_data))
                tensor.ClearField("raw_data")
        return name

    def _weight(self, array: np.ndarray) -> str:
        return self._store(array, self._names.setdefault((id(array), "float"), f"weight{len(self._names)}"))

    def _quantized(self, array: np.ndarray, axis: int, largest: int) -> tuple[str, str]:
        """The names of the whole numbers, and of the scale of each line along the axis."""
        name = self._names.setdefault((id(array), "int8"), f"weight{len(self._names)}")
        if name not in self._stored:
            scales = np.maximum(np.abs(array).max(axis=axis, keepdims=True), 1e-20) / np.float32(largest)
            self._store(np.rint(array / scales).astype("int8"), name)
            self._store(scales[0] if axis == 0 else scales, f"{name}_scales")
        return name, f"{name}_scales"

    def _linear(self, weights: Linear[np.ndarray], x: Tensor) -> Tensor:
        """Each row is scaled on its own, so that a summary does not depend on its neighbours."""
        assert isinstance(weights.kernel, np.ndarray)
        kernel, scales = self._quantized(weights.kernel, 0, _LARGEST_WEIGHT)
        step, zero = self._store(np.array(1 / 127, "float32"), "step"), self._store(np.array(128, "uint8"), "zero")
        tiny, last = self._store(np.array(1e-20, "float32"), "tiny"), self._store(np.array([1], "int64"), "last_axis")
        nodes = [
            helper.make_node("Abs", ["x"], ["sizes"]),
            helper.make_node("ReduceMax", ["sizes", last], ["largest"]),
            helper.make_node("Add", ["largest", tiny], ["scale"]),
            helper.make_node("Div", ["x", "scale"], ["unit"]),
            helper.make_node("QuantizeLinear", ["unit", step, zero], ["whole"]),
            helper.make_node(
                "MatMulIntegerToFloat", ["whole", kernel, step, scales, zero], ["product"], domain=_RUNTIME_DOMAIN
            ),
            helper.make_node("Mul", ["product", "scale"], ["y" if weights.bias is None else "scaled"]),
            *([] if weights.bias is None else [helper.make_node("Add", ["scaled", self._weight(weights.bias)], ["y"])]),
        ]
        return self._placeholder(x, weights.kernel.shape[1], *nodes)

    def _normalize(self, config: BlockConfig, weights: Norm[np.ndarray], x: Tensor) -> Tensor:
        kind = "LayerNormalization" if config.norm == "layer" else "SimplifiedLayerNormalization"
        inputs = ["x", *(self._weight(each) for each in weights if each is not None)]
        return self._placeholder(x, len(weights.scale), helper.make_node(kind, inputs, ["y"], epsilon=config.epsilon))

    def _activate(self, config: BlockConfig, x: Tensor) -> Tensor:
        node = {
            "relu": helper.make_node("Relu", ["x"], ["y"]),
            "gelu": helper.make_node("Gelu", ["x"], ["y"], domain=_RUNTIME_DOMAIN),
            "gelu_tanh": helper.make_node("FastGelu", ["x"], ["y"], domain=_RUNTIME_DOMAIN),
            "silu": helper.make_node("QuickGelu", ["x"], ["y"], domain=_RUNTIME_DOMAIN, alpha=1.0),
        }[config.activation]
        return self._placeholder(x, x.shape[-1], node)

    def _look_up(self, embedding: np.ndarray, ids: Tensor) -> Tensor:
        table, scales = self._quantized(embedding, 1, 127)
        return self._placeholder(
            ids,
            embedding.shape[1],
            helper.make_node("Gather", [table, "x"], ["whole"]),
            helper.make_node("Gather", [scales, "x"], ["scales"]),
            helper.make_node("Cast", ["whole"], ["unscaled"], to=onnx.TensorProto.FLOAT),
            helper.make_node("Mul", ["unscaled", "scales"], ["y"]),
        )
