"""GPT-2: one causal stack reads the prompt and writes the summary."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from summexp.models import attention, cache, layers
from summexp.models.architecture import Architecture, Step
from summexp.models.backend import Tensor, Tree, keras_hub, kernel, take
from summexp.models.cache import Memory, Source
from summexp.models.dropout import Noise, at, dropout, noise_for
from summexp.models.layers import Style
from summexp.models.packing import Group, Pack, Stream, pack_continuations
from summexp.models.prompts import Example
from summexp.models.weights import Weight


@dataclass(frozen=True)
class Gpt2(Architecture):
    continues_prompt = True

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Gpt2":
        width, heads = config.get("n_embd", 768), config.get("n_head", 12)
        return cls(
            style=Style(heads, config.get("layer_norm_epsilon", 1e-5), "gelu", (width // heads) ** -0.5, False),
            vocabulary=config.get("vocab_size", 50257),
            layers=config.get("n_layer", 12),
            width=width,
            head_width=width // heads,
            inner_width=config.get("n_inner") or 4 * width,
            context=config.get("n_positions", 1024),
            dropout=config.get("resid_pdrop", 0.1),
            end_id=config.get("eos_token_id", 50256),
        )

    def build(self, stored: Container[str]) -> tuple[Any, Tree]:
        backbone = keras_hub.models.GPT2Backbone(
            vocabulary_size=self.vocabulary,
            num_layers=self.layers,
            num_heads=self.style.heads,
            hidden_dim=self.width,
            intermediate_dim=self.inner_width,
            dropout=self.dropout,
            max_sequence_length=self.context,
            dtype="float32",
        )
        body = {
            "positions": Weight(backbone.position_embedding.position_embeddings, "transformer.wpe.weight"),
            "layers": [self._layer(layer, f"transformer.h.{i}") for i, layer in enumerate(backbone.transformer_layers)],
            "norm": _norm(backbone.layer_norm, "transformer.ln_f"),
        }
        return backbone, {
            "embedding": Weight(backbone.token_embedding.embeddings, "transformer.wte.weight"),
            "body": body,
        }

    def _layer(self, layer: Any, name: str) -> Tree:
        heads, square = layer._self_attention_layer, (self.width, self.width)
        return {
            "attention": {
                "norm": _norm(layer._self_attention_layer_norm, f"{name}.ln_1"),
                "query": _dense(heads.query_dense, f"{name}.attn.c_attn", square, 0),
                "key": _dense(heads.key_dense, f"{name}.attn.c_attn", square, 1),
                "value": _dense(heads.value_dense, f"{name}.attn.c_attn", square, 2),
                "output": _dense(heads.output_dense, f"{name}.attn.c_proj", square),
            },
            "feed_forward": {
                "norm": _norm(layer._feedforward_layer_norm, f"{name}.ln_2"),
                "input": _dense(layer._feedforward_intermediate_dense, f"{name}.mlp.c_fc"),
                "output": _dense(layer._feedforward_output_dense, f"{name}.mlp.c_proj"),
            },
        }

    def pack(self, examples: Sequence[Example], seeds: Sequence[int], scores_prompt: bool) -> Pack:
        return pack_continuations(examples, seeds, scores_prompt)

    def forward(self, body: Tree, embedded: list[Tensor], pack: Pack, noise_table: Tensor | None) -> Tensor:
        stream = pack.streams[0]
        noise, groups = noise_for(noise_table, stream.dropout_keys), stream.groups
        x = _embed(body["positions"], embedded[0], stream.positions, noise)
        masks = attention.masks(groups)
        for depth, layer in enumerate(body["layers"], 1):
            if depth == self.layers and pack.scored is not None:
                # Nothing reads the last layer's output at the other positions; they only supply keys and values.
                keys_and_values = self._project(layer, x, "key", "value")
                x = take(x, pack.scored)
                qkv = self._project(layer, x, "query") + keys_and_values
                noise = noise_for(noise_table, take(stream.dropout_keys, pack.scored))
                groups, masks = pack.cross_groups, attention.masks(pack.cross_groups)
            else:
                qkv = self._project(layer, x, "query", "key", "value")
            x = self._finish(layer, x, qkv, groups, masks, at(noise, 10 * depth))
        return layers.finish_stack(self.style, body["norm"], x, None)

    def split_prompt(self, prompt: np.ndarray) -> tuple[np.ndarray, int]:
        return prompt[:-1], int(prompt[-1])

    def read(self, body: Tree, embedded: Tensor, stream: Stream) -> list[list[Tensor]]:
        x = _embed(body["positions"], embedded, stream.positions, None)
        masks, memories = attention.masks(stream.groups), []
        for layer in body["layers"][:-1]:
            qkv = self._project(layer, x, "query", "key", "value")
            memories.append(qkv[1:])
            x = self._finish(layer, x, qkv, stream.groups, masks, None)
        return [*memories, self._project(body["layers"][-1], x, "key", "value")]

    def step(
        self, body: Tree, embedded: Tensor, step: Step, prompts: list[list[Memory]], written: list[Memory]
    ) -> Tensor:
        x = _embed(body["positions"], embedded, step.positions, None)
        for i, layer in enumerate(body["layers"]):
            x, written[i] = _step_layer(self.style, layer, x, step, prompts[i], written[i])
        return layers.finish_stack(self.style, body["norm"], x, None)

    def _project(self, layer: Tree, x: Tensor, *names: str) -> list[Tensor]:
        weights = layer["attention"]
        return layers.project(self.style, weights["norm"], [weights[name] for name in names], x)

    def _finish(
        self, layer: Tree, x: Tensor, qkv: list[Tensor], groups: list[Group], masks: list[Tensor], noise: Noise | None
    ) -> Tensor:
        attended = attention.attend(self.style, qkv, groups, masks, noise, learned=False)
        return layers.finish_layer(self.style, layer["attention"]["output"], layer["feed_forward"], x, attended, noise)


def _norm(layer: Any, name: str) -> Tree:
    return {"scale": Weight(layer.gamma, f"{name}.weight"), "offset": Weight(layer.beta, f"{name}.bias")}


def _dense(layer: Any, name: str, shape: tuple[int, ...] = (), third: int | None = None) -> Tree:
    return {
        "kernel": Weight(layer.kernel, f"{name}.weight", shape, third=third),
        "bias": Weight(layer.bias, f"{name}.bias", shape[1:], third=third),
    }


@kernel
def _embed(table: Tensor, embedded: Tensor, positions: Tensor, noise: Noise | None) -> Tensor:
    return dropout(embedded + take(table, positions), noise)


@kernel
def _step_layer(style: Style, layer: Tree, x: Tensor, step: Step, prompt: list[Memory], written: Memory) -> Tree:
    query, written = cache.extend(style, layer["attention"], x, written, step.slides)
    sources = [Source(prompt, step.prompt_biases), Source([written], [step.written_bias])]
    attended = cache.attend(style, query, sources)
    x = layers.add_output(layer["attention"]["output"], x, attended, None)
    return layers.add_feed_forward(style, layer["feed_forward"], x, None), written
