"""Simulated data in the layouts of EPA's AQS and of CMAQ."""

from pathlib import Path

import numpy as np

from downscale.readers.netcdf import load_netcdf4
from downscale.simulate import Simulation
from downscale.simulate.ozone import CELL_DEGREES

_PPM = 1 / 1963  # of ozone in one µg/m³, at 25 °C

_AQS_COLUMNS = (
    "State Code,County Code,Site Num,Parameter Code,POC,Latitude,Longitude,Datum,Parameter Name,Date Local,"
    "Time Local,Date GMT,Time GMT,Sample Measurement,Units of Measure,MDL,Uncertainty,Qualifier,Method Type,"
    "Method Code,Method Name,State Name,County Name,Date of Last Change"
)
_AQS_TAIL = (
    '"Parts per million",0.005,"","","FEM","087","INSTRUMENTAL - ULTRA VIOLET ABSORPTION",'
    '"Simulated","Simulated","2024-07-19"\n'
)


def write_aqs(path: Path, simulation: Simulation) -> None:
    def fields(time: np.ndarray) -> list[str]:
        return ['"' + stamp.replace("T", '","') + '"' for stamp in np.datetime_as_string(time, "m")]

    local = simulation.time - np.timedelta64(6, "h")
    times = [",".join(pair) for pair in zip(fields(local), fields(simulation.time), strict=True)]
    sites = zip(*simulation.sites, simulation.observations().T * _PPM, strict=True)
    with path.open("w") as file:
        file.write('"' + _AQS_COLUMNS.replace(",", '","') + '"\n')
        for number, (latitude, longitude, values) in enumerate(sites):
            site = f'"{number // 30 + 1:02}","001","{number:04}","44201",1'
            row = f'{site},{latitude - 8:.6f},{longitude - 95:.6f},"NAD83","Ozone",%s,%.3f,{_AQS_TAIL}'
            file.write(
                "".join(row % pair for pair in zip(times, values.tolist(), strict=True) if pair[1] >= 0)
            )


def write_cmaq(path: Path, simulation: Simulation, species: int, layers: int) -> None:
    """One day of an I/O API file on a latitude-longitude grid. Every species and layer repeats the ozone."""
    ozone = next(simulation.forecast())[0] * _PPM
    names = [f"TRACER{number}" for number in range(species - 1)]
    names.insert(species // 2, "O3")
    date = int(simulation.time[0].item().strftime("%Y%j"))
    rows, columns = simulation.shape
    sizes = {"TSTEP": None, "DATE-TIME": 2, "LAY": layers, "VAR": species, "ROW": rows, "COL": columns}
    whole = {"FTYPE": 1, "SDATE": date, "STIME": 0, "TSTEP": 10000, "GDTYP": 1, "NVARS": species}
    whole |= {"NCOLS": columns, "NROWS": rows, "NLAYS": layers}
    with load_netcdf4().Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as file:
        file.set_fill_off()
        for name, size in sizes.items():
            file.createDimension(name, size)
        file.setncatts(
            {name: np.int32(value) for name, value in whole.items()}
            | dict.fromkeys(("P_ALP", "P_BET", "P_GAM", "XCENT", "YCENT"), 0.0)
            | dict.fromkeys(("XCELL", "YCELL"), CELL_DEGREES)
            | {"XORIG": simulation.grid.longitude.min() - CELL_DEGREES / 2}
            | {"YORIG": simulation.grid.latitude.min() - CELL_DEGREES / 2}
            | {"VAR-LIST": "".join(name.ljust(16) for name in names), "FILEDESC": "Simulated"}
        )
        flags = file.createVariable("TFLAG", "i4", ("TSTEP", "VAR", "DATE-TIME"))
        for name in names:
            file.createVariable(name, "f4", ("TSTEP", "LAY", "ROW", "COL")).units = "ppmV".ljust(16)
        for hour, surface in enumerate(ozone):
            flags[hour] = np.tile([date, hour * 10000], (species, 1))
            column = np.tile(surface, (layers, 1, 1))
            for name in names:
                file[name][hour] = column
