"""Seeded damage: whatever the bytes, the reader gives sound observations or an InputError."""

import os
import random
import re

import numpy as np
import pytest

from downscale.errors import InputError
from downscale.readers.observations import describe_table, read_observations, read_stations
from tests.readers.observations.test_layouts import (
    AQS_DAILY,
    AQS_HOURLY,
    EEA,
    UK_AIR_TITLES,
    aqs_row,
    eea_row,
)
from tests.readers.observations.test_saved_files import CLEAN, GERMAN, PACKED

ROUNDS = int(os.environ.get("DOWNSCALE_FUZZ_ROUNDS", "40"))
TEXTS = [
    CLEAN,
    GERMAN,
    AQS_HOURLY + aqs_row("1,73,23", 1, "01:00", 0.04) + aqs_row("1,73,23", 2, "01:00", 0.05),
    AQS_DAILY + "6,1,7,44201,1,8-HR RUN AVG,Ozone 2015,2020-09-10,ppm,None,0.03,0.05\n",
    EEA + eea_row("05 01:00:00", "05 02:00:00", 17.5) + eea_row("05 02:00:00", "06 02:00:00", 18),
    UK_AIR_TITLES
    + "Site Name,,A\nLatitude,,56\nLongitude,,-2\nDate,Time,Ozone,Status\n13/01/2024,24:00,5,V ugm-3\n",
    "03/05/24|00:00|000010601|Bay|-4|OZONE|PPB|17.5|A\n03/05/24|00:00|000010601|Bay|-4|WD|DEG|90|A\n",
    "year,month,day,hour,timezone,A,B\n2024,10,27,2,Europe/Rome,1,2\n2024,10,27,2,Europe/Rome,3,4\n",
    "station,name,lat,lon,utc_offset\nA,Alpha,45,9,1\nB,Beta,46°30'N,9,+01:00\n",
]
TOKENS = [
    *(
        "",
        " ",
        '"',
        ",",
        ";",
        "|",
        "\n",
        "\r",
        "\0",
        "\t",
        "(",
        "[",
        "*",
        "\\",
        "é",
        "²",
        "٣",
        "\ufeff",
        "\u2028",
        "-",
    ),
    *(
        "NA",
        "inf",
        "1e999",
        "-1e308",
        "9" * 30,
        "0",
        "24",
        "1,234",
        "1.234",
        "24:00",
        "99:99",
        "12 PM",
        "+99:00",
    ),
    *(
        "0001-01-01",
        "0000-01-01",
        "9999-12-31 24:00",
        "2024-03-31 02:30",
        "01/02/03",
        "31 Feb 2024",
        "45000.5",
    ),
    *(
        "time",
        "date",
        "hour",
        "end",
        "station",
        "value",
        "o3",
        "no2",
        "unit",
        "parameter",
        "lat",
        "coordinates",
    ),
    *("status", "validity", "timezone", "local", "ppm", "kg/kg", "Europe/Rome", "../..", "o3 (ppb)"),
]
OPTIONS = {
    "variable": ["o3", "no2", "temp"],
    "column": ["o3", "lat", "time", "value", ""],
    "covariates": [["*"], ["["], ["wd", "o3"]],
    "timezone": ["Europe/Rome", "-03:30"],
    "stamp": ["start", "end"],
    "units": ["ppb"],
    "statistic": ["max", "mda8-eu"],
    "only": [["007"], ["A", ""]],
    "step_hint": [np.timedelta64(86400, "s")],
    "allow_empty": [True],
}


def garbled(text, rng):
    parts = re.split(r"([,;|\n])", text)
    for _ in range(rng.randint(0, 4)):
        at = rng.randrange(len(parts))
        parts[at] = rng.choice([rng.choice(TOKENS), rng.choice(parts), parts[at] + rng.choice(TOKENS)])
    data = "".join(parts).encode(rng.choice(["utf-8"] * 5 + ["utf-16", "cp1252"]), "replace")
    return data[: rng.randrange(len(data))] if rng.random() < 0.2 else data


def corrupted(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def check(path, rng):
    options = {name: rng.choice(choices) for name, choices in OPTIONS.items() if rng.random() < 0.2}
    for attempt in (describe_table, read_stations, lambda path: sound(read_observations([path], **options))):
        try:
            attempt(path)
        except InputError as error:
            assert path.name in str(error)


def sound(found):
    ids = list(found.stations.ids)
    assert ids == sorted(set(ids))
    assert not (np.abs(found.stations.latitude) > 90).any()
    for values in (found.values, *found.covariates.values()):
        assert values.shape == (len(found.time), len(ids))
        assert not np.isinf(values).any()
    assert all(count.shape == (len(ids),) for count in found.dropped.values())


@pytest.mark.parametrize("at", range(len(TEXTS)))
def test_garbled_text(write, at):
    for seed in range(ROUNDS):
        rng = random.Random(1000 * seed + at)
        check(write(garbled(TEXTS[at], rng)), rng)


@pytest.mark.parametrize("name", PACKED)
def test_corrupted_bytes(write, name):
    for seed in range(ROUNDS // 2):
        rng = random.Random(seed)
        check(write(corrupted(PACKED[name], rng)), rng)
