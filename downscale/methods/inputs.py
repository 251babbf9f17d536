"""What a method is given: aligned arrays, and the samples to forecast.

Time is counted in steps (hours or days) from `Inputs.origin`. A record is one row of model output: a
step of a plain time series, or a step of one forecast run. Without a grid every step is a record.
"""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, Array, picked
from downscale.data.bundle import bundle
from downscale.data.field import Field, view_of
from downscale.data.grid import Cells

HISTORY_DAYS = 30
"""A forecast uses no observation or model value from more than this before its issue."""

LONGEST_LEAD_DAYS = 5
"""How far ahead validation reaches in a plain time series."""

_LONG_LEAD_VALUES = 400_000


@bundle
class Sites:
    """Where the stations are. Without a grid, positions may be NaN and `cell` is -1."""

    latitude: Array
    longitude: Array
    cell: Array
    """The cell that holds each station."""
    day_offset: Array
    """Hours from UTC to local standard time."""


@bundle
class Samples:
    """What to forecast, sorted by issue and then by time. Each array is (samples,)."""

    row: Array
    """The record. All samples of one issue come from one run."""
    issued: Array
    """The first step that starts at or after the issue time."""
    known: Array
    """Observations of steps before this one had arrived by the issue time. No others may be used."""

    def __len__(self) -> int:
        return len(self.row)

    def take(self, index: Array | slice) -> Samples:
        return Samples(self.row[index], self.issued[index], self.known[index])


@bundle
class Inputs:
    """Model output and observations in the same units. NaN marks a gap. Never changed in place."""

    origin: np.datetime64
    """The start of step 0: a midnight, UTC."""
    step: np.timedelta64
    observed: Array
    """(steps, stations) float64, on a complete axis that covers every record."""
    sites: Sites
    time: Array
    """(records,) each record's step. Records are sorted by run, then by time, and may have holes."""
    run_issued: Array | None = None
    """(records,) the step at which each record's run is issued; None for a plain time series."""
    field: Field | None = None
    cells: Cells | None = None
    local: Array | None = None
    """(records, stations) the model at each station's cell."""
    covariates: Array | None = None
    """(records, stations, covariates), each read at the valid time."""
    covariate_names: tuple[str, ...] = ()
    lags: tuple[int, ...] = ()
    """The station's own earlier values to use as predictors, in steps, ascending."""
    obs_delay: int = 0
    """How many steps `Samples.known` usually lies before `Samples.issued`."""
    radius_km: float | None = None
    """Each station sees only the cells within this distance."""

    @property
    def stations(self) -> int:
        return self.observed.shape[1]

    @property
    def steps_per_day(self) -> int:
        return int(DAY // self.step)

    @property
    def response(self) -> Array:
        """(records, stations) what was observed at each record's time."""
        return picked(self.observed, self.time)

    def history_rows(self) -> Array:
        """(steps,) the record that stands for each past step, or -1.

        Among runs it is the newest that had been issued by that step, so it is known to every later forecast.
        """
        rows = np.arange(len(self.time))
        if self.run_issued is not None:
            rows = rows[self.run_issued <= self.time]
        chosen = np.full(len(self.observed), -1)
        np.maximum.at(chosen, self.time[rows], rows)
        return chosen

    def take(self, rows: Array) -> Inputs:
        """The same inputs with only the records `rows`, ascending."""
        return replace(
            self,
            time=self.time[rows],
            field=None if self.field is None else view_of(self.field, rows),
            run_issued=None if self.run_issued is None else self.run_issued[rows],
            local=None if self.local is None else picked(self.local, rows),
            covariates=None if self.covariates is None else picked(self.covariates, rows),
        )

    def series_samples(self, issues: Array, horizon: int) -> Samples:
        """Samples of a plain time series: from each of the steps `issues`, for `horizon` steps."""
        first, last = np.searchsorted(self.time, issues), np.searchsorted(self.time, issues + horizon)
        count = last - first
        row = np.arange(count.sum()) + np.repeat(first - (np.cumsum(count) - count), count)
        issued = np.repeat(issues, count)
        return Samples(row, issued, issued - self.obs_delay)

    def run_samples(self) -> Samples:
        """Samples of forecast runs: each run from its issue on."""
        assert self.run_issued is not None
        row = np.flatnonzero(self.time >= self.run_issued)
        return Samples(row, self.run_issued[row], self.run_issued[row] - self.obs_delay)

    def validation_samples(self) -> tuple[Samples, Array]:
        """The samples for which every method gives out-of-fold forecasts, and a mask of the routine ones.

        Routine samples give the cross-validated error: every run, or a plain series issued daily at 00 UTC
        for a day. A plain series also gets longer forecasts, issued round the clock, which show how the
        error grows with lead.
        """
        if self.run_issued is not None:
            samples = self.run_samples()
            return samples, np.ones(len(samples), bool)
        day = self.steps_per_day
        days = np.unique(self.time // day)
        longest = LONGEST_LEAD_DAYS * day
        count = min(len(days), max(12, _LONG_LEAD_VALUES // (longest * self.stations)))
        spread = days[np.linspace(0, len(days) - 1, count).round().astype(int)]
        long_issues = spread * day + np.arange(count) * 7 % day  # 7 and 24 share no factor
        samples = self.series_samples(np.union1d(days * day, long_issues), longest)
        routine = (samples.issued % day == 0) & (self.time[samples.row] - samples.issued < day)
        keep = routine | np.isin(samples.issued, long_issues)
        return samples.take(keep), routine[keep]
