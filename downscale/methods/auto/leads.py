"""The second regression: for each range of leads, a correction of the site value.

A lead here counts steps from the first one whose observation is unknown, so late observations lengthen it.
"""

from typing import Annotated, NamedTuple

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.methods.auto.history import WINDOW_DAYS, History
from downscale.methods.auto.predictors import spaced
from downscale.methods.auto.priors import bias_filter, lasting_shifts, stiffness
from downscale.methods.auto.ridge import BLOCKS, FINAL, Blocks, fit_ridge, leaving_out
from downscale.methods.auto.scales import SPIKE_LIMIT
from downscale.methods.auto.stored import Stored, or_else, or_zero
from downscale.methods.auto.terms import STATION_TERMS, LeadTerms
from downscale.methods.inputs import LONGEST_LEAD_DAYS, Inputs, Samples

_HOURLY_STARTS = (0, 1, 3, 6, 12, 18, 24, 48, 72)
_DAILY_STARTS = (0, 1, 2, 3)

POOLED_PENALTIES = np.array([0.01, 0.05, 0.25, 1.25])
"""As shares of the number of training values, counted with `_DOUBT_DAYS` more of one station."""

STATION_PENALTIES = np.array([30.0, 300, 3000])
"""In days: a station's record of this length counts as much as the pooled fit."""

_TRAINING_VALUES = (30_000, 150_000)
_TRAINING_SHARE = 0.15
"""Each range of leads is fitted on this share of the values, within those limits: more adds no skill."""

_TRAINING_TRUST = 0.7
_GUESS_DISCOUNT = 0.45
_DOUBT_DAYS = 400
_HUBER = 1.2
_VARIANCE_VALUES = 10
_SCATTER = 0.7548776662  # irrational, so that its multiples spread evenly and keep step with no cycle


def lead_ranges(day: int) -> list[range]:
    starts = _HOURLY_STARTS if day > 1 else _DAILY_STARTS
    return [range(*ends) for ends in zip(starts, [*starts[1:], LONGEST_LEAD_DAYS * day], strict=True)]


def trust(samples: Samples, time: Array, history: History, day: int) -> Array:
    """(samples, stations) the weight of the fit with observations against the fit that needs none.

    It falls from one to zero as the newest observation ages from the longest fitted lead to the whole window.
    Where the model's past had to be guessed, it is discounted after the first hours.
    """
    last = np.maximum(samples.known - 1, 0)
    newest = history.newest_at(last)
    age_days = np.maximum(time[:, None] - newest, 0) / day
    weight = np.clip((WINDOW_DAYS - age_days) / (WINDOW_DAYS - LONGEST_LEAD_DAYS), 0, 1) ** 2
    guessed = history.guessed["day" if day > 1 else "latest"][last]
    if guessed.any():
        weight *= 1 - _GUESS_DISCOUNT * guessed * (1 - 0.5 ** (4 * age_days))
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


@bundle
class LeadModel:
    pooled: Annotated[
        Array, Stored("lead term", "the correction for each range of leads, on standard scores")
    ]
    own: Annotated[Array, Stored("station lead station_term", "what the station adds to the first terms")]
    variance: Annotated[Array, Stored("station lead", "variance of the held-out errors, in standard scores")]
    plain_pooled: Annotated[Array, Stored("plain_term", "the correction that needs no observations")]
    plain_own: Annotated[
        Array, Stored("station plain_station_term", "what the station adds to its first terms")
    ]
    plain_variance: Annotated[Array, Stored("station", "variance of its held-out errors, in standard scores")]

    @classmethod
    def of(cls, corrections: list[Correction]) -> LeadModel:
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
    terms: LeadTerms, scores: Array, history: History | None, samples: Samples, leads: range, blocks: Blocks
) -> tuple[list[str], Correction]:
    """Regress the site value's error in `scores` (steps, stations) at the `training_samples` of `leads`."""
    time = terms.inputs.time[samples.row]
    names, design = terms.design(samples, history)
    error = scores[time] - terms.values.site[samples.row]
    usable = np.isfinite(error) & ~terms.values.missing[samples.row]
    if history is not None:
        usable &= trust(samples, time, history, terms.day) > _TRAINING_TRUST
    design[-1] = or_zero(error).clip(-SPIKE_LIMIT, SPIKE_LIMIT)
    design *= usable.astype(design.dtype)

    parts, count, a_day = blocks.slices(time), int(usable.sum()), max(len(samples), 1) / blocks.days
    penalties = np.outer(POOLED_PENALTIES * (count + _DOUBT_DAYS * a_day), [stiffness(n) for n in names])
    prior = bias_filter(names, leads, terms.day)
    imagined = 0 if history is None else lasting_shifts(names) * (count / BLOCKS)

    def fit_pooled() -> tuple[Array, Array]:
        coefficients = fit_ridge(
            _products(design, parts) + imagined, penalties, blocks.days, prior
        ).coefficients[:, 0]
        return coefficients, _held_out(design, parts, coefficients)

    root_weight = np.sqrt(_huber_weights(fit_pooled()[1], count))
    design *= root_weight
    pooled, left = fit_pooled()
    own = _fit_own(design[: min(STATION_TERMS, len(names))], left, parts, STATION_PENALTIES * a_day, blocks)
    return names, Correction(pooled, own, _variance(left / root_weight, usable, parts))


def _huber_weights(errors: Array, count: int) -> Array:
    """Less than one for large errors, so that a few wild values don't steer the fit."""
    limit = _HUBER * float(np.sqrt((errors**2).sum() / max(count, 1))) + 1e-6
    return limit / np.maximum(np.abs(errors), limit)


def _fit_own(design: Array, errors: Array, parts: list[slice], penalties: Array, blocks: Blocks) -> Array:
    """Regress each station's `errors` under the pooled fit on a few terms."""
    by_station = np.ascontiguousarray(np.concatenate([design, errors[None]]).transpose(2, 0, 1))
    pieces = (by_station[:, :, part] for part in parts)
    products = np.stack([piece @ piece.transpose(0, 2, 1) for piece in pieces])
    return fit_ridge(products, np.outer(penalties, np.ones(len(design))), blocks.days).coefficients


def training_samples(inputs: Inputs, observed: Array, leads: range) -> Samples:
    """Records of `observed` steps in order of time, each as if forecast at one of the `leads`."""
    day, time = inputs.steps_per_day, inputs.time
    able = observed[time]
    if inputs.run_issued is not None and able.any():
        # The model's own error grows with the age of its run, so keep to runs of about the right age.
        lead = time - inputs.run_issued + inputs.obs_delay
        off = np.maximum(np.maximum(leads.start - lead, lead - leads[-1]), 0)
        able &= off < off[able].min() + day
    rows = np.flatnonzero(able)
    rows = rows[np.argsort(time[rows], kind="stable")]
    values = np.clip(_TRAINING_SHARE * len(rows) * inputs.stations, *_TRAINING_VALUES)
    rows = rows[spaced(len(rows), max(int(values) // inputs.stations, 10 * BLOCKS))]
    known = time[rows] - leads.start - (np.arange(len(rows)) * _SCATTER % 1 * len(leads)).astype(int)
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
    for part, fit in zip(parts, coefficients[:BLOCKS], strict=True):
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
