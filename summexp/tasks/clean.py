"""Free the disk of the models that the user does not keep. Scores, predictions and reports stay."""

from dataclasses import dataclass
from functools import partial

from summexp.config import Config
from summexp.corpus.settings import as_list
from summexp.report.inventory import amount, models_text
from summexp.terminal import ask, can_ask, show
from summexp.tracking.inventory import StoredWeights, list_models
from summexp.tracking.liveness import end_dead_runs
from summexp.tracking.store import open_store

_AFTERWARDS = (
    "Scores, predictions and reports stay. A run without its model cannot summarize or be exported, "
    "and a sweep that is repeated trains that model again."
)


@dataclass(frozen=True)
class Cleaning:
    kept: list[StoredWeights]
    unwanted: list[StoredWeights]
    freed: list[StoredWeights]  # the unwanted ones, if that was confirmed


def run(config: Config) -> Cleaning:
    store = open_store(config.tracking, create=False)
    store.require_experiment()
    end_dead_runs(store)
    look = partial(list_models, store, as_list(config.clean.keep), config.clean.keep_best)
    models = look()
    kept, unwanted = ([model for model in models if bool(model.kept_for) is stays] for stays in (True, False))
    if not unwanted:
        show(f"{models_text(models)}\n\nThere is nothing to free." if models else "No run stores a model.")
        return Cleaning(kept, [], [])
    show(f"{models_text(models)}\n\n{_AFTERWARDS}")
    if config.clean.confirm:
        going = unwanted
    elif can_ask() and ask(f"Remove {amount(unwanted)} for good?"):
        going = [model for model in look() if model in unwanted]  # a sweep may have started while it waited
    else:
        show(f"Nothing was removed. clean.confirm=true frees {amount(unwanted)}, and clean.keep=ID,ID keeps more.")
        return Cleaning(kept, unwanted, [])
    for model in going:
        model.record.free_model()
    show(f"Freed {amount(going)}.")
    return Cleaning(kept, unwanted, going)
