"""Measurements in compact form, whatever table they came from."""

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.limits import MAX_ROWS

REASONS = (
    *("", "missing", "unreadable", "sentinel", "flagged_invalid", "events_excluded", "unreadable_time"),
    *(
        "no_such_time",
        "other_duration",
        "other_step",
        "other_position",
        "other_units",
        "impossible",
        "duplicate",
    ),
)
"""Why a row is left out. A row holds its reason's position here, so 0 means that it is kept."""

_SPARE_ROOM = 1.1


@bundle
class Rows:
    """Measurements, each (rows,)."""

    series: Array
    stamp: Array
    value: Array
    reason: Array

    @classmethod
    def join(cls, parts: list[Rows]) -> Rows:
        """One after another."""
        if len(parts) == 1:
            return parts[0]
        parts = parts or [
            cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0, np.int8))
        ]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, mask: Array) -> Rows:
        """Those where `mask` is true."""
        return self if mask.all() else Rows(*(column[mask] for column in vars(self).values()))

    def drop(self, mask: Array, reason: str) -> None:
        """Give `reason` to the rows in `mask` that are still kept."""
        if mask.any():
            self.reason[mask & (self.reason == 0)] = REASONS.index(reason)


class Pile:
    """The rows of a table that is expected to come in so many `batches`, about as long as the first.

    They go straight into arrays of that size, so that they are not all held twice and joined at the end.
    """

    def __init__(self, batches: float) -> None:
        self._batches, self._filled = batches, 0
        self._room: Rows | None = None
        self._others: list[Rows] = []

    def __bool__(self) -> bool:
        return bool(self._room or self._others)

    def add(self, batch: list[Rows]) -> None:
        """Take the rows of each of a batch's channels."""
        if not self and self._batches > 2:
            size = min(int(sum(len(rows.value) for rows in batch) * self._batches * _SPARE_ROOM), MAX_ROWS)
            self._room = Rows(*(np.empty(size, column.dtype) for column in vars(batch[0]).values()))
        for rows in batch:
            end = self._filled + len(rows.value)
            if self._room is None or self._others or end > len(self._room.value):
                self._others.append(rows)
                continue
            for name, column in vars(self._room).items():
                column[self._filled : end] = getattr(rows, name)
            self._filled = end

    def rows(self) -> Rows:
        """All that were added, in order."""
        if self._room is None:
            return Rows.join(self._others)
        filled = Rows(*(column[: self._filled] for column in vars(self._room).values()))
        return Rows.join([filled, *self._others])
