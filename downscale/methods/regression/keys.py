"""Parsers for the keys of `--method NAME:key=value`. Each raises ValueError with what it expected."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import Settings


def whole_number(text: str, least: int = 1, most: int = 1_000_000) -> int:
    if text.isascii() and text.isdigit() and len(text) < 10 and least <= int(text) <= most:
        return int(text)
    raise ValueError(f"a whole number from {least}" + (f" to {most}" if most < 1_000_000 else ""))


def number(expected: str, accept: Callable[[float], bool]) -> Callable[[str], float]:
    """A parser of the finite numbers that `accept` passes."""

    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            raise ValueError(expected) from None
        if not (math.isfinite(value) and accept(value)):
            raise ValueError(expected)
        return value

    return parse


def choice(*names: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in names:
            raise ValueError(f"{', '.join(names[:-1])} or {names[-1]}")
        return text.lower()

    return parse


def boolean(text: str) -> bool:
    return choice("true", "false")(text) == "true"


def tried(settings: Settings, key: str, grid: Sequence[float] | Array) -> Array:
    """The values of a key to try: the user's, or else the whole grid."""
    return np.array([settings[key]] if key in settings else grid, float)


fraction = number("a number from 0 to below 1", lambda value: 0 <= value < 1)
