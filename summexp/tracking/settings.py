"""Where runs are recorded, and which of their models are kept."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from summexp.errors import UserError
from summexp.redaction import holds_secret, without_credentials

ADDRESS_FORMS = "Write tracking.uri or MLFLOW_TRACKING_URI like http://host:5000 or sqlite:///mlflow.db."


def check_address(uri: str) -> None:
    try:
        urlsplit(without_credentials(uri))
    except ValueError:
        raise UserError(f"The MLflow address is malformed. {ADDRESS_FORMS}") from None


@dataclass
class TrackingSettings:
    uri: str | None = None  # None is MLFLOW_TRACKING_URI, or else mlflow.db in the working folder
    experiment: str = "summexp"

    def check(self) -> None:
        if not self.experiment.strip():
            raise UserError("tracking.experiment is empty. Give the MLflow experiment a name.")
        check_address(self.uri or "")
        if self.uri and holds_secret(self.uri):
            raise UserError(
                "tracking.uri holds a password, and settings are saved to disk. "
                "Put the address in the MLFLOW_TRACKING_URI environment variable instead."
            )


@dataclass
class CleanSettings:
    keep: Any = None  # one or more ids of runs or sweeps whose models stay
    keep_best: bool = True  # the model of run=best stays too
    confirm: bool = False  # remove without asking
