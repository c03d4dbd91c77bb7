"""T5 and Flan-T5: an encoder reads the prompt and a decoder writes the summary."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from summexp.models import attention, cache, layers
from summexp.models.architecture import Architecture, Step
from summexp.models.backend import Tensor, Tree, kernel, ops, shape, take
from summexp.models.cache import Memory, Source
from summexp.models.dropout import Noise, at, dropout, noise_for
from summexp.models.layers import Style
from summexp.models.packing import Group, Pack, Stream, pack_pairs
from summexp.models.prompts import Example
from summexp.models.t5_backbone import build_t5_backbone
from summexp.models.weights import Weight

_BUCKETS = 32


@dataclass(frozen=True)
class T5(Architecture):
    gated: bool
    tied: bool
    scales_output: bool
    start_id: int
    max_distance: int

    continues_prompt = False

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "T5":
        feed_forward, tied = config.get("feed_forward_proj", "relu"), config.get("tie_word_embeddings", True)
        # Transformers 5 calls every T5 tied when it saves one, and marks the untied kind with this option.
        scales_output = config.get("scale_decoder_outputs", tied)
        activation = feed_forward.removeprefix("gated-")
        return cls(
            style=Style(config.get("num_heads", 8), config.get("layer_norm_epsilon", 1e-6), activation, 1.0, True),
            vocabulary=config.get("vocab_size", 32128),
            layers=config.get("num_layers", 6),
            width=config.get("d_model", 512),
            head_width=config.get("d_kv", 64),
            inner_width=config.get("d_ff", 2048),
            context=512,
            dropout=config.get("dropout_rate", 0.1),
            end_id=config.get("eos_token_id", 1),
            gated=feed_forward != activation,
            tied=tied and scales_output,
            scales_output=scales_output,
            start_id=config.get("decoder_start_token_id") or 0,
            max_distance=config.get("relative_attention_max_distance", 128),
        )

    def build(self, stored: Container[str]) -> tuple[Any, Tree]:
        tied = self.tied or "lm_head.weight" not in stored
        backbone = build_t5_backbone(
            vocabulary_size=self.vocabulary,
            num_layers=self.layers,
            num_heads=self.style.heads,
            hidden_dim=self.width,
            intermediate_dim=self.inner_width,
            key_value_dim=self.head_width,
            dropout=self.dropout,
            activation=self.style.activation,
            use_gated_activation=self.gated,
            layer_norm_epsilon=self.style.epsilon,
            tie_embedding_weights=tied,
        )
        weights = {
            "embedding": Weight(backbone.token_embedding.embeddings, "shared.weight"),
            "body": {
                "encoder": self._stack(backbone.encoder_transformer_layers, backbone.encoder_layer_norm, "encoder"),
                "decoder": self._stack(backbone.decoder_transformer_layers, backbone.decoder_layer_norm, "decoder"),
            },
        }
        if not tied:
            weights["head"] = Weight(backbone.token_embedding.reverse_embeddings, "lm_head.weight", transposed=True)
        return backbone, weights

    def _stack(self, stack: list[Any], norm: Any, name: str) -> Tree:
        bias_name = f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        return {
            "distances": Weight(stack[0].self_attention.relative_attention_bias, bias_name),
            "layers": [self._layer(layer, f"{name}.block.{i}.layer") for i, layer in enumerate(stack)],
            "norm": _norm(norm, f"{name}.final_layer_norm"),
        }

    def _layer(self, layer: Any, name: str) -> Tree:
        weights = {"attention": _heads(layer.self_attention, layer.self_attention_layer_norm, f"{name}.0", "Self")}
        if layer.is_decoder:
            weights["cross"] = _heads(layer.cross_attention, layer.cross_attention_layer_norm, f"{name}.1", "EncDec")
        block = f"{name}.{len(weights)}"
        weights["feed_forward"] = {
            "norm": _norm(layer.layer_norm, f"{block}.layer_norm"),
            "input": _dense(layer.input_projector, f"{block}.DenseReluDense.{'wi_0' if self.gated else 'wi'}"),
            "output": _dense(layer.output_projector, f"{block}.DenseReluDense.wo"),
        }
        if self.gated:
            weights["feed_forward"]["gate"] = _dense(layer.gate_projector, f"{block}.DenseReluDense.wi_1")
        return weights

    def pack(self, examples: Sequence[Example], seeds: Sequence[int], scores_prompt: bool) -> Pack:
        return pack_pairs(examples, seeds, self.start_id)

    def forward(self, body: Tree, embedded: list[Tensor], pack: Pack, noise_table: Tensor | None) -> Tensor:
        encoded = self._run(body["encoder"], embedded[1], pack.streams[1], noise_table)
        decoded = self._run(body["decoder"], embedded[0], pack.streams[0], noise_table, encoded, pack.cross_groups)
        return self._for_head(decoded)

    def split_prompt(self, prompt: np.ndarray) -> tuple[np.ndarray, int]:
        return prompt, self.start_id

    def read(self, body: Tree, embedded: Tensor, stream: Stream) -> list[list[Tensor]]:
        encoded = self._run(body["encoder"], embedded, stream, None)
        return [self._keys_and_values(layer, encoded) for layer in body["decoder"]["layers"]]

    def step(
        self, body: Tree, embedded: Tensor, step: Step, prompts: list[list[Memory]], written: list[Memory]
    ) -> Tensor:
        x, decoder = embedded, body["decoder"]
        step = step._replace(written_bias=_last_row_bias(self.max_distance, decoder["distances"], step.written_bias))
        for i, layer in enumerate(decoder["layers"]):
            x, written[i] = _step_layer(self.style, layer, x, step, prompts[i], written[i])
        return self._for_head(layers.finish_stack(self.style, decoder["norm"], x, None))

    def _run(
        self,
        stack: Tree,
        embedded: Tensor,
        stream: Stream,
        noise_table: Tensor | None,
        encoded: Tensor | None = None,
        cross_groups: Sequence[Group] = (),
    ) -> Tensor:
        """The encoder or, given its output, the decoder."""
        style, noise = self.style, noise_for(noise_table, stream.dropout_keys)
        biases = [
            _group_bias(self.max_distance, encoded is None, stack["distances"], group, mask)
            for group, mask in zip(stream.groups, attention.masks(stream.groups), strict=True)
        ]
        cross_masks = attention.masks(list(cross_groups))
        x = _embed(embedded, noise)
        for depth, layer in enumerate(stack["layers"], 1):
            weights, here = layer["attention"], at(noise, 10 * depth)
            qkv = layers.project(style, weights["norm"], [weights[name] for name in ("query", "key", "value")], x)
            attended = attention.attend(style, qkv, stream.groups, biases, here, learned=True)
            if encoded is not None:
                x = layers.finish_layer(style, weights["output"], None, x, attended, here)
                weights, here = layer["cross"], at(here, 5)
                qkv = layers.project(style, weights["norm"], [weights["query"]], x)
                qkv += self._keys_and_values(layer, encoded)
                attended = attention.attend(style, qkv, list(cross_groups), cross_masks, here, learned=False)
            x = layers.finish_layer(style, weights["output"], layer["feed_forward"], x, attended, here)
        return layers.finish_stack(style, stack["norm"], x, at(noise, 1))

    def _keys_and_values(self, layer: Tree, encoded: Tensor) -> list[Tensor]:
        return layers.project(self.style, None, [layer["cross"]["key"], layer["cross"]["value"]], encoded)

    def _for_head(self, decoded: Tensor) -> Tensor:
        return decoded * self.width**-0.5 if self.scales_output else decoded


def _norm(layer: Any, name: str) -> Tree:
    return {"scale": Weight(layer.weight, f"{name}.weight")}


def _dense(layer: Any, name: str) -> Tree:
    return {"kernel": Weight(layer.kernel, f"{name}.weight", transposed=True)}


def _heads(heads: Any, norm: Any, name: str, kind: str) -> Tree:
    parts = ("query", "key", "value", "output")
    projections = {
        part: _dense(getattr(heads, f"{part}_projector"), f"{name}.{kind}Attention.{part[0]}") for part in parts
    }
    return projections | {"norm": _norm(norm, f"{name}.layer_norm")}


def _buckets(max_distance: int, both_ways: bool) -> np.ndarray:
    """The bucket of each offset from a query to a key, from -max_distance to max_distance.

    Half of a direction's buckets hold one distance each, and the rest widen geometrically.
    """
    offsets = np.arange(-max_distance, max_distance + 1)
    count = _BUCKETS // 2 if both_ways else _BUCKETS
    distances, exact = np.abs(offsets) if both_ways else np.maximum(-offsets, 0), count // 2
    growth = np.log2(np.maximum(distances, exact) / exact) / np.log2(max_distance / exact)
    buckets = np.where(distances < exact, distances, np.minimum(exact + (growth * exact).astype(int), count - 1))
    return (buckets + count * (both_ways & (offsets > 0))).astype("int32")


def _offset_bias(max_distance: int, both_ways: bool, table: Tensor, offsets: Tensor) -> Tensor:
    """(H, *offsets.shape)"""
    clipped = ops.clip(offsets, -max_distance, max_distance) + max_distance
    return take(ops.transpose(table, (1, 0)), take(_buckets(max_distance, both_ways), clipped), axis=1)


@kernel
def _group_bias(max_distance: int, both_ways: bool, table: Tensor, group: Group, mask: Tensor | None) -> Tensor:
    offsets = group.keys[0] - group.queries[0, :, None]
    bias = ops.expand_dims(_offset_bias(max_distance, both_ways, table, offsets), 0)
    return bias if mask is None else bias + ops.stop_gradient(mask)


@kernel
def _last_row_bias(max_distance: int, table: Tensor, mask: Tensor) -> Tensor:
    length = shape(mask)[0]
    offsets = ops.arange(length, dtype="int32") + 1 - length
    return _offset_bias(max_distance, False, table, offsets[None]) + mask


@kernel
def _embed(embedded: Tensor, noise: Noise | None) -> Tensor:
    return dropout(embedded, noise)


@kernel
def _step_layer(style: Style, layer: Tree, x: Tensor, step: Step, prompt: list[Memory], written: Memory) -> Tree:
    own, cross = layer["attention"], layer["cross"]
    query, written = cache.extend(style, own, x, written, step.slides)
    x = layers.add_output(own["output"], x, cache.attend(style, query, [Source([written], [step.written_bias])]), None)
    query = layers.linear(cross["query"], layers.normalize(style, cross["norm"], x))
    x = layers.add_output(cross["output"], x, cache.attend(style, query, [Source(prompt, step.prompt_biases)]), None)
    return layers.add_feed_forward(style, layer["feed_forward"], x, None), written
