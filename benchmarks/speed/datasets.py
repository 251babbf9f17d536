"""The simulated inputs, made once and kept: `python -m benchmarks.speed.datasets FOLDER NAME...`."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.speed.formats import write_aqs, write_cmaq
from downscale.simulate import Simulation, write_grid, write_observations

SMALL = Simulation()
MEDIUM = Simulation(8760, (50, 50), 500, "2023-01-01")
LARGE = Simulation(2208, (299, 459), 1200)
YEAR = replace(LARGE, hours=8760, start="2023-01-01")
BASE = Simulation(2000, (25, 40), 100)


def one_file(folder: Path, simulation: Simulation, variables: int = 1) -> None:
    write_grid(folder / "grid.nc", simulation, (day[:variables] for day in simulation.forecast()))
    write_observations(folder / "obs.csv", simulation)


def daily_files(folder: Path, simulation: Simulation, compress: bool = False) -> None:
    for number, day in enumerate(simulation.forecast()):
        path = folder / f"grid_{number:03}.nc"
        write_grid(path, simulation, [day[:1]], first_hour=24 * number, compress=compress)
    write_observations(folder / "obs.csv", simulation)


def cmaq_files(folder: Path) -> None:
    simulation = Simulation(24, (40, 50), 50)
    write_cmaq(folder / "full.ncf", simulation, species=200, layers=35)
    write_cmaq(folder / "surface.ncf", simulation, species=1, layers=1)
    write_observations(folder / "obs.csv", simulation)


DATASETS: dict[str, Callable[[Path], None]] = {
    "small": lambda folder: one_file(folder, SMALL, variables=2),
    "medium": lambda folder: one_file(folder, MEDIUM, variables=2),
    "large": lambda folder: one_file(folder, LARGE),
    "compressed": lambda folder: daily_files(folder, LARGE, compress=True),
    "year": lambda folder: daily_files(folder, YEAR),
    "base": lambda folder: one_file(folder, BASE),
    "steps": lambda folder: one_file(folder, replace(BASE, hours=20_000)),
    "cells": lambda folder: one_file(folder, replace(BASE, shape=(80, 125))),
    "stations": lambda folder: one_file(folder, replace(BASE, stations=1000)),
    "aqs": lambda folder: write_aqs(folder / "hourly_44201.csv", replace(MEDIUM, stations=1120)),
    "cmaq": cmaq_files,
}


def make(root: Path, name: str) -> None:
    """Write a data set, unless it is there. Its folder appears only once it is complete."""
    if (root / name).exists():
        return
    unfinished = root / f"{name}.unfinished"
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    DATASETS[name](unfinished)
    unfinished.rename(root / name)


if __name__ == "__main__":
    for wanted in sys.argv[2:]:
        make(Path(sys.argv[1]), wanted)
