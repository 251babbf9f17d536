"""Many files of model output as one collection, from which a variable is selected."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from downscale.data.arrays import DAY
from downscale.data.bundle import bundle
from downscale.data.grid import Cells, Grid
from downscale.data.units import UNITS, conversion_factor, needs_temperature, parse_units
from downscale.errors import InputError, OptionError, listing
from downscale.parallel import SERIAL, Workers
from downscale.readers.grids.contents import (
    Contents,
    Entry,
    absence,
    choose,
    list_contents,
    not_a_concentration,
)
from downscale.readers.grids.dataset import MemorySource, Source, as_sources
from downscale.readers.grids.field import FileField, Share
from downscale.readers.grids.parts import Part, locate
from downscale.readers.grids.spin_up import without_spin_up
from downscale.readers.grids.timeline import Timeline, arrange_records
from downscale.readers.netcdf import MANY_FILES

logger = logging.getLogger(__name__)

_REGULAR_FILES = 4
"""So many files of one length set the length of the next. A day's four runs may differ among themselves."""


@bundle
class GridFiles:
    """The headers of some model files."""

    contents: list[Contents]
    runs: bool | None = None
    stamp: str | None = None
    workers: Workers = SERIAL

    @cached_property
    def variables(self) -> dict[str, str | None]:
        """The name and units of every variable that varies in space and time."""
        return {entry.name: entry.units for file in self.contents for entry in file.entries.values()}

    @cached_property
    def pollutants(self) -> dict[str, str]:
        """For the common name of each usable concentration, its name in the files."""
        found = {}
        for file in self.contents:
            for name in sorted({entry.pollutant for entry in file.entries.values() if entry.pollutant}):
                if entry := file.best(name):
                    found[name] = entry.name
        return found

    def no_pollutant(self) -> InputError:
        """The error that says why `pollutants` is empty."""
        return absence(self.contents, None)

    def select(
        self, name: str, *, units: str | None = None, concentration: bool = True, celsius: float | None = None
    ) -> Grid:
        """Return a pollutant (in any spelling) or a variable, from all the files that have it.

        `units` is for files that don't say. `concentration=False` admits any quantity. `celsius` is the
        reference temperature, needed only if some files give a gas by volume and others by mass.
        """
        chosen = choose(self.contents, name, any_units=units is not None or not concentration)
        if not chosen:
            raise absence(self.contents, name)
        if concentration:
            chosen = _as_concentrations(chosen, units)
        entry = chosen[0][1]
        is_pollutant = concentration or (entry.pollutant is not None and entry.is_concentration)
        located = self.workers.map(
            partial(locate, concentration=is_pollutant),
            chosen,
            "Placing grids",
            processes=len(chosen) >= MANY_FILES,
        )
        variable = (entry.pollutant if is_pollutant else None) or entry.name
        parts = _on_one_grid(located)
        settled = without_spin_up(parts, variable)
        timeline = arrange_records(settled, self.runs, self.stamp)
        common_units, shares = _in_one_unit(parts, variable, celsius)
        records = timeline.records
        if records["blank"].all():
            raise InputError(
                f"{listing((part.label for part in parts), 2)}: {entry.name} holds nothing but zeros "
                "and fill values. The run stopped early, or is still being written."
            )
        _refuse_rivals(timeline, shares)
        self._warn(parts, timeline)
        _warn_of_spin_up(parts, settled)
        return Grid(
            variable=variable,
            units=common_units,
            cells=parts[0].cells,
            time=records["time"].copy(),
            reference=records["run"].copy() if timeline.runs else None,
            step=timeline.step,
            field=FileField(
                shares, np.where(records["blank"], -1, records["part"]), records["record"].copy()
            ),
            averaged=timeline.averaged,
            statistic=_statistic(parts) if timeline.step == DAY else None,
            files=tuple(part.label for part in parts),
        )

    def _warn(self, parts: Sequence[Part], timeline: Timeline) -> None:
        name = parts[0].storage.name
        for file in self.contents:
            if file.problem:
                logger.warning("Left out: %s", file.problem)
        concerned: dict[str, list[str]] = {}
        for part in parts:
            for concern in self._concerns(part):
                concerned.setdefault(concern, []).append(part.label)
        if timeline.step is None and parts[0].stamps.averaged and _is_mid_month(parts[0].stamps.time[0]):
            concern = f"{name} looks like a month's mean, but is taken for a single hour or day."
            concerned[concern] = [parts[0].label]
        if short := _shorter_newest(parts):
            concern = "it has fewer records than the files before it. Is it still being written?"
            concerned[concern] = [short.label]
        for concern, labels in concerned.items():
            logger.warning("%s: %s", listing(labels, 3), concern)
        logger.info("Read %s from %d file(s): %d records", name, len(parts), len(timeline.records))

    def _concerns(self, part: Part) -> Iterator[str]:
        name = part.storage.name
        if np.isnat(part.stamps.time).any():
            yield "records with no valid time are left out. Is it still being written?"
        if part.blank[-1]:
            yield f"{name} ends in zeros or fill values, which count as missing. Is it still being written?"
        if part.stamps.guessed_end and not self.stamp:
            yield (
                "hourly means from 01:00 to 24:00 are taken to be stamped at their end. "
                "If they are not, give --grid-stamp start."
            )
        if part.aloft:
            yield f"the lowest level of {name} is at {part.aloft}, not at the surface."


