"""When a replay fits, and when it issues its forecasts."""

from datetime import timedelta

import numpy as np

from downscale.data.arrays import DAY, HOUR, Array
from downscale.data.bundle import bundle
from downscale.data.clock import floor_time, instant, length_of, span, time_text
from downscale.errors import InputError, OptionError
from downscale.options import Options
from downscale.options.values import duration_text
from downscale.workflows.pairing import Paired, no_pairs


@bundle
class Window:
    """One fit, on `since` ≤ time < `until`, and the times at which it issues."""

    since: np.datetime64 | None
    until: np.datetime64
    issues: Array


@bundle
class Schedule:
    windows: list[Window]
    horizon: np.timedelta64 | None
    """None: as far as each run reaches."""
    protocol: str


def check_schedule(options: Options) -> None:
    if options.window is None and (options.step or options.windows):
        raise OptionError(
            "--step and --windows describe a moving window. Add --window, such as --window 20d."
        )


def ends_training(options: Options) -> bool:
    """Whether `--until` ends the training period of one split. Otherwise it ends the whole replay."""
    return bool(options.until and options.split and options.until <= options.split and not options.window)


def schedule(paired: Paired, options: Options) -> Schedule:
    runs = None if paired.run_time is None else np.unique(paired.run_time)
    horizon = span(options.horizon) if options.horizon else (DAY if runs is None else None)
    reach = "as far as it reaches" if horizon is None else f"for {_length(horizon)}"
    hour = (options.issue_hour or 0) * HOUR
    if paired.inputs.step == DAY and hour and runs is None:
        raise OptionError("--issue-hour: daily values are issued at the start of each day. Leave it out.")
    if runs is not None and hour and options.window is None:
        raise OptionError(
            "--issue-hour: the files are runs, each issued by its own clock. Use --issue-delay."
        )
    since, split = instant(options.since), instant(options.split)
    start, end = _record(paired, since)

    if options.window is None:
        split = _two_thirds(start, end) if split is None else split
        times = (
            np.arange(_next(split, hour), paired.time.max() + HOUR, DAY)
            if runs is None
            else runs[runs >= split]
        )
        how = f"issued daily at {hour // HOUR:02d} UTC" if runs is None else "each run issued in turn"
        until = np.datetime64(options.until, "s") if ends_training(options) else split
        protocol = f"Fitted from {_when(start)} until {_when(until)}; then {how}, {reach}."
        return Schedule([Window(since, until, times)], horizon, protocol)

    length = span(options.window) if isinstance(options.window, timedelta) else None
    if split is None:
        split = _next(_two_thirds(start, end) if length is None else start + length, hour)
        split = split if runs is None or split > runs[-1] else runs[runs >= split][0]
    elif options.issue_hour is not None:
        split = _next(split, hour)
    step = span(options.step) if options.step else DAY
    if step < paired.inputs.step:
        raise OptionError(f"--step {duration_text(length_of(step))} is shorter than the steps of the data.")
    times = np.arange(split, end, step)
    if not len(times):
        raise InputError(
            f"The first window ends at {time_text(split)}, but the data end at {time_text(end)}. "
            "Choose a shorter --window or an earlier --split."
        )
    whole = times if horizon is None else times[times + horizon <= paired.time.max() + paired.inputs.step]
    times = (whole if len(whole) else times[:1])[: options.windows]
    windows = [
        Window(since if length is None else max(t - length, since or t - length), t, np.array([t]))
        for t in times
    ]
    fitted = "all earlier data" if length is None else f"the last {_length(length)}"
    protocol = (
        f"{len(windows)} fits on {fitted}, {_length(step)} apart from {_when(split)}; "
        f"each issued once, {reach}."
    )
    return Schedule(windows, horizon, protocol)


def _length(length: np.timedelta64) -> str:
    count, unit = (length / HOUR, "hour") if length % DAY else (length / DAY, "day")
    return f"{count:g} {unit}" + "s" * bool(count != 1)


def _when(time: np.datetime64) -> str:
    return f"{np.datetime_as_string(time, unit='m')} UTC".replace("T", " ", 1).removesuffix(" 00:00 UTC")


def _next(time: np.datetime64, hour: np.timedelta64) -> np.datetime64:
    """The first time at that hour of day from `time` on."""
    return time + (np.datetime64(0, "s") + hour - time) % DAY


def _record(paired: Paired, since: np.datetime64 | None) -> tuple[np.datetime64, np.datetime64]:
    """The span of the model's records, or that of the observations if they cover clearly less of it."""
    time, step = paired.time, paired.inputs.step
    observed = time[np.isfinite(paired.inputs.response).any(axis=1)]
    if since is not None:
        time, observed = time[time >= since], observed[observed >= since]
    if not len(time):
        raise no_pairs(paired.sources, since, None)
    if len(observed) and np.ptp(observed) < 0.9 * np.ptp(time):
        time = observed
    return time.min(), time.max() + step


def _two_thirds(start: np.datetime64, end: np.datetime64) -> np.datetime64:
    first = floor_time(start, DAY)
    days = -((first - end) // DAY)
    return first + days * 2 // 3 * DAY if days >= 3 else start + (end - start) // HOUR * 2 // 3 * HOUR
