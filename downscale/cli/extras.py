"""The commands that fit nothing: `inspect`, `sample` and `completion`."""

import json
from pathlib import Path
from typing import Any

import click

from downscale.cli.commands import parameters, typed
from downscale.options import DECLARED, gather
from downscale.options.gather import expand_glob


@click.command(params=parameters("inspect"))
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path)
)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list with one object a file.")
def inspect(files: tuple[Path, ...], as_json: bool, **values: Any) -> None:
    """Say what a grid, observation or model file holds.

    \b
    Example:
      downscale inspect demo/grid.nc demo/obs.csv.gz
    """
    from downscale.cli.terminal import logging_to_stderr, show_facts
    from downscale.workflows.inspect import inspect_all

    options = gather("inspect", typed(values))
    paths = [path for pattern in files for path in expand_glob(pattern)]
    with logging_to_stderr(verbose=False, quiet=False):
        found = inspect_all(paths, options)
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    for facts in found:
        show_facts(facts)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help=DECLARED["overwrite"].help)
@click.option("--quiet", "-q", is_flag=True, help=DECLARED["quiet"].help)
def sample(folder: Path, overwrite: bool, quiet: bool) -> None:
    """Write simulated data and a config to start from.

    \b
    Example:
      downscale sample demo
    """
    import shlex

    from downscale.workflows.sample import CONFIG_NAME, write_sample

    write_sample(folder, overwrite=overwrite)
    if not quiet:
        config = shlex.quote(str(folder / CONFIG_NAME))
        click.echo(f"Wrote simulated data to {folder}. Next: downscale run --config {config}", err=True)


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    Example, for ~/.bashrc:
      eval "$(downscale completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(context.find_root().command, {}, "downscale", "_DOWNSCALE_COMPLETE").source())
