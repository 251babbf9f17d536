"""The second regression: for each range of leads, a correction of the site value.

A lead here counts steps from the first one whose observation is unknown, so late observations lengthen it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.auto.history import WINDOW_DAYS, History
from downscale.methods.auto.predictors import spaced
from downscale.methods.auto.ridge import BLOCKS, FINAL, Blocks, fit_ridge, leaving_out
from downscale.methods.auto.stored import or_else, stored
from downscale.methods.auto.terms import STATION_TERMS, LeadTerms
from downscale.methods.inputs import LONGEST_LEAD_DAYS, Inputs, Samples

_HOURLY_STARTS = (0, 1, 3, 6, 12, 18, 24, 48, 72)
_DAILY_STARTS = (0, 1, 2, 3)

POOLED_PENALTIES = np.array([0.01, 0.04, 0.15, 0.6])
"""As shares of the number of training values."""

STATION_PENALTIES = np.array([30.0, 300, 3000])
"""In days: a station's record of this length counts as much as the pooled fit."""

_TRAINING_VALUES = (30_000, 150_000)
_TRAINING_SHARE = 0.15
_HUBER = 1.2
_VARIANCE_VALUES = 10


GAMMA = ABS = 0
PRIOR = {}
RX = {"^error": 0.3, "site.*month": 5, "[*]": 2}


def stiff(names, design, count):
    import re

    v = np.ones(len(names))
    if GAMMA:
        v = (2 * np.einsum("fsn,fsn->f", design[:-1], design[:-1]) / count + 0.01) ** GAMMA
    for k, x in RX.items():
        v = v * [x if re.search(k, n) else 1 for n in names]
    return v


def lead_ranges(day: int) -> list[range]:
    starts = _HOURLY_STARTS if day > 1 else _DAILY_STARTS
    return [range(*ends) for ends in zip(starts, [*starts[1:], LONGEST_LEAD_DAYS * day], strict=True)]


def trust(samples: Samples, time: Array, history: History, day: int) -> Array:
    """(samples, stations) the weight of the fit with observations against the fit that needs none.

    It falls from one to zero as the newest observation ages from the longest fitted lead to the whole window.
    """
    newest = history.newest[np.maximum(samples.known - 1, 0)]
    age_days = (time[:, None] - newest) / day
    weight = np.clip((WINDOW_DAYS - age_days) / (WINDOW_DAYS - LONGEST_LEAD_DAYS), 0, 1)
    return weight * ((newest >= 0) & (samples.known > 0)[:, None])


class Correction(NamedTuple):
    """One regression. Each array has a leading axis of fits."""

    pooled: Array
    """(fits, terms)"""
    own: Array
    """(fits, stations, STATION_TERMS) what each station adds to the first terms."""
    variance: Array
    """(fits, stations) of the held-out errors."""

    def apply(self, design: Array, fit: int) -> Array:
        """(samples, stations) from the values of a `Design`."""
        pooled = np.tensordot(self.pooled[fit].astype(design.dtype), design[:-1], axes=1)
        own = self.own[fit].T.astype(design.dtype, order="C")
        return pooled + np.einsum("fsn,fn->sn", design[: len(own)], own)


@dataclass(frozen=True)
class LeadModel:
    pooled: Array = stored("lead term", "the correction for each range of leads, on standard scores")
    own: Array = stored("station lead station_term", "what the station adds to the first terms")
    variance: Array = stored("station lead", "variance of the held-out errors, in standard scores")
    plain_pooled: Array = stored("plain_term", "the correction that needs no observations")
    plain_own: Array = stored("station plain_station_term", "what the station adds to its first terms")
    plain_variance: Array = stored("station", "variance of its held-out errors, in standard scores")

    @classmethod
    def of(cls, corrections: list[Correction]) -> "LeadModel":
        """From the corrections for each range of leads, and last the one that needs no observations."""
        *by_lead, plain = ([part[FINAL] for part in correction] for correction in corrections)
        pooled, own, variance = (np.stack(parts) for parts in zip(*by_lead, strict=True))
        return cls(pooled, own.transpose(1, 0, 2), variance.T, *plain)

    def corrections(self) -> list[Correction]:
        """The inverse of `of`. A new station adds nothing, and errs like the average one."""
        by_lead = zip(self.pooled, self.own.transpose(1, 0, 2), self.variance.T, strict=True)
        return [
            Correction(pooled[None], or_else(own, 0)[None], or_else(variance, np.nanmean(variance))[None])
            for pooled, own, variance in [*by_lead, (self.plain_pooled, self.plain_own, self.plain_variance)]
        ]


