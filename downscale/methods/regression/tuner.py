"""The one tuner: fit every candidate setting without each block of time, and choose by the errors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import Array, accumulate
from downscale.methods.regression import named
from downscale.methods.regression.batch import Batch, Predictors, assemble
from downscale.methods.regression.design import Design
from downscale.methods.regression.problems import Folds, Path, Problems, dot, pick
from downscale.parallel import evenly

LEAST_STEPS = 5
"""A station with fewer observed steps is not fitted."""

_STACKED_VALUES = 2_000_000
_STEPS_A_TASK, _MOST_TASKS = 256, 16
_TIE = 1 + 1e-9


class Tuned(NamedTuple):
    """A batch's fits. Every field leads with the station."""

    level: Array
    """The forecast when every predictor is at its `mean`."""
    mean: Array
    weights: Array
    """Of the cells, then of the named predictors, in their own units."""
    components: Array
    held_out: Array
    """(stations, rows) forecasts by a fit and a setting that did without the row's block."""
    settings: list[str]


class Candidates(NamedTuple):
    """The fit of every station, fold and setting, on the scale of the design."""

    path: Path
    slopes: Array
    """(stations, folds, candidates, width)."""
    intercepts: Array

    def forecasts(self, design: Design, fold: int, rows: slice, choice: Array | None = None) -> Array:
        """(stations, candidates, rows) for every candidate, or for each station's `choice` alone."""
        slopes, intercepts = self.slopes[:, fold], self.intercepts[:, fold]
        if choice is not None:
            slopes, intercepts = pick(slopes, choice)[:, None], pick(intercepts, choice)[:, None]
        values = design.apply(slopes, rows)
        values += intercepts[..., None]
        return values


def tune(batch: Batch) -> Tuned:
    """Fit a batch of stations."""
    batch = batch.packed()
    predictors = assemble(batch, np.ones(batch.response.shape[1], bool))
    present = predictors.valid & np.isfinite(batch.response)
    present[present.sum(axis=1, dtype=np.int32) < LEAST_STEPS] = False  # Gaps in its cells may cost it rows.
    validate = _by_steps if batch.leave_one_out else _by_blocks
    candidates, errors, forecast = validate(batch, predictors, present)
    choices = choose(errors)
    held_out = np.empty((len(present), 0))
    if batch.validated:
        held_out = np.hstack([forecast(block, choices[:, block]) for block in range(errors.shape[1])])
        held_out += predictors.level[:, None]
        held_out[~predictors.valid] = np.nan

    best, path = choices[:, -1], candidates.path
    folds = candidates.slopes.shape[1]
    final = slice(folds - 1, None, folds)
    components = np.empty((len(best), 0)) if path.components is None else path.components(final, best)
    return Tuned(
        predictors.level + pick(candidates.intercepts[:, -1], best),
        predictors.mean,
        predictors.weights(pick(candidates.slopes[:, -1], best)),
        components,
        held_out,
        _labels(path, final, best),
    )


def choose(errors: Array) -> Array:
    """From (stations, blocks, candidates) squared errors, the best without each block, then with all.

    A tie goes to the earlier, simpler candidate. One that failed in a block that counts is the last choice.
    """
    stations, blocks, candidates = errors.shape
    if candidates == 1:
        return np.zeros((stations, blocks + 1), int)
    failed = ~np.isfinite(errors)

    def of_others(values: Array) -> Array:
        # Sums from both ends, as taking a block off the total would leave its rounding error behind.
        sums = np.zeros((blocks + 1, 2, stations, candidates))
        sums[1:, 0], sums[2:, 1] = values.transpose(1, 0, 2), values.transpose(1, 0, 2)[:0:-1]
        accumulate(np.add, sums)
        return (sums[:, 0] + sums[::-1, 1]).transpose(1, 0, 2)

    total = of_others(np.where(failed, 0, errors))
    if failed.any():
        total[of_others(failed) > 0] = np.inf
    return (total <= total.min(axis=-1, keepdims=True) * _TIE).argmax(axis=-1)


type Validation = tuple[Candidates, Array, Callable[[int, Array], Array]]
"""The fits, whose last fold has all rows; their errors by block; and a block's forecasts for a choice."""


def _by_blocks(batch: Batch, predictors: Predictors, present: Array) -> Validation:
    count = len(batch.edges) - 1
    folds = Folds(batch.edges, np.vstack([1 - np.eye(count), np.ones(count)]))
    blocks = list(folds.blocks)
    problems = _problems(batch, predictors.design, present, folds)
    candidates = _solve(batch, problems)
    design = _held_out_design(batch, predictors, blocks)
    errors = np.zeros((len(present), count, candidates.slopes.shape[2]))
    if errors.shape[2] > 1 and design is problems.design and problems.knows_errors:
        errors = problems.errors(candidates.slopes[:, :-1], candidates.intercepts[:, :-1])
    elif errors.shape[2] > 1:
        for block, rows in enumerate(blocks):
            errors[:, block] = _errors(candidates.forecasts(design, block, rows), design, present, rows)
    return (
        candidates,
        errors,
        lambda block, choice: candidates.forecasts(design, block, blocks[block], choice)[:, 0],
    )


