"""Where runs are recorded."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from summexp.errors import UserError


def password_in(uri: str) -> str | None:
    try:
        return urlsplit(uri).password
    except ValueError:
        # The address is not repeated, since it may hold a password.
        raise UserError(
            "The MLflow address is malformed. Write tracking.uri or MLFLOW_TRACKING_URI like http://host:5000 "
            "or sqlite:///mlflow.db."
        ) from None


@dataclass
class TrackingSettings:
    uri: str | None = None  # None is MLFLOW_TRACKING_URI, or else mlflow.db in the working folder
    experiment: str = "summexp"

    def check(self) -> None:
        if not self.experiment.strip():
            raise UserError("tracking.experiment is empty. Give the MLflow experiment a name.")
        if self.uri and password_in(self.uri):
            raise UserError(
                "tracking.uri holds a password, and settings are saved to disk. "
                "Put the address in the MLFLOW_TRACKING_URI environment variable instead."
            )
