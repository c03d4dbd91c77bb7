"""BERT and DeBERTa-v3 as an ONNX graph over a checkpoint's own weights, for one text of T tokens at a time."""

import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16, in which a checkpoint may be stored)
import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

from summexp.metrics.checkpoints import WEIGHTS, EncoderCheckpoint


class EncoderGraph:
    """Its output is each token's last hidden state or, with `classify`, the logits of the classifier's labels."""

    def __init__(self, checkpoint: EncoderCheckpoint, classify: bool) -> None:
        self._config = config = checkpoint.config
        self._is_deberta = config["model_type"] == "deberta-v2"
        self._heads = config["num_attention_heads"]
        self._file = safe_open(checkpoint.folder / WEIGHTS, "numpy")
        self._stored = {key.removeprefix("bert.").removeprefix("deberta."): key for key in self._file.keys()}  # noqa: SIM118
        self._nodes: list[NodeProto] = []
        self._integers: list[TensorProto] = []
        # The weights stay outside the graph's file format, which holds 2 GB at most.
        self.weights: dict[str, np.ndarray] = {}
        self._words = self._file.get_tensor(self._stored["embeddings.word_embeddings.weight"])

        states = self._embeddings()
        for layer in range(config["num_hidden_layers"]):
            states = self._block(states, f"encoder.layer.{layer}")
        self._output = self._classifier(states) if classify else states

    def model(self) -> ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), [None] * value.ndim)
            for name, value in self.inputs([0], [0]).items()
        ]
        outside = [
            TensorProto(name=name, data_type=TensorProto.FLOAT, dims=value.shape, data_location=TensorProto.EXTERNAL)
            for name, value in self.weights.items()
        ]
        for tensor in outside:
            tensor.external_data.add(key="location", value="memory")
        output = helper.make_tensor_value_info(self._output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", inputs, [output], self._integers + outside)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)

    def release_weights(self) -> None:
        """Frees all that `inputs` does not need."""
        del self.weights, self._file

    def inputs(self, ids: list[int], type_ids: list[int]) -> dict[str, np.ndarray]:
        # Looking words up here spares a float32 copy of the table, which is half of DeBERTa's weights.
        words, places = self._words[ids].astype("float32"), np.arange(len(ids))
        if not self._is_deberta:
            return {"words": words, "places": places, "types": np.array(type_ids, "int64")}
        buckets = self._buckets(np.arange(1 - len(ids), len(ids)))
        by_pair = (buckets - buckets[0])[places[:, None] - places + len(ids) - 1]  # (T, T)
        return {
            "words": words,
            "first_bucket": buckets[:1],
            "end_bucket": buckets[-1:] + 1,
            "by_query": np.tile(by_pair, (self._heads, 1, 1)),
            "by_key": np.tile(by_pair.T, (self._heads, 1, 1)),
        }

    def _buckets(self, distances: np.ndarray) -> np.ndarray:
        """DeBERTa's row of relative positions for each distance: its own if near, on a log scale if far."""
        span, longest = self._config["position_buckets"], self._config["max_position_embeddings"]
        near = span // 2
        growth = np.log(np.maximum(abs(distances), near) / near) / np.log((longest - 1) / near)
        far = np.sign(distances) * (np.ceil(growth * (near - 1)) + near)
        return np.clip(np.where(abs(distances) <= near, distances, far) + span, 0, 2 * span - 1).astype("int64")

    def _embeddings(self) -> str:
        states = "words"
        if self._is_deberta:
            self._relative = self._norm(self._read("encoder.rel_embeddings.weight"), "encoder.LayerNorm")
        else:
            for table, index in (("position_embeddings", "places"), ("token_type_embeddings", "types")):
                states = self._op("Add", states, self._op("Gather", self._read(f"embeddings.{table}.weight"), index))
        return self._norm(states, "embeddings.LayerNorm")

    def _block(self, states: str, name: str) -> str:
        attended = self._linear(self._attention(states, f"{name}.attention.self"), f"{name}.attention.output.dense")
        states = self._norm(self._op("Add", states, attended), f"{name}.attention.output.LayerNorm")
        inner = self._op("Gelu", self._linear(states, f"{name}.intermediate.dense"))
        states = self._op("Add", states, self._linear(inner, f"{name}.output.dense"))
        return self._norm(states, f"{name}.output.LayerNorm")

    def _attention(self, states: str, name: str) -> str:
        terms = 3 if self._is_deberta else 1
        scale = (terms * self._config["hidden_size"] / self._heads) ** -0.5
        query, key, value = (f"{name}.{part}{'_proj' * self._is_deberta}" for part in ("query", "key", "value"))
        queries, keys = self._by_head(states, query, scale), self._by_head(states, key)
        scores = self._products(queries, keys)  # (heads, T, T)
        if self._is_deberta:
            # Each query also meets its key's relative position, and each key its query's.
            of_queries = self._position_scores(queries, self._by_head(self._relative, key), "by_query")
            of_keys = self._position_scores(keys, self._by_head(self._relative, query, scale), "by_key")
            scores = self._op("Sum", scores, of_queries, self._op("Transpose", of_keys, perm=[0, 2, 1]))
        mixed = self._op("MatMul", self._op("Softmax", scores), self._by_head(states, value))
        return self._op("Reshape", self._op("Transpose", mixed, perm=[1, 0, 2]), np.array([0, -1]))

    def _position_scores(self, vectors: str, positions: str, index: str) -> str:
        in_reach = self._op("Slice", positions, "first_bucket", "end_bucket", np.array([1]))
        return self._op("GatherElements", self._products(vectors, in_reach), index, axis=2)

    def _classifier(self, states: str) -> str:
        pooled = self._linear(self._op("Gather", states, np.array([0])), "pooler.dense")
        return self._linear(self._op("Gelu" if self._is_deberta else "Tanh", pooled), "classifier")

    def _products(self, left: str, right: str) -> str:
        return self._op("MatMul", left, self._op("Transpose", right, perm=[0, 2, 1]))

    def _by_head(self, states: str, name: str, scale: float = 1.0) -> str:
        split = self._op("Reshape", self._linear(states, name, scale), np.array([0, self._heads, -1]))
        return self._op("Transpose", split, perm=[1, 0, 2])  # (heads, T, width of a head)

    def _linear(self, states: str, name: str, scale: float = 1.0) -> str:
        weight, bias = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        return self._op("Gemm", states, weight, bias, transB=1, alpha=scale, beta=scale)

    def _norm(self, states: str, name: str) -> str:
        scale, offset = self._read(f"{name}.weight"), self._read(f"{name}.bias")
        return self._op("LayerNormalization", states, scale, offset, epsilon=self._config["layer_norm_eps"])

    def _read(self, name: str) -> str:
        if name not in self.weights:
            self.weights[name] = self._file.get_tensor(self._stored[name]).astype("float32", copy=False)
        return name

    def _op(self, kind: str, *inputs: str | np.ndarray, **attributes: float | list[int]) -> str:
        """Adds an operation, and gives the name of its result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))  # type: ignore[arg-type]
        return result

    def _constant(self, integers: np.ndarray) -> str:
        self._integers.append(numpy_helper.from_array(integers, f"constant_{len(self._integers)}"))
        return self._integers[-1].name
