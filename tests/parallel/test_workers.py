import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from downscale.data.field import ArrayField
from downscale.errors import InputError, OptionError
from downscale.methods.pca import fit_pca, fitting, matrix
from downscale.parallel import SERIAL, ahead, available_cores, cores, open_workers


def thread_of(_):
    return threading.get_ident()


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_tasks_overlap_and_results_keep_their_order():
    second_done = threading.Event()

    def task(index):
        assert index or second_done.wait(30)
        second_done.set()
        return index

    with open_workers(2, None) as workers:
        assert list(workers.map(task, range(20))) == list(range(20))


def test_one_job_and_lone_tasks_start_no_thread():
    with open_workers(1, None) as workers:
        assert set(workers.map(thread_of, range(9))) == {threading.get_ident()}
    with open_workers(4, None) as workers:
        assert list(workers.map(thread_of, [0])) == [threading.get_ident()]


def test_nested_maps_stay_in_their_thread():
    with open_workers(2, None) as workers:
        alone = workers.map(lambda _: set(workers.map(thread_of, range(5))) == {thread_of(0)}, range(6))
        assert all(alone)
        assert pickle.loads(pickle.dumps(workers)) is SERIAL


def test_few_tasks_are_in_flight():
    source = iter(range(100))
    with open_workers(2, None) as workers:
        assert next(workers.map(abs, source)) == 0
    assert next(source) == 4


def test_the_first_failure_is_raised_and_the_rest_is_not_run():
    started = []

    def task(index):
        started.append(index)
        raise InputError(f"file {index} is empty")

    with pytest.raises(InputError, match="file 0 is empty"), open_workers(2, None) as workers:
        list(workers.map(task, range(100)))
    assert len(started) <= 3


def test_tasks_keep_the_callers_floating_point_settings():
    with open_workers(2, None) as workers, np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        list(workers.map(np.reciprocal, [0.0, 0.0]))


@pytest.mark.parametrize("jobs", [1, 2])
def test_only_the_outer_labelled_map_reports_progress(jobs):
    calls = []
    with open_workers(jobs, None, lambda *call: calls.append(call)) as workers:
        list(workers.map(lambda _: list(workers.map(abs, [1, 2], "inner")), "ab", "outer"))
        list(workers.map(abs, [1, 2]))
    assert calls == [("outer", 0, 2), ("outer", 1, 2), ("outer", 2, 2)]


def test_the_number_of_jobs_changes_no_digit(monkeypatch):
    monkeypatch.setattr(matrix, "_PART_VALUES", 9000)
    monkeypatch.setattr(fitting, "HELD_VALUES", 0)
    field = ArrayField(np.random.default_rng(0).normal(size=(200, 300)).astype(np.float32))
    scores = []
    for jobs in (1, 3):
        with open_workers(jobs, None) as workers:
            scores.append(fit_pca(field, components=5, workers=workers).scores)
    np.testing.assert_array_equal(*scores)


def test_loaded_libraries_are_limited_and_then_restored():
    import pyarrow

    with threadpool_limits(2, "blas"):
        before = dict(os.environ), blas_threads(), pyarrow.cpu_count()
        with open_workers(3, None):
            assert blas_threads() <= {1}
            assert pyarrow.cpu_count() == 3
        assert (dict(os.environ), blas_threads(), pyarrow.cpu_count()) == before


def test_libraries_that_load_later_are_limited():
    script = """
from downscale.parallel import open_workers
with open_workers(3, None):
    import numpy, pyarrow, threadpoolctl
    print(pyarrow.cpu_count(), max([1] + [found["num_threads"] for found in threadpoolctl.threadpool_info()]))
"""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).split() == [b"3", b"1"]


def test_no_jobs_is_refused():
    with pytest.raises(OptionError, match="--jobs is 0"), open_workers(0, None):
        pass


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A machine of 64 cores whose control groups are the files in `tmp_path`."""
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(cores, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cores, "_CONTROL_GROUPS", tmp_path)
    for name in cores.BATCH_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize("name", cores.BATCH_VARIABLES)
def test_batch_systems_limit_the_cores(machine, monkeypatch, name):
    for text, expected in {"4": 4, "128": 64, "": 64, "0": 64, "2(x3)": 64}.items():
        monkeypatch.setenv(name, text)
        assert available_cores() == expected


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/jobs/7", {"jobs/cpu.max": "250000 100000", "jobs/7/cpu.max": "max 100000"}, 3),
        ("3:memory:/a\n2:cpu:/a", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_control_groups_limit_the_cores(machine, membership, files, expected):
    for name, text in {"membership": membership, **files}.items():
        (machine / name).parent.mkdir(parents=True, exist_ok=True)
        (machine / name).write_text(text + "\n")
    assert available_cores() == expected


def test_work_goes_on_meanwhile():
    meeting = threading.Barrier(2, timeout=30)
    with open_workers(2) as workers:
        result = workers.meanwhile(meeting.wait)
        assert {meeting.wait(), result()} == {0, 1}


@pytest.mark.parametrize("jobs", [1, 2])
def test_work_done_meanwhile_runs_once_and_its_error_comes_back(jobs):
    calls = []
    with open_workers(jobs) as workers:
        result = workers.meanwhile(lambda: calls.append(1) or list(workers.map(abs, [-1, -2, -3])))
        assert (result(), result(), calls) == ([1, 2, 3], [1, 2, 3], [1])
        with pytest.raises(ZeroDivisionError):
            workers.meanwhile(lambda: 1 / 0)()


def test_ahead_keeps_the_order_takes_few_items_and_leaves_no_thread():
    before, items = threading.active_count(), iter(range(100))
    results = ahead(abs, items, 2)
    assert [next(results), next(results)] == [0, 1]
    results.close()
    assert next(items) < 10
    assert threading.active_count() == before
    assert list(ahead(thread_of, [0], 2)) == [threading.get_ident()]
