"""The error that a person can put right."""


class BadInput(ValueError):
    """Input that cannot be used. The message names the file, the place and the cause."""
