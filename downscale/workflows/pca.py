"""`pca`: the principal components of a grid, or of a table of predictors."""

import json
import logging
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np

from downscale.data.arrays import Array
from downscale.data.clock import instant
from downscale.data.field import ArrayField, Field
from downscale.data.units import conversion_factor, parse_units
from downscale.errors import InputError, OptionError, describe
from downscale.methods.knn import knn_fill
from downscale.methods.pca import Pca, component_count, fit_pca, fit_pca_by_rule
from downscale.options import Options
from downscale.options.values import Covariate, duration_text
from downscale.outputs.netcdf import write_pca
from downscale.outputs.tables import column_table
from downscale.parallel import Workers
from downscale.workflows import resampling
from downscale.workflows.matching_units import unit_option
from downscale.workflows.outcome import Outcome, Summary, percent
from downscale.workflows.pairing import pair
from downscale.workflows.periods import Timeline
from downscale.workflows.sources import celsius, open_grid_files, open_sources, select_grid

log = logging.getLogger(__name__)

_RULES: dict[str, str | float] = {"kaiser": "kaiser", "scree": "scree", "share_90": 0.9}
_SHOWN = 10


def pca(options: Options, workers: Workers) -> Outcome:
    if bool(options.grid) == bool(options.obs):
        raise OptionError("Give either a grid's NetCDF files, or a table with --obs FILE.")
    return _of_grid(options, workers) if options.grid else _of_table(options, workers)


def _of_grid(options: Options, workers: Workers) -> Outcome:
    files = open_grid_files(options, workers)
    assert files is not None
    name = options.variable or ""
    if name in files.variables and files.variables[name] and not parse_units(files.variables[name]):
        grid = files.select(name, concentration=False)
    else:
        grid = select_grid(files, options.variable, options)
    units = unit_option(options.units, "--units") or grid.units
    grid = resampling.between(grid, instant(options.since), instant(options.until))
    grid = resampling.converted(
        grid, conversion_factor(grid.units, units, grid.variable, celsius(options)), workers
    )
    components = _analyse(grid.field, options, bool(options.standardize), workers)
    attributes = _attributes(options, grid.variable, grid.files, bool(options.standardize))
    writer = partial(
        write_pca,
        components,
        cells=grid.cells,
        names=None,
        time=grid.time,
        units=units,
        attributes=attributes,
    )
    return _spectrum(components, f"{grid.variable} in {len(grid.cells)} cells") | Outcome(
        files={"pca.nc": writer}
    )


def _of_table(options: Options, workers: Workers) -> Outcome:
    """Analyse the covariates (by default every numeric column), and overlay the pollutant."""
    options = replace(options, covariate=options.covariate or (Covariate("*", timedelta(0)),))
    sources = open_sources(options, workers)
    paired = pair(sources, options, workers, instant(options.since), instant(options.until))
    inputs = paired.inputs
    assert inputs.covariates is not None
    observed, _ = Timeline.of(paired).screened(inputs.observed, causal=False)
    lagged = [
        np.where((inputs.time >= lag)[:, None], observed[np.maximum(inputs.time - lag, 0)], np.nan)
        for lag in inputs.lags
    ]
    names = [*inputs.covariate_names, *(f"{sources.variable}@{duration_text(lag)}" for lag in sources.lags)]
    table = np.dstack([inputs.covariates, *lagged]).reshape(-1, len(names))
    rows = np.isfinite(table).any(axis=1)
    table, response = knn_fill(table[rows], table[rows]), observed[inputs.time].ravel()[rows]

    standardize = options.standardize is not False
    components = _analyse(ArrayField(table), options, standardize, workers)
    overlay = _correlations(response[:, None], components.scores)[0]
    everything = np.column_stack([table, response])
    labels = np.array([*names, sources.variable], object)
    loadings = np.vstack([components.loadings(), overlay])
    writer = partial(
        write_pca,
        components,
        cells=None,
        names=names,
        time=np.repeat(paired.time, inputs.stations)[rows],
        units=None,
        attributes=_attributes(options, sources.variable, sources.files, standardize),
        overlay={sources.variable: overlay},
    )
    tables = {
        "loadings": {
            "variable": labels,
            "role": np.array(["analysed"] * len(names) + ["overlaid"], object),
            **{f"component_{k}": column for k, column in enumerate(loadings.T, 1)},
        },
        "correlations": {"variable": labels}
        | dict(zip(labels, _correlations(everything, everything), strict=True)),
    }
    files = Outcome(
        {name: partial(column_table, columns) for name, columns in tables.items()}, {"pca.nc": writer}
    )
    return _spectrum(components, f"{len(names)} columns") | files


def _analyse(field: Field, options: Options, standardize: bool, workers: Workers) -> Pca:
    rule, records = options.components, field.shape[0]
    if records < 2:
        raise InputError(
            f"{describe(options.grid or options.obs)}: found {records} steps. A PCA needs two or more."
        )
    if isinstance(rule, str | float):
        components = fit_pca_by_rule(field, rule, standardize=standardize, workers=workers)
    else:
        components = fit_pca(field, components=rule, standardize=standardize, workers=workers)
    if not len(components.eigenvalues):
        raise InputError(
            f"{describe(options.grid or options.obs)}: nothing varies, so there are no components."
        )
    if rule is None and not components.complete:
        log.warning(
            "The grid is large, so only the first %d components are given.", len(components.eigenvalues)
        )
    return components


def _attributes(options: Options, variable: str, files: tuple[str, ...], standardize: bool) -> dict[str, Any]:
    settings = {
        "components": options.components,
        "standardize": standardize,
        "reference_temperature": celsius(options),
    }
    return {"variable": variable, "settings": json.dumps(settings), "input_files": "\n".join(files)}


def _spectrum(components: Pca, subject: str) -> Outcome:
    number = np.arange(1, len(components.eigenvalues) + 1)
    counts = {name: component_count(components, rule) for name, rule in _RULES.items()}
    table = {
        "component": number,
        "eigenvalue": components.eigenvalues,
        "share": components.share,
        "cumulative_share": components.cumulative_share,
        **{f"kept_by_{name}": number <= count for name, count in counts.items()},
    }
    shown = {
        "component": number[:_SHOWN],
        "eigenvalue": components.eigenvalues[:_SHOWN],
        "share": percent(components.share[:_SHOWN], ".1%"),
        "cumulative": percent(components.cumulative_share[:_SHOWN], ".1%"),
    }
    title = (
        f"{len(number)} components of {subject}. Of these, Kaiser's rule keeps {counts['kaiser']}, "
        f"the scree elbow {counts['scree']}, and 90% of the variance {counts['share_90']}"
    )
    return Outcome(tables={"eigenvalues": partial(column_table, table)}, summaries=[Summary(title, shown)])


def _correlations(first: Array, second: Array) -> Array:
    """Between the columns of two tables, each pair over the rows that have both."""
    has_first, has_second = np.isfinite(first), np.isfinite(second)
    a, b = (
        np.nan_to_num(v - np.nansum(v, 0) / np.maximum(has.sum(0), 1))
        for v, has in ((first, has_first), (second, has_second))
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        count = has_first.T.astype(float) @ has_second
        sum_a, sum_b = a.T @ has_second, has_first.T @ b
        spread = ((a**2).T @ has_second - sum_a**2 / count) * (has_first.T @ b**2 - sum_b**2 / count)
        return (a.T @ b - sum_a * sum_b / count) / np.sqrt(spread)
