"""The rows that a job trains on and is scored on."""

from dataclasses import dataclass

from summexp.config import Config
from summexp.corpus.dataset import load_dataset
from summexp.corpus.rows import Row
from summexp.corpus.trained_on import TrainedOn
from summexp.errors import UserError


@dataclass(frozen=True)
class JobRows:
    train: list[Row]  # for task=evaluate these only fit the context, the output cap and the lead, and may be none
    validation: list[Row]  # of the training types: they draw the learning curve and choose the epoch
    scored: dict[str, list[Row]]  # by split, of the evaluation types
    digest: str  # of the whole dataset
    set_aside: int  # rows that would have leaked between splits
    seen: int  # held-out rows that the model or its ancestors were trained on
    skipped: int


def choose_rows(config: Config, trained_on: TrainedOn | None = None) -> JobRows:
    """A model is never scored or validated on the documents in `trained_on`."""
    data, evaluation, model = config.data, config.eval, config.model
    dataset = load_dataset(data, [str(model.column)] if model.family == "column" else [])
    splits, trains = dataset.splits, config.task.name == "train" and model.has_checkpoint
    train = (splits.require if trains else splits.get)("train", data.doc_type, data.max_train_rows)
    picks_epoch = trains and config.train.epochs > 1
    validation = (splits.require if picks_epoch else splits.get)("validation", data.doc_type)
    held_out = {evaluation.split: splits.require(evaluation.split, evaluation.doc_type, evaluation.max_rows)}
    if trains:  # run=best is chosen on validation rows, so a trained model is always scored on them too
        held_out["validation"] = splits.get("validation", evaluation.doc_type, evaluation.max_rows)
    # The split has kept copies of its own training rows out already, and knew a form letter better than a model can.
    trained_on = trained_on and trained_on.without(row.document for row in splits.train)
    scored = {split: unseen for split, rows in held_out.items() if (unseen := _unseen(rows, trained_on))}
    if evaluation.split not in scored:
        raise UserError(f"The model was trained on all of these {evaluation.split} rows. Set data.path to other rows.")
    return JobRows(
        train=train,
        validation=_unseen(validation, trained_on),
        scored=scored,
        digest=dataset.digest,
        set_aside=len(splits.set_aside),
        seen=sum(map(len, held_out.values())) - sum(map(len, scored.values())),
        skipped=dataset.skipped,
    )


def _unseen(rows: list[Row], trained_on: TrainedOn | None) -> list[Row]:
    if not trained_on:
        return rows
    return [row for row, seen in zip(rows, trained_on.seen([row.document for row in rows]), strict=True) if not seen]
