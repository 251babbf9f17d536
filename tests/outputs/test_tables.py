import csv
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from downscale.data.arrays import HOUR
from downscale.data.flags import Flag
from downscale.outputs import csv_file, tables
from downscale.outputs.columns import plain
from tests.outputs.examples import START, make_daily, make_forecast, make_replay


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def write(table):
        csv_file.write_csv(table, path)
        return path

    return write


def lines(path):
    return path.read_bytes().decode().split("\n")[:-1]


def test_forecast_rows_go_by_station_then_time_and_skip_gaps(written):
    forecast = make_forecast(steps=2)
    forecast.value[0, 1] = forecast.raw[1, 0] = np.nan
    forecast.flags[1, 1] = Flag.HINDCAST | Flag.POOLED
    assert lines(written(tables.forecast_table(forecast))) == [
        "station,variable,issued,time,lead_hours,forecast,lower,upper,raw,units,flag",
        "007,o3,2024-07-01T00:00:00Z,2024-07-01T00:00:00Z,0,10.5,8.5,13.5,21,ppb,",
        "007,o3,2024-07-01T00:00:00Z,2024-07-01T01:00:00Z,1,11.5,9.5,14.5,,ppb,",
        "NA,o3,2024-07-01T00:00:00Z,2024-07-01T01:00:00Z,1,21.5,19.5,24.5,43,ppb,hindcast;pooled",
    ]


def test_overlapping_runs_are_sorted_by_time_and_leads_may_be_fractions():
    issued = START - np.array([90, 90, 0]) * np.timedelta64(60, "s")
    forecast = make_forecast(["A"], issued=issued, time=START + np.array([0, 1, 0]) * HOUR)
    frame = plain(tables.forecast_table(forecast)).to_pandas()
    assert frame.lead_hours.tolist() == [1.5, 0, 2.5]
    assert frame.forecast.tolist() == [10.5, 12.5, 11.5]
    assert frame.time[0] == pd.Timestamp("2024-07-01", tz="UTC")


def test_daily_forecast_records_its_rule_clock_and_threshold(written):
    text = lines(written(tables.forecast_table(make_daily())))
    assert text[0] == (
        "station,variable,issued,date,rule,forecast,lower,upper,raw,probability,units,flag,day_offset,threshold"
    )
    assert text[4] == "NA,o3,2024-07-01T00:00:00Z,2024-07-02,mda8-us,21.5,19.5,24.5,43,0.25,ppb,,5.5,70"


def test_daily_forecast_without_a_threshold_keeps_its_columns(written):
    daily = replace(make_daily(), threshold=None, probability=None)
    assert lines(written(tables.forecast_table(daily)))[1].endswith(",21,,ppb,,-5,")


def test_a_forecast_of_nothing_is_a_header(written):
    assert len(lines(written(tables.forecast_table(make_forecast(steps=0))))) == 1


def test_predictions_read_back_across_many_pieces(written, monkeypatch):
    monkeypatch.setattr(csv_file, "_PIECE_ROWS", 50)
    replay = make_replay(days=3, errors={"pfc:components=1,size=1": 2.0, "raw": 5.0}, threshold=70.0)
    replay.observed[5, 1] = np.nan
    replay.forecasts["raw"] = replace(replay.forecasts["raw"], probability=None)
    frame = pd.read_csv(written(tables.predictions_table(replay)))
    assert ",".join(frame) == (
        "method,station,issued,time,lead_hours,forecast,lower,upper,observed,probability,flag"
    )
    for method, forecast in replay.forecasts.items():
        rows = frame[frame.method == method]
        np.testing.assert_allclose(rows.forecast, forecast.value.T.ravel(), rtol=6e-7)
        np.testing.assert_allclose(rows.observed, replay.observed.T.ravel(), rtol=6e-7)
        assert rows.station.tolist() == np.repeat(["A", "B", "C"], 72).tolist()
        assert rows.lead_hours.tolist() == list(range(24)) * 9
        assert rows.probability.isna().all() == (method == "raw")
    assert len(plain(tables.predictions_table(replay)).to_pandas()) == len(frame)


def test_each_method_keeps_its_own_rows_when_another_has_gaps(written):
    replay = make_replay(days=2, errors={"linear": 1.0, "pcr": 2.0, "pls": 3.0, "raw": 5.0})
    replay.forecasts["pcr"].value[3, 0] = replay.forecasts["pls"].value[30, 2] = np.nan
    together = lines(written(tables.predictions_table(replay)))
    apart = [
        lines(written(tables.predictions_table(replace(replay, forecasts={method: forecast}))))[1:]
        for method, forecast in replay.forecasts.items()
    ]
    assert [len(rows) for rows in apart] == [144, 143, 143, 144]
    assert together[1:] == [row for rows in apart for row in rows]


