"""From the files' own stamps to one time axis: the step, interval starts, runs and repeated records."""

from collections.abc import Sequence

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.data.bundle import bundle
from downscale.data.limits import MAX_SPAN_YEARS
from downscale.errors import InputError
from downscale.readers.grids.cf import Stamps
from downscale.readers.grids.parts import Part

_INSTANT = np.timedelta64(0, "s")
_RECORD = np.dtype(
    [
        ("part", np.intp),
        ("record", np.intp),
        ("blank", bool),
        ("time", "M8[s]"),
        ("begins", "M8[s]"),  # the first time of the stretch of its file that it belongs to
        ("run", "M8[s]"),  # its reference time, were the files runs
    ]
)


@bundle
class Timeline:
    records: Array
    """A table with a row for each record kept, in order: `part`, `record`, `blank`, `time` and `run`."""
    step: np.timedelta64 | None
    runs: bool
    averaged: bool
    twins: list[Array]
    """Pairs of rows that claim to be the same record of the same run: one pair for each two files."""


def arrange_records(
    parts: Sequence[Part], runs: bool | None, stamp: str | None, by_date: bool = True
) -> Timeline:
    """Put all records in order, each once. `by_date` moves daily records to 00:00 of their date."""
    step = _common_step(parts)
    positions = [_position(part.stamps, step, stamp) for part in parts]
    forecasts = any(_has_leads(part.stamps) for part in parts)
    tables = []
    for number, (part, position) in enumerate(zip(parts, positions, strict=True)):
        time = _interval_starts(part.stamps, position, step, by_date)
        tables.append(_table(number, part, time, forecasts))
    table = np.concatenate(tables)
    _check_span(table, parts)
    table, twins = _without_repeats(table, table["run"])
    if runs is None:
        analyses = all(part.stamps.reference is not None for part in parts)
        runs = forecasts or (not analyses and _overlap(table))
    if not runs:
        table, _ = _without_repeats(table, np.zeros(len(table), "M8[s]"))
    averaged = all(
        position == "middle"
        or ((part.stamps.averaged and part.stamps.step in (None, step)) or _is_day(part, step))
        for part, position in zip(parts, positions, strict=True)
    )
    return Timeline(table, step, runs, averaged, twins)


def _is_day(part: Part, step: np.timedelta64 | None) -> bool:
    return bool(step == DAY and part.statistic == "mean")


def _has_leads(stamps: Stamps) -> bool:
    if stamps.reference is None:
        return False
    return bool(np.any(stamps.time > stamps.reference))


def _spacings(stamps: Stamps) -> Array:
    """The gaps between a file's successive times, within each of its runs."""
    known = ~np.isnat(stamps.time)
    time = stamps.time[known]
    run = np.zeros_like(time) if stamps.reference is None else stamps.reference[known]
    order = np.lexsort((time, run))
    gaps = np.diff(time[order])[np.diff(run[order]) == _INSTANT]
    return gaps[gaps > _INSTANT]


def _usual(gaps: Array) -> np.timedelta64 | None:
    """The shortest gap that is not a rarity: files have holes, or just 12 and 15 UTC of each day."""
    lengths, counts = np.unique(gaps, return_counts=True)
    return lengths[counts * 4 >= counts.max()][0] if len(gaps) else None


def _whole_day(step: np.timedelta64 | None) -> np.timedelta64 | None:
    """CDO bounds a day by its first and last stamps, and a clock change stretches one."""
    return DAY if step is not None and 21 * HOUR <= step <= 25 * HOUR else step


def _common_step(parts: Sequence[Part]) -> np.timedelta64 | None:
    spacings = [_spacings(part.stamps) for part in parts]
    stated = [_whole_day(part.stamps.step) or None for part in parts]
    own = [
        says or (_usual(gaps) if len(gaps) > 1 else None) for says, gaps in zip(stated, spacings, strict=True)
    ]
    daily = {bool(step >= DAY): part.label for step, part in zip(own, parts, strict=True) if step}
    if len(daily) == 2:
        raise InputError(
            f"{daily[True]} has daily records, but {daily[False]} has shorter ones. Give one kind."
        )
    gaps = np.concatenate(spacings)
    if not len(gaps):
        times = np.unique(np.concatenate([part.stamps.time for part in parts]))
        gaps = np.diff(times[~np.isnat(times)])
    seen, said = _usual(gaps), min(filter(None, stated), default=None)
    if seen is None or (said is not None and seen % said == _INSTANT and said in (HOUR, DAY)):
        return said
    return seen


