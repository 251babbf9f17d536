"""Simulated data as the files that users have."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from downscale.data.arrays import Array
from downscale.readers.netcdf import load_netcdf4
from downscale.simulate.ozone import Simulation

SAMPLE = Simulation()
FORECAST_HOURS = 48
"""How long before its grid the sample's observations end."""

_VARIABLES = {
    "o3": {"standard_name": "mass_concentration_of_ozone_in_air", "units": "ug m-3"},
    "temperature": {"standard_name": "air_temperature", "units": "degC"},
}
_SUMMERS = range(2020, 2025)
_SUMMER_DAYS = 153  # May to September


def write_grid(
    path: Path,
    simulation: Simulation,
    days: Iterable[tuple[Array, ...]],
    *,
    first_hour: int = 0,
    compress: bool = False,
) -> None:
    """Write `days` of `simulation.forecast()` as CF NetCDF. A day may leave out its temperature."""
    with load_netcdf4().Dataset(path, "w") as file:
        file.setncatts({"Conventions": "CF-1.8", "title": "Simulated ozone forecast (not real data)"})
        file.createDimension("time", None)
        time = file.createVariable("time", "i4", ("time",))
        time.setncatts({"standard_name": "time", "units": f"hours since {simulation.start} 00:00:00"})
        for name, units in (("latitude", "degrees_north"), ("longitude", "degrees_east")):
            values = getattr(simulation.grid, name).ravel()
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,)).setncatts({"standard_name": name, "units": units})
            file[name][:] = values
        chunk = (max(1, min(240, 25_000 // np.prod(simulation.shape))), *simulation.shape)
        for day in days:
            steps = np.arange(len(time), len(time) + len(day[0]))
            time[steps] = first_hour + steps
            for name, values in zip(_VARIABLES, day, strict=False):
                if name not in file.variables:
                    file.createVariable(name, "f4", tuple(file.dimensions), zlib=compress, chunksizes=chunk)
                    file[name].setncatts(_VARIABLES[name])
                file[name][steps[0] : steps[-1] + 1] = (values * 16).round() / 16 if compress else values


def write_observations(
    path: Path, simulation: Simulation, *, hours: int | None = None, compress: bool = False
) -> None:
    """Write the first `hours` of the observations as a long CSV, with no row for a gap."""
    with path.open("wb") as file:
        text = _observation_rows(simulation, hours)
        if compress:  # with neither name nor date, so that the bytes repeat
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                packed.writelines(text)
        else:
            file.writelines(text)


def _observation_rows(simulation: Simulation, hours: int | None) -> Iterator[bytes]:
    yield b"station,time,latitude,longitude,o3\n"
    stamps = np.datetime_as_string(simulation.time, timezone="UTC").tolist()
    sites = zip(*simulation.sites, simulation.observations()[:hours].T, strict=True)
    for number, (latitude, longitude, values) in enumerate(sites, 1):
        row = f"SIM{number:0{max(3, len(str(simulation.stations)))}},%s,{latitude},{longitude},%.1f\n"
        pairs = zip(stamps, values.tolist(), strict=False)
        yield "".join(row % pair for pair in pairs if pair[1] >= 0).encode()


def write_weather(path: Path) -> None:
    """Write one station's daily maximum ozone and weather. The last day has weather but no ozone yet."""
    summers = [
        Simulation(24 * _SUMMER_DAYS, stations=1, start=f"{year}-05-01", seed=year) for year in _SUMMERS
    ]
    rng = np.random.default_rng(0)
    tables = [_daily_weather(summer, rng) for summer in summers]
    values = np.concatenate([np.column_stack(list(table.values())) for table in tables])
    gaps = np.asarray(rng.random(values.shape) < 0.03)
    gaps[-2:] = False
    gaps[-1, 0] = True
    dates = np.concatenate([summer.time[::24] for summer in summers]).astype("datetime64[D]").astype(str)
    cells = np.column_stack([dates, np.where(gaps, "", np.char.mod("%.1f", values))])
    path.write_bytes("".join(",".join(row) + "\n" for row in [["date", *tables[0]], *cells]).encode())


def _daily_weather(summer: Simulation, rng: np.random.Generator) -> dict[str, Array]:
    ozone, temperature, radiation, _ = (values.reshape(-1, 24) for values in summer.truth())
    wind, cloud = summer.weather.wind.reshape(-1, 24), summer.weather.cloud.reshape(-1, 24)
    noise = rng.standard_normal((4, len(wind)))
    return {
        "o3": ozone.max(axis=1) + 6 * noise[0],
        "temperature": temperature.max(axis=1) + 0.7 * noise[1],
        "humidity": np.clip(50 + 35 * cloud.mean(axis=1) + 6 * noise[2], 15, 100),
        "wind_speed": np.abs(wind).mean(axis=1),
        "wind_direction": (270 - np.degrees(np.angle(wind.mean(axis=1)))) % 360,
        "radiation": radiation.mean(axis=1) * (1 + 0.06 * noise[3]),
    }


SAMPLE_FILES: dict[str, Callable[[Path], None]] = {
    "grid.nc": lambda path: write_grid(path, SAMPLE, SAMPLE.forecast(), compress=True),
    "obs.csv.gz": lambda path: write_observations(path, SAMPLE, hours=-FORECAST_HOURS, compress=True),
    "weather.csv": write_weather,
}
"""For each file of the sample, what writes it to a given path."""


def write_sample(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, write in SAMPLE_FILES.items():
        write(folder / name)
