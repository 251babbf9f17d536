"""What may be seen when: a training period, a forecast's history, and the samples of an issue.

Every guard against using the future is here, for live forecasts and replays alike.
"""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array
from downscale.data.bundle import bundle
from downscale.data.clock import Times
from downscale.data.quality import screen
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples
from downscale.workflows.pairing import Paired


@bundle
class Timeline:
    """Paired arrays with their clock. Small enough to send to a worker: it holds no open source."""

    inputs: Inputs
    run_time: Array | None
    obs_delay: np.timedelta64
    variable: str
    units: str

    @classmethod
    def of(cls, paired: Paired) -> Timeline:
        return cls(
            paired.inputs, paired.run_time, paired.obs_delay, paired.sources.variable, paired.units.output
        )

    def first_step(self, time: Times) -> Array:
        """The first step that starts at or after `time`."""
        return np.asarray(-((self.inputs.origin - time) // self.inputs.step))

    def known_steps(self, issued: Times) -> Array:
        """How many steps' observations have ended and arrived when a forecast is `issued`."""
        return np.asarray((issued - self.obs_delay - self.inputs.origin) // self.inputs.step)

    def screened(self, observed: Array, *, causal: bool) -> tuple[Array, dict[str, Array]]:
        return screen(observed, self.variable, self.units or None, self.inputs.step, causal=causal)

    def training(
        self, since: np.datetime64 | None, until: np.datetime64 | None
    ) -> tuple[Inputs, dict[str, Array]] | None:
        """What was known at `until` of the steps from `since`, and what quality control dropped from it.

        None if no observation meets a record there.
        """
        inputs = self.inputs
        keep = np.ones(len(inputs.time), bool)
        known = len(inputs.observed)
        if since is not None:
            keep &= inputs.time >= self.first_step(since)
        if until is not None:
            keep &= inputs.time < self.first_step(until)
            known = int(self.known_steps(until))
            if self.run_time is not None:
                keep &= self.run_time <= until
        if not keep.any():
            return None
        first = int(inputs.time[keep].min())
        part, shift = _part(inputs, np.flatnonzero(keep), first)
        observed, dropped = self.screened(_only(part.observed, first - shift, known - shift), causal=False)
        part = replace(part, observed=observed)
        usable = np.isfinite(part.response)
        if part.local is not None:
            usable &= np.isfinite(part.local)
        return (part, dropped) if usable.any() else None

    def for_forecasts(self) -> Timeline:
        """The timeline with observations screened as they arrived, each by its own past alone."""
        observed, _ = self.screened(self.inputs.observed, causal=True)
        return replace(self, inputs=replace(self.inputs, observed=observed))

    def issue(self, issued: np.datetime64, horizon: np.timedelta64 | None) -> Issues:
        """One forecast: the steps from `issued` on, from the newest run that is out by then."""
        return self.issues(np.array([issued]), horizon)

    def issues(self, times: Array, horizon: np.timedelta64 | None) -> Issues:
        """A forecast at each of `times`, ascending."""
        inputs = self.inputs
        pieces = []
        for time in times:
            first, last = 0, len(inputs.time)
            if self.run_time is not None:
                last = int(np.searchsorted(self.run_time, time, side="right"))
                first = int(np.searchsorted(self.run_time, self.run_time[last - 1])) if last else 0
            steps = inputs.time[first:last]
            stop = len(steps) if horizon is None else np.searchsorted(steps, self.first_step(time + horizon))
            pieces.append(first + np.arange(int(np.searchsorted(steps, self.first_step(time))), int(stop)))
        issued = np.repeat(times, [len(rows) for rows in pieces])
        rows = np.concatenate([np.empty(0, int), *pieces])
        return Issues(issued, Samples(rows, self.first_step(issued), self.known_steps(issued)))

    def view(self, issues: Issues, known_until: np.datetime64 | None = None) -> tuple[Inputs, Samples]:
        """The part of the timeline that `issues` may draw on, with their samples renumbered to fit it.

        `known_until` hides the observations that arrived after it.
        """
        inputs, samples = self.inputs, issues.samples
        day = inputs.steps_per_day
        first = max(0, int(samples.issued.min()) - HISTORY_DAYS * day)
        keep = inputs.time >= first
        if self.run_time is None:
            keep &= inputs.time < inputs.time[samples.row].max() + day
        else:
            keep &= self.run_time <= issues.issued.max()
        rows = np.flatnonzero(keep)
        part, shift = _part(inputs, rows, first)
        known = (
            samples.known.max()
            if known_until is None
            else min(samples.known.max(), self.known_steps(known_until))
        )
        observed = _only(part.observed, first - shift, int(known) - shift)
        renumbered = Samples(
            np.searchsorted(rows, samples.row), samples.issued - shift, samples.known - shift
        )
        return replace(part, observed=observed), renumbered


@bundle
class Issues:
    """Samples with the exact time at which each is issued."""

    issued: Array
    samples: Samples

    def __len__(self) -> int:
        return len(self.issued)


def _only(observed: Array, first: int, end: int) -> Array:
    """The observations, blank before step `first` and from step `end` on."""
    if first > 0 or end < len(observed):
        observed = observed.copy()
        observed[:first] = observed[max(0, end) :] = np.nan
    return observed


def _part(inputs: Inputs, rows: Array, first: int) -> tuple[Inputs, int]:
    """The records `rows` on an axis from the midnight before step `first`, and that midnight's step."""
    shift = first - first % inputs.steps_per_day
    part = inputs if len(rows) == len(inputs.time) else inputs.take(rows)
    moved = replace(
        part,
        origin=part.origin + shift * part.step,
        observed=part.observed[shift : part.time.max() + 1],
        time=part.time - shift,
        run_issued=None if part.run_issued is None else part.run_issued - shift,
    )
    return moved, shift
