"""The training loop. Everything random in a step follows from the seed and the step's number."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from summexp.engine.backend import Tensor
from summexp.engine.dropout import draw_table
from summexp.engine.examples import PackPlan, make_pack, plan_packs
from summexp.engine.learner import Learner, WeightedPack
from summexp.engine.loss import summed_nll, total_weight
from summexp.engine.optimizer import step_factors
from summexp.engine.resume import StateFile, TrainingProgress
from summexp.errors import UserError
from summexp.models.architecture import Architecture
from summexp.models.checkpoints import Checkpoint
from summexp.models.prompts import Example
from summexp.models.settings import TrainSettings

log = logging.getLogger(__name__)

LogMetrics = Callable[[dict[str, float], int], None]

# Measuring a row costs about a fifth of training on one, so this share keeps the curve near 2% of the time.
_CURVE_SHARE, _MIN_CURVE_ROWS, _MAX_CURVE_ROWS = 0.1, 8, 256
_ORDER, _DROPOUT, _CURVE, _ADAPTERS = range(4)


class Training:
    """`settings` must have its batch size, rate, precision and dropout resolved."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        examples: Sequence[Example],
        validation: Sequence[Example],
        settings: TrainSettings,
        doc_weight: float,
        seed: int,
    ) -> None:
        self._architecture, self._examples, self._validation = checkpoint.architecture, examples, validation
        self._settings, self._doc_weight, self._seed = settings, doc_weight, seed
        self.learner = Learner(checkpoint, settings.precision, settings.lora_rank, self._rng(_ADAPTERS))
        self._started = time.perf_counter()
        self._dropout_table = draw_table(self._rng(_DROPOUT), settings.dropout or 0)
        size = settings.batch_size or 1
        self._per_epoch = math.ceil(len(examples) / size)
        orders = [self._rng(_ORDER, epoch).permutation(len(examples)).tolist() for epoch in range(settings.epochs)]
        batches = [order[start : start + size] for order in orders for start in range(0, len(order), size)]
        self._plans = plan_packs(self._architecture, examples, batches, doc_weight > 0)
        self._curve_points = min(settings.validations, self._per_epoch) if validation else 0
        size = int(np.clip(_CURVE_SHARE * len(examples) / (self._curve_points + 1), _MIN_CURVE_ROWS, _MAX_CURVE_ROWS))
        # The same rows for every seed, so that curves can be compared.
        self._curve_rows = [validation[i] for i in np.random.default_rng(_CURVE).permutation(len(validation))[:size]]
        self._progress = TrainingProgress()
        self._best_values: list[np.ndarray] = []
        self._unread: list[tuple[int, list[Tensor]]] = []

    def run(self, state_dir: Path, model_dir: Path, log_metrics: LogMetrics) -> TrainingProgress:
        """Goes on from any state in `state_dir`, and writes the trained weights to `model_dir`."""
        file, steps = StateFile(state_dir), len(self._plans)
        self._progress, self._best_values = file.restore(self.learner.state)
        progress = self._progress
        started = self._started - progress.seconds
        if progress.step:
            log.info("Resuming from step %d of %d", progress.step, steps)
        elif self._curve_points:
            self._add_curve_point()
        logged, saved = 0, time.perf_counter()
        with tqdm(total=steps, initial=progress.step, desc="Training", unit="step", disable=None, leave=False) as bar:
            while True:
                for metrics, step in progress.points[logged:]:
                    log_metrics(metrics, step)
                logged = len(progress.points)
                if progress.step == steps:
                    break
                self._advance()
                bar.update()
                progress.seconds = time.perf_counter() - started
                if time.perf_counter() - saved >= self._settings.save_every_s:
                    self._read_losses()
                    file.save(progress, self.learner.state, self._best_values)
                    saved = time.perf_counter()
        self.learner.save(model_dir, self._best_values)
        return progress

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *purpose])

    def _advance(self) -> None:
        progress, steps = self._progress, len(self._plans)
        epoch, index = divmod(progress.step, self._per_epoch)
        seed = None if self._dropout_table is None else int(self._rng(_DROPOUT, progress.step + 1).integers(2**62))
        packs = weighted_packs(self._architecture, self._examples, self._plans[progress.step], self._doc_weight, seed)
        results = self.learner.step(packs, self._dropout_table, step_factors(self._settings, progress.step, steps))
        # A step's results are read once the next is under way, so that a GPU never waits for the host.
        self._read_losses()
        progress.step += 1
        self._unread.append((progress.step, results))
        if (index + 1) * self._curve_points // self._per_epoch > index * self._curve_points // self._per_epoch:
            self._add_curve_point()
        if index + 1 == self._per_epoch:
            self._end_epoch(epoch + 1)

    def _read_losses(self) -> None:
        for step, (loss, norm) in self._unread:
            _require_finite(float(loss) + float(norm), step)
            self._progress.points.append(({"train/loss": float(loss)}, step))
        self._unread.clear()

    def _summary_nll(self, examples: Sequence[Example]) -> float:
        sums = summed_nll(self._architecture, self.learner.parameters(), examples, scores_prompt=False)
        nll = float(sums.sum()) / total_weight(examples, 0)
        _require_finite(nll, self._progress.step)
        return nll

    def _add_curve_point(self) -> None:
        self._read_losses()
        point = {"validation/summary_nll": self._summary_nll(self._curve_rows)}
        self._progress.points.append((point, self._progress.step))

    def _end_epoch(self, epoch: int) -> None:
        self._read_losses()
        progress, epochs = self._progress, self._settings.epochs
        nll = self._summary_nll(self._validation) if epochs > 1 else 0.0
        if progress.best_nll is None or nll < progress.best_nll:
            progress.best_epoch, progress.best_nll = epoch, nll
            self._best_values = []
            if epoch < epochs:
                self._best_values = self.learner.values()


def weighted_packs(
    architecture: Architecture,
    examples: Sequence[Example],
    plans: Sequence[PackPlan],
    doc_weight: float,
    dropout_seed: int | None,
) -> list[WeightedPack]:
    """A step's packs. The weights of all their targets add up to 1, however the examples were divided."""
    total = total_weight([examples[i] for plan in plans for i in plan.indices], doc_weight)
    packs = [make_pack(architecture, examples, plan, doc_weight > 0, dropout_seed) for plan in plans]
    return [(pack, ((pack.in_summary + doc_weight * pack.in_prompt) / total).astype("float32")) for pack in packs]


def _require_finite(value: float, step: int) -> None:
    if not math.isfinite(value):
        raise UserError(
            f"The loss or its gradient is not finite at step {step}. Lower train.lr, or set train.precision=float32."
        )