def _held_out_design(batch: Batch, predictors: Predictors, blocks: list[slice]) -> Design:
    """The design with each block's gaps filled from the other blocks: a donor's lag can be the answer."""
    if not np.isnan(batch.named[..., : batch.named_count]).any():
        return predictors.design
    filled = []
    for rows in blocks:
        donor = batch.donor.copy()
        donor[rows] = False
        filled.append(named.fill(batch.named[:, rows], batch.named[:, donor], batch.named_count))
    return predictors.with_named(np.hstack(filled))


def _by_steps(batch: Batch, predictors: Predictors, present: Array) -> Validation:
    """Leave out each step in turn, and redo all that is learnt from data."""
    count = len(batch.edges) - 1
    shares = np.array_split(np.arange(count), evenly(count // _STEPS_A_TASK, _MOST_TASKS))
    edges = [batch.edges[share[0] : share[-1] + 2] for share in shares]
    task = partial(_without_each, batch, predictors.design, present)
    rounds = [each for share in batch.workers.map(task, edges, processes=True) for each in share]
    forecasts, errors = zip(*rounds, strict=True)
    candidates = _solve(batch, _problems(batch, predictors.design, present, _everything(present)))
    return candidates, np.stack(errors, 1), lambda step, choice: pick(forecasts[step], choice)


def _everything(present: Array) -> Folds:
    return Folds(np.array([0, present.shape[1]]), np.ones((1, 1)))


def _without_each(batch: Batch, design: Design, present: Array, edges: Array) -> list[tuple[Array, Array]]:
    """For each step between `edges`, every candidate's forecasts and errors by the fit without it."""
    stations, rows = present.shape
    held = design.width * min(design.width, rows) + rows * (design.own.shape[1] + 8)
    results = []
    for rounds in _alike(_rounds(batch, design, edges), max(1, _STACKED_VALUES // (stations * held))):
        # Rounds are solved together, as if each brought stations of its own.
        stacked = replace(
            rounds[0].design,
            own=np.vstack([each.design.own for each in rounds]),
            response=np.vstack([each.design.response for each in rounds]),
        )
        learnt = np.vstack([present & each.learn for each in rounds])
        fits = _solve(batch, _problems(batch, stacked, learnt, _everything(present)))
        parts = zip(np.split(fits.slopes, len(rounds)), np.split(fits.intercepts, len(rounds)), strict=True)
        for each, part in zip(rounds, parts, strict=True):
            forecasts = Candidates(fits.path, *part).forecasts(each.design, 0, each.left_out)
            results.append((forecasts, _errors(forecasts.copy(), each.design, present, each.left_out)))
    return results


class _Round(NamedTuple):
    left_out: slice
    learn: Array
    design: Design


def _rounds(batch: Batch, whole: Design, edges: Array) -> Iterator[_Round]:
    gaps = np.isnan(batch.named[..., : batch.named_count]).any()
    fills = named.fill_without_each(batch.named, batch.donor, edges, batch.named_count)
    for start, stop in pairwise(edges):
        learn = np.ones(batch.response.shape[1], bool)
        learn[start:stop] = False
        design = whole
        if gaps or batch.regression.rotate is not None:
            design = assemble(replace(batch, named=next(fills)) if gaps else batch, learn).design
        yield _Round(slice(start, stop), learn, design)


def _alike(rounds: Iterator[_Round], most: int) -> Iterator[list[_Round]]:
    """Gather up to `most` rounds at a time that have the same shared columns and as many of their own."""
    group = [next(rounds)]
    for each in rounds:
        first, design = group[0].design, each.design
        same = design.shared is first.shared or design.shared.size == first.shared.size == 0
        if len(group) == most or not same or design.own.shape != first.own.shape:
            yield group
            group = []
        group.append(each)
    yield group


def _problems(batch: Batch, design: Design, present: Array, folds: Folds) -> Problems:
    standardize = batch.regression.standardized
    if standardize is None:
        standardize = batch.settings["standardize"]
    return Problems(design, present, folds, standardize, batch.decomposable)


def _solve(batch: Batch, problems: Problems) -> Candidates:
    path = batch.regression.solve(problems, batch.settings)
    slopes = path.coefficients
    if (problems.unscale != 1).any():
        slopes = slopes * problems.unscale[:, None]
    intercepts = problems.response_mean[:, None] - (slopes @ problems.mean[..., None])[..., 0]
    intercepts[problems.count == 0] = np.nan
    shape = (problems.stations, len(problems.folds.member), -1)
    return Candidates(path, slopes.reshape(*shape, problems.width), intercepts.reshape(shape))


def _errors(forecasts: Array, design: Design, present: Array, rows: slice) -> Array:
    """(stations, candidates) sums of squared errors. Overwrites `forecasts`."""
    forecasts -= design.response[:, None, rows]
    forecasts *= present[:, None, rows]
    return dot(forecasts, forecasts)


def _labels(path: Path, final: slice, best: Array) -> list[str]:
    columns = []
    for key, values in path.settings.items():
        chosen = pick(np.broadcast_to(values, path.coefficients.shape[:2])[final], best).tolist()
        words = {it: f"{key}={it:.6g}" if isinstance(it, float) else f"{key}={it}" for it in set(chosen)}
        columns.append(map(words.__getitem__, chosen))
    return list(map(",".join, zip(*columns, strict=True))) if columns else [""] * len(best)
