"""The fitted equations as the model file holds them, and the forecasts that they give.

A forecast is `intercept` + cells' weights × cells + `named_weight` × covariates and lags. The cells' weights
take one of four forms: `local_weight`, `cell_weight`, `neighbour_weight` with `neighbour`, or
`component_weight` with `eof`.
"""

import numpy as np

from downscale.data.arrays import Array
from downscale.data.field import row_chunks
from downscale.data.flags import Flag
from downscale.methods.contract import Prediction, State, Variable
from downscale.methods.inputs import Inputs, Samples
from downscale.methods.regression import named
from downscale.parallel import SERIAL, Workers

_EACH = ("station", "lag_set")
_VARIABLES = {
    "intercept": (_EACH, "Constant of the regression. Lag set k goes without the k shortest lags"),
    "named_weight": ((*_EACH, "named"), "Weight of each covariate, then of each lag"),
    "donors": (
        ("station", "donor", "donor_column"),
        "Training rows that fill gaps: the covariates, the lags and, with a grid, the station's cell",
    ),
    "local_weight": (_EACH, "Weight of the cell that holds the station"),
    "cell_weight": ((*_EACH, "cell"), "Weight of each cell"),
    "neighbour": (("station", "neighbour_slot"), "Index of each cell that the station uses; -1 for none"),
    "neighbour_weight": ((*_EACH, "neighbour_slot"), "Weight of each of the cells in `neighbour`"),
    "eof": (("component", "cell"), "Weight of each cell in each principal component"),
    "component_weight": ((*_EACH, "component"), "Weight of each component: times `eof`, of each cell"),
}


def variables(**arrays: Array) -> State:
    return {
        name: Variable(_VARIABLES[name][0], values, _VARIABLES[name][1]) for name, values in arrays.items()
    }


def dense_weights(state: State, stations: Array, cells: int) -> Array:
    """(stations, lag sets, cells) weights of a method that uses more than the station's own cell."""
    if "cell_weight" in state:
        return state["cell_weight"].values[stations]
    if "eof" in state:
        return state["component_weight"].values[stations] @ state["eof"].values
    weights, index = state["neighbour_weight"].values[stations], state["neighbour"].values[stations]
    dense = np.zeros((*weights.shape[:2], cells + 1))  # The spare column takes the index -1.
    np.put_along_axis(dense, index[:, None], weights, axis=-1)
    return dense[..., :cells]


def cell_weights(state: State, inputs: Inputs, stations: Array) -> Array:
    """(stations, cells) the weights of the fit that has every lag."""
    cells = 0 if inputs.cells is None else len(inputs.cells)
    weights = np.zeros((len(stations), cells))
    if "local_weight" in state:
        weights[np.arange(len(stations)), inputs.sites.cell[stations]] = state["local_weight"].values[
            stations, 0
        ]
    elif cells:
        weights[:] = dense_weights(state, stations, cells)[:, 0]
    weights[np.isnan(state["intercept"].values[stations, 0])] = np.nan
    return weights


def predict(state: State, inputs: Inputs, samples: Samples, workers: Workers = SERIAL) -> Prediction:
    values = np.empty((len(samples), inputs.stations))
    flags = np.zeros(values.shape, np.uint16)
    lag_sets = named.unknown_lags(inputs, samples)
    for lag_set in np.flatnonzero(np.bincount(lag_sets)).tolist():
        chosen = lag_sets == lag_set
        rows, position = np.unique(samples.row[chosen], return_inverse=True)
        intercept = state["intercept"].values[:, lag_set]
        from_cells = _from_cells(state, inputs, rows, lag_set)
        from_named, blind = _from_named(state, inputs, rows, lag_set)
        values[chosen] = (intercept + from_cells + from_named)[position]
        bits = np.isnan(from_cells) * Flag.MISSING_CELLS.value | blind * Flag.FALLBACK_MEAN.value
        flags[chosen] = (bits * np.isfinite(intercept))[position]
    return Prediction(values, flags)


def _from_named(
    state: State, inputs: Inputs, rows: Array, lag_set: int
) -> tuple[Array | float, Array | bool]:
    """What covariates and lags add, and where there is no predictor to go by at all."""
    columns = named.columns_of(inputs, lag_set)
    if not len(columns):
        return 0.0, False
    values = named.select(named.read(inputs, rows), inputs, lag_set)
    filled = named.fill(values, named.select(state["donors"].values, inputs, lag_set), len(columns))
    weights = state["named_weight"].values[:, lag_set, columns]
    blind = (np.isfinite(values).sum(axis=-1).T == 0) & (inputs.local is None)
    return np.einsum("srk,sk->rs", np.nan_to_num(filled), weights), blind


def _from_cells(state: State, inputs: Inputs, rows: Array, lag_set: int) -> Array:
    """(rows, stations) what the cells add; NaN where one that has a weight is missing."""
    if "local_weight" in state:
        assert inputs.local is not None
        return _weigh(inputs.local[rows][..., None], state["local_weight"].values[:, lag_set, None])
    if inputs.field is None:
        return np.zeros((len(rows), inputs.stations))
    field = inputs.field
    if "neighbour" in state:
        index, weights = state["neighbour"].values, state["neighbour_weight"].values[:, lag_set]
        columns, position = np.unique(np.maximum(index, 0), return_inverse=True)
        parts = (field.read(chunk, columns) for chunk in row_chunks(field, rows))
        return np.array(
            [_weigh(row[position.reshape(index.shape)], weights) for part in parts for row in part]
        )
    weights = state["eof"].values if "eof" in state else state["cell_weight"].values[:, lag_set]
    sums = np.vstack([_product(field.read(chunk), weights) for chunk in row_chunks(field, rows)])
    return _product(sums, state["component_weight"].values[:, lag_set]) if "eof" in state else sums


def _weigh(values: Array, weights: Array) -> Array:
    """Weighted sums over the last axis, to which a gap matters only if it has a weight."""
    return (np.where(weights == 0, 0, np.where(np.isfinite(values), values, np.nan)) * weights).sum(axis=-1)


def _product(values: Array, weights: Array) -> Array:
    """`values @ weights.T`, to which a gap matters only if it has a weight."""
    missing = ~np.isfinite(values)
    if not missing.any():
        return values @ weights.T
    sums = np.where(missing, 0, values) @ weights.T
    gaps = missing.any(axis=0)
    sums[missing[:, gaps].astype(np.float32) @ (weights[:, gaps] != 0).T > 0] = np.nan
    return sums
