"""The `downscale` group, and how a failure reaches the user."""

import gc
import signal
import sys
from types import FrameType
from typing import Any

import click

from downscale.cli.commands import COMMANDS
from downscale.cli.extras import completion, inspect, sample
from downscale.errors import DownscaleError
from downscale.parallel.heap import tune_memory
from downscale.version import VERSION


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DownscaleError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(error.exit_status)
        except MemoryError:
            raise click.ClickException(
                "Out of memory. Give the job more, or do less at once with --radius, --since or --only."
            ) from None


@click.group(
    cls=_Group,
    commands=[*COMMANDS, inspect, sample, completion],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="downscale")
def cli() -> None:
    """Correct gridded air-quality forecasts at monitoring stations.

    \b
    Example, on simulated data:
      downscale sample demo
      downscale run demo/grid.nc --obs demo/obs.csv.gz --out out

    Exit status: 0 done, 1 bad input or a failed write, 2 wrong usage, 3 fallbacks under --strict.
    """


def _terminate(number: int, frame: FrameType | None) -> None:
    """Unwind as for Ctrl-C, so that a batch system's polite kill leaves no staged files."""
    sys.exit(128 + number)


def main() -> None:
    tune_memory()
    signal.signal(signal.SIGTERM, _terminate)
    for stream in sys.stdout, sys.stderr:
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="downscale")
    finally:
        gc.freeze()  # or Python would search all objects for cycles on its way out
