"""One reader for every layout: from tables to compact rows of series, stamp and value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from downscale.data.arrays import Array
from downscale.data.limits import MAX_ROWS
from downscale.errors import InputError
from downscale.readers.observations.channels import Channel, find_channels
from downscale.readers.observations.columns import Columns
from downscale.readers.observations.layouts import INVALID_STATUS
from downscale.readers.observations.numbers import AmbiguousNumberError, is_sentinel, parse_numbers
from downscale.readers.observations.request import Request
from downscale.readers.observations.rows import REASONS, Pile, Rows
from downscale.readers.observations.series import NO_STATION, UNWANTED, Catalogue, Series, SeriesReader
from downscale.readers.observations.sources import Source, open_tables
from downscale.readers.observations.stamps import NO_SUCH_TIME, UNREADABLE, StampReader, Stamps
from downscale.readers.observations.table import Batch, Labels, Table, quoted


@dataclass
class Records:
    """All that was read from some tables."""

    catalogue: Catalogue = field(default_factory=Catalogue)
    rows: list[Rows] = field(default_factory=list)
    stamps: list[Stamps] = field(default_factory=list)
    """One entry for each name in `tables`. Rows count stamps through all of them."""
    tables: list[str] = field(default_factory=list)
    layouts: set[str] = field(default_factory=set)
    found: set[str] = field(default_factory=set)
    """The columns and parameters that could have been asked for."""
    empty: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    row_count: int = 0
    stamp_count: int = 0

    @property
    def series(self) -> list[Series]:
        """In the order of their numbers."""
        return list(self.catalogue.numbers)

    def count(self, rows: int, name: str) -> None:
        """Keep to the limit on rows."""
        self.row_count += rows
        if self.row_count > MAX_ROWS:
            raise InputError(
                f"{name}: this makes over {MAX_ROWS:,} measurements, the limit. Give a shorter period."
            )

    def append(self, rows: list[Rows], stamps: list[Stamps], tables: list[str]) -> None:
        """Take over rows that count their stamps from zero."""
        for part in rows:
            np.add(part.stamp, self.stamp_count, out=part.stamp)
        self.rows += rows
        self.stamps += stamps
        self.tables += tables
        self.stamp_count += sum(len(part.kind) for part in stamps)

    def merge(self, other: Records) -> None:
        """Take over what another worker has read."""
        numbers = np.array([self.catalogue.number(series) for series in other.series], np.int32)
        renumbered = not np.array_equal(numbers, np.arange(len(numbers)))
        for part in other.rows if renumbered else ():
            part.series[:] = numbers[part.series]
        self.count(other.row_count, other.tables[-1] if other.tables else "")
        self.append(other.rows, other.stamps, other.tables)
        self.layouts |= other.layouts
        self.found |= other.found
        self.empty += other.empty
        self.notes += other.notes


def read_records(request: Request, sources: Sequence[tuple[Source, str]]) -> Records:
    """Read sources, each given with the name that messages call it by."""
    records = Records()
    for source, name in sources:
        with open_tables(source, name) as tables:
            for table in tables:
                read_table(table, request, records)
    records.catalogue.known.clear()
    return records


def read_table(table: Table, request: Request, records: Records) -> None:
    """Add the table's wanted rows to `records`."""
    if not table.sample:
        records.empty.append(table.name)
        return
    columns = Columns(table, site_keys=request.site_keys)
    stamp_reader = StampReader(columns, request)
    series_reader = SeriesReader(columns, request, records.catalogue)
    channels, found = find_channels(columns, request)
    flag = columns.single.get("flag")
    own = [at for channel in channels for at in (channel.unit_column, channel.status_column, flag)]
    labels = sorted({*stamp_reader.columns, *series_reader.columns, *(at for at in own if at is not None)})
    pile, has_rows = Pile(table.batch_count), not channels
    for batch in table.batches(labels, sorted({channel.column for channel in channels})) if channels else ():
        has_rows = True
        if channels[0].by_row and not (wanted := series_reader.wanted_rows(batch)).all():
            batch = batch.take(wanted)
        if len(batch.lines):
            stamp = stamp_reader.add(batch)
            found_series = zip(channels, series_reader.read(batch, channels), strict=True)
            parts = [_rows(batch, channel, columns, series, stamp) for channel, series in found_series]
            records.count(sum(len(part.value) for part in parts), table.name)
            pile.add(parts)
    if pile:
        rows, stamps = _timed(pile.rows(), stamp_reader, table, records.catalogue)
        records.append([rows], [stamps], [table.name])
    elif not has_rows:
        records.empty.append(table.name)
    records.layouts.add(columns.layout.name)
    records.found |= {*found, *series_reader.parameters}
    records.notes += table.notes


