"""Gather what the report shows. Nothing is computed or imported until the report is written."""

from functools import partial
from pathlib import Path

import numpy as np

from downscale.data.field import Field
from downscale.data.forecasts import Forecast
from downscale.errors import InputError, describe, suggest
from downscale.methods.pca import Pca, fit_pca
from downscale.methods.table import load
from downscale.options import Options
from downscale.parallel import Workers
from downscale.workflows.outcome import Outcome
from downscale.workflows.pairing import Paired
from downscale.workflows.replay import Replayed
from downscale.workflows.sources import Sources, celsius

_COMPONENTS = 10
_OVERVIEW_VALUES = 30_000_000


def check_report_station(sources: Sources, options: Options) -> None:
    ids = sources.observations.stations.ids
    if options.report_station and options.report_station not in ids:
        raise InputError(
            f"{describe(options.obs)}: has no station '{options.report_station}' for --report-station. "
            + suggest(options.report_station, ids)
        )


def report_outcome(
    replayed: Replayed, paired: Paired, options: Options, workers: Workers, ahead: Forecast | None = None
) -> Outcome:
    return Outcome(files={"report.html": partial(_write, replayed, paired, options, workers, ahead)})


def _write(
    replayed: Replayed, paired: Paired, options: Options, workers: Workers, ahead: Forecast | None, path: Path
) -> None:
    from downscale.outputs.report import ReportContent, write_report

    inputs, forecaster = replayed.training, replayed.forecaster
    weights = load(forecaster.name).cell_weights if inputs.field else None
    provenance = {
        "Model output": describe(options.grid),
        "Observations": describe(options.obs),
        "Covariates": ", ".join(inputs.covariate_names),
        "Units converted at": f"{celsius(options):g} °C" if paired.units.grid != paired.units.output else "",
    }
    content = ReportContent(
        replay=replayed.replay,
        scores=replayed.score(),
        forecast=ahead,
        pca=_overview(inputs.field, workers) if inputs.field else None,
        cells=inputs.cells,
        dropped=replayed.dropped,
        left_out=paired.placement.left_out,
        cell_weights=partial(weights, forecaster.parts["method"], inputs) if weights else None,
        station=options.report_station,
        provenance={name: text for name, text in provenance.items() if text},
    )
    write_report(content, path)


def _overview(field: Field, workers: Workers) -> Pca:
    """The leading components; of a large grid from a seeded sample of records, enough for a picture."""
    records, cells = field.shape
    count = min(records, max(20 * _COMPONENTS, _OVERVIEW_VALUES // cells))
    rows = np.sort(np.random.default_rng(0).choice(records, count, replace=False))
    return fit_pca(field, rows=rows, components=_COMPONENTS, workers=workers)
