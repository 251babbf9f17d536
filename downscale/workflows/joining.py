"""A replay's forecasts, put together window after window."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array
from downscale.data.forecasts import Forecast
from downscale.workflows.forecasting import sample_arrays

_COMMON = ("issued", "time", "raw")
"""Kept once, from the first method."""


class Joined:
    """Several methods' forecasts for the same samples. A window is copied in at once, and need not be kept.

    Each station's samples lie side by side in memory, as the tables list them.
    """

    def __init__(self, windows: int) -> None:
        self._expected = windows
        self._counts: list[int] = []
        self._first: list[Forecast] = []
        self._arrays: dict[tuple[int, str], Array] = {}

    def add(self, forecasts: list[Forecast]) -> None:
        """Append a window's forecasts, one for each method."""
        self._first = self._first or forecasts
        start, count = sum(self._counts), len(forecasts[0].time)
        room = start + count * (self._expected - len(self._counts))  # if the others are like this one
        self._counts.append(count)
        for method, forecast in enumerate(forecasts):
            for name, values in sample_arrays(forecast).items():
                if method and name in _COMMON:
                    continue
                whole = self._arrays.setdefault((method, name), values[:0].copy())
                if len(whole) < start + count:
                    self._arrays[method, name] = np.empty((room, *values.shape[1:]), values.dtype, "F")
                    self._arrays[method, name][:start] = whole[:start]
                self._arrays[method, name][start : start + count] = values

    @property
    def window(self) -> Array:
        """(samples,) the window of each."""
        return np.repeat(np.arange(len(self._counts)), self._counts)

    def forecasts(self) -> list[Forecast]:
        """Each method's, of all windows."""
        end = sum(self._counts)
        return [
            replace(
                forecast,
                **{  # type: ignore[arg-type]
                    name: values[:end]
                    for (owner, name), values in self._arrays.items()
                    if owner == method or name in _COMMON
                },
            )
            for method, forecast in enumerate(self._first)
        ]
