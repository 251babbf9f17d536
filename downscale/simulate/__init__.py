"""Simulated ozone forecasts and observations, for the sample and the benchmarks."""

from downscale.simulate.files import SAMPLE_FILES, write_grid, write_observations, write_sample
from downscale.simulate.ozone import Simulation

__all__ = ["SAMPLE_FILES", "Simulation", "write_grid", "write_observations", "write_sample"]