@pytest.mark.parametrize("rows", [500, 30_000])
def test_forecasts_of_any_size_get_seven_digits(written, rows):
    random = np.random.default_rng(0)
    values = 10 ** random.uniform(-9, 6, rows) * random.choice([1, 1, 1, -1], rows)
    values[:300] = [round(value, index % 7) for index, value in enumerate(10 ** random.uniform(0, 4, 300))]
    edges = [0, 1, 10, 1000, 9999, 1e4, 9.9999996, 9999.9996, 0.99999996, 100.0001, 1200.5, np.nan]
    edges += [0.001, 0.0012, 0.01234567, 0.099999996, 0.5, 0.7000001]
    values[: len(edges)] = edges
    table = tables.column_table({"first": values, "last": values}).replace_schema_metadata(csv_file.ROUNDED)
    first, last = zip(*(line.split(",") for line in lines(written(table))[1:]), strict=True)
    assert first == last
    assert ",".join(first[:12]) == "0,1,10,1000,9999,10000,10,10000,1,100.0001,1200.5,"
    assert ",".join(first[12 : len(edges)]) == "0.001,0.0012,0.01234567,0.1,0.5,0.7000001"
    shown, wanted = (np.array(column[len(edges) :], float) for column in (first, values))
    last_digit = 10 ** (np.floor(np.log10(np.abs(wanted))) - 6)
    single_precision = np.where((wanted >= 1) & (wanted < 1e4), 1e-12, 1.3e-7) * np.abs(wanted)
    assert (np.abs(shown - wanted) <= last_digit / 2 + single_precision).all()
    assert not [cell for cell in first if "." in cell and "e" not in cell and cell[-1] in ".0"]


def test_coefficients_keep_every_digit(written):
    table = tables.coefficients_table(
        ["A", "B"], ["intercept", "x"], np.array([[1 / 3, np.nan], [-2.0, 0.1]])
    )
    assert lines(written(table)) == [
        "station,term,estimate",
        "A,intercept,0.3333333333333333",
        "B,intercept,-2",
        "B,x,0.1",
    ]


def test_pairs_need_both_values(written):
    observed, model = np.array([[1.0, np.nan], [2, 3]]), np.array([[np.nan, 5], [6, 7]], np.float32)
    table = tables.pairs_table(
        ["A", "B"], START + np.arange(2) * HOUR, observed, model, "ppb", np.array([1.5, 2])
    )
    assert lines(written(table)) == [
        "station,time,observed,model,units,distance_km",
        "A,2024-07-01T01:00:00Z,2,6,ppb,1.5",
        "B,2024-07-01T01:00:00Z,3,7,ppb,2",
    ]


def test_columns_of_every_kind(written):
    columns = {
        "name": np.array(["Zürich", None], object),
        "n": np.array([1, 2]),
        "kept": np.array([True, False]),
        "time": np.array([START, "NaT"], "datetime64[s]"),
        "score": np.array([0.1, np.nan]),
    }
    assert lines(written(tables.column_table(columns)))[1:] == [
        "Zürich,1,true,2024-07-01T00:00:00Z,0.1",
        ",2,false,,",
    ]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+x", "'+x"),
        ("@x", "'@x"),
        ("-x", "'-x"),
        ("-1+2", "'-1+2"),
        (" =1", "' =1"),
        ("a;=1", "a;'=1"),
        ("\t=1", "\t'=1"),
        ("=A(1,2)", '"\'=A(1,2)"'),
        *[(name, name) for name in ("007", "NA", "-12", "37-001-0002", "a=b", "<script>")],
    ],
)
def test_text_stays_text_in_a_spreadsheet(written, text, cell):
    table = tables.coefficients_table([text], ["x"], np.array([[-1.0]]))
    assert lines(written(table))[1] == f"{cell},x,-1"
    assert table["station"].to_pylist() == [text]


@given(st.lists(st.text('ab ,"\n\r;é'), min_size=1, max_size=5))
def test_any_text_reads_back(written, words):
    path = written(tables.column_table({"a": np.array(words, object), "b": np.arange(len(words))}))
    with path.open(newline="", encoding="utf-8") as file:
        assert [row["a"] for row in csv.DictReader(file)] == words


def test_writing_does_not_import_pandas(tmp_path, pytestconfig):
    script = """
import sys, pathlib, numpy as np
from downscale.outputs.tables import *
from downscale.outputs.csv_file import write_csv
from tests.outputs.examples import *
other = column_table({"a": np.array(["x"]), "b": np.array([True])})
for table in *map(forecast_table, [make_forecast(), make_daily()]), predictions_table(make_replay()), other:
    write_csv(table, pathlib.Path(sys.argv[1]))
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "x.csv"], check=True, cwd=pytestconfig.rootpath)
