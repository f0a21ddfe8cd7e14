"""Commands, and what they print."""

from brewlens.cli.commands import main

__all__ = ["main"]
