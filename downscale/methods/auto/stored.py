"""Dataclasses whose fields are the variables of the model file."""

from dataclasses import fields
from typing import Any, NamedTuple, get_args

import numpy as np

from downscale.data.arrays import Array, zeroed
from downscale.methods.contract import State, Variable


class Stored(NamedTuple):
    """Annotates a field."""

    dims: str
    """Separated by spaces."""
    description: str


def to_state(part: Any, prefix: str) -> State:
    state = {}
    for item in fields(part):
        dims, description = get_args(item.type)[1]
        values = np.asarray(getattr(part, item.name))
        state[f"{prefix}_{item.name}"] = Variable(tuple(dims.split()), values, description)
    return state


def from_state[T](kind: type[T], state: State, prefix: str) -> T:
    names = [item.name for item in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: state[f"{prefix}_{name}"].values for name in names})


def or_else(values: Array, default: Any) -> Array:
    """`values`, with `default` in the gaps."""
    return np.where(np.isfinite(values), values, default)


def or_zero(values: Array) -> Array:
    return zeroed(values, np.isfinite(values))
