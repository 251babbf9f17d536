"""What a workflow hands back: its files and its summary, made only when they are asked for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle

if TYPE_CHECKING:
    from downscale.outputs.columns import Tabular
    from downscale.outputs.model_file import Model


@bundle
class Summary:
    """A short table for the terminal."""

    title: str
    columns: dict[str, Array]


def percent(shares: Array, style: str = "+.1%") -> Array:
    """Shares as text for a summary; empty for NaN."""
    return np.array(["" if np.isnan(share) else format(share, style) for share in shares], object)


@dataclass(frozen=True)
class Outcome:
    tables: dict[str, Callable[[], Tabular]] = field(default_factory=dict)
    """By name: `scores` is written as scores.csv."""
    files: dict[str, Callable[[Path], None]] = field(default_factory=dict)
    """The writers of all other files, by file name."""
    summaries: Iterable[Summary] = ()
    """Read once, after the files are written."""
    flags: int = 0
    """The bits of every fallback that was used."""
    model: Model | None = None

    def __or__(self, other: Outcome) -> Outcome:
        return Outcome(
            self.tables | other.tables,
            self.files | other.files,
            chain(self.summaries, other.summaries),
            self.flags | other.flags,
            self.model or other.model,
        )
