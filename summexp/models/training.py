"""The training loop of both families. Everything random in a step follows from the seed and the step's number."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from summexp.errors import UserError
from summexp.models import loss
from summexp.models.network import Network
from summexp.models.optimizer import AdamW, global_norm
from summexp.models.prompts import Example
from summexp.models.resume import Progress, StateFile
from summexp.models.settings import TrainSettings

logger = logging.getLogger(__name__)

Log = Callable[[dict[str, float], int], None]

# Measuring a row costs about a fifth of training on one, so this share keeps the curve near 2% of the time.
_CURVE_SHARE, _MIN_CURVE_ROWS, _MAX_CURVE_ROWS = 0.1, 8, 256
_ORDER, _DROPOUT, _CURVE = range(3)


class Training:
    def __init__(
        self,
        network: Network,
        examples: Sequence[Example],
        validation: Sequence[Example],
        settings: TrainSettings,
        doc_weight: float,
        seed: int,
    ) -> None:
        self._network, self._examples, self._validation = network, examples, validation
        self._settings, self._doc_weight, self._seed = settings, doc_weight, seed % 2**64
        self._dropout = network.architecture.dropout if settings.dropout is None else settings.dropout
        self._per_epoch = math.ceil(len(examples) / settings.batch_size)
        self._steps = self._per_epoch * settings.epochs
        self._optimizer = AdamW(network.weights, settings, self._steps)
        self._curve_points = min(settings.validations, self._per_epoch) if validation else 0
        size = int(np.clip(_CURVE_SHARE * len(examples) / (self._curve_points + 1), _MIN_CURVE_ROWS, _MAX_CURVE_ROWS))
        # The same rows for every seed, so that curves can be compared.
        self._curve_rows = [validation[i] for i in np.random.default_rng(_CURVE).permutation(len(validation))[:size]]
        self._progress = Progress()
        self._best_weights: list[np.ndarray] = []

    def run(self, state_dir: Path, log: Log, started: float) -> Progress:
        state = StateFile(state_dir, self._recipe(), [v for slots in self._optimizer.slots for v in slots])
        self._progress, self._best_weights = state.restore()
        progress, first_step = self._progress, self._progress.step
        started -= progress.seconds
        if first_step:
            logger.info("Resuming from step %d of %d", first_step, self._steps)
        elif self._curve_points:
            self._add_curve_point()
        logged, saved = 0, time.perf_counter()
        bar = tqdm(total=self._steps, initial=first_step, desc="Training", unit="step", disable=None, leave=False)
        with bar:
            while True:
                for metrics, step in progress.points[logged:]:
                    log(metrics, step)
                logged = len(progress.points)
                if progress.step == self._steps:
                    break
                self._advance()
                bar.update()
                progress.seconds = time.perf_counter() - started
                if progress.step < self._steps and time.perf_counter() - saved >= self._settings.save_every_s:
                    state.save(progress, self._best_weights)
                    saved = time.perf_counter()
        if progress.best_epoch < self._settings.epochs:
            for weight, array in zip(self._network.weights, self._best_weights, strict=True):
                weight.variable.assign(array)
        state.remove()
        return progress

    def _advance(self) -> None:
        progress, size = self._progress, self._settings.batch_size
        epoch, index = divmod(progress.step, self._per_epoch)
        order = np.random.default_rng([self._seed, _ORDER, epoch]).permutation(len(self._examples))
        value = self._learn([self._examples[i] for i in order[index * size : (index + 1) * size]], progress.step)
        progress.step += 1
        progress.points.append(({"train/loss": value}, progress.step))
        if (index + 1) * self._curve_points // self._per_epoch > index * self._curve_points // self._per_epoch:
            self._add_curve_point()
        if index + 1 == self._per_epoch:
            self._end_epoch(epoch + 1)

    def _learn(self, batch: Sequence[Example], step: int) -> float:
        rng = np.random.default_rng([self._seed, _DROPOUT, step])
        value, gradients = loss.loss_and_gradients(self._network, batch, self._doc_weight, self._dropout, rng)
        norm = global_norm(gradients)
        _require_finite(value + norm, step + 1)
        self._optimizer.apply(gradients, norm, step)
        return value

    def _summary_nll(self, examples: Sequence[Example]) -> float:
        nll = loss.measure(self._network, examples, doc_weight=0)[1]
        _require_finite(nll, self._progress.step)
        return nll

    def _add_curve_point(self) -> None:
        point = {"validation/summary_nll": self._summary_nll(self._curve_rows)}
        self._progress.points.append((point, self._progress.step))

    def _end_epoch(self, epoch: int) -> None:
        progress, epochs = self._progress, self._settings.epochs
        nll = self._summary_nll(self._validation) if epochs > 1 else 0.0
        if progress.best_nll is None or nll < progress.best_nll:
            progress.best_epoch, progress.best_nll = epoch, nll
            self._best_weights = []
            if epoch < epochs:
                self._best_weights = [weight.variable.numpy() for weight in self._network.weights]

    def _recipe(self) -> str:
        network, settings = self._network, replace(self._settings, save_every_s=0, precision="")
        digest = hashlib.sha256(
            repr((network.architecture, network.precision, settings, float(self._doc_weight), self._seed)).encode()
        )
        for weight in network.weights:
            digest.update(np.asarray(weight.tensor()).ravel()[:64].tobytes())
        for example in (*self._examples, *self._validation):
            digest.update(example.prompt.tobytes() + example.summary.tobytes())
        return digest.hexdigest()


def _require_finite(value: float, step: int) -> None:
    if not math.isfinite(value):
        raise UserError(
            f"The loss or its gradient is not finite at step {step}. Lower train.lr, or set train.precision=float32."
        )
