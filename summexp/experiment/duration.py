"""A rough estimate of how long a sweep will take on this machine's processor, from its arithmetic."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from summexp.config import Config
from summexp.corpus.rows import Row
from summexp.engine.device import current_device
from summexp.errors import UserError
from summexp.experiment.rows import choose_rows
from summexp.models.checkpoints import resolve_checkpoint
from summexp.models.operations import forward_operations

log = logging.getLogger(__name__)

_WORTH_SAYING_S, _TOO_FEW_OPERATIONS = 120, 1e12
_CHARACTERS_PER_TOKEN, _TEMPLATE_TOKENS = 4.5, 15
# Beside the rate of NumPy's float32 product: that of a whole job, and the gain of bfloat16 where it is native.
_EFFICIENCY, _BFLOAT16_GAIN = 0.62, 2.2
_STAGE_OVERHEAD_S = 8


def announce_duration(configs: Sequence[Config]) -> None:
    if current_device().kind != "cpu":
        return
    work: dict[str, float] = {}
    for config in configs:
        if config.model.has_checkpoint and config.run is None:
            with suppress(UserError):  # the job itself will say what is wrong
                work |= _operations(config)
    if sum(work.values()) < _TOO_FEW_OPERATIONS:
        return
    seconds = sum(work.values()) / (_EFFICIENCY * _product_rate()) + _STAGE_OVERHEAD_S * len(work)
    if seconds >= _WORTH_SAYING_S:
        amount = f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
        log.info("This sweep needs roughly %s of this machine, less whatever earlier runs have done.", amount)


def _operations(config: Config) -> dict[str, float]:
    """Of the job's training and of its predictions, each under a name that jobs with the same work share."""
    architecture, rows = resolve_checkpoint(str(config.model.checkpoint)).architecture, choose_rows(config)
    doc_weight, train = 0 if architecture.has_encoder else config.loss.doc_weight, config.train
    is_narrow = current_device().precision(train.precision) == "bfloat16" and current_device().has_bfloat16

    def forward(chosen: Sequence[Row], scores_prompt: bool = False, beams: int = 1) -> float:
        context = config.model.max_tokens or architecture.max_positions
        prompts = sum(min(context, len(row.document) / _CHARACTERS_PER_TOKEN + _TEMPLATE_TOKENS) for row in chosen)
        summaries = beams * sum(len(row.summary) for row in chosen) / _CHARACTERS_PER_TOKEN
        return forward_operations(architecture, prompts, summaries, scores_prompt) / (
            _BFLOAT16_GAIN if is_narrow else 1
        )

    trains, scored = config.task.name == "train", [row for split in rows.scored.values() for row in split]
    model = repr((config.model, config.data, (train, config.seed, doc_weight) if trains else None))
    training = train.epochs * (2 if train.lora_rank else 3) * forward(rows.train, doc_weight > 0)
    predicting = forward(scored, beams=config.decode.beams) + forward(scored, doc_weight > 0)
    return {model: training if trains else 0, repr((model, config.decode, config.eval)): predicting}


def _product_rate() -> float:
    matrix, seconds = np.ones((1024, 1024), "float32"), []
    for _ in range(6):
        started = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - started)
    return 2 * 1024**3 / min(seconds)
