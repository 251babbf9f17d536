"""One file's share of a variable: where its records are in space, in time and on disk."""

import re
from dataclasses import replace
from math import prod

import numpy as np

from downscale.data.arrays import DAY, Array
from downscale.data.bundle import bundle
from downscale.data.grid import Cells
from downscale.data.limits import MAX_RECORDS
from downscale.data.units import parse_units
from downscale.errors import InputError
from downscale.readers.grids.cf import Cf, Stamps
from downscale.readers.grids.contents import Entry
from downscale.readers.grids.dataset import Source, Variable
from downscale.readers.grids.families import recognise
from downscale.readers.grids.levels import aloft, surface_index
from downscale.readers.grids.packing import Packing
from downscale.readers.grids.storage import FEW_CELLS, MAX_SLAB_VALUES, Storage

# About a billionth of a ppb or of a µg/m³. WRF-Chem starts cold at 1e-16 ppm.
_FLOORS = {
    "mol mol-1": 1e-18,
    "kg kg-1": 1e-18,
    "kg m-3": 1e-18,
    "g m-3": 1e-15,
    "ppm": 1e-12,
    "mg m-3": 1e-12,
}
_USUAL_FLOOR, _UNLABELLED_FLOOR = 1e-9, 1e-15
_SENTINELS = (-98.9, 9e14)
"""No concentration lies outside these, so -999 and 1e15 are missing even where nothing says so."""


@bundle
class Part:
    source: Source
    storage: Storage
    cells: Cells
    stamps: Stamps
    units: str | None
    statistic: str | None
    """The rule behind its records, should they be daily."""
    blank: Array
    """(records,) which of the first and last records hold nothing."""
    aloft: str | None
    """The height of its lowest level, if that is far above the ground."""

    @property
    def label(self) -> str:
        return self.source.label


def locate(choice: tuple[Source, Entry], concentration: bool) -> Part:
    """Place a variable. Of the data, only a value or two of the first and last records is read."""
    source, entry = choice
    with source.open() as dataset:
        try:
            return _locate(source, recognise(dataset), entry, concentration)
        except InputError as error:  # the adapters leave it to this place to name the file
            raise InputError(f"{source.label}: {error}") from error


def _locate(source: Source, family: Cf, entry: Entry, concentration: bool) -> Part:
    variable = family.dataset.variables[entry.name]
    if 0 in variable.array.shape:
        raise InputError(
            f"it has no records of {entry.name}. The run stopped early, or is still being written."
        )
    storage = _storage(family, variable, entry.units, concentration)
    records = storage.record_count
    if records > MAX_RECORDS:
        raise InputError(f"it has {records:,} records; the limit is {MAX_RECORDS:,}. Give a shorter period.")
    stamps = family.stamps(variable)
    if np.isnat(stamps.time).all():
        raise InputError("it has no records with a time. The run stopped early, or is still being written.")
    cells = family.cells(variable)
    words = f"{variable.name} {variable.text('long_name', 'var_desc', 'description', 'cell_methods')}"
    words = words.lower().replace("_", " ")
    statistic = _statistic(words, cells)
    if stamps.step is None and records == 1 and re.search(r"daily|mda8|8hrmax", words):
        stamps = replace(stamps, step=DAY)
    coordinates = family.dataset.variables
    heights = (
        aloft(coordinates[dim], at) for dim, at in storage.surface.items() if _is_axis(coordinates.get(dim))
    )
    height = next(filter(None, heights), None) if concentration else None
    blank = _blank_ends(storage, variable, stamps)
    return Part(source, storage, cells, stamps, entry.units, statistic, blank, height)


def _is_axis(variable: Variable | None) -> bool:
    return variable is not None and variable.dims == (variable.name,)


def _storage(family: Cf, variable: Variable, units: str | None, concentration: bool) -> Storage:
    times = {dim: variable.sizes[dim] for dim in family.time_dims(variable) or ()}
    cells = {dim: variable.sizes[dim] for dim in family.cell_dims(variable) or ()}
    surface = {}
    for dim, size in variable.sizes.items():
        if dim not in times | cells:
            axis = family.dataset.variables.get(dim)
            index = (
                0
                if size == 1
                else surface_index(dim, axis if _is_axis(axis) else None, family.numbered_upward)
            )
            surface[dim] = index % size
    packing, floor = Packing.of(variable), 0.0 if units == "K" else None
    if concentration:
        floor = _FLOORS.get(known, _USUAL_FLOOR) if (known := parse_units(units)) else _UNLABELLED_FLOOR
        if (packing.scale, packing.offset, packing.unsigned) == (1, 0, False):
            packing = replace(
                packing, low=max(packing.low, _SENTINELS[0]), high=min(packing.high, _SENTINELS[1])
            )
    chunks = variable.compressed_chunks
    together = chunks.get(next(iter(times)), 1) if len(times) == 1 else 1
    depth = max(1, min(together, MAX_SLAB_VALUES // max(1, prod(cells.values()))))
    return Storage(variable.name, times, cells, surface, packing, floor, bool(chunks), depth)


def _blank_ends(storage: Storage, variable: Variable, stamps: Stamps) -> Array:
    """Find the cold start and the unwritten end."""
    stamped = np.flatnonzero(~np.isnat(stamps.time))
    tail = storage.count_blank(variable, stamped[::-1])
    if storage.cell_count < FEW_CELLS:
        # Here exact zeros may be true, except for several values that run to the end of the file.
        tail = tail if tail * storage.cell_count > 1 else 0
        head = storage.count_blank(variable, stamped) if _starts_cold(storage, variable, stamped[:1]) else 0
    else:
        head = storage.count_blank(variable, stamped[: len(stamped) - tail])
    unfinished = tail > 0 or np.isnat(stamps.time[-1])
    if unfinished and tail < len(stamped) and storage.ends_in_zero(variable, int(stamped[-tail - 1])):
        tail += 1  # the writing stopped within this record
    blank = np.zeros(len(stamps.time), bool)
    blank[stamped[:head]] = blank[stamped[len(stamped) - tail :]] = True
    return blank


def _starts_cold(storage: Storage, variable: Variable, first: Array) -> bool:
    _, values = next(storage.blocks(variable, first, None))
    return bool(values.all())


def _statistic(words: str, cells: Cells) -> str | None:
    if re.search(r"mda8|max.*\b8[ -]?h|\b8[ -]?h.*max", words):
        european = -32 < np.median(cells.longitude) < 45 and np.median(cells.latitude) > 27
        return "mda8-eu" if european and "8hrmax" not in words else "mda8-us"
    if re.search(r"max\b|\bmaximum", words):
        return "max"
    return "mean" if re.search(r"\b(?:mean|average|avg)", words) else None
