"""The exceptions that reach the user as a plain message."""

from summexp.redaction import hide


class UserError(Exception):
    """A problem that the user can fix. Its text names the cause and the remedy."""

    def __str__(self) -> str:
        return hide(super().__str__())


class StoreUnavailableError(UserError):
    """MLflow's store cannot be reached or used at present."""
