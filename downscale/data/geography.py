"""Distances on the globe, and the cell that holds a station."""

import numpy as np
from numpy.typing import ArrayLike

from downscale.data.arrays import Array
from downscale.data.grid import Cells

EARTH_RADIUS_KM = 6371.0

LISTED_REACH_KM = (15.0, 150.0)
"""A cell in a list reaches as far as its nearest neighbour, kept within these limits."""

LONE_REACH_KM = 50.0
"""The reach of a cell that has no neighbour to tell its size."""

_SAME_DEGREES = 1e-4
_EDGE_SLACK = 1e-3  # of a cell: coordinates are often stored in single precision


def distance_km(lat1: ArrayLike, lon1: ArrayLike, lat2: ArrayLike, lon2: ArrayLike) -> Array:
    """Great-circle distance between positions in degrees. The arguments broadcast."""
    north1, east1, north2, east2 = (np.radians(np.asarray(x, float)) for x in (lat1, lon1, lat2, lon2))
    across = np.cos(north1) * np.cos(north2) * np.sin((east2 - east1) / 2) ** 2
    haversine = np.sin((north2 - north1) / 2) ** 2 + across
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.clip(haversine, 0, 1)))


def locate(cells: Cells, latitude: ArrayLike, longitude: ArrayLike) -> tuple[Array, Array, Array]:
    """Return each station's cell, its distance in km from that cell's centre, and whether it is inside.

    On a grid, cells meet halfway between their centres and the outer ones reach as far outwards as inwards.
    The cells of a single row or column are taken to be square. A list of cells has no edges: a station
    belongs to the nearest, and is inside within `LISTED_REACH_KM` (`LONE_REACH_KM` of a lone cell).

    A station outside gets the nearest cell. One without a position is outside, with cell -1 and distance NaN.
    """
    latitude, longitude = np.asarray(latitude, float), np.asarray(longitude, float)
    cell = np.full(len(latitude), -1)
    inside = np.zeros(len(latitude), bool)
    placed = np.isfinite(longitude) & (np.abs(latitude) <= 90)
    cell[placed], inside[placed] = _holders(cells, latitude[placed], longitude[placed])
    outside = placed & ~inside
    if outside.any():
        cell[outside] = _nearest(_centres(cells), _unit_vectors(latitude[outside], longitude[outside]))
    distance = np.full(len(latitude), np.nan)
    distance[placed] = _distance_to(cells, cell[placed], latitude[placed], longitude[placed])
    return cell, distance, inside


def _holders(cells: Cells, latitude: Array, longitude: Array) -> tuple[Array, Array]:
    complete = np.isfinite(cells.latitude + cells.longitude).all()
    if len(cells.shape) != 2 or len(cells) == 1 or not complete:
        return _in_list(cells, latitude, longitude)
    north, east = cells.latitude.reshape(cells.shape), cells.longitude.reshape(cells.shape)
    if _is_rectilinear(north, east):
        row, column, inside = _in_rectilinear(north[:, 0], east[0], latitude, longitude)
    elif _is_rectilinear(north.T, east.T):
        column, row, inside = _in_rectilinear(north[0], east[:, 0], latitude, longitude)
    else:
        row, column, inside = _in_curvilinear(cells, _unit_vectors(latitude, longitude))
    return row * cells.shape[1] + column, inside


def _distance_to(cells: Cells, cell: Array, latitude: Array, longitude: Array) -> Array:
    return distance_km(cells.latitude[cell], cells.longitude[cell], latitude, longitude)


def _unit_vectors(latitude: Array, longitude: Array) -> Array:
    north, east = np.radians(latitude, dtype=float), np.radians(longitude, dtype=float)
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=-1)


def _centres(cells: Cells) -> Array:
    return _unit_vectors(cells.latitude, cells.longitude)


