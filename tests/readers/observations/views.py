"""Observations as plain values that a test can compare."""

import numpy as np


def cells(observations, values=None):
    """{(station, start of the hour): value}"""
    values = observations.values if values is None else values
    hours = np.datetime_as_string(observations.time, "h").tolist()
    return {
        (observations.stations.ids[station], hours[step]): float(values[step, station])
        for step, station in np.argwhere(~np.isnan(values))
    }


def series(observations):
    """{start of the hour: value} of the only station."""
    assert len(observations.stations) == 1
    return {hour: value for (_, hour), value in cells(observations).items()}


def dropped(observations):
    return {reason: int(count.sum()) for reason, count in observations.dropped.items()}


def positions(stations):
    return {name: (north, east) for name, north, east, _ in zip(*vars(stations).values(), strict=True)}
