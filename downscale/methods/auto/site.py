"""The first regression: from the grid, the covariates and the calendar of one step to the station.

Its result, the site value, is the model as it would read at the station. It needs no history.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.auto.cycles import Cycles, Terms
from downscale.methods.auto.predictors import GridScores
from downscale.methods.auto.ridge import BLOCKS, FINAL, Blocks, fit_ridge
from downscale.methods.auto.stored import or_else, stored
from downscale.methods.auto.surroundings import OFFSETS
from downscale.methods.inputs import Inputs
from downscale.parallel import Workers

CELL_TERMS = ["cell", *(f"cell_x{column:+d}_y{row:+d}" for column, row in OFFSETS[1:])]

POOLED_PENALTIES = np.array([1e-5, 1e-3, 1e-2, 1e-1])
"""As shares of the number of training values."""

STATION_PENALTIES = np.array([0.1, 3, 30, 300])
"""In days: a station's record of this length counts as much as the pooled fit."""

_INTERCEPT_DAYS = 1.0
KAPPA, SEG = 0.8, 7
ADD = "sun wk"
ABS = PC = 0
CS = 8.0
_BATCH_VALUES = 1_000_000


class SiteValues(NamedTuple):
    """Standard scores, each (records, stations)."""

    site: Array
    cell: Array | None
    """The station's own cell; zero, its mean, where `missing`."""
    missing: Array


@dataclass(frozen=True)
class SiteModel:
    coefficients: Array = stored("station site_term", "the site regression, on standard scores")
    pooled: Array = stored("site_term", "the same for a new station")
    yearly: bool = stored("", "whether the record was long enough for a yearly cycle")


