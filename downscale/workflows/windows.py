"""The windows of a replay: fit on each one's past, and issue its forecasts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.data.bundle import bundle
from downscale.data.forecasts import Forecast
from downscale.methods.contract import Tuning
from downscale.methods.forecaster import Forecaster
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.table import Choice
from downscale.methods.trainer import Trainer
from downscale.parallel import Workers
from downscale.workflows.forecasting import Labels, make_forecast, take_samples
from downscale.workflows.periods import Issues, Timeline
from downscale.workflows.schedule import Window

_MOST_TOGETHER = 6
_GROUP_VALUES = 600_000


@bundle
class Task:
    """What every window shares."""

    timeline: Timeline
    live: Timeline
    """The same, with observations as forecasts saw them."""
    choices: list[Choice]
    labels: Labels
    tuning: Tuning
    horizon: np.timedelta64 | None
    no_recent: bool


@bundle
class Piece:
    """One window's forecasts, a list entry a method."""

    rows: Array
    forecasts: list[Forecast]
    daily: list[Forecast]
    forecaster: Forecaster


def replay_windows(task: Task, windows: list[Window], workers: Workers) -> Iterator[Piece | None]:
    """Each window's forecasts, in order; None where it has nothing to fit or to forecast."""
    groups = list(_groups(windows, _most_together(task.timeline, windows), workers.jobs))
    return chain.from_iterable(workers.map(partial(_replay_group, task), groups, "Replaying", processes=True))


def _most_together(timeline: Timeline, windows: list[Window]) -> int:
    """How many of the windows may be in a worker's memory at once."""
    inputs = timeline.inputs
    time = np.sort(inputs.origin + inputs.time * inputs.step)
    spans = [(time[0] if window.since is None else window.since, window.until) for window in windows]
    records = int(np.diff(np.searchsorted(time, np.array(spans))).max())
    values = records * (inputs.stations + (inputs.field.shape[1] if inputs.field else 0))
    return min(_MOST_TOGETHER, _GROUP_VALUES // max(values, 1))


def _groups(windows: list[Window], most: int, jobs: int) -> Iterator[list[Window]]:
    """Runs of windows, shorter towards the end so that all workers finish together."""
    while windows:
        size = max(1, min(most, len(windows) // (2 * jobs)))
        yield windows[:size]
        windows = windows[size:]


def _replay_group(task: Task, windows: list[Window]) -> list[Piece | None]:
    """Small windows take each step together, as code that has just run is still in the processor's cache."""
    settings = [_setting(task, window) for window in windows]
    request, usable = task.labels.request, [each for each in settings if each]
    rules = [request.rule] if request.rule else []
    trainers = [
        Trainer(each.training, task.tuning, rules, request.fixed_offset, evidence=False) for each in usable
    ]
    forecasters = [_train(trainers, choice) for choice in task.choices]
    pieces = map(partial(_issue, task), usable, zip(*forecasters, strict=True), strict=True)
    return [each and next(pieces) for each in settings]


def _train(trainers: list[Trainer], choice: Choice) -> list[Forecaster]:
    fits = [trainer.fit(choice) for trainer in trainers]
    return [trainer.surround(choice, fit).forecaster for trainer, fit in zip(trainers, fits, strict=True)]


class _Setting(NamedTuple):
    """What a window is fitted on, and what it forecasts."""

    training: Inputs
    inputs: Inputs
    samples: Samples
    issues: Issues
    within: Array | None
    """The samples within the horizon, where more are forecast to complete a local day."""


def _setting(task: Task, window: Window) -> _Setting | None:
    rule, horizon = task.labels.request.rule, task.horizon
    # A local day that begins within the horizon may end beyond it.
    overhang = rule is not None and horizon is not None and task.timeline.inputs.step < DAY
    issues = task.live.issues(window.issues, horizon + DAY if overhang and horizon else horizon)
    period = task.timeline.training(window.since, window.until)
    if period is None or not len(issues):
        return None
    inputs, samples = task.live.view(issues, window.until if task.no_recent else None)
    if not overhang:
        return _Setting(period[0], inputs, samples, issues, None)
    time: Array = inputs.origin + inputs.time[samples.row] * inputs.step
    within = np.flatnonzero(time - issues.issued < horizon)
    return _Setting(period[0], inputs, samples, issues, within) if len(within) else None


def _issue(task: Task, setting: _Setting, forecasters: Sequence[Forecaster]) -> Piece:
    _, inputs, samples, issues, within = setting
    forecasts, days = [], []
    for forecaster in forecasters:
        forecast, daily = make_forecast(
            forecaster, inputs, samples, issues.issued, task.labels, task.tuning.workers
        )
        forecasts.append(forecast if within is None else take_samples(forecast, within))
        if daily:
            days.append(_days_within(daily, task.horizon) if within is not None and task.horizon else daily)
    rows = issues.samples.row
    return Piece(rows if within is None else rows[within], forecasts, days, forecasters[0])


def _days_within(daily: Forecast, horizon: np.timedelta64) -> Forecast:
    """Keep each station's days whose noon lies within the horizon."""
    assert daily.day_offset is not None
    noon = ((daily.time - daily.issued) / HOUR + 12)[:, None] - daily.day_offset
    inside = noon < horizon / HOUR
    kept = replace(daily, value=np.where(inside, daily.value, np.nan))
    return take_samples(kept, np.flatnonzero(inside.any(axis=1)))
