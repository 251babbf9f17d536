"""The commands in the docs and the examples in configs/ work as written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from downscale.cli.entry import cli
from tests.world import invoke, make_world, read

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ON_PATH = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def checkout(tmp_path):
    for name in "configs", "sample_data":
        shutil.copytree(ROOT / name, tmp_path / name)


def blocks(page, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S))


def run_commands(text):
    commands = re.findall(r"^[# ]*downscale ([a-z].*)", text, re.M)
    assert commands
    for command in commands:
        result = invoke(*shlex.split(command, comments=True))
        assert result.exit_code == 0, (command, result.stderr)


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_commands_of_the_docs(page):
    run_commands(blocks(ROOT / page, "sh"))


def test_examples_of_the_help():
    names = ["sample", "run", "fit", "predict", "evaluate", "pca", "pair", "inspect"]
    run_commands("\n".join(cli.commands[name].help.partition("Example")[2] for name in names))


def test_the_python_example():
    invoke("sample", "demo")
    names = {}
    exec(blocks(ROOT / "docs/python.md", "python"), names)
    assert names["result"].forecast_daily.probability.between(0, 1).all()
    assert abs(names["scores_again"] - names["patterns"].score).max() < 1e-6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", ["demo", "thesis", "station_weather"])
def test_configs(checkout, name):
    run_commands(Path(f"configs/{name}.toml").read_text(encoding="utf-8"))
    assert Path(f"out/{name}/report.html").exists()
    if name == "thesis":
        assert pd.read_csv("out/thesis/predictions.csv", usecols=["issued"]).issued.nunique() == 60


def test_the_slurm_script(checkout):
    subprocess.run(["bash", "configs/slurm.sh"], env=ON_PATH | {"SLURM_CPUS_PER_TASK": "1"}, check=True)
    assert len(read("out/demo/forecast.csv")) == 94 * 48


def test_the_cron_job_forecasts_silently_and_refuses_an_old_run(tmp_path):
    folder = tmp_path / "forecast"
    shutil.copytree(ROOT / "configs", folder)
    for name in "model", "obs":
        (folder / name).mkdir()
    world = make_world(14)
    newest = pd.Timestamp.now("UTC").tz_localize(None).floor("h")
    shift = newest - world.grid.time.to_index()[24 * 11]
    world.grid["time"], world.obs["time"] = world.grid.time + shift, world.obs.time + shift
    runs = world.write_runs(folder / "model", range(12))
    world.before(newest).to_csv(folder / "obs/stations.csv", index=False)
    line = (folder / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]

    def cron():
        return subprocess.run(
            ["sh", "-c", line], env=ON_PATH | {"HOME": str(tmp_path)}, capture_output=True, text=True
        )

    done = cron()
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert len(read(folder / "forecast.csv")) >= 4 * 70
    runs[-1].unlink()
    late = cron()
    assert late.returncode == 1 and "--max-age" in late.stderr
    assert len(read(folder / "forecast.csv")) >= 4 * 70
