"""Builds KerasHub's T5Backbone quickly.

Its layers declare neither their weights nor their output, so Keras traces each of them several times to find out,
which takes seconds. While the backbone is being built, they are told both.
"""

from typing import Any
from unittest import mock

from summexp.models.backend import keras, keras_hub


def build_t5_backbone(activation: str, **options: Any) -> Any:
    from keras_hub.src.models.t5.t5_transformer_layer import T5TransformerLayer
    from keras_hub.src.utils.keras_utils import gelu_approximate

    function = gelu_approximate if activation == "gelu" else activation
    with mock.patch.multiple(T5TransformerLayer, build=_build, compute_output_spec=_output_spec):
        return keras_hub.models.T5Backbone(activation=function, dtype="float32", **options)


def _build(layer: Any, hidden_states_shape: tuple[int, ...]) -> None:
    attentions = [layer.self_attention, *([layer.cross_attention] if layer.is_decoder else [])]
    for part in [*attentions, layer]:
        inner_width = part.input_projector.units if part is layer else part.inner_dim
        for child in part._flatten_layers(include_self=False, recursive=False):
            if not child.built:
                child.build((None, None, inner_width) if child is part.output_projector else hidden_states_shape)
        part.built = True


def _output_spec(layer: Any, hidden_states: Any, **_: Any) -> tuple[Any, Any]:
    """The new states and the position bias."""
    return keras.KerasTensor(hidden_states.shape), keras.KerasTensor((None, layer.self_attention.num_heads, None, None))
