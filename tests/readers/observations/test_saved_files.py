"""The ways in which a table gets saved, packed, cut off and damaged."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from compression import zstd
from datetime import datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest

from downscale.errors import InputError
from downscale.readers.observations import axis, delimited, read_observations, records, sources
from tests.readers.observations.views import cells, dropped, positions, series

CLEAN = (
    "station,time,lat,lon,o3\n"
    "007,2024-07-13T01:00,46.25,13.5,34.125\n"
    "007,2024-07-13T02:00,46.25,13.5,1034.500\n"
    "Café,2024-07-13T01:00,45.75,-3.5,-1.250\n"
)
EXPECTED = {
    ("007", "2024-07-13T01"): 34.125,
    ("007", "2024-07-13T02"): 1034.5,
    ("Café", "2024-07-13T01"): -1.25,
}
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def zipped(method=zipfile.ZIP_DEFLATED, **members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


def workbook(*sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"station": str}, parse_dates=["time"])
PACKED = {
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "zip": zipped(a=HEADER + ROWS[0], b=HEADER + ROWS[1] + ROWS[2], README="Thanks"),
    "parquet": FRAME.to_parquet(),
    "xlsx": workbook([["About these data"]], [["Ozone"], [], list(FRAME), *FRAME.to_numpy().tolist()]),
}
SAVED = {
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ", "   ")},
    **{f"line end {end!r}": CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\r\r\n")},
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1034", "1.034"),
    "thousands spaces": GERMAN.replace("1034", "1\u00a0034"),
    "thousands commas": CLEAN.replace("1034.500", '"1,034.5"'),
    "quoted decimal commas": "".join('"' + row.replace(";", '","') + '"\n' for row in GERMAN.splitlines()),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "typographic minus": CLEAN.replace(",-", ",−"),
    "capitals": HEADER.upper().replace(",", " ,") + "".join(ROWS),
    "titles": "sep=,\nOzone, by station and time\nDate,2024-08-01\n,,,,\n" + CLEAN,
    "comments": "# exported\n# " + CLEAN,
    "units row": HEADER + ",UTC,deg,deg,µg/m³\n" + "".join(ROWS),
    "repeated header": HEADER + ROWS[0] + HEADER + ROWS[1] + ROWS[2],
    "footer": CLEAN + ",,,,\n  \nTotal,,,,1067.375\n",
    "no last line end": CLEAN.rstrip(),
    "row numbers": FRAME.to_csv(),
    "note on two lines": CLEAN.replace("o3\n", "o3,note\n").replace("125\n", '125,"a\nb"\n'),
}


@pytest.mark.parametrize("name", [*SAVED, *PACKED])
def test_the_same_table_however_it_is_saved(read, name):
    found = read((SAVED | PACKED)[name])
    assert cells(found) == EXPECTED
    assert positions(found.stations) == {"007": (46.25, 13.5), "Café": (45.75, -3.5)}


def test_a_workbook_with_times_of_day_up_to_24(read):
    day = datetime(2024, 7, 1)
    rows = [["date", "time", "o3"], [day, time(23), 1.234], [day, timedelta(hours=24), 12]]
    assert series(read(workbook(rows))) == {"2024-07-01T22": 1.234, "2024-07-01T23": 12}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_rows_and_characters_that_straddle_blocks(read, monkeypatch, encoding):
    rows = [f'"Sé,{at % 3}",2024-07-{1 + at // 24:02}T{at % 24:02}:00,{at}.5,"a\nb"\n' for at in range(200)]
    data = ("station,time,o3,note\n" + "".join(rows)).encode(encoding)
    whole = cells(read(data))
    assert len(whole) == 200
    for size in range(300, 320, 2):
        monkeypatch.setattr(delimited, "BLOCK_BYTES", size)
        assert cells(read(data)) == whole


def test_times_that_earlier_blocks_had_are_read_alike(read, monkeypatch):
    hours = {"A": range(0, 24, 2), "B": range(24), "C": range(23, -1, -1)}
    rows = [
        f"{name},2024-07-01T{hour:02}:00,{ord(name)}.{hour:02}\n" for name in hours for hour in hours[name]
    ]
    data = ("station,time,o3\n" + "".join(rows)).encode()
    whole = cells(read(data))
    assert len(whole) == 60
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    assert cells(read(data)) == whole


@pytest.mark.parametrize("long_name_first", [True, False])
def test_no_row_is_lost_where_the_first_block_misleads_about_their_number(read, monkeypatch, long_name_first):
    names = ["A" * 40, "B"][:: 1 if long_name_first else -1]
    expected = {
        (name, f"2024-07-{1 + at // 24:02}T{at % 24:02}"): at + len(name) / 4
        for name in names
        for at in range(120)
    }
    rows = [f"{name},,{time}:00,{value}\n" for (name, time), value in expected.items()]
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 4000)
    assert cells(read("station,unit,time,o3\n" + "".join(rows))) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_in_any_block(read, monkeypatch, encoding):
    names = ["Paris", "Créteil", "Crèteil"]
    rows = [f"{name},2024-07-01T{hour:02}:00,{hour}.5\n" for name in names for hour in range(24)]
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    assert sorted(read(("station,time,o3\n" + "".join(rows)).encode(encoding)).stations.ids) == sorted(names)


@pytest.mark.parametrize("number", ["1.250", "1,250"])
def test_thousands_or_decimals_is_not_guessed(read, number):
    with pytest.raises(InputError, match=rf"line 3: can't tell whether '{number}' in 'co'"):
        read(f"time;co\n2024-07-01;950\n2024-07-02;{number}\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(".125", ",125").replace(".500", ",5"), "line 2: 6 cells, but the header has 5"),
        (HEADER + '"' + "".join(ROWS), "line 2: a quote is opened and not closed"),
        (
            CLEAN.replace("5\n", "5 ppb\n").replace("0\n", "0 ppb\n"),
            "line 2: '34.125 ppb' in 'o3' is not a number",
        ),
        (HEADER + ROWS[0] + ROWS[1][3:] * 2, "line 3: a value with no station"),
        ("station,lat,lon\nA,45,9\n", "no column of times.*--stations"),
        (b"CDF\x01\0\0\0\0", "a NetCDF file, not a table"),
        (b"\xd0\xcf\x11\xe0\0\0", "old or password-protected Excel"),
        ("<!DOCTYPE html>\n<p>404, sorry</p>\n", "a web page"),
        ("hello\n", "no table was found; it starts with 'hello'"),
        *[
            (empty, "no rows.*empty or still being written")
            for empty in ("", "\n", "\0" * 99, HEADER, HEADER[:14])
        ],
        (HEADER + "A,2024-07-01,1,1,-999\n", r"no usable value of o3 \(1 sentinel\)"),
    ],
)
def test_unusable_files_are_named(read, content, message):
    with pytest.raises(InputError, match=rf"obs.csv.*{message}"):
        read(content)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path, message in ((tmp_path / "absent.csv", "can't be read"), (tmp_path, "a folder. Name its files")):
        with pytest.raises(InputError, match=f"{path.name}: {message}"):
            read_observations([path])


@pytest.mark.parametrize("content", ["", HEADER, HEADER + "A,2024-07-01,1,1,NA\n"])
def test_a_forecast_may_go_ahead_with_nothing(read, content):
    found = read(content, variable="o3", allow_empty=True)
    assert (found.variable, found.values.shape) == ("o3", (0, len(found.stations)))


def test_an_empty_file_among_others_is_named(read, caplog):
    assert cells(read(CLEAN, "")) == EXPECTED
    assert "obs1.csv: no rows in it" in caplog.text


@pytest.mark.parametrize("name", PACKED)
def test_packed_files_that_are_cut_off_are_named(read, name):
    for length in (12, len(PACKED[name]) // 2, len(PACKED[name]) - 3):
        with pytest.raises(InputError, match=r"obs.csv: damaged, cut off or still being written"):
            read(PACKED[name][:length])


@pytest.mark.parametrize("method", ["ZIP_DEFLATED", "ZIP_BZIP2", "ZIP_LZMA", "ZIP_ZSTANDARD"])
def test_a_zip_is_read_and_its_damage_named_whatever_its_compression(read, method):
    whole = zipped(getattr(zipfile, method), a=CLEAN)
    assert cells(read(whole)) == EXPECTED
    with pytest.raises(InputError, match=r"obs.csv: damaged"):
        read(whole[:35] + b"\xff" * 20 + whole[55:])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("station,time,o3", "S10,2024-07-01T{hour}:00,{hour}.75"),
        ("station,time,o3", "S10,2024-07-01T{hour}:00,{hour}"),
        ("station,time,o3", "S10,2024-07-01T{hour}:00,0.0{hour}"),
        ("station,time,o3", "S10,2024-07-01T{hour}:00,{hour}.5e-01"),
        ("station,time,o3", 'S10,2024-07-01T{hour}:00,"{hour}"'),
        ("station,o3,time", "S10,{hour}.75,2024-07-01T{hour}:00+02:00"),
        ("time,o3,station", "2024-07-01T{hour}:00,{hour}.75,S10"),
        ("time,o3,station", "2024-07-01T{hour}:00,{hour}.75,1010"),
        ("time,o3,unit", "2024-07-01T{hour}:00,{hour}.75,ug/m3"),
        ("time,o3,status", "2024-07-01T{hour}:00,{hour}.75,valid"),
    ],
)
@pytest.mark.parametrize("padding", ["", "\0\0\0"])
def test_a_line_cut_anywhere_is_left_out_and_named(read, caplog, header, row, padding):
    *rows, last = (row.format(hour=hour) for hour in range(11, 15))
    before = "\n".join([header, *rows, ""])
    expected = cells(read(before))
    for length in range(1, len(last)):
        caplog.clear()
        assert cells(read(before + last[:length] + padding)) == expected
        assert "obs.csv, line 5: the file ends in mid-line" in caplog.text
    assert len(cells(read(before + last))) == 4


def test_a_short_row_has_blanks_and_one_long_row_is_named(read, caplog):
    found = read(CLEAN + "007,2024-07-13T03:00\nCa,fé,2024-07-13T02:00,45.75,-3.5,7\n")
    assert (cells(found), dropped(found)) == (EXPECTED, {"missing": 1})
    assert "line 6: 6 cells" in caplog.text


@pytest.mark.parametrize(
    ("module", "limit", "content", "message"),
    [
        (records, "MAX_ROWS", CLEAN, "over 2 measurements"),
        (axis, "MAX_VALUES", CLEAN, "2 steps at 2 stations are over the limit"),
        (delimited, "MAX_UNPACKED_BYTES", PACKED["gzip"], "over the limit.*unpacked"),
        (sources, "MAX_UNPACKED_BYTES", PACKED["zip"], "over the limit.*unpacked"),
        (sources, "MAX_WORKBOOK_BYTES", PACKED["xlsx"], "over the limit.*unpacked"),
    ],
    ids=["rows", "values", "gzip", "zip", "xlsx"],
)
def test_limits(read, monkeypatch, module, limit, content, message):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_endless_line_is_refused(read):
    with pytest.raises(InputError, match="line 5: over 4 MB long"):
        read(gzip.compress(CLEAN.encode() + b"1" * 5_000_000, 1))


def test_text_and_parquet_are_read_without_pandas(write):
    paths = [str(write(CLEAN)), str(write(PACKED["parquet"], "obs.parquet"))]
    script = (
        "import sys, pathlib; from downscale.readers.observations import read_observations\n"
        "print(read_observations([*map(pathlib.Path, sys.argv[1:])]).values.shape, 'pandas' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, *paths], text=True).strip() == "(2, 2) False"
    )


@pytest.mark.parametrize("tail", [b"", b"A,2024-07-31T00:0"])
def test_a_late_fault_is_found_on_its_line_whatever_the_blocks(read, monkeypatch, caplog, tail):
    rows = [f"A,2024-07-{1 + at // 24:02}T{at % 24:02}:00,{at}.5\n".encode() for at in range(200)]
    rows[60], rows[150] = b"A,2024-07-03T12:00\n", b"A,2024-07-07T06:00,br\xfcken\n"
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 300)
    assert len(cells(read(b"station,time,o3\n" + b"".join(rows) + tail))) == 198
    assert "line 152: 'brüken' in 'o3' is not a number" in caplog.text
    assert ("line 202: the file ends in mid-line" in caplog.text) == bool(tail)
