"""summexp from Python: running any command, and using a trained model."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from summexp.tracking.settings import TrackingSettings

if TYPE_CHECKING:
    from summexp.models.model import Model


def run(*overrides: str) -> Any:
    """Does what the command does with these arguments, such as `run("-m", "loss=equal,double")`.

    A job, a sweep and `task=compare` give `Results`; `task=summarize` the summaries; `task=inspect` the statistics; and
    a task that writes a dataset or a model its path. A mistake or a failed job raises `UserError`.
    """
    from summexp.cli.application import run_in_library

    return run_in_library(overrides)


class LoadedModel:
    def __init__(self, model: "Model", precision: str) -> None:
        from summexp.engine.summarizer import Summarizer

        self.decode = model.manifest.decode
        self._summarizer = Summarizer(model, precision)

    def summarize(self, texts: Iterable[str]) -> list[str]:
        """One summary for each text, in order. A text that is too long for the model is summarized in parts."""
        return [summary.text for summary in self._summarizer.summarize(texts, self.decode)]


def load(
    run: str | os.PathLike[str] = "best",
    *,
    tracking_uri: str | None = None,
    experiment: str = TrackingSettings.experiment,
    **decode: Any,
) -> LoadedModel:
    """Loads a run by its id, `best` or an exported folder.

    Other keywords change `decode.*`, such as `beams=4`, `clean=False` or `precision="int8"`.
    """
    from summexp.tracking.stored import find_model

    model = find_model(os.fspath(run), TrackingSettings(tracking_uri, experiment), decode).model
    return LoadedModel(model, model.manifest.decode.precision or "auto")
