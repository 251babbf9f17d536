"""Say where a forecast has less to go on than usual."""

import numpy as np

from downscale.data.arrays import Array
from downscale.data.flags import Flag
from downscale.methods.auto.forecast import Habits
from downscale.methods.auto.history import History
from downscale.methods.auto.site import SiteValues
from downscale.methods.auto.stored import or_else
from downscale.methods.inputs import HISTORY_DAYS, Inputs, Samples

OWN_RECORD_DAYS = 5
"""With fewer days of observations in training, a station's fit is mostly the pooled one."""

ENOUGH_HISTORY_DAYS = 7
"""History that reaches back this far costs next to no skill."""


def station_flags(habits: Habits) -> Array:
    return ~(habits.days >= OWN_RECORD_DAYS) * np.uint16(Flag.POOLED)


def sample_flags(
    inputs: Inputs, samples: Samples, values: SiteValues, history: History | None, habits: Habits
) -> Array:
    """(samples, stations) for samples that share one delay."""
    flags = values.missing[samples.row] * np.uint16(Flag.MISSING_CELLS)
    if history is None:
        return flags | np.uint16(Flag.NO_RECENT)
    day = inputs.steps_per_day
    known, first, issue = np.unique(samples.known, return_index=True, return_inverse=True)
    newest = history.newest_at(np.maximum(known - 1, 0))
    recent = (newest >= 0) & (known > 0)[:, None]
    stale = known[:, None] - newest > or_else(habits.interval, 1) + day

    # History is short where it was not given: one station's gap is no reason.
    start = np.maximum(samples.issued[first] - HISTORY_DAYS * day, 0)
    stop = np.maximum(np.minimum(samples.issued[first] - ENOUGH_HISTORY_DAYS * day + 1, known), start)
    short = np.zeros((len(known), 1), bool)
    for given in inputs.history_rows() >= 0, np.isfinite(inputs.observed).any(axis=1):
        count = np.r_[0, np.cumsum(given)]
        short[:, 0] |= count[stop] == count[start]
    bits = np.where(recent, stale * Flag.STALE_OBS | short * Flag.SHORT_HISTORY, Flag.NO_RECENT)
    return flags | bits.astype(np.uint16)[issue]
