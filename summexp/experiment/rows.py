"""The rows that a job trains on and is scored on."""

from collections.abc import Collection
from dataclasses import dataclass

from summexp.config import Config
from summexp.corpus.dataset import load_dataset
from summexp.corpus.duplicates import fingerprint
from summexp.corpus.rows import Row
from summexp.errors import UserError


@dataclass(frozen=True)
class JobRows:
    train: list[Row]  # for task=evaluate these only set the output cap and the lead's length, and may be none
    validation: list[Row]  # of the training types: they draw the learning curve and choose the epoch
    scored: dict[str, list[Row]]  # by split, of the evaluation types
    digest: str  # of the whole dataset
    set_aside: int
    skipped: int


def document_prints(rows: list[Row]) -> list[str]:
    return [fingerprint(row.document).hex() for row in rows]


def choose_rows(config: Config, trained_on: Collection[str] = ()) -> JobRows:
    """`trained_on` holds the `document_prints` of a stored model, which must not be scored on those documents."""
    dataset = load_dataset(config.data)
    splits, data, evaluation = dataset.splits, config.data, config.eval
    trains = config.task.name == "train" and config.model.family != "lead"
    train = (splits.require if trains else splits.get)("train", data.doc_type, data.max_train_rows)
    picks_epoch = trains and config.train.epochs > 1
    validation = (splits.require if picks_epoch else splits.get)("validation", data.doc_type)
    scored = {evaluation.split: splits.require(evaluation.split, evaluation.doc_type, evaluation.max_rows)}
    # run=best is chosen on validation rows, so a trained model is always scored on them too.
    if trains and (rows := splits.get("validation", evaluation.doc_type, evaluation.max_rows)):
        scored["validation"] = rows
    seen = 0
    if trained_on:
        rows = scored[evaluation.split]
        unseen = [row for row, mark in zip(rows, document_prints(rows), strict=True) if mark not in trained_on]
        if not unseen:
            raise UserError(
                f"The run was trained on all of these {evaluation.split} rows. Set data.path to other rows."
            )
        scored[evaluation.split], seen = unseen, len(rows) - len(unseen)
    return JobRows(
        train=train,
        validation=validation,
        scored=scored,
        digest=dataset.digest,
        set_aside=len(splits.set_aside) + seen,
        skipped=dataset.skipped,
    )
