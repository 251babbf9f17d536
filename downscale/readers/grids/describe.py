"""What `inspect` says of a model file."""

from pathlib import Path

import numpy as np

from downscale.data.arrays import HOUR
from downscale.data.description import Description
from downscale.data.grid import Cells
from downscale.errors import InputError
from downscale.readers.grids.contents import Contents, choose, data_variables, list_contents
from downscale.readers.grids.dataset import as_sources
from downscale.readers.grids.families import recognise
from downscale.readers.grids.files import GridFiles
from downscale.readers.grids.parts import Part, locate
from downscale.readers.grids.spin_up import without_spin_up
from downscale.readers.grids.timeline import Timeline, arrange_records


def describe_grid(path: Path, *, stamp: str | None = None) -> Description:
    """Describe a NetCDF file. If it holds no usable concentration, `details["problem"]` says why."""
    files = GridFiles([list_contents(source) for source in as_sources([path])])
    if not files.variables:
        return _unplaced(files.contents[0], str(files.no_pollutant()))
    name = next(iter(files.pollutants.values() or files.variables))
    try:
        parts = [locate(choice, bool(files.pollutants)) for choice in choose(files.contents, name, True)]
        timeline = arrange_records(without_spin_up(parts, name), None, stamp, by_date=False)
    except InputError as error:
        return _unplaced(files.contents[0], str(error))
    time, cells = timeline.records["time"], parts[0].cells
    details = {"pollutants": files.pollutants, **_extent(cells), **_reading(parts, timeline)}
    if not files.pollutants:
        details["problem"] = str(files.no_pollutant())
    start, end = _iso(time.min()), _iso(time.max())
    return Description(
        "grid",
        files.contents[0].family,
        start,
        end,
        len(np.unique(time)),
        files.variables,
        len(cells),
        details=details,
    )


def _unplaced(file: Contents, problem: str) -> Description:
    """As much as can be said of a file whose values have no place in space or time."""
    details: dict[str, object] = {"problem": problem}
    with file.source.open() as dataset:
        family = recognise(dataset)
        arrays = [variable for variable in data_variables(family) if len(variable.dims) > 1]
        variables = {variable.name: family.units(variable) for variable in arrays}
        try:
            cells = next((family.cells(each) for each in arrays if family.cell_dims(each)), None)
        except InputError, IndexError:  # IndexError: coordinates that come with each record, and no records
            cells = None
    details |= _extent(cells) if cells else {}
    return Description(
        "grid", file.family, None, None, 0, variables, len(cells) if cells else None, details=details
    )


def _extent(cells: Cells) -> dict[str, object]:
    latitude, longitude = (
        [round(float(values.min()), 4), round(float(values.max()), 4)]
        for values in (cells.latitude, cells.longitude)
    )
    return {"shape": list(cells.shape), "latitude": latitude, "longitude": longitude}


def _reading(parts: list[Part], timeline: Timeline) -> dict[str, object]:
    runs = np.unique(timeline.records["run"] if timeline.runs else [])
    details = {
        "step_hours": None if timeline.step is None else float(timeline.step / HOUR),
        "averaged": timeline.averaged,
        "surface_index": parts[0].storage.surface,
        "runs": len(runs),
        "reference_time": _iso(runs[-1]) if len(runs) else None,
        "blank_records": int(timeline.records["blank"].sum()),
        "records_without_time": sum(int(np.isnat(part.stamps.time).sum()) for part in parts),
    }
    return {name: value for name, value in details.items() if value}


def _iso(time: np.datetime64) -> str:
    return f"{time}Z"