def _nearest(centres: Array, points: Array, beyond: float = -1.0) -> Array:
    """The first of the centres nearest each point, among those more than the chord `beyond` away; else -1.

    A sample of the centres bounds the distance, so only a thin slice of the globe is searched in full.
    """
    known = np.flatnonzero(np.isfinite(centres).all(axis=1))
    axis = np.ptp(centres[known], axis=0).argmax()
    order = known[np.argsort(centres[known, axis], kind="stable")]
    ordered = np.ascontiguousarray(centres[order].T)
    sample = np.ascontiguousarray(ordered[:, :: max(1, len(order) // 2000)])

    def chords(candidates: Array, point: Array) -> Array:
        length = np.sqrt(((candidates - point[:, None]) ** 2).sum(axis=0))
        return np.where(length > beyond, length, np.inf)

    nearest = np.full(len(points), -1)
    for index, point in enumerate(points):
        bound = chords(sample, point).min() + 1e-12
        first, last = np.searchsorted(ordered[axis], [point[axis] - bound, point[axis] + bound])
        length = chords(ordered[:, first:last], point)
        if np.isfinite(length.min()):
            nearest[index] = order[first:last][length == length.min()].min()
    return nearest


def _in_list(cells: Cells, latitude: Array, longitude: Array) -> tuple[Array, Array]:
    centres = _centres(cells)
    cell = _nearest(centres, _unit_vectors(latitude, longitude))
    distance = _distance_to(cells, cell, latitude, longitude)
    inside = distance <= LISTED_REACH_KM[0]
    far = cell[~inside]
    neighbour = _nearest(centres, centres[far], beyond=np.radians(_SAME_DEGREES))
    spacing = _distance_to(cells, neighbour, cells.latitude[far], cells.longitude[far])
    reach = np.where(neighbour < 0, LONE_REACH_KM, np.minimum(spacing, LISTED_REACH_KM[1]))
    inside[~inside] = distance[~inside] <= reach
    return cell, inside


def _is_rectilinear(north: Array, east: Array) -> bool:
    """Whether each row has one latitude and each column one longitude."""
    turn = (east - east[:1] + 180) % 360 - 180
    return bool(max(np.abs(north - north[:, :1]).max(), np.abs(turn).max()) < _SAME_DEGREES)


def _in_rectilinear(north: Array, east: Array, latitude: Array, longitude: Array) -> tuple[Array, ...]:
    parallels, rows = np.unique(north.astype(float), return_index=True)
    meridians, columns = np.unique(east.astype(float) % 360, return_index=True)
    # The widest gap between meridians is the part of the globe that the grid leaves out.
    west = np.diff(meridians, prepend=meridians[-1] - 360).argmax()
    meridians, columns = np.r_[meridians[west:], meridians[:west] + 360], np.roll(columns, -west)
    north_edges, east_edges = _edges(parallels, meridians), _edges(meridians, parallels)
    if east_edges[-1] - east_edges[0] >= 360:  # a global grid's last rows also hold the polar caps
        outer = north_edges[[0, -1]]
        capped = 90 - np.abs(outer) < np.diff(north_edges)[[0, -1]] / 2
        north_edges[[0, -1]] = np.where(capped, 90 * np.sign(outer), outer)
    row, within_rows = _between(north_edges, latitude)
    column, within_columns = _between(east_edges, (longitude - east_edges[0]) % 360 + east_edges[0])
    return rows[row], columns[column], within_rows & within_columns


def _edges(centres: Array, other_axis: Array) -> Array:
    """The edges of cells along an ascending axis. A lone cell borrows its width from the other axis."""
    widths = np.diff(centres if len(centres) > 1 else other_axis)
    first, last = widths[[0, -1]] * (0.5 + _EDGE_SLACK) if len(widths) else (_SAME_DEGREES, _SAME_DEGREES)
    return np.r_[centres[0] - first, (centres[1:] + centres[:-1]) / 2, centres[-1] + last]


def _between(edges: Array, values: Array) -> tuple[Array, Array]:
    return np.searchsorted(edges[1:-1], values, side="right"), (values >= edges[0]) & (values <= edges[-1])


def _in_curvilinear(cells: Cells, points: Array) -> tuple[Array, ...]:
    """Start at the nearest centre and walk to the holder, which is another cell where the axes are skewed."""
    centres = _centres(cells)
    place = np.stack(np.divmod(_nearest(centres, points), cells.shape[1]), axis=1)
    mesh, last = centres.reshape(*cells.shape, 3), np.array(cells.shape) - 1
    for _ in range(8):
        offset = _offset(mesh, place, points, np.ones_like(place))
        offset = _offset(mesh, place, points, np.where(offset < 0, -1, 1))
        move = np.where(np.abs(offset) > 0.5 + _EDGE_SLACK, np.rint(offset), 0)
        before, place = place, np.clip(place + move, 0, last).astype(int)
        if (place == before).all():
            break
    position = before + offset
    within = (np.abs(position - last / 2) <= last / 2 + 0.5 + _EDGE_SLACK) & (np.abs(offset) < 1)
    same_side = (mesh[place[:, 0], place[:, 1]] * points).sum(axis=1) > 0
    return place[:, 0], place[:, 1], within.all(axis=1) & same_side


def _offset(mesh: Array, place: Array, points: Array, side: Array) -> Array:
    """(points, 2) rows and columns from the cells at `place`, measured by their neighbours on `side`."""
    centre = mesh[place[:, 0], place[:, 1]]
    steps = []
    for axis, size in enumerate(mesh.shape[:2]):
        wanted = place[:, axis] + side[:, axis]
        direction = np.where((wanted >= 0) & (wanted < size), side[:, axis], -side[:, axis])
        neighbour = place.copy()
        neighbour[:, axis] = np.clip(place[:, axis] + direction, 0, size - 1)
        steps.append((mesh[neighbour[:, 0], neighbour[:, 1]] - centre) * direction[:, None])
    if 1 in mesh.shape[:2]:
        lone = mesh.shape.index(1)
        steps[lone] = np.cross(centre, steps[1 - lone])
    frame = np.stack([*steps, centre], axis=2)
    return (np.linalg.pinv(frame) @ (points - centre)[:, :, None])[:, :2, 0]
