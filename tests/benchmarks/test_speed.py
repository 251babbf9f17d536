import json
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.speed import datasets, peers, truncation
from benchmarks.speed.measure import Bench, Timing, measure
from benchmarks.speed.table import Target, row
from downscale.simulate import Simulation


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench") / "tiny"
    folder.mkdir()
    datasets.one_file(folder, Simulation(630, (6, 7), 4))
    return folder


def test_a_job_is_measured_and_its_failure_kept():
    timing = measure([sys.executable, "-c", "data = b'x' * 60_000_000; print('done')"], 60)
    assert (timing.output, timing.failure) == ("done\n", "")
    assert timing.megabytes > 60
    assert measure([sys.executable, "-c", "exit('no such grid')"], 60).failure == "no such grid"
    assert (
        measure([sys.executable, "-c", "import time; time.sleep(60)"], 0.1).failure == "stopped after 0.1 s"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_the_memory_of_forked_workers_is_added_up():
    job = "import os, time; child = os.fork(); data = b'x' * 400_000_000; time.sleep(2); child and os.wait()"
    assert measure([sys.executable, "-c", job], 60).megabytes > 800


def test_a_peer_on_few_stations_is_scaled_labelled_and_cached(tiny, monkeypatch):
    bench = Bench(tiny.parent)
    monkeypatch.setattr(bench, "python", lambda *_: Timing(5, 5, 100, json.dumps({"loop": 2, "share": 0.25})))
    peer = bench.peer("pls", "tiny", 1)
    assert "| 11.0 s (scaled from 25.0% of the stations) | 100 MB | 5.5× |" in row(
        "", Timing(2, 2, 9), peer=peer
    )
    assert Bench(tiny.parent, cached_peers=True).peer("pls", "tiny", 1) == peer


def test_jobs_in_turn_alternate_and_give_their_medians(tmp_path):
    seconds = iter([30, 1, 10, 3, 20, 2])

    def job(once):
        assert once.repeats == 1
        return Timing(next(seconds), 0, 0)

    assert [timing.seconds for timing in Bench(tmp_path).in_turn(job, job)] == [20, 2]
    bench = Bench(tmp_path, repeats=1)
    assert bench.in_turn(lambda once: once.python("-c", "exit('no grid')"))[0].failure == "no grid"
    assert bench.failures == 1


def test_a_missed_target_and_a_failure_stand_out():
    text = row("job", Timing(2, 2, 90), Target(2, seconds=3, megabytes=50), Timing(3, 3, 9))
    assert text.endswith("| 2× **missed**, 3 s met, 50 MB **missed** |")
    assert (
        row("job", Timing(0.1, 0.1, 9, failure="no grid"), Target(seconds=1))
        == "| job | **failed**: no grid |"
    )


@pytest.mark.parametrize("name", ["pcr", "pls", "ridge", "lasso"])
def test_the_peers_recover_planted_coefficients(name):
    if name == "pls":
        pytest.importorskip("ikpls")
    rng = np.random.default_rng(0)
    x, weights = rng.normal(3, 1, (400, 32)), rng.normal(size=32)
    intercept, found = getattr(peers, name)(x, 7 + x @ weights + rng.normal(0, 0.01, 400))
    assert_allclose(found, weights, atol=0.05)
    assert intercept == pytest.approx(7, abs=0.5)


def test_the_peers_replay_scores_three_methods(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(peers, "WINDOWS", 2)
    grid, observed, cells = peers.read(tiny)
    peers.replay(grid, observed, cells, tmp_path)
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == 3 * 4 * 2 * 120
    assert pd.read_csv(tmp_path / "scores.csv")["rmse"].between(3, observed.std().max()).all()


@pytest.mark.parametrize("forecast_hours", [240, 590])
def test_the_exact_scores_of_the_truncation_check_are_exact(tiny, forecast_hours):
    grid = peers.read(tiny)[0]
    trained = len(grid) - forecast_hours
    anomalies = grid - grid[:trained].mean(axis=0, dtype=float)
    expected = anomalies @ np.linalg.svd(anomalies[:trained])[2][:30].T
    assert_allclose(np.abs(truncation.exact_scores(grid, trained)), np.abs(expected), atol=1e-6)
