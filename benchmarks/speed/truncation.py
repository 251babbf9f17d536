"""How far the truncated PCA, and PCR forecasts made with it, lie from the exact ones.

`python -m benchmarks.speed.truncation DATA` forecasts the last ten days and prints the figures as JSON.
"""

import json
import sys
from pathlib import Path

import numpy as np

from benchmarks.speed.peers import SETTINGS, on_observed, pcr, read
from downscale.data.arrays import Array
from downscale.data.field import ArrayField
from downscale.methods.pca import fit_pca

FORECAST_HOURS = 240


def exact_scores(grid: Array, trained: int) -> Array:
    """Every row's scores in double precision, from the smaller of the two cross-product matrices."""
    mean = grid[:trained].mean(axis=0, dtype=float)
    if grid.shape[1] <= trained:
        anomalies = grid - mean
        vectors = np.linalg.eigh(anomalies[:trained].T @ anomalies[:trained])[1]
        return anomalies @ vectors[:, : -SETTINGS - 1 : -1]
    products = np.zeros((len(grid), len(grid)))
    for start in range(0, grid.shape[1], 8000):
        anomalies = grid[:, start : start + 8000] - mean[start : start + 8000]
        products += anomalies @ anomalies.T
    squares, series = np.linalg.eigh(products[:trained, :trained])
    return products[:, :trained] @ (series[:, -SETTINGS:] / np.sqrt(squares[-SETTINGS:]))[:, ::-1]


def compare(data: Path) -> list[float]:
    """The worst change in an eigenvalue, the RMS and the worst in a forecast, and that in the RMSE."""
    grid, table, _ = read(data)
    observed, trained = table.to_numpy(), len(grid) - FORECAST_HOURS
    pca = fit_pca(ArrayField(grid[:trained]), components=SETTINGS)
    exact = exact_scores(grid, trained)

    def forecasts(scores: Array) -> Array:
        fits = np.array([np.r_[on_observed(pcr, scores[:trained], y)] for y in observed[:trained].T])
        return fits[:, 0] + scores[trained:] @ fits[:, 1:].T

    ours, right = forecasts(np.vstack([pca.scores, pca.transform(grid[trained:])])), forecasts(exact)
    rmse = [np.sqrt(np.nanmean((values - observed[trained:]) ** 2)) for values in (ours, right)]
    change = (ours - right) / np.nanstd(observed, axis=0)
    eigenvalues = np.abs(pca.eigenvalues / exact[:trained].var(axis=0, ddof=1) - 1).max()
    return [eigenvalues, np.sqrt((change**2).mean()), np.abs(change).max(), abs(rmse[0] / rmse[1] - 1)]


if __name__ == "__main__":
    print(json.dumps(compare(Path(sys.argv[1]))))
