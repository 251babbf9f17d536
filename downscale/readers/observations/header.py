"""Finding the separator and the header among the first lines of a text table."""

import csv
import re

from downscale.data.bundle import bundle
from downscale.data.species import pollutant
from downscale.data.units import parse_units
from downscale.readers.observations.dates import is_date
from downscale.readers.observations.layouts import LAYOUTS, ROLES, find_columns
from downscale.readers.observations.numbers import is_number

SEPARATORS = ",;\t| "
_SEARCHED_LINES = 100
_SAMPLE_ROWS = 50
_KNOWN_NAMES = [pattern for patterns in ROLES.values() for pattern in patterns]


@bundle
class Head:
    """The top of a text table."""

    separator: str
    preamble: list[list[str]]
    header: list[str]
    units: list[str]
    sample: list[list[str]]
    skip: int
    """The number of lines before the data."""


def split_line(line: str, separator: str) -> list[str]:
    """The cells of one line."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]


def find_head(lines: list[str]) -> Head | None:
    """Tell titles, header and units from data. None if no line can be a header."""
    if headerless := _headerless(lines):
        return headerless
    best = _best_header(lines)
    if best is None:
        return None
    at, separator = best
    rows = [split_line(line, separator) for line in lines[: at + 1]]
    rows[at][0] = rows[at][0].lstrip("#")
    return _head(lines, separator, rows[:at], rows[at], at + 1)


def _headerless(lines: list[str]) -> Head | None:
    """A network's file that has no header: in its own separator, or saved again with no title."""
    tries = [(0, separator) for separator in SEPARATORS] + [(at, "|") for at in range(1, min(len(lines), 10))]
    for at, separator in tries:
        cells = split_line(lines[at][:500], separator) if separator in lines[at] else []
        for layout in LAYOUTS:
            if layout.headerless and re.match(layout.headerless[0], "|".join(map(str.strip, cells))):
                has_header = at > 0 and sum(map(bool, split_line(lines[at - 1], "|"))) > 2
                return (
                    None if has_header else _head(lines, separator, [], layout.headerless[1].split(","), at)
                )
    return None


def _best_header(lines: list[str]) -> tuple[int, str] | None:
    """The line and separator that give the most familiar names, with data right below."""
    best, best_score = None, (False, False, 0, 0)
    data_lines = 0
    for at, line in enumerate(lines[:_SEARCHED_LINES]):
        for separator in filter(line.__contains__, SEPARATORS):
            cells = split_line(line, separator)
            if len(cells) < 2 or any(map(is_date, cells[:40])):
                continue
            known = len(find_columns(cells, _KNOWN_NAMES)) + sum(bool(pollutant(cell)) for cell in cells[:40])
            if not known and sum(map(is_number, cells)) > len(cells) / 2 and cells[0].strip():
                continue
            below = [split_line(text, separator) for text in lines[at + 1 : at + 5]]
            fits = any(abs(len(row) - len(cells)) <= 1 and _is_data(row) for row in below)
            score = (separator != " " and known > 0, fits, known, sum(map(bool, cells)))
            if score > best_score:
                best, best_score, data_lines = (at, separator), score, 0
        data_lines += bool(best and best_score[1] and best_score[2] > 1 and any(map(str.isdigit, line)))
        if data_lines > 12:
            break
    return best


def _is_data(cells: list[str]) -> bool:
    return len(cells) > 1 and any(is_number(cell) or is_date(cell) for cell in cells)


def _head(lines: list[str], separator: str, preamble: list[list[str]], header: list[str], skip: int) -> Head:
    rows = [split_line(line, separator) for line in lines[skip : skip + _SAMPLE_ROWS]]
    units: list[str] = []
    if rows and not _is_data(rows[0]) and any(parse_units(cell) for cell in rows[0] if len(cell) < 40):
        units, skip = rows.pop(0), skip + 1
    rows = [row for row in rows if any(cell.strip() for cell in row)]
    if rows and not any(rows[0][len(header) :]):
        header = header + rows[0][len(header) :]  # a separator ends each row, but not the header
    blanks = [""] * len(header)
    sample = [(row + blanks)[: len(header)] for row in rows]
    header = [name.strip() for name in header]
    return Head(separator, preamble, header, (units + blanks)[: len(header)] if units else [], sample, skip)
