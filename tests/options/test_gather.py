from contextlib import suppress
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from downscale.errors import DownscaleError, InputError, OptionError
from downscale.options import DECLARED, gather


def configured(tmp_path, text, command="run", encoding="utf-8", **given):
    path = tmp_path / "job" / "config.toml"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding, errors="replace"))
    return gather(command, {"config": path, **given})


def test_the_command_line_wins_and_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "job").mkdir()
    for name in "b.nc", "a.nc":
        (tmp_path / "job" / name).touch()
    options = configured(
        tmp_path, 'grid = "*.nc"\nout = "out"\nmethod = "pcr"\nsplit = 2024-07-01', method=["pls"]
    )
    assert options.grid == (tmp_path / "job/a.nc", tmp_path / "job/b.nc")
    assert (options.out, options.method, options.split) == (tmp_path / "job/out", ("pls",), None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_as_editors_save_it(tmp_path, encoding):
    text = '# Zürich\r\nObs_Units = "µg/m³"\r\nUNTIL = 2024-07-01T02:00:00+02:00\r\n'
    text += 'runs = false\r\nonly = [7, "008"]\r\n'
    options = configured(tmp_path, text, encoding=encoding)
    assert (options.obs_units, options.until, options.runs) == ("µg/m³", datetime(2024, 7, 1), False)
    assert options.only == ("7", "008")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('methd = "pcr"', "unknown key 'methd'. Did you mean 'method'"),
        ("method = pcr", "not valid TOML.*line 1"),
        ("radius = 12,5", "decimal point"),
        ('until = "01/02/2024"', "until is '01/02/2024': expected a time with the year first"),
        ("obs-delay = 3", "duration with its unit"),
        ('[run]\nmethod = "pcr"', "top level"),
        ('obs-delay = "1h"\nobs_delay = "2h"', "set twice"),
        ("out = 3", "expected a path"),
        ('grid = "*.nc"', "no file matches"),
    ],
)
def test_a_bad_config_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        configured(tmp_path, text)
    assert str(tmp_path) in str(caught.value)


@pytest.mark.parametrize(
    "text",
    ["2024-07-01T06:00Z", "2024-07-01 06:00", "2024/7/1 06:00 UTC", "2024070106", "2024-07-01T01:00-05:00"],
)
def test_spellings_of_a_time(text):
    assert gather("run", {"issued": text}).issued == datetime(2024, 7, 1, 6)


@pytest.mark.parametrize("text", ["36h", "1.5d", "1d12h", "36 Hours", "2160min", timedelta(hours=36)])
def test_spellings_of_a_duration(text):
    assert gather("run", {"obs_delay": text}).obs_delay == timedelta(hours=36)


def test_zero_is_kept():
    options = gather("run", {"day_offset": 0, "obs_delay": 0, "reference_temperature": "0"})
    assert (options.day_offset, options.obs_delay, options.reference_temperature) == (0, timedelta(0), 0)


def test_an_unknown_keyword_suggests_the_nearest():
    with pytest.raises(OptionError, match=r"no option 'metod'. Did you mean 'method'"):
        gather("fit", {"metod": "pcr"})


WORDS = st.text("0123456789.-+e:/TZ dhm@=,_²٣", max_size=24) | st.text(max_size=12).filter(
    lambda t: "*" not in t
)
TOML = st.one_of(
    WORDS.map(lambda word: f"'{word}'"),
    WORDS,
    st.floats().map(str),
    st.integers().map(str),
    st.sampled_from(
        ["true", "[]", "[[1]]", "{a=1}", "[{a=1}]", "0001-01-01T00:00:00+10:00", "07:00:00", "''"]
    ),
)


@settings(max_examples=400)
@given(key=st.sampled_from(list(DECLARED)), value=TOML, command=st.sampled_from(["run", "evaluate", "pca"]))
def test_no_config_crashes(tmp_path_factory, key, value, command):
    with suppress(DownscaleError):
        options = configured(tmp_path_factory.getbasetemp(), f"{key} = {value}", command)
        assert isinstance(getattr(options, key), tuple) or not DECLARED[key].repeats
