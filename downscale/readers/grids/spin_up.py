"""The hours after a cold start, in which ozone has yet to fill the domain.

Emitted pollutants appear at once, and may rightly be absent from most cells. Ozone has to blow in or be
formed, and until then its near-zero values would pass for clean air.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from downscale.data.species import pollutant
from downscale.data.units import conversion_factor, parse_units
from downscale.readers.grids.parts import Part

_EMPTY_PPB = 0.1
"""Below what a monitor can tell from zero."""
_EMPTY_SHARE = 0.25
"""With so many empty cells, the domain has not filled."""


def without_spin_up(parts: Sequence[Part], variable: str) -> list[Part]:
    """Mark as blank the ozone records that follow a cold start, in its own file or the next ones."""
    result, filling = list(parts), False
    if pollutant(variable) != "o3":
        return result
    for at in sorted(range(len(parts)), key=lambda at: _place_in_run(parts[at])):
        part = parts[at]
        if (filling or part.blank[0]) and parse_units(part.units):
            blank, filling = part.blank.copy(), True
            for record in np.flatnonzero(~blank & ~np.isnat(part.stamps.time)).tolist():
                if not (filling := _is_empty(part, record)):
                    break
                blank[record] = True
            result[at] = replace(part, blank=blank)
    return result


def _place_in_run(part: Part) -> tuple[int, int]:
    stamps = part.stamps
    return int(stamps.started.astype(np.int64)), int(np.nanmin(stamps.time).astype(np.int64))


def _is_empty(part: Part, record: int) -> bool:
    with part.source.open() as dataset:
        ((_, values),) = part.storage.blocks(dataset.variables[part.storage.name], np.array([record]), None)
    limit = _EMPTY_PPB * conversion_factor("ppb", part.units, "o3", celsius=20)
    traces = (values > 0) & (values < limit)  # an exact zero may be a mask, or rounding
    return bool(traces.sum() >= _EMPTY_SHARE * np.count_nonzero(~np.isnan(values)))
