import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks.speed.datasets import daily_files
from downscale.errors import DownscaleError, InputError
from downscale.methods.pca import fit_pca, fitting, matrix
from downscale.options import gather
from downscale.parallel import cluster as cluster_module
from downscale.parallel import open_workers
from downscale.readers.grids import open_grids
from downscale.simulate import Simulation
from downscale.workflows.job import execute
from tests.parallel.loopback import Cluster, CountsItsJourneys, meet, refuse, sum_but_die_once

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    running.keep_workers(2)
    return running


@pytest.fixture
def workers(cluster):
    with open_workers(1, cluster.address) as workers:
        yield workers


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    daily_files(folder, Simulation(24 * 20, (6, 7), 8))
    return folder


def tables(folder):
    found = {path.name: path.read_text().splitlines() for path in folder.glob("*.csv")}
    assert found
    return found


def test_both_workers_take_tasks(cluster, workers, tmp_path):
    assert set(workers.map(partial(meet, tmp_path), range(8))) == {worker.pid for worker in cluster.workers}


def test_a_function_is_sent_once_and_items_arrive_as_they_are(workers):
    items = [(len, "abc"), [1, (2, 3)], {"key": None}, "text"] * 3
    assert list(workers.map(CountsItsJourneys(), items)) == items
    assert CountsItsJourneys.sent == 1


def test_a_changed_file_is_read_again(workers, tmp_path):
    path = tmp_path / "file"
    for text in ("old", "new"):
        path.write_text(text)
        assert list(workers.map(Path.read_text, [path, path])) == [text, text]


def test_errors_and_warnings_reach_the_user(workers, caplog):
    with pytest.raises(InputError, match=r"^a\.nc is empty$"):
        list(workers.map(refuse, ["a.nc", "b.nc"]))
    assert [record.message for record in caplog.records if "downscale" in record.name] == ["a.nc looks odd"]
    with pytest.raises(ValueError, match="invalid literal"):
        list(workers.map(int, ["1", "x"]))


def test_a_killed_worker_changes_no_result(cluster, workers, tmp_path):
    table = np.random.default_rng(0).normal(size=(20, 1000))
    sums = list(workers.map(partial(sum_but_die_once, tmp_path / "died", table), range(20)))
    assert sums == [row.sum() for row in table]
    assert sum(worker.poll() is None for worker in cluster.workers) == 1


def test_a_streamed_pca_is_the_same_on_the_cluster(cluster, data, monkeypatch):
    monkeypatch.setattr(matrix, "_PART_VALUES", 300)
    monkeypatch.setattr(fitting, "HELD_VALUES", 0)
    field = open_grids(data.glob("*.nc")).select("o3").field
    scores = []
    for address in (None, cluster.address):
        with open_workers(1, address) as workers:
            scores.append(fit_pca(field, rows=np.arange(40), components=3, workers=workers).scores)
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize(
    "words", ["fit", "fit --method pls", "evaluate --method pcr --window 14d --horizon 2d --no-report"]
)
def test_commands_write_the_same_files_on_the_cluster(cluster, data, tmp_path, words):
    """The inputs are named relative to a directory that is not the workers'."""
    program = Path(sys.executable).with_name("downscale")
    command = [program, *words.split(), "grid*.nc", "--obs", "obs.csv", "-q", "--out"]
    subprocess.run([*command, tmp_path / "here"], cwd=data, check=True)
    before = cluster.tasks_done()
    subprocess.run([*command, tmp_path / "there", "--scheduler", cluster.address], cwd=data, check=True)
    assert cluster.tasks_done() > before + 20
    assert tables(tmp_path / "there") == tables(tmp_path / "here")


def test_a_replay_outlives_a_worker(cluster, data, tmp_path):
    def kill_a_worker(label, done, _):
        if (label, done) == ("Replaying", 1):
            cluster.workers[0].kill()

    given = {"grid": data / "grid*.nc", "obs": data / "obs.csv", "method": ["pcr", "auto"], "no_report": True}
    given |= {"window": "10d", "horizon": "1d"}
    execute("evaluate", gather("evaluate", given | {"out": tmp_path / "here"}))
    given |= {"out": tmp_path / "there", "scheduler": cluster.address}
    execute("evaluate", gather("evaluate", given), kill_a_worker)
    assert cluster.workers[0].poll() is not None
    assert tables(tmp_path / "there") == tables(tmp_path / "here")


def test_another_version_on_the_workers_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(cluster_module, "VERSION", "0.0")
    with pytest.raises(DownscaleError, match=r"0\.0 here but .* workers"), open_workers(1, cluster.address):
        pass


def test_a_scheduler_without_workers_and_one_that_is_lost(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "WORKER_SECONDS", 0)
    with Cluster(tmp_path) as cluster:
        with pytest.raises(DownscaleError, match="no workers"), open_workers(1, cluster.address):
            pass
        cluster.keep_workers(1)
        monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 2)
        with (
            pytest.raises(DownscaleError, match="Lost the Dask"),
            open_workers(1, cluster.address) as workers,
        ):
            for _ in workers.map(abs, range(99)):
                cluster.scheduler.kill()


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"tpc://127.0.0.1:{port}", "127.0.0.1:port"):
            with pytest.raises(DownscaleError, match=r"^Can't reach .*\.$"), open_workers(1, address):
                pass


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(DownscaleError, match="pip install distributed"), open_workers(1, "unused"):
        pass
