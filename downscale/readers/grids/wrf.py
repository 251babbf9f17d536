"""WRF-Chem, and CHIMERE, whose files began as copies of its layout."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import Array
from downscale.errors import InputError
from downscale.readers.grids.calendars import durations, is_time, parse_time, read_counts, read_times, tidy
from downscale.readers.grids.cf import Cf, Stamps
from downscale.readers.grids.dataset import Variable


class Wrf(Cf):
    """Times are text in `Times`, else minutes in `XTIME`. A variable called `Time` may be a mere counter."""

    name = "WRF-Chem"

    def recognises(self) -> bool:
        return bool({"Times", "XTIME", "XLAT"} & set(self.dataset.variables)) or "WRF" in self.dataset.text(
            "TITLE"
        )

    def time_dims(self, variable: Variable) -> tuple[str, ...] | None:
        clock = self._own_clock(variable)
        return super().time_dims(variable) if clock is None else _record_dims(clock)

    def stamps(self, variable: Variable) -> Stamps:
        clock = self._own_clock(variable)
        stamps = super().stamps(variable) if clock is None else Stamps(tidy(self._read_clock(clock).ravel()))
        return replace(stamps, started=parse_time(self.dataset.text("START_DATE")))

    def _own_clock(self, variable: Variable) -> Variable | None:
        text, minutes = self.dataset.variables.get("Times"), self.dataset.variables.get("XTIME")
        if (
            text
            and text.kind in "SUO"
            and not is_time(text)
            and set(_record_dims(text)) <= set(variable.dims)
        ):
            return text
        if minutes and set(minutes.dims) <= set(variable.dims):
            return minutes if is_time(minutes) or self.dataset.text("SIMULATION_START_DATE") else None
        return None

    def _read_clock(self, clock: Variable) -> Array:
        if clock.name == "XTIME":
            if is_time(clock) and "simulation" not in clock.text("units"):
                return read_times(clock)
            return parse_time(self.dataset.text("SIMULATION_START_DATE")) + durations(read_counts(clock) * 60)
        values = clock.read()
        if not values.size:
            raise InputError("its Times are empty. Give the model's own file.")
        if _record_dims(clock) != clock.dims:
            values = np.ascontiguousarray(values).view(f"S{values.shape[-1]}")
        texts = (text.decode("latin-1") if isinstance(text, bytes) else str(text) for text in values.ravel())
        return np.array([parse_time(text) for text in texts], "M8[s]")


class Chimere(Wrf):
    """Older files have `Times`; newer ones have a CF axis, `time_counter`."""

    name = "CHIMERE"

    def recognises(self) -> bool:
        titled = "chimere" in self.dataset.text("Title", "title", "Generating_process").lower()
        names = set(self.dataset.variables)
        return (titled and "Times" in names) or (
            "nav_lat" in names and any("bottom_top" in each.dims for each in self.dataset.variables.values())
        )


def _record_dims(clock: Variable) -> tuple[str, ...]:
    """Its dimensions, less the one that a text's characters lie along."""
    return clock.dims[:-1] if clock.array.dtype == "S1" else clock.dims
