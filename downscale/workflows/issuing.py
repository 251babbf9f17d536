"""When a forecast is issued and its training ends, where the options leave that open."""

import logging

import numpy as np

from downscale.data.arrays import HOUR
from downscale.data.clock import instant, span, time_text
from downscale.data.quality import is_impossible
from downscale.errors import InputError, describe
from downscale.options import Options
from downscale.options.values import duration_text, now
from downscale.readers.grids import open_grids
from downscale.workflows.sources import Sources, select_grid

log = logging.getLogger(__name__)

_MOST_SET_ASIDE = 0.25


def observations_end(sources: Sources) -> np.datetime64 | None:
    """When the last step with a possible value ends."""
    observations = sources.observations
    values, step = observations.values, observations.step
    units = observations.units or (sources.grid.units if sources.grid else None)
    for row in reversed(range(len(values))):
        if (
            np.isfinite(values[row]).any()
            and (np.isfinite(values[row]) & ~is_impossible(values[row], sources.variable, units)).any()
        ):
            return observations.start + (row + 1) * step
    return None


def issue_time(sources: Sources, options: Options) -> np.datetime64:
    """`--issued`; else when the newest run is out; else where observations end; else the first step."""
    grid = sources.grid
    if options.issued:
        return np.datetime64(options.issued, "s")
    if grid and grid.reference is not None:
        return grid.reference.max() + span(options.issue_delay)
    if (end := observations_end(sources)) is not None:
        return end
    return grid.time.min() if grid else sources.observations.start


def training_end(sources: Sources, options: Options, *, for_newest_run: bool) -> np.datetime64 | None:
    """The time by which all training data must be known; None for no limit.

    Without `--until`, a model must be fit to correct the newest run, so it learns nothing from after that
    run's issue. Unless that run is to be corrected at once, the rule gives way where it would cost much of
    the record.
    """
    end = observations_end(sources)
    if options.until or end is None:
        return instant(options.until)
    grid, issued = sources.grid, issue_time(sources, options)
    if end + span(options.obs_delay) <= issued:
        return None
    if grid and not for_newest_run:
        last = min(end, grid.time.max())
        if last - issued > _MOST_SET_ASIDE * (last - grid.time.min()):
            return None
    return issued


def warn_of_unused_delay(sources: Sources, options: Options) -> None:
    if options.issue_delay and sources.grid and sources.grid.reference is None:
        log.warning(
            "--issue-delay has no effect: the grid is one time series. If each file is a run, add --runs yes."
        )


def refuse_old_run(sources: Sources, options: Options) -> None:
    """Enforce `--max-age` on the run in use. In a plain series, a file's first step stands for its run."""
    if options.max_age is None:
        return
    grid, moment = sources.grid, np.datetime64(options.issued or now(), "s")
    if grid and grid.reference is None:
        files = open_grids(options.grid, runs=True, stamp=options.grid_stamp)
        starts = select_grid(files, grid.variable, options).reference
    elif grid and grid.reference is not None and options.issued:
        starts = grid.reference[grid.reference + span(options.issue_delay) <= moment]
    else:
        starts = grid.reference if grid else np.array([observations_end(sources) or moment])
    if starts is not None and len(starts) and moment - starts.max() > span(options.max_age):
        raise InputError(
            f"{describe(options.grid or options.obs)}: the newest run starts at {time_text(starts.max())}, "
            f"{(moment - starts.max()) / HOUR:.0f} hours before {time_text(moment)}, and --max-age is "
            f"{duration_text(options.max_age)}. Has today's arrived?"
        )
