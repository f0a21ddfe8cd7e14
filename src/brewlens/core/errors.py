"""The one exception that users are meant to read."""


class BrewlensError(ValueError):
    """Bad input or an unusable file. The message names the cause and the fix."""
