"""The table of model families, and those that need only a few lines more than CF."""

import re
from dataclasses import replace

import numpy as np

from downscale.data.arrays import DAY, HOUR
from downscale.data.species import PARTICLES, pollutant
from downscale.readers.grids.calendars import parse_compact, parse_time
from downscale.readers.grids.cams import CamsEurope, CamsGlobal
from downscale.readers.grids.cf import Cf, Stamps
from downscale.readers.grids.dataset import Dataset, Variable
from downscale.readers.grids.ioapi import Camx, Cmaq
from downscale.readers.grids.wrf import Chimere, Wrf


class GeosCf(Cf):
    """Through OPeNDAP its data have no units. A forecast's run is in its file name."""

    name = "GEOS-CF"
    numbered_upward = False

    def recognises(self) -> bool:
        return bool(re.search(r"GEOS[ -]CF", self.dataset.text("title", "Title", "Filename", "LongName")))

    def units(self, variable: Variable) -> str | None:
        if units := super().units(variable):
            return units
        if "volume mixing ratio" in variable.text("long_name").replace("_", " "):
            return "mol mol-1"
        return "ug m-3" if pollutant(variable.name) in PARTICLES else None

    def stamps(self, variable: Variable) -> Stamps:
        stamps = super().stamps(variable)
        names = f"{self.dataset.text('Filename')} {self.dataset.label}"
        if run := re.search(r"\.fcst\.\S*?(\d{8})_(\d\d)z(?:\+|%2B)", names):
            stamps = replace(stamps, reference=np.full(len(stamps.time), parse_compact(run[1] + run[2])))
        if "tavg_1hr" in f"{names} {self.dataset.text('data_source')}":
            stamps = replace(stamps, step=stamps.step or HOUR)
        return stamps


class GeosChem(Cf):
    name = "GEOS-Chem"
    numbered_upward = True

    def recognises(self) -> bool:
        return bool(re.search("GEOS-Chem diagnostic|BPCH2COARDS", self.dataset.text("title", "Title")))

    def says_mean(self, variable: Variable) -> bool:
        return variable.text("averaging_method") == "time-averaged" or super().says_mean(variable)


class Emep(Cf):
    """Means are stamped in their middle. The period "hourly" means instantaneous."""

    name = "EMEP"
    numbered_upward = False

    def recognises(self) -> bool:
        return self.dataset.text("model").startswith("EMEP")

    def stamps(self, variable: Variable) -> Stamps:
        stamps, period = super().stamps(variable), self.dataset.text("period_type")
        axis = self.dataset.variables.get("time")
        if stamps.position or period not in ("hourlyMean", "daily") or axis is None:
            return stamps
        stamps = replace(stamps, step=DAY if period == "daily" else HOUR, averaged=True)
        return replace(stamps, position="end") if "end of period" in axis.text("long_name") else stamps


class Ufs(Cf):
    """One file for each hour, whose time counts from the start of its run."""

    name = "UFS-AQM"
    numbered_upward = False

    def recognises(self) -> bool:
        return any("grid_xt" in variable.dims for variable in self.dataset.variables.values())

    def stamps(self, variable: Variable) -> Stamps:
        axis = self.dataset.variables.get("time")
        origin = axis.text("units").partition(" since ")[2] if axis else ""
        return replace(super().stamps(variable), started=parse_time(origin))


class Cam(Cf):
    """Means are stamped at their end. A variable with no cell method is instantaneous despite the bounds."""

    name = "CAM"
    numbered_upward = False

    def recognises(self) -> bool:
        return self.dataset.text("source") == "CAM"

    def is_instant(self, variable: Variable) -> bool:
        return not variable.text("cell_methods") or super().is_instant(variable)

    def stamps(self, variable: Variable) -> Stamps:
        stamps = super().stamps(variable)
        return replace(stamps, position=stamps.position or ("end" if stamps.averaged else "start"))


FAMILIES = (Camx, Cmaq, Chimere, Wrf, CamsEurope, CamsGlobal, GeosCf, GeosChem, Emep, Ufs, Cam, Cf)


def recognise(dataset: Dataset) -> Cf:
    """The adapter of the first family that the dataset belongs to."""
    return next(adapter for adapter in (family(dataset) for family in FAMILIES) if adapter.recognises())
