"""Each case runs in a fresh interpreter, as the test runner's own threads would rule out forking."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PRELUDE = """
import os, threading, time
from downscale.parallel import open_workers
from tests.parallel.loopback import refuse
parent = os.getpid()
with open_workers(2, None) as workers:
    list(workers.map(abs, [1, 2]))
"""


def run(*lines):
    script = PRELUDE + "".join(f"    {line}\n" for line in lines)
    command = [sys.executable, "-W", "error", "-c", script]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=Path(__file__).parents[2])


def test_tasks_run_in_order_in_other_processes_and_threads_work_afterwards():
    done = run(
        "task = lambda n: (os.getpid() != parent) * sum(workers.map(abs, [n, -n], processes=True))",
        "print(*workers.map(task, range(9), processes=True), *workers.map(abs, [-1, -2]))",
    )
    assert (done.stdout, done.stderr) == ("0 2 4 6 8 10 12 14 16 1 2\n", "")


def test_a_program_with_its_own_threads_is_not_forked():
    done = run(
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
        "print(*workers.map(lambda _: os.getpid() == parent, range(2), processes=True))",
    )
    assert done.stdout == "True True\n"


def test_warnings_and_errors_come_back():
    lines = run("list(workers.map(refuse, ['a.nc', 'b.nc'], processes=True))").stderr.splitlines()
    assert (lines[0], lines[-1]) == ("a.nc looks odd", "downscale.errors.InputError: a.nc is empty")


def test_a_killed_worker_is_named():
    done = run("list(workers.map(lambda _: os.kill(os.getpid(), 9), range(2), processes=True))")
    assert "A worker process was killed" in done.stderr.splitlines()[-1]


def test_workers_end_with_a_killed_command():
    """Survivors would keep the output open, and `run` would time out."""
    done = run("for _ in workers.map(time.sleep, [0, 100, 100], processes=True): os.kill(parent, 9)")
    assert done.returncode == -9


def test_a_short_result_after_a_long_one_comes_back_whole():
    done = run(
        "sizes = [3_000_000, 5, 0, 70_000] * 3 + [1, 2_000_000]",
        "print([len(each) for each in workers.map(bytes, sizes, processes=True)] == sizes)",
    )
    assert (done.stdout, done.stderr) == ("True\n", "")


@pytest.mark.parametrize(
    "hindrance",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))",
        "import tempfile; tempfile.tempdir = os.devnull",
    ],
)
def test_results_arrive_without_room_for_temporary_files(hindrance):
    done = run(hindrance, "print(*map(len, workers.map(bytes, [50_000, 5, 60_000] * 2, processes=True)))")
    assert (done.stdout.split(), done.stderr) == (["50000", "5", "60000"] * 2, "")
