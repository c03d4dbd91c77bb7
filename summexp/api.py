"""Using a trained model from Python."""

import os
from collections.abc import Iterable
from typing import Any

from summexp.tracking.settings import TrackingSettings
from summexp.tracking.stored import BEST, StoredModel, find_model


class LoadedModel:
    def __init__(self, stored: StoredModel, precision: str) -> None:
        from summexp.models.summarizer import Summarizer

        self.decode = stored.decode
        self._summarizer = Summarizer.load(stored.folder, precision)

    def summarize(self, texts: Iterable[str]) -> list[str]:
        """One summary for each text, in order. A text that is too long for the model is summarized in parts."""
        return self._summarizer.summarize(texts, self.decode)


def load(
    run: str | os.PathLike[str] = BEST,
    *,
    precision: str = "auto",
    tracking_uri: str | None = None,
    experiment: str = TrackingSettings.experiment,
    **decode: Any,
) -> LoadedModel:
    """Load a run by its id, `best` or an exported folder. Other keywords change `decode.*`, such as `beams=4`."""
    return LoadedModel(find_model(os.fspath(run), TrackingSettings(tracking_uri, experiment), decode), precision)