class SiteTerms:
    """The terms of the site regression, a batch of stations at a time."""

    def __init__(
        self, inputs: Inputs, cycles: Cycles, grid: GridScores | None, covariates: Array | None, yearly: bool
    ) -> None:
        self.grid, self.time, self.dtype = grid, inputs.time, cycles.dtype
        self.cycles, self.covariates = cycles, covariates
        self.shape = len(inputs.time), inputs.stations
        plain: Terms = {"intercept": np.ones((1, 1), self.dtype), **cycles.weekly(inputs.time)}
        if cycles.day > 1:
            plain |= cycles.daily(inputs.time, orders=3)
            if "sun" in ADD:
                plain |= {"sun": cycles.sun(inputs.time - 1), "sun3": cycles.sun(inputs.time - 3)}
            if "wk" in ADD:
                plain |= {
                    "wk" + k: (plain["saturday"] + plain["sunday"]) * v
                    for k, v in cycles.daily(inputs.time, 2).items()
                }
        if yearly:
            plain |= cycles.yearly(inputs.time)
        for name, values in zip(
            inputs.covariate_names, () if covariates is None else covariates, strict=True
        ):
            plain |= {f"covariate_{name}": values, f"covariate_{name}_high": np.maximum(values, 0) - 0.4}
        self.plain = plain
        self.waves = ["day_cos1", "day_sin1"] if grid is not None and cycles.day > 1 else []
        self.names = [*plain, *(f"cell*{wave}" for wave in self.waves)]
        if grid is not None:
            self.names += [*(f"component_{index + 1}" for index in range(len(grid.components))), *CELL_TERMS]

    def batches(self) -> list[slice]:
        size = max(1, _BATCH_VALUES // (self.shape[0] * len(self.names)))
        return [slice(start, min(start + size, self.shape[1])) for start in range(0, self.shape[1], size)]

    def build(self, stations: slice) -> tuple[Array, Array]:
        """(stations, terms + 1, records) with room for the response, and where the model is missing."""
        terms = np.empty((stations.stop - stations.start, len(self.names) + 1, self.shape[0]), self.dtype)
        for index, values in enumerate(self.plain.values()):
            terms[:, index] = np.broadcast_to(values, self.shape)[:, stations].T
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

    def stiffness(self) -> Array:
        """Each term's share of the penalty: stations differ more in their cycles than in their surroundings."""
        return np.array(
            [CS if n.startswith("cell_") else 0.25 if n.startswith("day_") else 1.0 for n in self.names]
        )

    def apply(self, coefficients: Array, fit_of_record: Array | None, workers: Workers) -> SiteValues:
        """Each record's value under its own fit of `coefficients` (fits, stations, terms); else the last."""
        site, cell, missing = (np.empty(self.shape, kind) for kind in (self.dtype, self.dtype, bool))
        records = np.arange(self.shape[0])

        def fill(stations: slice) -> None:
            terms, gaps = self.build(stations)
            values = coefficients[:, stations].transpose(1, 0, 2).astype(self.dtype) @ terms[:, :-1]
            site[:, stations] = (
                values[:, FINAL] if fit_of_record is None else values[:, fit_of_record, records]
            ).T
            missing[:, stations] = gaps.T
            if self.grid:
                cell[:, stations] = terms[:, self.names.index("cell")].T

        list(workers.local.map(fill, self.batches()))
        return SiteValues(site, cell if self.grid else None, missing)


def fit_site(
    terms: SiteTerms, scores: Array, blocks: Blocks, workers: Workers, penalties: Array = STATION_PENALTIES
) -> tuple[Array, Array, float]:
    """Regress `scores` (steps, stations) on `terms`: first pooled, then each station around the pooled fit.

    Returns the coefficients (fits, stations, terms), the final pooled ones, and the stations' penalty.
    """
    block = blocks.holding(terms.time)
    rows = [_as_slice(np.flatnonzero(block == index)) for index in range(BLOCKS)]
    pieces: Iterator[Array] = workers.local.map(partial(_products, terms, scores, rows), terms.batches())
    products = np.concatenate(list(pieces), axis=1)
    total = products.sum(axis=1, keepdims=True, dtype=float)
    stiffness = terms.stiffness()
    stiffness[0] = 1e-3
    records_a_day = max(np.isfinite(scores).any(axis=1)[terms.time].sum(), 1) / blocks.days
    prior = np.tile([PC * (n == "cell") for n in terms.names], (BLOCKS + 1, 1)).astype(float)
    pooled = fit_ridge(
        total,
        np.outer(
            POOLED_PENALTIES * (total[:, 0, 0, 0].sum() / (1 - KAPPA) + 1) + ABS * records_a_day, stiffness
        ),
        blocks.days,
        prior,
    )
    by_term = np.outer(penalties, stiffness)
    by_term[:, 0] = _INTERCEPT_DAYS * (1 - KAPPA)
    records_a_day = max(np.isfinite(scores).any(axis=1)[terms.time].sum(), 1) / blocks.days
    own = fit_ridge(products, by_term * records_a_day, blocks.days, pooled.coefficients[:, 0])
    return (
        own.coefficients,
        pooled.coefficients[FINAL, 0],
        float(np.exp(own.shares[FINAL] @ np.log(penalties))),
    )


def _as_slice(rows: Array) -> Array | slice:
    return slice(rows[0], rows[-1] + 1) if len(rows) and rows[-1] - rows[0] < len(rows) else rows


def _products(terms: SiteTerms, scores: Array, blocks: list[Array | slice], stations: slice) -> Array:
    """(blocks, stations, terms + 1, terms + 1) over the records that have both the model and an observation."""
    design, missing = terms.build(stations)
    response = scores[:, stations][terms.time].T
    design[:, -1] = or_else(response, 0)
    design *= (np.isfinite(response) & ~missing).astype(design.dtype)[:, None]
    pieces = (design[:, :, rows] for rows in blocks)
    out = []
    for piece, rows in zip(pieces, blocks):
        gram = piece @ piece.transpose(0, 2, 1)
        time = terms.time[rows]
        if KAPPA and len(time):
            count = max(1, round((np.ptp(time) + 1) / terms.cycles.day / SEG))
            seg = (time - time.min()) * count // (np.ptp(time) + 1)
            sums = piece @ (seg[:, None] == np.arange(count)).astype(piece.dtype)
            gram -= KAPPA * (sums / np.maximum(sums[:, :1], 1)) @ sums.transpose(0, 2, 1)
        out.append(gram)
    return np.stack(out)