def _rows(batch: Batch, channel: Channel, columns: Columns, series: Array, stamp: Array) -> Rows:
    values, unreadable = _values(batch, channel, columns.table)
    rows = Rows(series, stamp.copy(), values, np.zeros(len(values), np.int8))
    layout = columns.layout
    status = INVALID_STATUS + (r"|s\b.*" if layout.status_has_unit else "")
    for at, pattern, reason in (
        (columns.single.get("flag"), layout.invalid, layout.rejection),
        (channel.status_column, status, "flagged_invalid"),
    ):
        if at is not None:
            rows.drop(
                batch.labels[at].where(re.compile(rf"\s*(?:{pattern})\s*", re.IGNORECASE).fullmatch), reason
            )
    rows.drop(unreadable, "unreadable")
    rows.drop(np.isnan(values), "missing")
    rows.drop(is_sentinel(values, high=False), "sentinel")
    if (nameless := (series == NO_STATION) & (rows.reason == 0)).any():
        problem = "a value with no station. Give every row its station's ID."
        columns.table.fault("station", batch.lines[nameless][0], problem, int(nameless.sum()))
    return rows.take(series != UNWANTED)


def _values(batch: Batch, channel: Channel, table: Table) -> tuple[Array, Array]:
    """A channel's numbers, and which cells are neither numbers nor blank."""
    cells, name = batch.numbers[channel.column], table.header[channel.column]
    if not isinstance(cells, Labels):
        return cells, np.zeros(len(cells), bool)
    try:
        values, unreadable = parse_numbers(cells.texts, table.decimal_mark)
    except AmbiguousNumberError as error:
        lines = batch.lines[cells.where(lambda text, number=error.args[0]: number in text)]  # type: ignore[misc]
        raise InputError(
            f"{table.name}, line {(lines if len(lines) else batch.lines)[0]}: can't tell whether "
            f"'{error.args[0]}' in '{name}' has decimals or thousands. Save it without thousands separators."
        ) from None
    unreadable = unreadable[cells.codes] & cells.where(lambda text: text.strip() != name)
    if unreadable.any():
        first = np.flatnonzero(unreadable)[:1]
        problem = f"{quoted(cells.cells(first)[0])} in '{name}' is not a number."
        tolerated = 0.5 if channel.variable or channel.by_row else 1
        table.fault(f"value {name}", batch.lines[first[0]], problem, int(unreadable.sum()), tolerated)
    return values[cells.codes], unreadable


def _timed(rows: Rows, reader: StampReader, table: Table, catalogue: Catalogue) -> tuple[Rows, Stamps]:
    """Read the table's times, and set aside the rows that are not observations: blanks, totals, footers."""
    texts = reader.texts()
    stamps, folds = reader.read(texts)
    for kind, problem in (
        (UNREADABLE, "is not a time that can be read. Write times like 2024-07-01T13:00."),
        (NO_SUCH_TIME, "is skipped when clocks go forward. For standard time, give --timezone an offset."),
    ):
        if (stamps.kind == kind).any():
            bad = rows.stamp[(stamps.kind == kind)[rows.stamp] & (rows.reason == 0)]
            if len(bad):
                example = f"{quoted(texts[bad[0]])} {problem}"
                count = 1 if len(bad) <= len(table.header) and np.ptp(bad) == 0 else len(bad)  # one wide row
                table.fault(problem, stamps.line[bad[0]], example, count, 0.05 if kind == UNREADABLE else 1)
    table.settle(int(np.count_nonzero(rows.reason != REASONS.index("missing"))))
    rows = rows.take(rows.series >= 0)
    if folds:
        stamps = _unfold(rows, stamps, folds, list(catalogue.numbers))
    return rows, stamps


def _unfold(rows: Rows, stamps: Stamps, folds: dict[int, tuple[int, int]], series: list[Series]) -> Stamps:
    """Where a clock time comes twice in autumn, give the first row the first hour and the second the next."""
    repeats: dict[object, list[int]] = {}
    for row in np.flatnonzero(np.isin(rows.stamp, list(folds))).tolist():
        repeats.setdefault((series[rows.series[row]][:4], folds[rows.stamp[row]]), []).append(row)
    forward = np.diff(stamps.instant[rows.stamp])
    backward = np.count_nonzero(forward < 0) > np.count_nonzero(forward > 0)
    origins, instants = [], []
    for found in repeats.values():
        for turn, row in enumerate(found[:: -1 if backward else 1] if len(found) > 1 else ()):
            origins.append(rows.stamp[row])
            instants.append(folds[origins[-1]][2 * turn >= len(found)])
            rows.stamp[row] = len(stamps.kind) + len(origins) - 1
    added = Stamps(
        stamps.kind[origins], np.array(instants, np.int64), stamps.day[origins], stamps.line[origins]
    )
    return Stamps.join([stamps, added])
