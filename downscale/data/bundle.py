"""The kind of class that carries arrays from one step of the work to the next."""

from dataclasses import dataclass, field
from typing import dataclass_transform


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def bundle[T](cls: type[T]) -> type[T]:
    """A dataclass that is compared by identity, and that the type checker keeps from being changed.

    Python compiles each method that a dataclass is given, and every command waits for that as it starts.
    """
    return dataclass(cls, eq=False, repr=False)
