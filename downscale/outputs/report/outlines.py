"""Coasts and borders, so that a reader can tell where a map is. assets/outlines.txt credits the sources."""

from pathlib import Path

import numpy as np

from downscale.data.arrays import Array

OUTLINES = Path(__file__).with_name("assets") / "outlines.npz"
PER_DEGREE = 100

_SMALLEST_DEGREES = 0.6
"""On a smaller map these lines would be too coarse to trust."""
_DETAIL = 700


def outlines(latitude: Array, longitude: Array, west: float) -> tuple[Array, Array]:
    """Latitudes and longitudes (from `west` on) of the lines around the given places, parted by NaN."""
    placed = np.isfinite(latitude + longitude)
    places = np.array([latitude[placed], (longitude[placed] - west) % 360 + west])
    if not placed.any() or (span := np.ptp(places, axis=1).max()) < _SMALLEST_DEGREES:
        return np.empty(0), np.empty(0)
    with np.load(OUTLINES) as stored:
        east, north = np.cumsum(stored["moves"], axis=1) / PER_DEGREE
        line = np.repeat(np.arange(len(stored["lengths"])), stored["lengths"])
    points = np.array([north, (east - west) % 360 + west])
    middle = (places.min(axis=1) + places.max(axis=1)) / 2
    reach = span * np.array([0.7, 0.8 / max(np.cos(np.radians(middle[0])), 0.2)])
    near = (np.abs(points - middle[:, None]) <= reach[:, None]).all(axis=0)
    near |= np.roll(near, 1) | np.roll(near, -1)
    begins = (
        (np.diff(line, prepend=-1) != 0) | ~np.roll(near, 1) | (np.abs(np.diff(points[1], prepend=0)) > 180)
    )
    moved = np.diff(np.round(points * _DETAIL / span), prepend=np.nan).any(axis=0)
    keep = near & (begins | moved)
    north, east = np.insert(points[:, keep], np.flatnonzero(begins[keep]), np.nan, axis=1)
    return north, east
