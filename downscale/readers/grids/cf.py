"""The CF conventions, which every model family follows except where its adapter says otherwise."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.grid import Cells
from downscale.readers.grids.calendars import NO_TIME, is_time, read_durations, read_times, tidy, unit_seconds
from downscale.readers.grids.cells import CellFinder
from downscale.readers.grids.dataset import Dataset, Variable, arrange

_REFERENCE = re.compile(r"(?:forecast_)?ref(?:erence)?_?time|init(?:ial)?(?:_time)?|(?:run|issue|base)_?time")
_LEAD = re.compile(r"forecast_(?:period|hour)|lead(?:_?time)?|step")
_TIME = re.compile(r"(?:valid_)?time(?:_counter)?|t|date(?:time)?")
_NO_UNITS = ("", "1", "-", "?", "none", "unknown", "n/a", "na", "unitless")


@bundle
class Stamps:
    """What a file says of a variable's records, in the order stored."""

    time: Array
    """NaT where a record has no time."""
    position: Literal["start", "middle", "end"] | None = None
    """Where a stamp lies in its interval, if the file says."""
    step: np.timedelta64 | None = None
    """The length of an interval, if the file says."""
    averaged: bool = False
    reference: Array | None = None
    """Each record's reference time. An analysis is its own."""
    started: np.datetime64 = NO_TIME
    """The header's date: the reference time, should the file turn out to be a run."""
    guessed_end: bool = False
    """Whether the stamps look like interval ends, whatever the header says."""


@bundle
class _Clock:
    """The variables that give the time of another's records."""

    valid: Variable | None
    reference: Variable | None
    lead: Variable | None


class Cf:
    """A CF or COARDS file, and the base of the adapters."""

    name = "CF NetCDF"
    numbered_upward: bool | None = None
    """Whether level numbers count from the ground, for files that don't say."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._clocks: dict[tuple[str, ...], _Clock | None] = {}

    def recognises(self) -> bool:
        return True

    def problem(self) -> str | None:
        """Why nothing in the file can be used, where the family has a reason of its own."""
        return None

    def units(self, variable: Variable) -> str | None:
        """The units as text; None if the file doesn't say."""
        units, standard_name = (
            variable.text("units") or variable.text("unit", "Units"),
            variable.text("standard_name"),
        )
        if re.fullmatch(r"1(?:e-\d+)?", units) and standard_name.startswith("mass_fraction"):
            return {"1": "kg kg-1", "1e-9": "ug kg-1", "1e-09": "ug kg-1"}.get(units, f"{units} kg kg-1")
        if units == "1" and standard_name.startswith("mole_fraction"):
            return "mol mol-1"
        return None if units.lower() in _NO_UNITS else units

    @cached_property
    def finder(self) -> CellFinder:
        return CellFinder(self.dataset)

    def cell_dims(self, variable: Variable) -> tuple[str, ...] | None:
        """The dimensions that cells lie along, rows first; None if there are no coordinates."""
        return self.finder.dims(variable, self.time_dims(variable) or ())

    def cells(self, variable: Variable) -> Cells:
        return self.finder.cells(variable, self.time_dims(variable) or ())

    def time_dims(self, variable: Variable) -> tuple[str, ...] | None:
        """The dimensions that records lie along; None if there are no times."""
        clock = self._clock(variable)
        if clock is None:
            return None
        used = {dim for part in (clock.valid, clock.reference, clock.lead) if part for dim in part.dims}
        return tuple(dim for dim in variable.dims if dim in used)

    def stamps(self, variable: Variable) -> Stamps:
        clock, dims = self._clock(variable), self.time_dims(variable)
        assert clock is not None and dims is not None
        sizes = {dim: variable.sizes[dim] for dim in dims}
        time = arrange(read_times(clock.valid), clock.valid.dims, sizes) if clock.valid else None
        lead = arrange(read_durations(clock.lead), clock.lead.dims, sizes) if clock.lead else None
        reference = None
        if clock.reference:
            reference = tidy(arrange(read_times(clock.reference), clock.reference.dims, sizes))
        elif time is not None and lead is not None:
            reference = tidy(time - lead)
        if time is None:
            assert reference is not None and lead is not None
            time = reference + lead
        stamps = Stamps(tidy(time), averaged=self.says_mean(variable), reference=reference)
        return (
            self._bounded(stamps, clock.valid, sizes)
            if clock.valid and not self.is_instant(variable)
            else stamps
        )

    def says_mean(self, variable: Variable) -> bool:
        return bool(re.search(r"time\w*: (?:\w+: )*mean", variable.text("cell_methods"), re.IGNORECASE))

    def is_instant(self, variable: Variable) -> bool:
        """Whether the time axis's bounds don't apply to this variable."""
        return bool(re.search(r"time\w*: point", variable.text("cell_methods"), re.IGNORECASE))

    def _bounded(self, stamps: Stamps, axis: Variable, sizes: dict[str, int]) -> Stamps:
        """Move stamps to their lower bounds, unless those are absent or left over from other stamps."""
        bounds = self.dataset.variables.get(axis.text("bounds") or f"{axis.name}_bnds")
        if bounds is None or bounds.dims[:-1] != axis.dims or bounds.array.shape[-1:] != (2,):
            return stamps
        edges = read_times(bounds, axis)
        start, end = (tidy(arrange(edge, axis.dims, sizes)) for edge in (edges.min(-1), edges.max(-1)))
        lasting = (end > start) & ~np.isnat(stamps.time)
        if not lasting.any() or np.any(((stamps.time < start) | (stamps.time > end))[lasting]):
            return stamps
        lengths = np.sort((end - start)[lasting])
        # CAM begins with the initial state, in an interval of no length.
        start = np.where(end > start, start, stamps.time)
        start[np.isnat(stamps.time)] = NO_TIME
        return replace(stamps, time=start, position="start", step=lengths[len(lengths) // 2], averaged=True)

    def _clock(self, variable: Variable) -> _Clock | None:
        if variable.dims not in self._clocks:
            self._clocks[variable.dims] = self._find_clock(variable)
        return self._clocks[variable.dims]

    def _find_clock(self, variable: Variable) -> _Clock | None:
        times = [time for time in self._times if _fits(time, variable)]
        reference = next((time for time in times if _is_called(time, _REFERENCE)), None)
        lead = next((lead for lead in self._leads if _fits(lead, variable)), None)
        valid = max(
            (
                time
                for time in times
                if not _is_called(time, _REFERENCE) and (time.dims or _is_called(time, _TIME))
            ),
            key=lambda time: (len(time.dims), time.dims == (time.name,), _is_called(time, _TIME)),
            default=None,
        )
        if valid and lead and not reference and not set(lead.dims) <= set(valid.dims):
            valid, reference = None, valid  # time × step
        if valid or (reference and lead):
            return _Clock(valid, reference, lead)
        return _Clock(reference, None, None) if reference and reference.dims else None

    @cached_property
    def _times(self) -> list[Variable]:
        return [variable for variable in self.dataset.variables.values() if is_time(variable)]

    @cached_property
    def _leads(self) -> list[Variable]:
        named = (variable for variable in self.dataset.variables.values() if _is_called(variable, _LEAD))
        return [lead for lead in named if lead.kind == "m" or unit_seconds(lead.text("units"))]


def _is_called(variable: Variable, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.fullmatch(variable.name.lower()) or pattern.fullmatch(variable.text("standard_name")))


def _fits(coordinate: Variable, variable: Variable) -> bool:
    return all(dim in variable.dims or size == 1 for dim, size in coordinate.sizes.items())
