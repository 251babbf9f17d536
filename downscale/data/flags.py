"""Why a value is not the chosen method's plain forecast."""

from enum import IntFlag
from functools import cache


class Flag(IntFlag):
    """Bits of a uint16 array. Files name them in lower case, joined by `;`."""

    HINDCAST = 1
    """Nothing lay ahead: this is an out-of-fold value of the fitted period."""
    FALLBACK_LINEAR = 2
    """The method gave no value: simple regression on the station's cell stands in."""
    FALLBACK_RAW = 4
    """Nothing could be fitted: this is the model's own value."""
    FALLBACK_MEAN = 8
    """The model has no value either: this is the station's training mean."""
    MISSING_CELLS = 16
    """The step lacks cells that the method needs."""
    OUT_OF_RANGE = 32
    """The model or the forecast lay far outside the training range, so the forecast is bounded."""
    NO_RECENT = 64
    """The station has no observation in the history: the fit that needs none is used."""
    STALE_OBS = 128
    """The station's latest observation is more than a day later than usual."""
    SHORT_HISTORY = 256
    """Less history was given than the method uses."""
    POOLED = 512
    """The station has little or no record of its own: it gets the fit shared by all stations."""
    MISSING_COVARIATES = 1024
    """A covariate is missing, or far outside its training range: similar training rows stand in for it."""


@cache
def flag_text(bits: int) -> str:
    """The names of the flags in `bits`; empty for none."""
    return ";".join(str(flag.name).lower() for flag in Flag if bits & flag)
