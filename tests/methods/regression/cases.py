"""Small inputs for the regressions, and short ways to fit them."""

from dataclasses import replace

import numpy as np

from downscale.data.arrays import HOUR
from downscale.data.field import ArrayField
from downscale.data.grid import Cells
from downscale.methods.contract import Tuning
from downscale.methods.inputs import Inputs, Samples, Sites
from downscale.methods.table import choose

ORIGIN = np.datetime64("2020-01-01", "s")

EVERY_METHOD = [
    "linear",
    "mlr",
    "pcr",
    "pfc",
    "pfc:basis=slice,delta=diagonal",
    "pfc:basis=fourier,threshold=0.3",
    "pls",
    "spls",
    "continuum",
    "continuum:variant=stone-brooks",
    "ridge",
    "lasso",
    "power",
]


def on_table(x, y):
    """Stations with covariates and no grid."""
    observed = np.asarray(y, float).reshape(len(y), -1)
    count = observed.shape[1]
    sites = Sites(np.full(count, np.nan), np.full(count, np.nan), np.full(count, -1), np.zeros(count))
    names = tuple(f"x{k}" for k in range(x.shape[1]))
    covariates = np.repeat(x[:, None], count, axis=1)
    return Inputs(
        ORIGIN, HOUR, observed, sites, np.arange(len(y)), covariates=covariates, covariate_names=names
    )


def on_grid(x, y, **changes):
    """Cells 11 km apart along the equator, with station k in cell k."""
    observed = np.asarray(y, float).reshape(len(y), -1)
    cell = np.arange(observed.shape[1]) % x.shape[1]
    cells = Cells(np.zeros(x.shape[1]), np.arange(x.shape[1]) * 0.1, (x.shape[1],))
    sites = Sites(cells.latitude[cell], cells.longitude[cell], cell, np.zeros(len(cell)))
    inputs = Inputs(ORIGIN, HOUR, observed, sites, np.arange(len(y)), None, ArrayField(x), cells, x[:, cell])
    return replace(inputs, **changes)


def simulate(rows=120, cells=8, stations=3, gaps=0.1, noise=1.0, seed=0):
    """Correlated cells, responses that are linear in them, and the (cells, stations) planted weights."""
    rng = np.random.default_rng(seed)
    x = 40 + 4 * rng.normal(size=(rows, 3)) @ rng.normal(size=(3, cells)) + rng.normal(size=(rows, cells))
    weights = rng.normal(size=(cells, stations)) / np.sqrt(cells)
    y = 5 + x @ weights + noise * rng.normal(size=(rows, stations))
    y[rng.random(y.shape) < gaps] = np.nan
    return x, y, weights


def every_row(inputs, lead=0):
    """Each record, issued `lead` steps before its time."""
    return Samples(np.arange(len(inputs.time)), inputs.time - lead, inputs.time - lead)


def fit(label, inputs, samples=None, **tuning):
    choice = choose(label)
    samples = every_row(inputs) if samples is None else samples
    return choice.method.fit(inputs, samples, choice.settings, Tuning(**tuning))


def predict(fitted, inputs, samples=None):
    return choose("linear").method.predict(
        fitted.state, inputs, every_row(inputs) if samples is None else samples
    )


def forecasts(label, inputs):
    return predict(fit(label, inputs), inputs).values


def weights_of(fitted, inputs):
    """(stations, cells)."""
    return choose("linear").method.cell_weights(fitted.state, inputs, np.arange(inputs.stations))


def term(fitted, name):
    return fitted.estimates[:, fitted.terms.index(name)]
