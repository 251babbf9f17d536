"""The first regression: from the grid, the covariates and the calendar of one step to the station.

Its result, the site value, is the model as it would read at the station. It needs no history.
"""

from copy import copy
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from downscale.data.arrays import Array, transposed
from downscale.data.bundle import bundle
from downscale.methods.auto.cycles import SUN_DELAY, Cycles, Terms
from downscale.methods.auto.predictors import GridScores, spaced
from downscale.methods.auto.ridge import BLOCKS, FINAL, Blocks, fit_ridge, observed_steps
from downscale.methods.auto.scales import SPIKE_LIMIT
from downscale.methods.auto.stored import Stored, or_zero
from downscale.methods.auto.surroundings import OFFSETS
from downscale.methods.inputs import Inputs
from downscale.parallel import Workers

CELL_TERMS = ["cell", *(f"cell_x{column:+d}_y{row:+d}" for column, row in OFFSETS[1:])]

POOLED_PENALTIES = np.array([1e-5, 1e-3, 1e-2, 1e-1])
"""As shares of the number of training values."""

STATION_PENALTIES = np.array([(10, 0.5), (2, 10), (30, 240), (300, 2400)])
"""In days: a station's record of this length counts as much as the pooled fit.

The second of each pair is for the cells around it, whose weights differ only where plumes are astray.
"""

_CELL_PRIOR, _PRIOR_DAYS = 0.7, 2.0
"""With next to no record, the station is taken to follow its cell with this slope."""

_INTERCEPT_DAYS = 1.0

_DRIFT_DAYS, _DRIFT_SHARE = 7, 0.8
"""The model's bias drifts, so differences between weeks lose this share of their weight in the fit."""

_RECORDS_A_DAY, _FEWEST_RECORDS = 5, 1200
"""Neighbouring hours err alike, so a long record is thinned for the fit."""

_BATCH_VALUES = 1_000_000


class SiteValues(NamedTuple):
    """Standard scores, each (records, stations)."""

    site: Array
    cell: Array | None
    """The station's own cell; zero, its mean, where `missing`."""
    missing: Array


@bundle
class SiteModel:
    coefficients: Annotated[Array, Stored("station site_term", "the site regression, on standard scores")]
    pooled: Annotated[Array, Stored("site_term", "the same for a new station")]
    yearly: Annotated[bool, Stored("", "whether the record was long enough for a yearly cycle")]


