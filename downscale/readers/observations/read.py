"""Reading observations from any number of tables, and describing one."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

from downscale.data.arrays import DAY
from downscale.data.description import Description
from downscale.data.observations import Observations
from downscale.data.species import pollutant
from downscale.errors import InputError, listing
from downscale.parallel import SERIAL, Workers
from downscale.readers.observations.assemble import Assembly
from downscale.readers.observations.columns import Columns
from downscale.readers.observations.records import Records, read_records, read_table
from downscale.readers.observations.request import Request
from downscale.readers.observations.sources import Source, open_tables, source_name
from downscale.readers.observations.stations import Sites, add_sites, read_sites

log = logging.getLogger(__name__)

_FILES_A_TASK = 100
_MOST_NOTES = 5


def read_observations(
    sources: Sequence[Source],
    *,
    variable: str | None = None,
    offered: Collection[str] = (),
    column: str | None = None,
    covariates: Sequence[str] = (),
    stations: Source | None = None,
    only: Collection[str] | None = None,
    timezone: str | None = None,
    stamp: str | None = None,
    date_order: str | None = None,
    units: str | None = None,
    statistic: str | None = None,
    celsius: float | None = None,
    step_hint: np.timedelta64 | None = None,
    allow_empty: bool = False,
    workers: Workers = SERIAL,
) -> Observations:
    """Read one variable, and any covariates, from files and data frames.

    Without `variable`, it is the one pollutant that the tables share with `offered`, or their only one.
    `covariates` are globs for other columns or parameters. `timezone`, `stamp` (`start`, `end`),
    `date_order` (`dmy`, `mdy`), `units` and `statistic` are for tables that don't say. Gases in mixed
    units are converted at `celsius` (default: the network's own). `step_hint`, the grid's step, settles
    what the rows leave open. Finding no value is an error, unless `allow_empty`.
    """
    sites = Sites() if stations is None else read_sites(stations)
    hint = step_hint if step_hint is not None or statistic is None else DAY
    request = Request(
        variable=variable,
        offered=tuple(pollutant(name) or name for name in offered),
        column=column,
        covariates=tuple(covariates),
        timezone=timezone,
        stamp=stamp,
        date_order=date_order,
        units=units,
        statistic=statistic,
        expects_days=bool(hint == DAY),
        site_keys=sites.keys(),
        several_sites=len(sites.positions) > 1,
    )
    names = [source_name(source) for source in sources]
    named = [
        (it.absolute() if isinstance(it, Path) else it, name) for it, name in zip(sources, names, strict=True)
    ]
    tasks = list(batched(named, _FILES_A_TASK, strict=False))
    records = Records()
    read = partial(read_records, request)
    for part in (
        workers.map(read, tasks, label="Reading observations") if len(tasks) > 1 else map(read, tasks)
    ):
        records.merge(part)
    name = listing(names, 2)
    assembly = Assembly(records, request, name, sites, only or None, celsius, hint)
    _warn(records.notes)
    observations = replace(assembly.observations(_choose_variable(assembly, allow_empty)), files=tuple(names))
    if not (len(observations.values) or allow_empty):
        raise InputError(f"{name}: {_why_empty(assembly, observations)}")
    _warn([f"{table}: no rows in it. Is it still being written?" for table in records.empty])
    return observations


def _warn(notes: list[str]) -> None:
    for note in notes[:_MOST_NOTES]:
        log.warning("%s", note)
    if len(notes) > _MOST_NOTES:
        log.warning("%d more warnings like these are not shown.", len(notes) - _MOST_NOTES)


def _choose_variable(assembly: Assembly, allow_empty: bool) -> str:
    request, found = assembly.request, sorted(assembly.records.found)
    candidates = assembly.variables()
    if len(candidates) > 1:
        candidates = [name for name in candidates if not request.covariate(name)] or candidates
    if len(candidates) > 1:
        raise InputError(f"{assembly.name}: it holds {listing(candidates)}. Choose one with --variable.")
    if candidates:
        return candidates[0]
    covariates_alone = allow_empty and request.target and assembly.series
    if found and not covariates_alone:
        held = sorted(filter(None, set(map(pollutant, found))))
        if held and request.offered and not request.target:
            raise InputError(
                f"{assembly.name}: it holds {listing(held)}, but the grid has {listing(request.offered)}. "
                "Give files of one pollutant."
            )
        wanted = request.target or " or ".join(request.offered) or "pollutant"
        raise InputError(
            f"{assembly.name}: no {wanted} among {listing(found, 12)}. "
            "Name the column with --obs-column, or the pollutant with --variable."
        )
    return request.target or next(iter(request.offered), "value")


def _why_empty(assembly: Assembly, observations: Observations) -> str:
    if observations.dropped:
        counts = listing(
            f"{count.sum()} {reason.replace('_', ' ')}" for reason, count in observations.dropped.items()
        )
        return f"no usable value of {observations.variable} ({counts})."
    if assembly.only and assembly.series:
        ids = sorted({one.station for one in assembly.series})
        return f"none of the stations in --only ({listing(assembly.only)}) is among {listing(ids)}."
    if assembly.records.layouts and not assembly.records.empty:
        return "no column of values was found. Name it with --obs-column."
    return "no rows of observations in it. Is it empty or still being written?"


def describe_table(
    path: Path, *, timezone: str | None = None, stamp: str | None = None, date_order: str | None = None
) -> Description:
    """What a table of observations or of stations holds."""
    request = Request(timezone=timezone, stamp=stamp, date_order=date_order, everything=True)
    records, sites = Records(), Sites()
    with open_tables(path, str(path)) as tables:
        for table in tables:
            columns = Columns(table)
            if table.sample and columns.time is None and "latitude" in columns.single:
                add_sites(table, sites)
                records.layouts.add(columns.layout.name)
            else:
                read_table(table, request, records)
    _warn(records.notes)
    layout = ", ".join(sorted(records.layouts))
    if sites.positions and not records.rows:
        placed = sum(map(bool, sites.positions.values()))
        details: dict[str, object] = {"with_coordinates": placed}
        return Description(
            "stations", layout, None, None, 0, {}, stations=len(sites.positions), details=details
        )
    return _describe_observations(Assembly(records, request, str(path), Sites()), layout)


def _describe_observations(assembly: Assembly, layout: str) -> Description:
    units: dict[str, str | None] = {}
    placed: dict[str, bool] = {}
    counts, dropped, statistics, axes = {}, {}, {}, []
    for variable in assembly.variables() or ["value"]:
        found = assembly.observations(variable)
        units[variable] = found.units
        counts[variable] = int(np.isfinite(found.values).sum())
        if found.dropped:
            dropped[variable] = {reason: int(count.sum()) for reason, count in found.dropped.items()}
        if found.statistic:
            statistics[variable] = found.statistic
        placed |= zip(found.stations.ids, np.isfinite(found.stations.latitude).tolist(), strict=True)
        if len(found.values):
            axes.append((found.start, found.time[-1], found.step))
    if not axes:
        raise InputError(f"{assembly.name}: {_why_empty(assembly, found)}")
    start, end, step = (
        choose(column) for choose, column in zip((min, max, min), zip(*axes, strict=True), strict=True)
    )
    details: dict[str, object] = {
        "step": "day" if step == DAY else "hour",
        "with_coordinates": sum(placed.values()),
        "values": counts,
        "dropped": dropped,
        "statistic": statistics,
        "other_columns": sorted(
            name for name in assembly.records.found if (pollutant(name) or name) not in units
        ),
    }
    steps = int((end - start) // step) + 1
    details = {name: detail for name, detail in details.items() if detail or detail == 0}
    return Description(
        "observations", layout, f"{start}Z", f"{end}Z", steps, units, None, len(placed), details
    )
