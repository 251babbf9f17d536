"""Dataclasses whose fields are the variables of the model file."""

from dataclasses import field, fields
from typing import Any, TypeVar

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.contract import State, Variable

T = TypeVar("T")


def stored(dims: str, description: str) -> Any:
    """Declare a field by its dimensions, separated by spaces."""
    return field(metadata={"dims": tuple(dims.split()), "description": description})


def to_state(part: Any, prefix: str) -> State:
    return {
        f"{prefix}_{item.name}": Variable(
            item.metadata["dims"], np.asarray(getattr(part, item.name)), item.metadata["description"]
        )
        for item in fields(part)
    }


def from_state(kind: type[T], state: State, prefix: str) -> T:
    names = [item.name for item in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: state[f"{prefix}_{name}"].values for name in names})


def or_else(values: Array, default: Any) -> Array:
    """`values`, with `default` in the gaps."""
    return np.where(np.isfinite(values), values, default)