class SiteTerms:
    """The terms of the site regression, a batch of stations at a time."""

    def __init__(
        self, inputs: Inputs, cycles: Cycles, grid: GridScores | None, covariates: Array | None, yearly: bool
    ) -> None:
        self.grid, self.time, self.dtype = grid, inputs.time, cycles.dtype
        self.cycles, self.covariates = cycles, covariates
        self.shape = len(inputs.time), inputs.stations
        week = np.arange(7 * cycles.day)
        weekly: Terms = {"intercept": np.ones((len(week), 1), self.dtype), **cycles.weekly(week)}
        plain: Terms = {}
        if cycles.day > 1:
            weekend, daily = weekly["saturday"] + weekly["sunday"], cycles.daily(week)
            weekly |= daily | {f"weekend*{wave}": weekend * daily[wave] for wave in list(daily)[:4]}
            for hours in SUN_DELAY - 1, SUN_DELAY + 1:
                plain[f"sun_{-hours}h"] = cycles.sun(inputs.time - hours)
        if yearly:
            plain |= cycles.yearly(inputs.time)
        for name, values in zip(
            inputs.covariate_names, () if covariates is None else covariates, strict=True
        ):
            plain |= {f"covariate_{name}": values, f"covariate_{name}_high": np.maximum(values, 0) - 0.4}
        self.weekly = np.stack(np.broadcast_arrays(*(values.T for values in weekly.values())), axis=1)
        """(stations, terms, steps of a week) the first terms, which repeat."""
        self.plain = {name: transposed(values) for name, values in plain.items()}
        self.waves = ["day_cos1", "day_sin1"] if grid is not None and cycles.day > 1 else []
        self.names = [*weekly, *plain, *(f"cell*{wave}" for wave in self.waves)]
        if grid is not None:
            self.names += [*(f"component_{index + 1}" for index in range(len(grid.components))), *CELL_TERMS]

    def thinned(self, most: int) -> SiteTerms:
        """The terms of at most so many records."""
        if len(self.time) <= most:
            return self
        rows, kept = spaced(len(self.time), most), copy(self)
        kept.time, kept.shape = self.time[rows], (len(rows), self.shape[1])
        kept.plain = {name: values.take(rows, axis=1) for name, values in self.plain.items()}
        if self.grid is not None:
            kept.grid = GridScores(
                self.grid.values.take(rows, axis=1), self.grid.around, self.grid.components[:, rows]
            )
        return kept

    def batches(self) -> list[slice]:
        size = max(1, _BATCH_VALUES // (self.shape[0] * len(self.names)))
        return [slice(start, min(start + size, self.shape[1])) for start in range(0, self.shape[1], size)]

    def build(self, stations: slice) -> tuple[Array, Array]:
        """(stations, terms + 1, records) with room for the response, and where the model is missing."""
        terms = np.empty((stations.stop - stations.start, len(self.names) + 1, self.shape[0]), self.dtype)
        _, repeating, week = self.weekly.shape
        terms[:, :repeating] = self.weekly[stations].take(self.time % week, axis=2)
        for index, values in enumerate(self.plain.values(), repeating):
            terms[:, index] = values[stations] if len(values) > 1 else values
        if self.grid is None:
            return terms, np.zeros((len(terms), self.shape[0]), bool)
        own, others = self.grid.at(stations)
        missing = np.isnan(own)
        own[missing] = 0
        first = self.names.index("cell")
        terms[:, first - len(self.grid.components) : first] = self.grid.components
        terms[:, first], terms[:, first + 1 : -1] = own, others
        for wave in self.waves:
            terms[:, self.names.index(f"cell*{wave}")] = own * terms[:, self.names.index(wave)]
        return terms, missing

    def apply(self, coefficients: Array, fit_of_record: Array | None, workers: Workers) -> SiteValues:
        """Each record's value under its own fit of `coefficients` (fits, stations, terms); else the last."""
        site, cell, missing = (np.empty(self.shape[::-1], kind) for kind in (self.dtype, self.dtype, bool))
        records = np.arange(self.shape[0])

        def fill(stations: slice) -> None:
            terms, gaps = self.build(stations)
            values = coefficients[:, stations].transpose(1, 0, 2).astype(self.dtype) @ terms[:, :-1]
            site[stations] = values[:, FINAL] if fit_of_record is None else values[:, fit_of_record, records]
            missing[stations] = gaps
            if self.grid:
                cell[stations] = terms[:, self.names.index("cell")]

        list(workers.local.map(fill, self.batches()))
        return SiteValues(transposed(site), transposed(cell) if self.grid else None, transposed(missing))


class SiteFit(NamedTuple):
    coefficients: Array
    """(fits, stations, terms)"""
    pooled: Array
    pooling_days: float
    """The stations' penalty."""


def fit_site(
    terms: SiteTerms, scores: Array, blocks: Blocks, workers: Workers, penalties: Array = STATION_PENALTIES
) -> SiteFit:
    """Regress `scores` (steps, stations) on `terms`: pooled, then each station around the pooled fit."""
    terms = terms.thinned(max(_FEWEST_RECORDS, int(_RECORDS_A_DAY * blocks.days)))
    holder = blocks.holding(terms.time)
    rows = [np.flatnonzero(holder == block) for block in range(BLOCKS)]
    batches, size = terms.batches(), len(terms.names) + 1
    products = np.empty((BLOCKS, terms.shape[1], size, size), terms.dtype)
    pieces = workers.local.map(partial(_products, terms, scores, rows), batches)
    for stations, piece in zip(batches, pieces, strict=True):
        products[:, stations] = piece

    total = products.sum(axis=1, keepdims=True, dtype=float)
    count = total[:, 0, 0, 0].sum() / (1 - _DRIFT_SHARE)
    a_day = max(observed_steps(scores)[terms.time].sum(), 1) / blocks.days
    stiffness = [_stiffness(name) for name in terms.names]
    by_term = np.outer(POOLED_PENALTIES * count + _PRIOR_DAYS * a_day, stiffness)
    by_term[:, 0] = intercept = _INTERCEPT_DAYS * (1 - _DRIFT_SHARE) * a_day
    prior = [_CELL_PRIOR * (name == "cell") for name in terms.names]
    pooled = fit_ridge(total, by_term, blocks.days, prior).coefficients[:, 0]

    around = [name in CELL_TERMS[1:] for name in terms.names]
    by_term = np.where(around, penalties[:, 1:], penalties[:, :1] * stiffness) * a_day
    by_term[:, 0] = intercept
    own = fit_ridge(products, by_term, blocks.days, pooled, workers)
    return SiteFit(
        own.coefficients, pooled[FINAL], float(np.exp(own.shares[FINAL] @ np.log(penalties[:, 0])))
    )


def _stiffness(term: str) -> float:
    """A term's share of the penalty: stations differ more in their cycles than in their surroundings."""
    return 8.0 if term.startswith("cell_") else 0.25 if term.startswith("day_") else 1.0


def _products(terms: SiteTerms, scores: Array, blocks: list[Array], stations: slice) -> Array:
    """(blocks, stations, terms + 1, terms + 1) over the records with both the model and an observation."""
    design, missing = terms.build(stations)
    response = scores[:, stations][terms.time].T
    design[:, -1] = or_zero(response).clip(-SPIKE_LIMIT, SPIKE_LIMIT)
    design *= (np.isfinite(response) & ~missing).astype(design.dtype)[:, None]
    products = np.zeros((BLOCKS, len(design), design.shape[1], design.shape[1]), design.dtype)
    for block, rows in enumerate(blocks):
        if len(rows):
            unbroken = rows[-1] - rows[0] < len(rows)
            piece = design[:, :, rows[0] : rows[-1] + 1] if unbroken else design.take(rows, axis=2)
            sums = piece @ _weeks(terms.time[rows], terms.cycles.day).astype(design.dtype)
            between_weeks = sums / np.maximum(sums[:, :1], 1) @ sums.transpose(0, 2, 1)
            products[block] = piece @ piece.transpose(0, 2, 1) - _DRIFT_SHARE * between_weeks
    return products


def _weeks(time: Array, day: int) -> Array:
    """(records, weeks) which of some equal stretches of about a week holds each record."""
    length = np.ptp(time) + 1
    count = max(1, round(length / (_DRIFT_DAYS * day)))
    return ((time - time.min()) * count // length)[:, None] == np.arange(count)
