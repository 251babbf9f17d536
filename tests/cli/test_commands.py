import json
import os
import pty
import subprocess
import sys

import pytest
import xarray as xr

from downscale.cli.entry import cli
from tests.world import day, invoke, make_world, read, spawn

WORLD = make_world(14)
# These choose the processor's kernels, which round differently.
SAME_PROCESSOR = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return WORLD.write(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def job(files):
    return [files[0], "--obs", files[1], "--method", "pcr", "--until", day(12)]


def test_run_writes_its_files_and_leaves_others_alone(job, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = invoke("run", *job, "--out", tmp_path)
    assert result.exit_code == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        *("model.nc", "coefficients.csv", "diagnostics.csv", "forecast.csv", "forecast.nc", "report.html"),
        "notes.txt",
    }
    assert all(name in result.stdout for name in ("pcr", "raw", "persistence", "kalman"))
    forecast = read(tmp_path / "forecast.csv")
    assert ",".join(forecast) == "station,variable,issued,time,lead_hours,forecast,lower,upper,raw,units,flag"
    assert forecast.time[0] == forecast.issued[0] == "2024-06-13T00:00:00Z"
    assert ",".join(read(tmp_path / "diagnostics.csv")).startswith(
        "station,method,settings,n,distance_km,rmse_raw,rmse_cv,flag"
    )
    for name in "model.nc", "forecast.nc":
        attributes = xr.load_dataset(tmp_path / name).attrs
        assert "grid.nc" in attributes["input_files"] and attributes["method"] == "pcr"


def test_existing_output_is_refused_before_any_work(job, tmp_path):
    assert invoke("fit", *job, "--out", tmp_path).exit_code == 0
    refused = invoke("fit", "absent.nc", "--obs", "absent.csv", "--out", tmp_path)
    assert refused.exit_code == 1 and "--overwrite" in refused.stderr
    assert invoke("fit", *job, "--out", tmp_path, "--overwrite").exit_code == 0


def test_an_output_never_replaces_an_input(files):
    before = files[1].read_bytes()
    result = invoke("pair", files[0], "--obs", files[1], "--out", files[1], "--overwrite")
    assert result.exit_code == 1 and "would replace the input" in result.stderr
    assert files[1].read_bytes() == before


@pytest.mark.parametrize(
    ("extra", "status", "message"),
    [
        (["--obs", "absent.csv"], 1, "absent.csv"),
        (["--variable", "no2"], 1, "no2"),
        (["--method", "pls"], 2, "`evaluate` compares several"),
        (["--since", "yesterday"], 2, "--since is 'yesterday'"),
        (["--since", "2025-01-01"], 2, "is not before the end of training"),
        (["--until", "2024-06-05"], 2, "given twice"),
        (["--units", "furlongs"], 2, "not a concentration"),
        (["--lag", "90min"], 2, "whole hours"),
    ],
)
def test_a_failure_is_one_message_and_writes_nothing(job, tmp_path, extra, status, message):
    result = invoke("run", *job, *extra, "--out", tmp_path / "out")
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr and result.stderr.count("Error") == 1
    assert not (tmp_path / "out").exists()


def test_strict_turns_a_fallback_into_status_3(job, files, tmp_path):
    assert invoke("run", *job, "--strict", "--no-report", "--out", tmp_path / "a").exit_code == 0
    result = invoke("run", *job[:-2], "--strict", "--no-report", "--out", tmp_path / "b")
    assert result.exit_code == 3 and "hindcast" in result.stderr
    assert (tmp_path / "b/forecast.csv").exists()


def test_a_bare_environment_changes_nothing_and_quiet_prints_nothing(files, tmp_path):
    job = ["run", files[0], "--obs", files[1], "--until", day(12), "--daily", "mda8-eu", "-q"]
    assert invoke(*job, "--out", tmp_path / "usual").output == ""
    bare = SAME_PROCESSOR | {
        "LANG": "C",
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "TZ": "Pacific/Chatham",
    }
    done = spawn(*job, "--jobs", 1, "--out", tmp_path / "bare", env=bare, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    for name in "forecast.csv", "forecast_daily.csv":
        assert (tmp_path / "bare" / name).read_bytes() == (tmp_path / "usual" / name).read_bytes()


def test_progress_shows_on_a_terminal_only(job, tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "downscale", "fit", *map(str, job), "--out", tmp_path / "a"]
    terminal = SAME_PROCESSOR | {"TERM": "xterm"}
    subprocess.run(command, stderr=theirs, stdout=subprocess.PIPE, check=True, env=terminal)
    assert b"Working" in os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert "Working" not in invoke("fit", *job, "--out", tmp_path / "b").stderr


def loaded_by(*arguments):
    script = "import sys, atexit; atexit.register(lambda: print(*sys.modules))"
    script += "; from downscale.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_commands_load_only_what_they_need(files, tmp_path):
    heavy = {"pandas", "xarray", "scipy", "pyproj", "openpyxl", "distributed", "downscale.outputs.report"}
    assert "numpy" not in loaded_by("run", "--help")
    assert not heavy & loaded_by("fit", files[0], "--obs", files[1], "--out", tmp_path)
    predict = ["predict", files[0], "--obs", files[1], "--model", tmp_path / "model.nc", "--issued", day(13)]
    assert not heavy & loaded_by(*predict, "--out", tmp_path / "forecast.csv")


def test_inspect_tells_each_kind_of_file(job, files, tmp_path):
    invoke("fit", *job, "--out", tmp_path)
    grid, obs, model = json.loads(invoke("inspect", *files, tmp_path / "model.nc", "--json").stdout)
    assert [entry["kind"] for entry in (grid, obs, model)] == ["grid", "observations", "model"]
    assert (grid["start"], grid["end"]) == ("2024-06-01T00:00:00Z", "2024-06-14T23:00:00Z")
    assert (grid["steps"], grid["cells"], grid["variables"]) == (336, 12, ["o3", "temperature"])
    assert (obs["stations"], obs["variables"], model["stations"], model["steps"]) == (4, ["o3"], 4, 288)
    assert "o3 (ug m-3)" in invoke("inspect", files[0]).stdout


@pytest.mark.parametrize("command", cli.commands)
def test_every_help_has_an_example(command):
    assert f"downscale {command} " in invoke(command, "--help").stdout.partition("Example")[2]


def test_completion_offers_commands_and_options():
    assert "_DOWNSCALE_COMPLETE" in invoke("completion", "bash").stdout
    asked = {"_DOWNSCALE_COMPLETE": "bash_complete", "COMP_WORDS": "downscale run --obs-d", "COMP_CWORD": "2"}
    assert spawn(env=asked).stdout == "plain,--obs-delay\n"
