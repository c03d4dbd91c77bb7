"""Reads and writes weights under the names and in the layouts of Hugging Face's safetensors files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16, in which many checkpoints are stored)
import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from summexp.models.architecture import LearnedPositions
from summexp.models.checkpoints import ADAPTER_FILE, WEIGHTS_FILE, Checkpoint
from summexp.models.weights import LORA_SCALE, Adapter, Slot, leaves, linears, slots_of


def read_tensors(checkpoint: Checkpoint) -> Iterator[np.ndarray]:
    """Each slot's float32 values in turn, with a LoRA adapter merged in. A kernel may be a transposed view."""
    slots = leaves(slots_of(checkpoint.architecture))
    if checkpoint.is_adapter:
        adapters = load_file(checkpoint.folder / ADAPTER_FILE)
        for slot, array in zip(slots, read_tensors(checkpoint.base), strict=True):
            down, up = (adapters.get(f"{slot.name}.{part}") for part in Adapter._fields)
            yield array if down is None or up is None else array + LORA_SCALE * down @ up
        return
    sharing = _slots_by_name(checkpoint)
    for slot in slots:
        name = _stored_name(checkpoint, slot)
        whole = _from_stored(checkpoint, slot, _read(checkpoint, name))
        if whole.shape != (*slot.shape[:-1], slot.shape[-1] * len(sharing[name])):
            raise checkpoint.damaged(f"{name} does not have the shape that config.json implies")
        yield np.split(whole, len(sharing[name]), axis=-1)[sharing[name].index(slot)]


def write_tensors(like: Checkpoint, arrays: Iterable[np.ndarray], folder: Path) -> None:
    """Takes each slot's values in turn, for a model of the same architecture as `like`."""
    by_slot = dict(zip(leaves(slots_of(like.architecture)), arrays, strict=True))
    tensors = {}
    for name, slots in _slots_by_name(like).items():
        parts = [by_slot.pop(slot).reshape(slot.shape) for slot in slots]
        whole = np.concatenate(parts, axis=-1) if parts[1:] else parts[0]
        tensors[name] = np.ascontiguousarray(_to_stored(like, slots[0], whole))
    save_file(tensors, folder / WEIGHTS_FILE, metadata={"format": "pt"})


def write_adapters(like: Checkpoint, arrays: Iterable[np.ndarray], folder: Path) -> None:
    """Takes `down` and then `up` for each linear layer in turn."""
    kernels = [linear.kernel for linear in linears(slots_of(like.architecture).body)]
    names = [f"{slot.name}.{part}" for slot in kernels if isinstance(slot, Slot) for part in Adapter._fields]
    save_file(dict(zip(names, arrays, strict=True)), folder / ADAPTER_FILE)


def _slots_by_name(checkpoint: Checkpoint) -> dict[str, list[Slot]]:
    """Slots that have one name lie side by side in that tensor, as GPT-2's queries, keys and values do."""
    found = defaultdict(list)
    for slot in leaves(slots_of(checkpoint.architecture)):
        found[_stored_name(checkpoint, slot)].append(slot)
    return found


def _stored_name(checkpoint: Checkpoint, slot: Slot) -> str:
    module = checkpoint.family.names(checkpoint.architecture, slot.stack)[slot.module][0]
    return module.format(stack=slot.stack, layer=slot.layer) + (".bias" if slot.kind == "bias" else ".weight")


def _read(checkpoint: Checkpoint, name: str) -> np.ndarray:
    family = checkpoint.family
    for alias in (name, *family.aliases.get(name, ())):
        for key in (alias, alias.removeprefix(family.prefix)):
            if key in checkpoint.tensor_files:
                with safe_open(checkpoint.tensor_files[key], "numpy") as file:
                    return file.get_tensor(key).astype("float32", copy=False)
    raise checkpoint.damaged(f"{name} is missing")


def _from_stored(checkpoint: Checkpoint, slot: Slot, array: np.ndarray) -> np.ndarray:
    if _is_transposed(checkpoint, slot):
        return array.T
    return array[_unused_rows(checkpoint, slot) :]


def _to_stored(checkpoint: Checkpoint, slot: Slot, array: np.ndarray) -> np.ndarray:
    if _is_transposed(checkpoint, slot):
        return array.T
    return np.pad(array, [(rows, 0), (0, 0)]) if (rows := _unused_rows(checkpoint, slot)) else array


def _is_transposed(checkpoint: Checkpoint, slot: Slot) -> bool:
    return slot.kind == "kernel" and checkpoint.family.stores_transposed


def _unused_rows(checkpoint: Checkpoint, slot: Slot) -> int:
    is_table = slot.module == "positions" and isinstance(checkpoint.architecture.positions, LearnedPositions)
    return checkpoint.family.unused_positions if is_table else 0