def fit_correction(
    terms: LeadTerms, scores: Array, history: History | None, leads: range, blocks: Blocks
) -> tuple[list[str], Correction]:
    """Regress the site value's error in `scores` (steps, stations) at `leads`, from every issue hour."""
    samples = _training_samples(terms.inputs, scores, leads)
    time = terms.inputs.time[samples.row]
    names, design = terms.design(samples, history)
    error = scores[time] - terms.values.site[samples.row]
    usable = np.isfinite(error) & ~terms.values.missing[samples.row]
    if history is not None:
        usable &= trust(samples, time, history, terms.day) > 0.5
    design[-1] = or_else(error, 0)
    design *= usable.astype(design.dtype)
    parts, count = blocks.slices(time), usable.sum() + 1
    penalties = np.outer(
        POOLED_PENALTIES * (count + ABS * len(samples) / blocks.days), stiff(names, design, count)
    )

    prior = np.zeros((BLOCKS + 1, len(names)))
    for k, v in PRIOR.items():
        if k in names:
            prior[:, names.index(k)] = v(np.mean(leads) + 1, terms.day) if callable(v) else v
    # One round of Huber's weights, so that a few wild values don't steer the fit.
    size = np.abs(
        _held_out(
            design, parts, fit_ridge(_products(design, parts), penalties, blocks.days, prior).coefficients
        )
    )
    limit = _HUBER * float(np.sqrt((size**2).sum() / count)) + 1e-6
    root_weight = np.sqrt(limit / np.maximum(size, limit))
    design *= root_weight
    pooled = fit_ridge(_products(design, parts), penalties, blocks.days, prior).coefficients
    left = _held_out(design, parts, pooled)

    width = min(STATION_TERMS, len(names))
    few = np.ascontiguousarray(np.concatenate([design[:width], left[None]]).transpose(2, 0, 1))
    products = np.stack([few[:, :, part] @ few[:, :, part].transpose(0, 2, 1) for part in parts])
    samples_a_day = max(len(samples), 1) / blocks.days
    own = fit_ridge(products, np.outer(STATION_PENALTIES * samples_a_day, np.ones(width)), blocks.days)
    return names, Correction(pooled[:, 0], own.coefficients, _variance(left / root_weight, usable, parts))


def _training_samples(inputs: Inputs, scores: Array, leads: range) -> Samples:
    """Observed records in order of time, each as if forecast at one of the `leads`."""
    day, time = inputs.steps_per_day, inputs.time
    able = np.isfinite(scores).any(axis=1)[time]
    if inputs.run_issued is not None and able.any():
        # The model's own error grows with the age of its run, so keep to runs of about the right age.
        lead = time - inputs.run_issued + inputs.obs_delay
        off = np.maximum(np.maximum(leads.start - lead, lead - leads[-1]), 0)
        able &= off < off[able].min() + day
    rows = np.flatnonzero(able)
    rows = rows[np.argsort(time[rows], kind="stable")]
    values = np.clip(_TRAINING_SHARE * len(rows) * inputs.stations, *_TRAINING_VALUES)
    rows = rows[spaced(len(rows), max(int(values) // inputs.stations, 10 * BLOCKS))]
    known = time[rows] - leads.start - (np.arange(len(rows)) * 0.7548776662 % 1 * len(leads)).astype(int)
    issued = known + inputs.obs_delay
    if inputs.run_issued is not None:
        issued = np.maximum(issued, inputs.run_issued[rows])
    return Samples(rows, np.minimum(issued, time[rows]), known)


def _products(design: Array, parts: list[slice]) -> Array:
    flat = (design[:, part].reshape(len(design), -1) for part in parts)
    return np.stack([block @ block.T for block in flat])[:, None]


def _held_out(design: Array, parts: list[slice], coefficients: Array) -> Array:
    """(samples, stations) the errors of each block under the fit that left it out."""
    errors = np.empty(design.shape[1:], design.dtype)
    for part, fit in zip(parts, coefficients[:BLOCKS, 0], strict=True):
        flat = np.append(-fit, 1).astype(design.dtype) @ design[:, part].reshape(len(design), -1)
        errors[part] = flat.reshape(-1, design.shape[2])
    return errors


def _variance(errors: Array, usable: Array, parts: list[slice]) -> Array:
    squares, count = (
        leaving_out(np.stack([values[part].sum(axis=0, dtype=float) for part in parts]))
        for values in (errors**2, usable)
    )
    common = squares.sum(axis=1, keepdims=True) / (count.sum(axis=1, keepdims=True) + 1)
    return (squares + _VARIANCE_VALUES * common) / (count + _VARIANCE_VALUES)