def open_grids(
    sources: Iterable[Any], *, runs: bool | None = None, stamp: str | None = None, workers: Workers = SERIAL
) -> GridFiles:
    """Read the headers of NetCDF files (paths, in any order) or xarray objects.

    `runs` says whether each file is a forecast run (None: as the files show). `stamp` is `start` or `end`,
    for files that don't say which end of its interval a time marks.
    """
    if stamp not in (None, "start", "end"):
        raise OptionError(f"--grid-stamp is start or end, not '{stamp}'.")
    ordered = sorted(as_sources(sources), key=lambda source: source.label)
    if not ordered:
        raise InputError("No grid file was given.")
    if any(isinstance(source, MemorySource) for source in ordered):
        workers = SERIAL
    contents = list(
        workers.map(list_contents, ordered, "Opening grids", processes=len(ordered) >= MANY_FILES)
    )
    if not any(file.entries for file in contents):
        raise absence(contents, None)
    return GridFiles(contents, runs, stamp, workers)


def _warn_of_spin_up(parts: Sequence[Part], settled: Sequence[Part]) -> None:
    cut = [new for old, new in zip(parts, settled, strict=True) if new.blank.sum() > old.blank.sum()]
    if cut:
        logger.warning(
            "%s: ozone is still near zero after a cold start, so %d records count as missing.",
            listing((part.label for part in cut), 3),
            sum(part.blank.sum() for part in cut),
        )


def _shorter_newest(parts: Sequence[Part]) -> Part | None:
    """A file that the model is appending to is valid at every moment: only its length gives it away."""
    *earlier, newest = sorted(parts, key=lambda part: np.nanmin(part.stamps.time))
    counts = [part.storage.record_count for part in earlier]
    regular = len(counts) > 1 and len(set(counts[-_REGULAR_FILES:])) == 1
    return newest if regular and newest.storage.record_count < counts[-1] else None


def _is_mid_month(time: np.datetime64) -> bool:
    month = time.astype("M8[M]")
    return bool(time - month == (month + np.timedelta64(1, "M")) - time)


def _as_concentrations(chosen: list[tuple[Source, Entry]], units: str | None) -> list[tuple[Source, Entry]]:
    """Fill in the user's units where a file has none that are known."""
    if units is not None and parse_units(units) is None:
        raise OptionError(
            f"--grid-units '{units}' is not a unit of concentration. Choose from: {', '.join(UNITS)}."
        )
    for source, entry in chosen:
        if not entry.is_concentration and (units is None or entry.other_quantity):
            raise not_a_concentration(source.label, entry)
    stated = [parse_units(entry.units) for _, entry in chosen]
    if units is not None and all(stated) and parse_units(units) not in stated:
        logger.warning("%s gives its units (%s), so --grid-units is ignored.", chosen[0][0].label, stated[0])
    return [
        (source, replace(entry, units=own or units))
        for (source, entry), own in zip(chosen, stated, strict=True)
    ]


def _on_one_grid(located: Iterable[Part]) -> list[Part]:
    """Check that all parts have the first one's cells, and keep just that copy of them."""
    parts: list[Part] = []
    for part in located:
        first = parts[0] if parts else part
        if not _same_cells(part.cells, first.cells):
            raise InputError(
                f"{first.label} ({_outline(first.cells)}) and {part.label} ({_outline(part.cells)}) are on "
                "different grids. Give files of one domain."
            )
        parts.append(replace(part, cells=first.cells))
    return parts


def _same_cells(one: Cells, other: Cells) -> bool:
    equal = np.array_equal(one.latitude, other.latitude) and np.array_equal(one.longitude, other.longitude)
    return (equal and one.shape == other.shape) or one.matches(other)


def _outline(cells: Cells) -> str:
    return f"{' × '.join(map(str, cells.shape))} cells from {cells.latitude[0]:.3f}, {cells.longitude[0]:.3f}"


def _in_one_unit(
    parts: Sequence[Part], variable: str, celsius: float | None
) -> tuple[str | None, tuple[Share, ...]]:
    """Convert to the units that most files have."""
    units = [parse_units(part.units) or part.units for part in parts]
    target = Counter(units).most_common(1)[0][0]
    shares = []
    for part, own in zip(parts, units, strict=True):
        convertible = (
            parse_units(own)
            and parse_units(target)
            and not (celsius is None and needs_temperature(own, target))
        )
        if own != target and not convertible:
            remedy = (
                "Give files in one kind of units"
                if own and target
                else "Give the missing ones with --grid-units"
            )
            raise InputError(
                f"{part.label} has {variable} in {own or 'no units'}, but {parts[units.index(target)].label} "
                f"has it in {target or 'no units'}. {remedy}."
            )
        shares.append(Share(part.source, part.storage, conversion_factor(own, target, variable, celsius)))
    return target, tuple(shares)


def _refuse_rivals(timeline: Timeline, shares: tuple[Share, ...]) -> None:
    """Copies count once, but there is no telling which of two scenarios or members is meant."""
    for pair in timeline.twins:
        one, other = FileField(shares, pair["part"], pair["record"]).read(np.arange(2))
        if np.any(
            np.abs(one - other) > 1e-3 * np.fmax.reduce(np.abs(other))
        ):  # repacking moves values a little
            first, second = (shares[part] for part in pair["part"])
            raise InputError(
                f"{first.source.label} and {second.source.label} have different values of "
                f"{first.storage.name} for {pair['time'][0]}, and nothing marks them as different runs. "
                "Give just one."
            )


def _statistic(parts: Sequence[Part]) -> str | None:
    said = {part.statistic: part.label for part in parts if part.statistic}
    if len(said) > 1:
        found = " and ".join(f"{label} has the daily {rule}" for rule, label in said.items())
        raise InputError(f"{found}. Give files of one statistic, or name the variable.")
    return next(iter(said), "mean" if all(part.stamps.averaged for part in parts) else None)
