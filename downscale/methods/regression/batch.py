"""A batch of stations with all that is needed to fit them, and how it becomes a design."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array, transposed
from downscale.data.bundle import bundle
from downscale.data.field import ArrayField
from downscale.methods.contract import Settings
from downscale.methods.regression import named
from downscale.methods.regression.cells import Nearby, Shared, clean
from downscale.methods.regression.design import Design
from downscale.methods.regression.problems import quotient
from downscale.methods.regression.regression import Regression, Rotation
from downscale.parallel import SERIAL, Workers


@bundle
class Batch:
    """Rows are in order of valid time."""

    regression: Regression
    settings: Settings
    cells: Shared | Nearby | None
    named: Array
    """(stations, rows, columns) from `named.read`, of which the first `named_count` are predictors."""
    named_count: int
    donor: Array
    """(rows,) whether a row may fill gaps."""
    response: Array
    """(stations, rows) with NaN where there is no observation."""
    edges: Array
    """Where the blocks of rows that are held out together begin and end."""
    leave_one_out: bool
    validated: bool
    """Whether forecasts of the held-out rows are wanted."""
    decomposable: bool
    fold_grams: Array | None
    workers: Workers
    """For a batch that is the only one, and so leaves them free."""

    def packed(self) -> Batch:
        """The same with each cell's rows side by side in memory. That is left to the batch's worker."""
        if not isinstance(self.cells, Nearby):
            return self
        return replace(self, cells=replace(self.cells, values=transposed(self.cells.values.T)))


@bundle
class Predictors:
    """A design, and the way back from its coefficients to weights of the batch's cells and named columns."""

    design: Design
    valid: Array
    """(stations, rows) whether the predictors are there."""
    level: Array
    """(stations,) what was taken off the response."""
    mean: Array
    """(stations, cells + named) what was taken off the predictors."""
    basis: Array | None = None
    """(stations or 1, components, columns) where the leading columns were replaced by components."""

    def weights(self, coefficients: Array) -> Array:
        """Turn (stations, width) coefficients into (stations, cells + named) weights."""
        if self.basis is not None:
            count = self.basis.shape[1]
            coefficients = np.hstack(
                [(coefficients[:, None, :count] @ self.basis)[:, 0], coefficients[:, count:]]
            )
        return coefficients[:, : self.mean.shape[1]]

    def with_named(self, values: Array) -> Design:
        """The design with other (stations, rows, named) values of the named columns."""
        count = values.shape[-1]
        centred = np.nan_to_num(values.mT - self.mean[:, -count:, None])
        if self.basis is not None and not self.design.kept:
            return replace(self.design, own=self.basis @ centred)
        return replace(self.design, own=np.hstack([self.design.own[:, :-count], centred]))


def assemble(batch: Batch, learn: Array) -> Predictors:
    """Line up a batch's predictors. Only the rows where `learn` is true fill gaps and shape components."""
    stations, rows = batch.response.shape
    shared, cells = np.empty((rows, 0)), batch.cells
    if isinstance(cells, Nearby):
        own, mean, valid = _centre_nearby(cells.values)
    else:
        own, mean, valid = (
            np.empty((stations, 0, rows)),
            np.empty((stations, 0)),
            np.ones((stations, rows), bool),
        )
        if cells is not None:
            shared, mean, valid = cells.values, np.tile(cells.mean, (stations, 1)), valid & cells.valid
    extra, basis, kept = own[:, :0], None, batch.named_count
    if kept:
        extra, extra_mean = _centre(named.fill(batch.named, batch.named[:, batch.donor & learn], kept).mT)
        mean = np.hstack([mean, extra_mean])
    if batch.regression.rotate is not None:
        if cells is None and kept:
            (extra, basis), kept = _rotate(batch, extra, valid & learn), 0
        elif own.shape[1]:
            own, basis = _rotate(batch, own, valid & learn)
        elif shared.shape[1] and batch.leave_one_out:
            scores, basis = _rotate(batch, shared.T[None], valid[:1] & learn)
            shared = np.ascontiguousarray(scores[0].T)
    own = np.hstack([own, extra]) if extra.shape[1] else own
    if not own.shape[1] + shared.shape[1]:
        own = np.zeros((stations, 1, rows))  # With no predictor at all, the fit is the mean.
    response, level = _centre(batch.response, valid)
    return Predictors(Design(shared, own, response, kept, batch.fold_grams), valid, level, mean, basis)


def _centre(values: Array, valid: Array | None = None) -> tuple[Array, Array]:
    """Take the mean off the last axis, and put zero in its gaps and where it is not `valid`."""
    known = np.isfinite(values) if valid is None else np.isfinite(values) & valid
    if known.all():
        mean = values.mean(axis=-1, dtype=float)
        return np.subtract(values, mean[..., None], order="C"), mean
    values = np.where(known, values, np.float64(0))
    mean = quotient(values.sum(axis=-1), known.sum(axis=-1, dtype=np.int32))
    values -= mean[..., None]
    values *= known
    return values, mean


def _centre_nearby(values: Array) -> tuple[Array, Array, Array]:
    """Centred (stations, cells, rows) values, their means, and the (stations, rows) that can be used."""
    centred, mean = _centre(values)
    known = np.isfinite(values)
    if known.all():
        return centred, mean, known[:, 0]
    valid = np.logical_or.reduce(known, axis=1)
    whole = known == (valid[:, None] & known.any(axis=2, keepdims=True))
    for station in np.flatnonzero(~whole.all(axis=(1, 2))):
        cleaned = clean(values[station].T)
        centred[station], valid[station] = 0, cleaned.valid
        centred[station, cleaned.cell], mean[station, cleaned.cell] = cleaned.values.T, cleaned.mean
    return centred, mean, valid


def _rotate(batch: Batch, values: Array, learn: Array) -> tuple[Array, Array]:
    """Each station's scores and basis, for (stations, columns, rows) values and its rows `learn`."""
    assert batch.regression.rotate is not None
    rotations: list[Rotation] = [
        batch.regression.rotate(ArrayField(columns.T[rows]), batch.settings, SERIAL)
        for columns, rows in zip(values, learn, strict=True)
    ]
    basis = np.zeros((len(values), max(1, *(len(rotation.basis) for rotation in rotations)), values.shape[1]))
    for padded, rotation in zip(basis, rotations, strict=True):
        padded[: len(rotation.basis)] = rotation.basis
    return basis @ values, basis
