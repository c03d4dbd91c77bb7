"""The KerasHub backbone that holds a model's weights while it trains, and that `format=keras` exports."""

import errno
import os
import shutil
import warnings
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from summexp.engine.backend import keras, ops
from summexp.engine.parameters import to_tensor
from summexp.models.checkpoints import Checkpoint
from summexp.models.files import read_json, write_json
from summexp.models.tensors import read_tensors
from summexp.models.weights import filled, leaves, slots_of


def load_backbone(checkpoint: Checkpoint) -> tuple[Any, list[keras.Variable]]:
    """The backbone with the checkpoint's weights, and its variables in the order of the architecture's slots."""
    import keras_hub

    family, architecture = checkpoint.family, checkpoint.architecture
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask")  # T5's layers, about their own
        backbone = getattr(keras_hub.models, family.backbone)(
            vocabulary_size=architecture.vocabulary,
            num_layers=architecture.layers,
            hidden_dim=architecture.width,
            intermediate_dim=architecture.inner_width,
            dropout=architecture.dropout,
            dtype="float32",
            **family.backbone_options(architecture, checkpoint.config),
        )
    unclaimed, variables = {id(variable): variable for variable in backbone.weights}, []
    for slot, array in zip(leaves(slots_of(architecture)), read_tensors(checkpoint), strict=True):
        pattern = family.names(architecture, slot.stack)[slot.module][1].format(stack=slot.stack, layer=slot.layer)
        variable = unclaimed.pop(next(key for key, each in unclaimed.items() if fnmatchcase(each.path, f"{pattern}/*")))
        variable.assign(ops.reshape(to_tensor(array), tuple(variable.shape)))
        variables.append(variable)
    return backbone, variables


def write_preset(checkpoint: Checkpoint, folder: Path) -> None:
    """T5 scales its output before the head. That goes into the last norm, so that the preset gives the same logits."""
    backbone, variables = load_backbone(checkpoint)
    slots = slots_of(checkpoint.architecture)
    scale = filled(slots, variables).body.decoder.norm.scale
    scale.assign(scale * checkpoint.architecture.output_scale)
    # HDF5 crashes the process when the disk fills under it. The second term is for its own tables.
    if shutil.disk_usage(folder).free < 4 * backbone.count_params() + 2**20:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
    backbone.save_to_preset(str(folder))
    # LlamaBackbone does not save whether its head is tied, and then cannot load its own weights.
    preset = read_json(folder / "config.json")
    preset["config"] = checkpoint.family.backbone_options(checkpoint.architecture, checkpoint.config) | preset["config"]
    write_json(folder / "config.json", preset)