def _position(stamps: Stamps, step: np.timedelta64 | None, stamp: str | None) -> str:
    """Where the stamps lie in their intervals."""
    if stamps.position == "start":
        return "start"
    length = HOUR if step is None else step
    time = stamps.time[~np.isnat(stamps.time)]
    into_day = time - time.astype("M8[D]")
    if length % (2 * HOUR) == HOUR and np.all(into_day % length == length // 2):
        return "middle"
    return stamps.position or stamp or ("end" if stamps.guessed_end else "start")


def _interval_starts(stamps: Stamps, position: str, step: np.timedelta64 | None, by_date: bool) -> Array:
    length = HOUR if step is None else step
    time = stamps.time - {"start": _INSTANT, "middle": length // 2, "end": length}[position]
    if by_date and length % DAY == _INSTANT:
        # A day that is known to start in the evening is the next date's, in a zone east of Greenwich.
        bounded = stamps.position == "start" and stamps.averaged
        return (
            (time + (12 * HOUR - np.timedelta64(1, "s") if bounded else _INSTANT))
            .astype("M8[D]")
            .astype("M8[s]")
        )
    return time.astype("M8[h]").astype("M8[s]") if length >= HOUR else time


def _table(number: int, part: Part, time: Array, forecasts: bool) -> Array:
    """The file's records that have a time. If times repeat, it is several files joined end to end."""
    stamps = part.stamps
    reference = stamps.reference if forecasts else None
    known = ~np.isnat(time) if reference is None else ~np.isnat(time) & ~np.isnat(reference)
    table = np.zeros(known.sum(), _RECORD)
    table["part"], table["record"] = number, np.flatnonzero(known)
    table["blank"], table["time"] = part.blank[known], time[known]
    time = time[known]
    if len(np.unique(time)) == len(time):
        table["begins"] = time.min() if len(time) else time
        dated = np.all(stamps.started <= stamps.time[known])
        table["run"] = stamps.started if dated else table["begins"]
    else:
        fresh = np.concatenate([[True], np.diff(time) <= _INSTANT])
        table["run"] = table["begins"] = time[fresh][np.cumsum(fresh) - 1]
    if reference is not None:
        table["run"] = reference[known]
    return table


def _check_span(table: Array, parts: Sequence[Part]) -> None:
    if not len(table):
        raise InputError(
            f"{parts[0].label}: no record has a reference time. Wait until it is completely written."
        )
    first, last = table[table["time"].argmin()], table[table["time"].argmax()]
    if last["time"] - first["time"] > MAX_SPAN_YEARS * 366 * DAY:
        raise InputError(
            f"The grids run from {first['time']} ({parts[first['part']].label}) to {last['time']} "
            f"({parts[last['part']].label}), over {MAX_SPAN_YEARS} years. Check those files' times."
        )


def _without_repeats(table: Array, run: Array) -> tuple[Array, list[Array]]:
    """Sort by `run` and time. Of repeats keep one that is written, from the newest run or the later file."""
    order = np.lexsort((table["record"], table["begins"], table["run"], ~table["blank"], table["time"], run))
    table, run = table[order], run[order]
    repeated = (run[1:] == run[:-1]) & (table["time"][1:] == table["time"][:-1])
    dropped, kept = table[:-1], table[1:]
    # Consecutive files share one stamp, at which the later begins: those may differ.
    seam = (kept["time"] == kept["begins"]) & (dropped["begins"] < kept["begins"])
    rivals = np.flatnonzero(repeated & ~seam & ~dropped["blank"] & (dropped["part"] != kept["part"]))
    pairs = {(dropped["part"][at], kept["part"][at]): at for at in rivals}
    return table[np.append(~repeated, True)], [table[at : at + 2] for at in pairs.values()]


def _overlap(table: Array) -> bool:
    """Whether some run repeats more than one time of earlier runs. The table is sorted by run."""
    repeats = np.ones(len(table), bool)
    repeats[np.unique(table["time"], return_index=True)[1]] = False
    runs = table["run"][repeats]
    return bool(np.any(runs[1:] == runs[:-1]))
