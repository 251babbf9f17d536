import socket
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from downscale.errors import DownscaleError, InputError
from downscale.parallel import cluster as cluster_module
from downscale.parallel import open_workers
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
    with pytest.raises(DownscaleError, match=r"downscale\[cluster\]"), open_workers(1, "unused"):
        pass
