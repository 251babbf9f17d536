"""The training rows, and the blocks of them that each station holds out in turn."""

from functools import cached_property

import numpy as np

from downscale.data.arrays import Array, picked, transposed
from downscale.methods.inputs import Inputs
from downscale.methods.regression import named
from downscale.methods.regression.problems import BLOCKS
from downscale.methods.sharing import shared

type Layout = tuple[Array, Array]
"""The edges of blocks of rows, and the stations that use them."""


class Rows:
    """The records in order of valid time, so that a block holds all runs' records of its steps."""

    def __init__(self, inputs: Inputs) -> None:
        self.order = np.argsort(inputs.time, kind="stable")
        self.place = np.argsort(self.order)
        """Each record's row."""
        self.time = inputs.time[self.order]
        self._observed = inputs.observed
        self.donor = np.zeros(len(self.time), bool)
        self.donor[named.donor_rows(len(self.time), inputs.stations)] = True
        self._step_edges = np.flatnonzero(np.diff(self.time, prepend=np.nan, append=np.nan))
        self._usual: dict[tuple[int, bool], list[Layout]] = {}

    @cached_property
    def response(self) -> Array:
        """(stations, rows)."""
        return transposed(picked(self._observed, self.time))

    def layouts(self, stations: Array, valid: Array, least: int, leave_one_out: bool) -> list[Layout]:
        """The blocks of those `stations`, by their place among them, that can be fitted.

        They need `least` steps with observations that differ, among the rows where predictors are `valid`.
        """
        if len(stations) < len(self.response) or not valid.all():
            response = np.where(valid, picked(self.response, stations), np.nan)
            return self._layouts(response, least, leave_one_out)
        if (least, leave_one_out) not in self._usual:
            self._usual[least, leave_one_out] = self._layouts(self.response, least, leave_one_out)
        return self._usual[least, leave_one_out]

    def _layouts(self, response: Array, least: int, leave_one_out: bool) -> list[Layout]:
        """Stations share their blocks, except one that would have over half of its record in one block."""
        present = np.isfinite(response)
        repeated = len(self._step_edges) <= len(self.time)
        steps = np.logical_or.reduceat(present, self._step_edges[:-1], axis=1) if repeated else present
        varies = np.fmax.reduce(response, axis=1) > np.fmin.reduce(response, axis=1)
        stations = np.flatnonzero((steps.sum(axis=1, dtype=np.int32) >= least) & varies)
        if not len(stations):
            return []
        if leave_one_out:
            return [(self._step_edges, stations)]
        own = picked(present, stations)
        common = _block_edges(self.time, np.logical_or.reduce(own))
        counts = np.column_stack(
            [block.sum(axis=1, dtype=np.int32) for block in np.hsplit(own, common[1:-1])]
        )
        lopsided = 2 * counts.max(axis=1) > counts.sum(axis=1)
        layouts = {tuple(common.tolist()): stations[~lopsided].tolist()}
        for station in stations[lopsided]:
            layouts.setdefault(tuple(_block_edges(self.time, present[station]).tolist()), []).append(station)
        return [(np.array(edges), np.array(group)) for edges, group in layouts.items() if group]


@shared
def training_rows(inputs: Inputs) -> Rows:
    return Rows(inputs)


def _block_edges(time: Array, observed: Array) -> Array:
    """Cut rows in order of `time` into blocks with equally many `observed` steps. No step is cut in two."""
    steps = time[observed]
    steps = steps[np.diff(steps, prepend=-1) > 0]
    cuts = steps[np.arange(1, BLOCKS) * len(steps) // BLOCKS]
    return np.array(sorted({0, *np.searchsorted(time, cuts[cuts > steps[:1]]).tolist(), len(time)}))
