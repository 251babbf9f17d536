"""What every method provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.methods.inputs import Inputs, Samples
from downscale.parallel import SERIAL, Workers


class Variable(NamedTuple):
    """A numeric array as the model file stores it.

    The dimensions `station` and `cell` are shared; a method names its others freely. `station` comes first.
    For a station that the fit never saw, `predict` finds NaN there (-1 in an integer array).
    """

    dims: tuple[str, ...]
    values: Array
    description: str


type State = dict[str, Variable]
"""All that a method needs to forecast."""

Settings = Mapping[str, Any]
"""The keys that the user gave, parsed. A key that is left out is tuned."""


@dataclass(frozen=True)
class Tuning:
    """How a fit is carried out."""

    leave_one_out: bool = False
    workers: Workers = SERIAL


@bundle
class Fit:
    """A method fitted at every station."""

    state: State
    held_out: Array
    """(samples, stations) out-of-fold forecasts for the validation samples; NaN where there is none."""
    settings: list[str]
    """For each station the settings in use, such as `components=4`."""
    terms: list[str]
    estimates: Array
    """(stations, terms) the readable coefficients; NaN where a station lacks the term."""
    flags: Array
    """(stations,) bits of `Flag`."""

    @property
    def estimated(self) -> Array:
        """(stations,) whether it has any coefficient."""
        return np.logical_or.reduce(np.isfinite(self.estimates), axis=1)


class Prediction(NamedTuple):
    """(samples, stations) forecasts and bits of `Flag`. The caller replaces NaN by a flagged fallback."""

    values: Array
    flags: Array


class Predictor(Protocol):
    def __call__(
        self, state: State, inputs: Inputs, samples: Samples, workers: Workers = SERIAL
    ) -> Prediction: ...


@bundle
class Method:
    """One line of the table of methods. Its module calls it `METHOD`.

    `fit` gets the training period alone, and its validation samples. `predict` may be given observations from
    after an issue, as in a replay: a sample's forecast must depend only on those before `Samples.known`,
    on nothing older than `HISTORY_DAYS` before its issue, and not on which other samples are asked for.
    Neither floors or bounds its values: the caller does, in the arrays that it is handed.
    """

    fit: Callable[[Inputs, Samples, Settings, Tuning], Fit]
    predict: Predictor
    keys: Mapping[str, Callable[[str], Any]] = field(default_factory=dict)
    """Each key's parser, which raises ValueError with what it expected, such as "a whole number from 1"."""
    cell_weights: Callable[[State, Inputs, Array], Array] | None = None
    """Gives (len(stations), cells): how much each cell's value adds to those stations' forecasts."""
    needs_grid: bool = False
    baseline: bool = False
    """A baseline is reported as it is: never bounded, and with no correction of its daily statistics."""
