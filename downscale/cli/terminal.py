"""What the user sees: results on stdout; warnings and progress on stderr."""

import logging
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from downscale.errors import listing

if TYPE_CHECKING:
    from downscale.workflows.outcome import Summary


class _Stderr(logging.Handler):
    """Writes each message once, to whatever stderr is at that moment: the progress display redirects it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = "Warning: " * (record.levelno >= logging.WARNING) + record.getMessage()
        if message not in self.said:
            self.said.add(message)
            print(message, file=sys.stderr)


@contextmanager
def logging_to_stderr(verbose: bool, quiet: bool) -> Iterator[None]:
    logger, handler = logging.getLogger("downscale"), _Stderr()
    logger.setLevel(logging.ERROR if quiet else logging.INFO if verbose else logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


@contextmanager
def progress_display(quiet: bool) -> Iterator[Callable[[str, int, int], None] | None]:
    """On a terminal, a line that shows the step in hand and the time so far."""
    if quiet or not sys.stderr or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn("line"), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Working", total=None)

        def report(label: str, done: int, total: int) -> None:
            display.update(
                task, description=f"{label or 'Working'} {done}/{total}" if done < total else "Working"
            )

        yield report


def show_summary(summary: Summary) -> None:
    """Print a table as plain columns, which also read well in a log or a mail from cron."""
    columns = [[title, *_cells(values.tolist())] for title, values in summary.columns.items()]
    widths = [max(map(len, column)) for column in columns]
    click.echo(summary.title)
    for number, row in enumerate(zip(*columns, strict=True)):
        cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
        click.secho("  " + "  ".join(cells).rstrip(), bold=number == 0)
    click.echo(nl=bool(columns))


def _cells(values: list[Any]) -> list[str]:
    """A column as text, with the decimals that give its largest number four digits."""
    sizes = [abs(value) for value in values if isinstance(value, float) and math.isfinite(value) and value]
    decimals = max(0, 3 - max(math.floor(math.log10(max(sizes, default=1))), -9))
    decimals = min(decimals, 3) if max(sizes, default=1) >= 0.1 else decimals
    return [
        str(value)
        if not isinstance(value, float)
        else f"{value:.{decimals}f}"
        if math.isfinite(value)
        else ""
        for value in values
    ]


def show_facts(facts: dict[str, Any]) -> None:
    """Print what `inspect` found."""
    shown = {name: value for name, value in facts.items() if name not in ("file", "units")}
    shown["variables"] = [f"{name} ({units})" if units else name for name, units in facts["units"].items()]
    click.secho(facts["file"], bold=True)
    width = max(map(len, shown))
    for name, value in shown.items():
        if text := _plain(value):
            click.echo(f"  {name:{width}}  {text.removeprefix(facts['file'] + ': ')}")


def _plain(value: object) -> str:
    if isinstance(value, dict):
        parts = ((key, _plain(item), isinstance(item, dict)) for key, item in value.items())
        return listing(
            (f"{key} ({text})" if nested else f"{key}: {text}" for key, text, nested in parts if text), 30
        )
    if isinstance(value, list):
        return listing(map(_plain, value), 30)
    return (
        {None: "", True: "yes", False: "no"}[value]
        if value is None or isinstance(value, bool)
        else str(value)
    )
