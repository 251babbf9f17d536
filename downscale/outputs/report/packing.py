"""Arrays in the forms that the page's scripts read."""

import base64

import numpy as np

from downscale.data.arrays import Array

BYTES_PER_LEVEL = 8 / 3
"""What `levels` spends on a value."""

_MISSING = 65535


def plain(values: Array) -> list[float | None]:
    """A short array for JSON, to 6 significant digits."""
    return [float(f"{x:.6g}") if np.isfinite(x) else None for x in np.asarray(values, float).tolist()]


def levels(values: Array) -> dict[str, object]:
    """A long array as 16-bit steps between its extremes. `unpack` in the page undoes it."""
    present = np.isfinite(values)
    known = values[present]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    step = (high - low) / (_MISSING - 1) or 1.0
    codes = np.full(values.shape, _MISSING, "<u2")
    codes[present] = np.rint((known.astype(float) - low) / step)
    return {"low": low, "step": step, "codes": base64.b64encode(codes.tobytes()).decode()}
