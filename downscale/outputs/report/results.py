"""A replay and its scores, arranged for the questions that the report asks."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.data.forecasts import Replay
from downscale.outputs.report.wording import amount, units_label
from downscale.verification.bootstrap import gain_intervals
from downscale.verification.continuous import gain
from downscale.verification.scores import Scores, Table, ranking, scored_rows


class Gain(NamedTuple):
    """The share of another method's RMSE that is removed, and its 95% interval."""

    value: float
    lower: float
    upper: float


class Results:
    """The report follows one method, `featured`: the best of those that the user chose."""

    def __init__(self, replay: Replay, scores: Scores) -> None:
        self.replay, self.scores = replay, scores
        ranked = ranking(scores)
        self.pooled = {
            str(method): {name: column[row] for name, column in ranked.items()}
            for row, method in enumerate(ranked["method"])
        }
        """Each method's scores over all stations, lowest RMSE first."""
        self.reference = replay.reference
        self.candidates = [name for name in self.pooled if name in replay.chosen and name != self.reference]
        self.featured = self.candidates[0] if self.candidates else self.reference
        self.forecast = replay.forecasts[self.featured]
        self.ids = [str(name) for name in self.forecast.stations.ids]
        self.units = units_label(self.forecast.units)
        self.count = int(self.pooled[self.featured]["n"])
        self.stations = self.by_station(self.featured)
        self.daily = Results(replay.daily, scores.daily) if replay.daily and scores.daily else None

    @property
    def compared(self) -> bool:
        """Whether there is a gain to speak of."""
        return self.featured != self.reference and bool(np.isfinite(self.pooled[self.featured]["gain"]))

    def by_station(self, method: str) -> Table:
        table = self.scores.by_station
        return rows_of(table, (table["method"] == method) & ~table["pooled"])

    def amount(self, value: float) -> str:
        """A concentration, as precise as the errors warrant."""
        return amount(value, self.pooled[self.featured]["rmse"])

    @cached_property
    def scored(self) -> Array:
        """(samples, stations) the rows that every method is scored on."""
        return scored_rows(self.replay)

    def gain_over(self, other: str) -> Gain:
        """The featured method's gain over any other."""
        if other == self.reference:
            return Gain(*(self.pooled[self.featured][name] for name in ("gain", "gain_lower", "gain_upper")))
        _, day = np.unique(self.forecast.time.astype("datetime64[D]"), return_inverse=True)
        squares = {}
        for method in (self.featured, other):
            error = np.where(self.scored, self.replay.forecasts[method].value - self.replay.observed, 0)
            squares[method] = np.bincount(day, np.einsum("ij,ij->i", error, error))[:, None]
        count = np.bincount(day, self.scored.sum(axis=1))[:, None]
        lower, upper = gain_intervals(squares, other, count)[self.featured][:, 0]
        return Gain(gain(squares[self.featured].sum(axis=0), squares[other].sum(axis=0))[0], lower, upper)


def rows_of(table: Table, rows: Array) -> Table:
    return {name: column[rows] for name, column in table.items()}
