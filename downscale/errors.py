"""Failures that a user can mend. A message names the file, what was found and what to do."""

from collections.abc import Iterable
from os import PathLike


class DownscaleError(Exception):
    """Root of every expected failure: the command line prints it without a traceback."""

    exit_status = 1


class InputError(DownscaleError):
    """An input can't be used."""


class OutputError(DownscaleError):
    """An output can't be written."""


class OptionError(DownscaleError):
    """An option is misspelt, out of range or at odds with another."""

    exit_status = 2


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `choices`, or lists them."""
    from difflib import get_close_matches

    names = sorted(choices)
    nearest = get_close_matches(word, names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {listing(names, 40) or 'nothing'}."


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def describe(sources: Iterable[object]) -> str:
    """Name inputs in a message: paths, or objects from the Python API."""
    return listing((s if isinstance(s, PathLike | str) else f"the {type(s).__name__}" for s in sources), 2)
