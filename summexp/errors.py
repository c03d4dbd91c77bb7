"""The one exception that reaches the user as a plain message."""


class UserError(Exception):
    """A problem that the user can fix. Its text names the cause and the remedy."""
