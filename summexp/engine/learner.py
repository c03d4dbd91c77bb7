"""The weights that a training changes, and one optimizer step on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from summexp.engine import backend
from summexp.engine.backbone import load_backbone
from summexp.engine.backend import Tensor, keras, ops
from summexp.engine.examples import Pack
from summexp.engine.loss import Gradients, add_gradients
from summexp.engine.optimizer import WeightState, apply_gradients, initial_state
from summexp.engine.parameters import frozen_parameters, trained_parameters
from summexp.models.architecture import Architecture
from summexp.models.checkpoints import Checkpoint
from summexp.models.tensors import read_tensors, write_adapters, write_tensors
from summexp.models.weights import Adapter, Slot, Weights, linears, slots_of, with_adapters

WeightedPack = tuple[Pack, np.ndarray]  # with each target's weight over the step's total


@dataclass(frozen=True)
class _Setup:
    architecture: Architecture
    precision: str


class Learner:
    """Trains the variables of a KerasHub backbone or, with LoRA, only an adapter beside each frozen linear layer."""

    def __init__(self, checkpoint: Checkpoint, precision: str, lora_rank: int, rng: np.random.Generator) -> None:
        self._checkpoint, self._setup = checkpoint, _Setup(checkpoint.architecture, precision)
        self._frozen: Weights[Tensor] | None = None
        if lora_rank:
            self._frozen = frozen_parameters(checkpoint.architecture, read_tensors(checkpoint), precision)
            self.variables = _new_adapters(checkpoint.architecture, lora_rank, rng)
        else:
            self.backbone, self.variables = load_backbone(checkpoint)
        self.state = initial_state(self.variables)

    def parameters(self) -> Weights[Tensor]:
        return _parameters(self._setup, [each.value for each in self.state], self._frozen)

    def step(self, packs: Sequence[WeightedPack], dropout_table: Tensor | None, factors: np.ndarray) -> list[Tensor]:
        """Gives the loss and the gradients' norm, without waiting for the device."""
        # A batch that is one pack, as on a GPU it usually is, takes one compiled call.
        step = _step_as_program if len(packs) == 1 else _step
        self.state, results = step(self.state, self._setup, self._frozen, list(packs), dropout_table, factors)
        return results

    def values(self) -> list[np.ndarray]:
        return [backend.view(each.value).copy() for each in self.state]

    def save(self, folder: Path, values: Sequence[np.ndarray] = ()) -> None:
        """Ends the training, and writes the given values or else the current ones."""
        arrays = values or [backend.view(each.value) for each in self.state]
        self.state = []
        (write_tensors if self._frozen is None else write_adapters)(self._checkpoint, arrays, folder)


def step_gradients(
    architecture: Architecture, parameters: Weights[Tensor], packs: Sequence[WeightedPack], dropout_table: Tensor | None
) -> Gradients:
    sums = None
    for pack, weights in packs:
        sums = add_gradients(architecture, parameters, pack, weights, dropout_table, sums)
    assert sums is not None
    return sums


def _new_adapters(architecture: Architecture, rank: int, rng: np.random.Generator) -> list[keras.Variable]:
    """`up` starts at zero, so that the model starts as it was."""
    variables = []
    for linear in linears(slots_of(architecture).body):
        assert isinstance(linear.kernel, Slot)
        inputs, outputs = linear.kernel.shape
        down = rng.uniform(-1, 1, (inputs, rank)) * inputs**-0.5
        variables += [keras.Variable(array, dtype="float32") for array in (down, np.zeros((rank, outputs)))]
    return variables


@backend.program
def _parameters(setup: _Setup, values: list[Tensor], frozen: Weights[Tensor] | None) -> Weights[Tensor]:
    if frozen is None:
        return trained_parameters(setup.architecture, values, setup.precision)
    narrow = [ops.cast(ops.convert_to_tensor(value), setup.precision) for value in values]
    return frozen._replace(body=with_adapters(frozen.body, map(Adapter, narrow[::2], narrow[1::2])))


def _step(
    state: list[WeightState],
    setup: _Setup,
    frozen: Weights[Tensor] | None,
    packs: list[WeightedPack],
    dropout_table: Tensor | None,
    factors: Tensor,
) -> tuple[list[WeightState], list[Tensor]]:
    # The parameters must be gone before the update, or the variables that they view would be copied.
    values = [each.value for each in state]
    sums = step_gradients(setup.architecture, _parameters(setup, values, frozen), packs, dropout_table)
    state, norm = apply_gradients(state, sums.flat(), factors)
    return state, [sums.loss, norm]


_step_as_program = backend.updating_program(_step)
