"""Carry out one command: refuse a bad destination before any work, do the work, write it all at once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from downscale.errors import OptionError
from downscale.options import Options
from downscale.outputs.staging import Destination
from downscale.parallel import open_workers
from downscale.parallel.heap import warming

if TYPE_CHECKING:  # numpy is loaded late, once the number of cores is settled
    from downscale.workflows.outcome import Outcome

_FIT = ("model.nc", "coefficients.csv", "diagnostics.csv")
_REPLAY = ("predictions", "predictions_daily", "scores", "scores_by_lead", "scores_by_hour", "scores_daily")
FOLDER_FILES = {
    "fit": _FIT,
    "run": (*_FIT, "forecast.csv", "forecast_daily.csv", "forecast.nc", "report.html"),
    "evaluate": (*(f"{name}.csv" for name in _REPLAY), "report.html"),
    "pca": ("eigenvalues.csv", "loadings.csv", "correlations.csv", "pca.nc"),
}
"""What each command may write into its folder, in the order of writing."""


def execute(
    command: str,
    options: Options,
    progress: Callable[[str, int, int], None] | None = None,
    config: Path | None = None,
) -> Outcome:
    """Run the workflow `command`, and write its files if `options.out` says where."""
    names = _file_names(command, options.out) if options.out else {}
    destination = None
    if options.out:
        given = (*options.grid, *options.obs, *options.only, options.stations, options.model, config)
        folder = options.out if command in FOLDER_FILES else options.out.parent
        inputs = [source for source in given if isinstance(source, Path)]
        destination = Destination(folder, list(names.values()), overwrite=options.overwrite, inputs=inputs)
        destination.check()
    with open_workers(options.jobs, options.scheduler, progress) as workers:
        with warming(_likely_memory(command, options), workers):  # an import keeps only one core busy
            workflow = getattr(import_module(f"downscale.workflows.{command}"), command)
        outcome: Outcome = workflow(options, workers)
        if destination:
            tables = {f"{name}.csv": partial(_write_table, make) for name, make in outcome.tables.items()}
            files = tables | outcome.files
            destination.write({target: files[name] for name, target in names.items() if name in files})
        return replace(outcome, summaries=list(outcome.summaries))


def _likely_memory(command: str, options: Options) -> int:
    """Fitting takes about twice the bytes that a plain table of the observations does, or more."""
    size = 0
    for source in options.obs if command in ("fit", "run", "evaluate") else ():
        with suppress(OSError):  # the reader says what is wrong
            size += source.stat().st_size if isinstance(source, Path) else 0
    return 2 * size


def _write_table(make: Callable, path: Path) -> None:
    from downscale.outputs.csv_file import write_csv

    write_csv(make(), path)


def _file_names(command: str, out: Path) -> dict[str, str]:
    """The name under which each of the workflow's files is written."""
    if command in FOLDER_FILES:
        return {name: name for name in FOLDER_FILES[command]}
    suffix = out.suffix.lower()
    if command == "pair" and suffix == ".csv":
        return {"pairs.csv": out.name}
    if command == "predict" and suffix in (".csv", ".nc"):
        return {f"forecast{suffix}": out.name, "forecast_daily.csv": f"{out.stem}_daily.csv"}
    kinds = ".csv" if command == "pair" else ".csv or .nc"
    raise OptionError(f"--out {out}: {command} writes one file. Give a name that ends in {kinds}.")
