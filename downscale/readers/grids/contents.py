"""What a file holds, from its header alone, and which of its variables a name means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from downscale.data.bundle import bundle
from downscale.data.species import pollutant
from downscale.data.units import parse_units
from downscale.errors import InputError, listing, suggest
from downscale.readers.grids.calendars import is_time
from downscale.readers.grids.cf import Cf
from downscale.readers.grids.dataset import Source, Variable
from downscale.readers.grids.families import recognise

_RATE = re.compile(
    r"(?:/|per )\s*(?:s|sec|h|hr|hour|day|yr|year)\b|\b(?:s|h|hr|day|yr)[*^]*-1", re.IGNORECASE
)
_PER_AREA = re.compile(r"m[*^]*-2|/\s*c?m[*^]*2|^du$|dobson", re.IGNORECASE)
_MODAL_AEROSOL = {"ASO4I", "ASO4J", "ANO3J", "AECJ", "PSO4"}


@dataclass(frozen=True)
class Entry:
    """A variable that varies in space and time."""

    name: str
    units: str | None
    pollutant: str | None

    @property
    def is_concentration(self) -> bool:
        return self.units is None or parse_units(self.units) is not None

    @property
    def other_quantity(self) -> str | None:
        """What it certainly is instead of a concentration."""
        if _RATE.search(self.units or ""):
            return "an emission or another rate"
        return "a column total or a deposit" if _PER_AREA.search(self.units or "") else None


@bundle
class Contents:
    source: Source
    family: str
    entries: dict[str, Entry]
    problem: str | None
    """Why there are no entries, as a sentence about the file."""

    def best(self, common_name: str, any_units: bool = False) -> Entry | None:
        """The variable that stands for a pollutant: its plain name, else the model's usual total."""
        fitting = (
            entry
            for entry in self.entries.values()
            if entry.pollutant == common_name and (entry.is_concentration or any_units)
        )
        return min(fitting, key=_rank, default=None)


def list_contents(source: Source) -> Contents:
    with source.open() as dataset:
        family = recognise(dataset)
        candidates = data_variables(family)
        placed = [variable for variable in candidates if _is_field(family, variable)]
        problem = family.problem() or (None if placed else _problem(family, candidates))
        if problem:
            return Contents(source, family.name, {}, f"{source.label} {problem}")
        entries = {
            variable.name: Entry(
                variable.name,
                family.units(variable),
                pollutant(variable.name) or pollutant(variable.text("standard_name")),
            )
            for variable in placed
        }
    return Contents(source, family.name, entries, None)


def data_variables(family: Cf) -> list[Variable]:
    """The numeric arrays that are neither coordinates nor their bounds."""
    variables = family.dataset.variables.values()
    others = {"TFLAG", "ETFLAG", "XTIME"} | {variable.text("bounds") for variable in variables}
    others |= {variable.name for variable in family.finder.latitudes + family.finder.longitudes}
    return [
        variable
        for variable in variables
        if variable.kind in "iuf"
        and variable.dims not in ((), (variable.name,))
        and variable.name not in others
        and not is_time(variable)
    ]


def choose(files: list[Contents], name: str, any_units: bool) -> list[tuple[Source, Entry]]:
    """The variable that `name` means in each file that has it. A variable's own name means only that one."""
    common_name = pollutant(name)
    if name.lower() != common_name:
        names = {each for file in files for each in file.entries}
        exact = {name} & names or {each for each in names if each.lower() == name.lower()}
        if len(exact) == 1:
            (name,) = exact
            return [(file.source, file.entries[name]) for file in files if name in file.entries]
    for relaxed in (False, True) if any_units else (False,):
        best = ((file.source, file.best(common_name, relaxed)) for file in files if common_name)
        if chosen := [(source, entry) for source, entry in best if entry]:
            return chosen
    return []


def not_a_concentration(label: str, entry: Entry) -> InputError:
    found = f"{label}: {entry.name} is in '{entry.units}'"
    if entry.other_quantity:
        return InputError(
            f"{found}: {entry.other_quantity}, not a concentration. Give surface concentrations."
        )
    return InputError(
        f"{found}, which is not a known unit of concentration. If it is one, give --grid-units."
    )


def absence(files: list[Contents], name: str | None) -> InputError:
    """Say why the files have no `name`, or for None, no pollutant at all."""
    usable = [file for file in files if file.entries]
    if not usable:
        return InputError(files[0].problem)
    entries = {entry.name: (file.source.label, entry) for file in usable for entry in file.entries.values()}
    wanted = pollutant(name) if name else None
    for label, entry in entries.values():
        if _is_about(entry, wanted) and (wanted or not name) and not entry.is_concentration:
            return not_a_concentration(label, entry)
    where = listing((file.source.label for file in usable), 2)
    if wanted in ("pm25", "pm10") and _MODAL_AEROSOL & set(entries):
        return InputError(
            f"{where}: there are aerosol species but no {wanted} total. Build it with the model's "
            "post-processor (for CMAQ, PM25_TOT or PM10 from COMBINE) and give that file."
        )
    pollutants = sorted({entry.pollutant for _, entry in entries.values() if entry.pollutant})
    if name is None:
        return InputError(f"{where}: no pollutant among {listing(entries)}. Name one with --variable.")
    hint = (
        f"There is {listing(pollutants)}."
        if wanted and pollutants
        else suggest(name, {*entries, *pollutants})
    )
    unusable = next((f" {file.problem}" for file in files if file.problem), "")
    return InputError(f"{where}: no variable '{name}'. {hint}{unusable}")


def _is_about(entry: Entry, wanted: str | None) -> bool:
    """Whether it is some quantity of the pollutant (of any, for None): `tcno2`, `E_NO2`."""
    about = entry.pollutant or pollutant(re.sub(r"^(?:g?tc_?|e_|emis_?)", "", entry.name.lower()))
    return about is not None and wanted in (None, about)


def _rank(entry: Entry) -> tuple[object, ...]:
    name = entry.name.lower()
    usual = re.search(r"tot|rh50|rh35_gcc|8hrmax", name)
    return (
        not entry.is_concentration,
        name != entry.pollutant,
        not pollutant(name),
        not usual,
        len(name),
        entry.name,
    )


def _is_field(family: Cf, variable: Variable) -> bool:
    time_dims, cell_dims = family.time_dims(variable), family.cell_dims(variable)
    return time_dims is not None and cell_dims is not None and bool(time_dims or cell_dims)


def _problem(family: Cf, candidates: Iterable[Variable]) -> str:
    variables = family.dataset.variables.values()
    if any(0 in variable.array.shape for variable in variables):
        return "has no records. The run stopped early, or is still being written."
    arrays = [variable for variable in candidates if len(variable.dims) > 1] or list(candidates)
    if not arrays:
        return "holds no gridded variable."
    lacks = {
        "no latitude and longitude": all(family.cell_dims(variable) is None for variable in arrays),
        "no times": all(family.time_dims(variable) is None for variable in arrays),
    }
    lacking = (
        " and ".join(text for text, lacks_it in lacks.items() if lacks_it)
        or "no variable with both times and positions"
    )
    kept = "Times, XLAT and XLONG" if family.name == "WRF-Chem" else "its coordinates, with CF units"
    return f"has {lacking}, so its values can't be placed. Give a file that still has {kept}."
