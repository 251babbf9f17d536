"""What a careful user would script with pandas, xarray, scikit-learn and ikpls, on all cores.

`python -m benchmarks.speed.peers JOB DATA OUT [STATIONS]` prints, as JSON, the seconds spent on the
stations and the share of them that it fitted. Each job imports only what it needs.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from downscale.data.arrays import Array

SETTINGS, FOLDS = 30, 5
WINDOWS, FITTED_HOURS, FORECAST_HOURS = 60, 480, 120

Regression = Callable[[Array, Array], tuple[float, Array]]
"""Gives the intercept and coefficients of y on x."""


def read(data: Path) -> tuple[Array, pd.DataFrame, Array]:
    """The (steps, cells) grid, the (steps, stations) observations, and each station's cell."""
    grid = xr.open_dataset(data / "grid.nc")["o3"]
    rows = pd.read_csv(data / "obs.csv", engine="pyarrow")
    observed = rows.pivot(index="time", columns="station", values="o3")
    observed = observed.reindex(grid.indexes["time"].tz_localize("UTC"))
    sites = rows.drop_duplicates("station").set_index("station").loc[observed.columns]
    row = grid.indexes["latitude"].get_indexer(sites["latitude"], method="nearest")
    column = grid.indexes["longitude"].get_indexer(sites["longitude"], method="nearest")
    return grid.to_numpy().reshape(len(grid), -1), observed, row * grid.shape[2] + column


def blocks(count: int) -> list[Array]:
    """Masks of the held-out rows."""
    return [np.arange(count) * FOLDS // count == fold for fold in range(FOLDS)]


def pcr(scores: Array, y: Array) -> tuple[float, Array]:
    """Normal equations on shared scores: one Gram matrix a fold serves every number of components."""
    design = np.column_stack([np.ones(len(y)), scores])
    gram, moment = design.T @ design, design.T @ y
    errors = np.zeros(scores.shape[1])
    for held in blocks(len(y)):
        x, target = design[held], y[held]
        fold_gram, fold_moment = gram - x.T @ x, moment - x.T @ target
        for size in range(2, len(gram) + 1):
            residual = target - x[:, :size] @ np.linalg.solve(fold_gram[:size, :size], fold_moment[:size])
            errors[size - 2] += residual @ residual
    size = errors.argmin() + 2
    solution = np.pad(np.linalg.solve(gram[:size, :size], moment[:size]), (0, len(gram) - size))
    return solution[0], solution[1:]


def pls(x: Array, y: Array) -> tuple[float, Array]:
    from ikpls.numpy import PLS

    model = PLS(algorithm=2 if x.shape[1] < 1000 else 1, scale_X=False, scale_Y=False)
    errors = np.zeros(SETTINGS)
    for held in blocks(len(y)):
        model.fit(x[~held], y[~held], SETTINGS)
        errors += ((model.predict(x[held])[:, :, 0] - y[held]) ** 2).sum(axis=1)
    model.fit(x, y, errors.argmin() + 1)
    weights = model.B[-1, :, 0]
    return y.mean() - x.mean(axis=0) @ weights, weights


def ridge(x: Array, y: Array) -> tuple[float, Array]:
    """RidgeCV's own leave-one-out shortcut: given folds, it would refit for every setting."""
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(alphas=len(y) * np.logspace(-2, 4, SETTINGS)).fit(x, y)
    return model.intercept_, model.coef_


def lasso(x: Array, y: Array) -> tuple[float, Array]:
    from sklearn.linear_model import LassoCV

    model = LassoCV(alphas=SETTINGS, cv=FOLDS).fit(x, y)
    return model.intercept_, model.coef_


def one_direction(x: Array, y: Array) -> tuple[float, Array]:
    """Isotropic PFC of degree one. On a single column it is simple regression."""
    mean = x.mean(axis=0)
    direction = (y - y.mean()) @ x
    score = x @ direction - mean @ direction
    weights = direction * (score @ y) / (score @ score)
    return y.mean() - mean @ weights, weights


def on_observed(regression: Regression, x: Array, y: Array) -> tuple[float, Array]:
    seen = np.isfinite(y)
    return regression(x[seen], y[seen])


def fit(job: str, grid: Array, observed: pd.DataFrame, out: Path) -> float:
    if job == "pcr":
        from sklearn.decomposition import PCA

        grid = PCA(SETTINGS, random_state=0).fit_transform(grid)
    else:  # imports are not work on a station, and must not be scaled up with it
        __import__("ikpls.numpy" if job == "pls" else "sklearn.linear_model")
    regression = {"pcr": pcr, "pls": pls, "ridge": ridge, "lasso": lasso}[job]
    started = time.perf_counter()
    rows = [np.r_[on_observed(regression, grid, y)] for y in observed.to_numpy().T]
    seconds = time.perf_counter() - started
    pd.DataFrame(rows, index=observed.columns).to_csv(out / "coefficients.csv")
    return seconds


def replay(grid: Array, observed: pd.DataFrame, cells: Array, out: Path) -> float:
    """The moving window for linear, PCR and PFC, without baselines or intervals."""
    from sklearn.decomposition import PCA

    started, values, tables = time.perf_counter(), observed.to_numpy(), []
    for start in range(0, 24 * WINDOWS, 24):
        past, ahead = slice(FITTED_HOURS), slice(FITTED_HOURS, None)
        window = slice(start, start + FITTED_HOURS + FORECAST_HOURS)
        x, ys, times = grid[window], values[window], observed.index[window][ahead]
        scores = PCA(SETTINGS, random_state=0).fit(x[past]).transform(x)
        forecasts = np.full((3, ys.shape[1], FORECAST_HOURS), np.nan)
        for station, y in enumerate(ys[past].T):
            if np.isfinite(y).sum() < 2 * SETTINGS:
                continue
            jobs = (one_direction, x[:, [cells[station]]]), (pcr, scores), (one_direction, x)
            for method, (regression, predictors) in enumerate(jobs):
                intercept, weights = on_observed(regression, predictors[past], y)
                forecasts[method, station] = intercept + predictors[ahead] @ weights
        stamps = times.strftime("%FT%TZ")
        levels = {"method": ["linear", "pcr", "pfc"], "station": observed.columns, "issued": stamps[:1]}
        index = pd.MultiIndex.from_product([*levels.values(), stamps], names=[*levels, "time"])
        columns = {"forecast": forecasts.ravel().round(2), "observed": np.tile(ys[ahead].T.ravel(), 3)}
        tables.append(pd.DataFrame(columns, index))
    seconds = time.perf_counter() - started
    table = pd.concat(tables)
    table.to_csv(out / "predictions.csv")
    squares = (table["forecast"] - table["observed"]) ** 2
    np.sqrt(squares.groupby(["method", "station"]).mean()).rename("rmse").to_csv(out / "scores.csv")
    return seconds


def main(job: str, data: str, out: str, stations: str | None = None) -> None:
    warnings.simplefilter("ignore")  # LassoCV's, on convergence
    grid, observed, cells = read(Path(data))
    grid = grid.astype(float)
    chosen = observed.iloc[:, : int(stations)] if stations else observed
    seconds = replay(grid, chosen, cells, Path(out)) if job == "replay" else fit(job, grid, chosen, Path(out))
    print(json.dumps({"loop": seconds, "share": chosen.shape[1] / observed.shape[1]}))


if __name__ == "__main__":
    main(*sys.argv[1:])
