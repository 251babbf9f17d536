"""The commands that run a workflow. Their options come from the one table of options."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from downscale.options import DECLARED, Declared, gather

_HELP = {
    "run": """Fit, check against the baselines, forecast and report.

Trains on what lies before the issue time and forecasts the steps from then on. Writes model.nc,
coefficients.csv, diagnostics.csv, forecast.csv, forecast.nc and report.html into --out.

\b
Example:
  downscale run demo/grid.nc --obs demo/obs.csv.gz --out out
""",
    "fit": """Fit a model for later forecasts.

Writes model.nc, coefficients.csv and diagnostics.csv into --out.

\b
Example:
  downscale fit demo/grid.nc --obs demo/obs.csv.gz --method pcr --out fitted
""",
    "predict": """Correct a new forecast with a fitted model.

Give the last 30 days of model output and observations too: they are the forecast's recent history.

\b
Example:
  downscale predict demo/grid.nc --model fitted/model.nc --obs demo/obs.csv.gz --out forecast.csv
""",
    "evaluate": """Replay the past to compare methods.

Scores the methods beside raw, persistence and kalman, on the same rows. Writes scores.csv,
predictions.csv and report.html into --out.

\b
Example:
  downscale evaluate demo/grid.nc --obs demo/obs.csv.gz --method auto --method pcr --out replay
""",
    "pca": """Find the principal components of a grid or a table.

Writes eigenvalues.csv and pca.nc (EOFs, loadings, scores) into --out.

\b
Example:
  downscale pca demo/grid.nc --variable o3 --components 0.9 --out components
""",
    "pair": """Show what was read and matched, before any fitting.

\b
Example:
  downscale pair demo/grid.nc --obs demo/obs.csv.gz --out pairs.csv
""",
}
_SHORT_FLAGS = {"verbose": ["-v"], "quiet": ["-q"], "out": ["-o"]}
_FALLBACKS_UNDER_STRICT = 3


def parameters(command: str) -> list[click.Parameter]:
    return [_parameter(name, declared) for name, declared in DECLARED.items() if command in declared.commands]


def _parameter(name: str, declared: Declared) -> click.Parameter:
    """An option as click takes it. Its value stays text: `gather` parses it."""
    kind = click.Path(readable=False) if declared.parse is None else click.STRING
    if name == "grid":
        return click.Argument([name], nargs=-1, type=kind, metavar="GRID...")
    flags = [f"--{name.replace('_', '-')}", *_SHORT_FLAGS.get(name, []), name]
    if not declared.metavar:
        return click.Option(flags, is_flag=True, help=declared.help)
    return click.Option(flags, type=kind, multiple=True, metavar=declared.metavar, help=declared.help)


def typed(values: dict[str, Any]) -> dict[str, Any]:
    """The options that were typed. One that doesn't repeat must not be given twice."""
    given = {}
    for name, value in values.items():
        single = isinstance(value, tuple) and not DECLARED[name].repeats
        if single and len(set(value)) > 1:
            raise click.UsageError(f"--{name.replace('_', '-')} is given twice. Keep one.")
        if value:
            given[name] = value[0] if single else value
    return given


def _invoke(command: str, config: str | None, **values: Any) -> None:
    options = gather(command, typed(values) | {"config": config})
    if options.out is None:
        raise click.UsageError("Missing option '--out'.")

    from downscale.cli.terminal import logging_to_stderr, progress_display, show_summary
    from downscale.data.flags import flag_text
    from downscale.workflows.job import execute

    with logging_to_stderr(options.verbose, options.quiet), progress_display(options.quiet) as progress:
        outcome = execute(command, options, progress, Path(config) if config else None)
    if not options.quiet:
        for summary in outcome.summaries:
            show_summary(summary)
        click.echo(f"Wrote {options.out}")
    if options.strict and outcome.flags:
        click.echo(f"Written, but with fallbacks (--strict): {flag_text(outcome.flags)}.", err=True)
        raise click.exceptions.Exit(_FALLBACKS_UNDER_STRICT)


def _command(name: str) -> click.Command:
    config = click.Option(
        ["--config"],
        type=click.Path(readable=False),
        metavar="FILE.toml",
        help="Any option under its own name. The command line wins.",
    )
    return click.Command(
        name, params=[config, *parameters(name)], callback=partial(_invoke, name), help=_HELP[name]
    )


COMMANDS = [_command(name) for name in _HELP]
