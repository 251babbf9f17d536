"""The fitted model in the forms that a forecaster reads: named terms, and a map of cell weights."""

import numpy as np

from downscale.data.arrays import Array
from downscale.methods.auto.leads import lead_ranges
from downscale.methods.auto.model import Model
from downscale.methods.auto.site import CELL_TERMS
from downscale.methods.contract import State
from downscale.methods.inputs import Inputs


def readable(
    model: Model, site_names: list[str], lead_names: list[str], plain_names: list[str], day: int
) -> tuple[list[str], Array]:
    """The terms' names and their estimates (stations, terms). A term that never varied is left out."""
    scale = model.frame.observed
    names = [*site_names, "scale_level", "scale_centre", "scale_spread"]
    columns = [model.site.coefficients, np.stack([scale.level, scale.centre, scale.spread], axis=1)]
    labels = [(_label(leads, day), lead_names) for leads in lead_ranges(day)] + [("no_recent", plain_names)]
    for (label, terms), correction in zip(labels, model.leads.corrections(), strict=True):
        estimates = np.tile(correction.pooled, (len(scale.level), 1))
        estimates[:, : correction.own.shape[2]] += correction.own[0]
        used = np.flatnonzero(estimates.any(axis=0))
        names += [f"{label}:{terms[index]}" for index in used]
        columns.append(estimates[:, used])
    return names, np.hstack(columns)


def _label(leads: range, day: int) -> str:
    span = f"{leads[0]}-{leads[-1]}" if len(leads) > 1 else str(leads[0])
    return f"lead_{span}{'h' if day > 1 else 'd'}"


def cell_weights(state: State, inputs: Inputs, stations: Array) -> Array:
    """(stations, cells) the change in the site value for a unit in each cell, at mean levels."""
    model = Model.load(state, inputs)
    frame, coefficients = model.frame, model.site.coefficients[stations]
    assert frame.grid is not None
    weights = np.zeros((len(stations), len(frame.grid.level)))
    around = coefficients[:, -len(CELL_TERMS) :].copy()
    around[:, 0] -= around[:, 1:].sum(axis=1)  # the others enter as differences from the station's own cell
    np.add.at(weights, (np.arange(len(stations))[:, None], frame.around.cells[stations]), around)
    if frame.components is not None:
        loadings = frame.components.loadings
        end = -len(CELL_TERMS)
        weights[:, frame.components.cells] += coefficients[:, end - loadings.shape[1] : end] @ loadings.T
    return weights * np.nan_to_num(frame.grid.slope()) / frame.observed.slope()[stations, None]
