"""Rebuild the coasts and borders of the report's maps. The sources are credited beside the result.

npm install --prefix atlas world-atlas@2.0.2 us-atlas@3.0.1
python -m downscale.outputs.report.make_outlines atlas/node_modules
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from downscale.data.arrays import Array
from downscale.outputs.report.outlines import OUTLINES, PER_DEGREE


def arcs(topology: dict) -> list[Array]:
    """Each line of a TopoJSON file as (points, 2) longitudes and latitudes."""
    scale, shift = topology["transform"]["scale"], topology["transform"]["translate"]
    return [np.cumsum(arc, axis=0) * scale + shift for arc in topology["arcs"]]


def arc_numbers(nested: list | int) -> list[int]:
    if isinstance(nested, int):
        return [max(nested, ~nested)]
    return [number for part in nested for number in arc_numbers(part)]


def main(modules: Path) -> None:
    world = json.loads((modules / "world-atlas/countries-50m.json").read_text())
    states = json.loads((modules / "us-atlas/states-10m.json").read_text())
    uses = Counter(arc_numbers([state["arcs"] for state in states["objects"]["states"]["geometries"]]))
    lines = arcs(world) + [arc for number, arc in enumerate(arcs(states)) if uses[number] == 2]
    points = np.rint(np.concatenate(lines) * PER_DEGREE).astype(np.int32)
    lengths = np.array([len(line) for line in lines], np.int32)
    np.savez_compressed(OUTLINES, moves=np.diff(points.T, prepend=0).astype(np.int32), lengths=lengths)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
