"""From rows to one value for each step and station, in one unit."""

import logging
import re
from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array
from downscale.data.quality import is_impossible
from downscale.data.species import pollutant
from downscale.data.units import conversion_factor, parse_units
from downscale.errors import InputError, listing
from downscale.readers.observations.codes import counted, pieces
from downscale.readers.observations.rows import REASONS, Rows
from downscale.readers.observations.series import Series

log = logging.getLogger(__name__)

_SORTED_ROWS = 2**19
"""Rows that share a step and station are sorted in parts of about this size, to bound memory."""
_DIRECTION = re.compile(r"(?<![a-z])(?:wdr?|dd|w(?:i?nd)?[\W_]*(?:from[\W_]*)?dir(?:ection)?)(?![a-z])", re.I)


def is_direction(name: str) -> bool:
    """Whether a column or variable holds the wind's direction, in degrees."""
    return bool(_DIRECTION.search(name))


def in_one_unit(
    rows: Rows, series: list[Series], variable: str, assumed: str | None, celsius: float | None, name: str
) -> tuple[Rows, str | None]:
    """Convert to the unit that most rows have. `assumed` is the unit of those that state none."""
    counts = counted(rows.series, rows.reason == 0, len(series))
    present = np.flatnonzero(counts).tolist()
    labels = {at: parse_units(series[at].units) or assumed or series[at].units for at in present}
    totals: dict[str | None, int] = {}
    for at, label in labels.items():
        totals[label] = totals.get(label, 0) + counts[at]
    known = sorted(label for label in totals if label and parse_units(label))
    if not known:
        if pollutant(variable) and any(totals):
            raise InputError(
                f"{name}: the unit of {variable}, {listing(filter(None, totals))}, is not a known unit of "
                "concentration. If it is one, name it with --obs-units."
            )
        return rows, assumed
    target = max(known, key=totals.__getitem__)
    if None in totals:
        raise InputError(
            f"{name}: some rows give {variable} in {target}, and {totals[None]} give no unit. "
            "Name theirs with --obs-units."
        )
    factors = np.ones(len(series))
    for at, label in labels.items():
        try:
            factors[at] = conversion_factor(
                label, target, variable, series[at].celsius if celsius is None else celsius
            )
        except InputError:
            factors[at] = np.nan
    if (factors == 1).all():
        return rows, target
    rows = replace(rows, value=np.where(rows.reason == 0, rows.value, np.nan) * factors[rows.series])
    if strange := {str(label) for at, label in labels.items() if np.isnan(factors[at])}:
        log.warning(
            "%s: rows of %s in %s can't be converted and are left out.",
            name,
            variable,
            listing(sorted(strange)),
        )
        rows.drop(np.isnan(rows.value), "other_units")
    return rows, target


def average(
    rows: Rows, cell: Array, instant: Array, series: list[Series], size: int, variable: str, units: str | None
) -> Array:
    """Return (size,) values, given each row's `cell` among them and each stamp's `instant`.

    A repeated row counts once; an instrument's values are averaged first, then a station's instruments.
    """
    values = np.full(size + 1, np.nan)
    dropped = rows.reason != 0
    cell = np.where(dropped, size, cell) if dropped.any() else cell
    for piece in pieces(len(cell)):
        values[cell[piece].astype(np.intp)] = rows.value[piece]
    if size - np.count_nonzero(np.isnan(values[:size])) == len(cell) - np.count_nonzero(dropped):
        return values[:size]
    crowded = np.bincount(cell, minlength=size + 1) > 1
    crowded[size] = False
    shared = np.flatnonzero(crowded[cell])
    values[crowded] = np.nan
    impossible = is_impossible(rows.value[shared], variable, units)  # lest it hide in a mean
    rows.reason[shared[impossible]] = REASONS.index("impossible")
    shared = shared[~impossible]
    parts = len(shared) // _SORTED_ROWS + 1
    part = (cell[shared] % parts).astype(np.int16)
    for rows_of_part in (shared[part == number] for number in range(parts)):
        if len(rows_of_part):
            cells, means = _means(rows, rows_of_part, cell, instant, series, is_direction(variable))
            values[cells] = means
    return values[:size]


def _means(
    rows: Rows, shared: Array, cell: Array, instant: Array, series: list[Series], circular: bool
) -> tuple[Array, Array]:
    instruments = np.unique([one.instrument for one in series], return_inverse=True)[1]
    ranks = np.array([one.rank for one in series], np.int8)
    count = int(instruments.max()) + 1
    keys = [rows.value[shared], instant[rows.stamp[shared]], ranks[rows.series[shared]]]
    keys.append(cell[shared].astype(np.int64) * count + instruments[rows.series[shared]])
    order = np.lexsort(keys)
    value, time, rank, monitor = (key[order] for key in keys)
    first = _changes(monitor)
    keep = (first | _changes(time) | _changes(value)) & (rank == rank[first][np.cumsum(first) - 1])
    rows.reason[shared[order[~keep]]] = REASONS.index("duplicate")
    value = np.exp(1j * np.radians(value[keep])) if circular else value[keep]
    monitor, value = _mean_by(monitor[keep], value)
    cells, value = _mean_by(monitor // count, value)
    return cells, np.degrees(np.angle(value)) % 360 if circular else value


def _changes(values: Array) -> Array:
    return np.concatenate([[True], values[1:] != values[:-1]])


def _mean_by(keys: Array, values: Array) -> tuple[Array, Array]:
    starts = np.flatnonzero(_changes(keys))
    return keys[starts], np.add.reduceat(values, starts) / np.diff(starts, append=len(keys))
