"""A table as any source presents it: a header, then batches of columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.errors import InputError
from downscale.readers.observations.codes import runs


@bundle
class Labels:
    """A column of text. Each distinct text is held, and so interpreted, just once."""

    codes: Array
    texts: list[str]

    @classmethod
    def of(cls, cells: Sequence[str]) -> Labels:
        """Encode a plain sequence of cells."""
        index: dict[str, int] = {}
        codes = np.array([index.setdefault(cell, len(index)) for cell in cells], np.int32)
        return cls(codes, list(index))

    def __getitem__(self, rows: Array) -> Labels:
        return Labels(self.codes[rows], self.texts)

    def cells(self, rows: Array) -> list[str]:
        """The text in each of `rows`."""
        return list(map(self.texts.__getitem__, self.codes[rows].tolist()))

    def where(self, test: Callable[[str], object]) -> Array:
        """(rows,) whether the text passes `test`."""
        return np.array([bool(test(text)) for text in self.texts], bool)[self.codes]


@bundle
class Batch:
    """Some rows of a table. Columns are keyed by their position in the header."""

    lines: Array
    labels: dict[int, Labels]
    numbers: dict[int, Array | Labels]
    """float64 where the source could give it, else the text to be interpreted."""

    def take(self, rows: Array) -> Batch:
        """The batch with only these rows."""
        return Batch(
            self.lines[rows],
            {column: cells[rows] for column, cells in self.labels.items()},
            {column: cells[rows] for column, cells in self.numbers.items()},
        )


@dataclass
class _Fault:
    example: str
    tolerated: float
    count: int = 0


@dataclass
class Table:
    """One table, open for a single pass. Subclasses supply the rows."""

    name: str
    """The file, with the member or sheet where there is one."""
    header: list[str]
    sample: list[list[str]]
    """The first rows, as wide as the header."""
    preamble: list[list[str]] = field(default_factory=list)
    """The rows above the header."""
    units: list[str] = field(default_factory=list)
    """The row of units below the header, if there is one."""
    decimal_mark: str | None = None
    """As far as the first rows tell."""
    notes: list[str] = field(default_factory=list)
    """Warnings for the user. They are passed back, since a worker process can't log them."""
    batch_count: float = 0
    """About how many batches there will be; 0 if that is not known."""
    _faults: dict[str, _Fault] = field(default_factory=dict)

    def batches(self, labels: Sequence[int], numbers: Sequence[int]) -> Iterator[Batch]:
        """Read the columns at these positions."""
        raise NotImplementedError

    def column(self, position: int) -> list[str]:
        """The cells of the sample in one column, without the blank ones."""
        return [cell for row in self.sample if (cell := row[position].strip())]

    def fault(self, kind: str, line: int, problem: str, count: int = 1, tolerated: float = 0.05) -> None:
        """Record rows that can't be used. Beyond the `tolerated` share of rows, the table is refused."""
        fault = self._faults.setdefault(kind, _Fault(f"{self.name}, line {line}: {problem}", tolerated))
        fault.count += count

    def settle(self, rows: int) -> None:
        """Refuse the table if a fault is too common among its `rows` to be a slip; note the others."""
        for fault in self._faults.values():
            others = f" ({fault.count} such rows.)" if fault.count > 1 else ""
            if fault.tolerated < 1 and (fault.count >= rows or fault.count > max(1, fault.tolerated * rows)):
                raise InputError(fault.example + others)
            self.notes.append(f"{fault.example}{others} Passed over.")


def group_rows(columns: Sequence[Labels], rows: int) -> tuple[Array, Array]:
    """Number the distinct combinations of labels. Return each row's number and each number's first row."""
    found = runs((column.codes for column in columns if len(column.texts) > 1), rows)
    if found is None:
        return _grouped(columns, rows)
    starts, lengths = found
    group, first = _grouped([column[starts] for column in columns], len(starts))
    return np.repeat(group, lengths), starts[first]


def _grouped(columns: Sequence[Labels], rows: int) -> tuple[Array, Array]:
    group: Array = np.zeros(rows, np.int32)
    first: Array = np.zeros(min(rows, 1), np.int64)
    for column in columns:
        if len(column.texts) == 1 or (
            len(first) > 1 and np.array_equal(column.codes[first].take(group), column.codes)
        ):
            continue  # implied by the columns before it, as a latitude is by its station
        size = len(first) * len(column.texts)
        key = column.codes if len(first) == 1 else group.astype(np.int64) * len(column.texts) + column.codes
        if size > 8 * rows + 1024:
            _, first, group = np.unique(key, return_index=True, return_inverse=True)
            continue
        earliest = np.full(size, rows)
        np.minimum.at(earliest, key, np.arange(rows))
        present = earliest < rows
        first = earliest[present]
        group = key if len(first) == size else (np.cumsum(present, dtype=np.int32) - 1).take(key)
    return group, first


def quoted(text: str) -> str:
    """A cell as a message shows it: on one line, and short."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")
