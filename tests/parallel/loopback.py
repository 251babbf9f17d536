"""A real Dask scheduler and worker processes on loopback, and tasks for them."""

import json
import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from downscale.errors import InputError


class Cluster:
    """Its processes work in `folder`, not in the tests' directory."""

    def __init__(self, folder):
        self.folder, self.workers = folder, []
        details = folder / "scheduler.json"
        options = ["--port=0", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={details}"]
        self.scheduler = self._start("dask_scheduler", *options)
        deadline = time.monotonic() + 90
        while not (details.exists() and details.read_text().rstrip().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.05)
        self.address = json.loads(details.read_text())["address"]

    def _start(self, program, *options):
        command = [sys.executable, "-m", f"distributed.cli.{program}", "--host=127.0.0.1", "--no-dashboard"]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen([*command, *options], cwd=self.folder, env=environment, stderr=log)

    def keep_workers(self, count):
        from distributed import Client

        self.workers = [worker for worker in self.workers if worker.poll() is None]
        options = ["--nthreads=1", "--no-nanny", "--dashboard-address=127.0.0.1:0", "--local-directory=."]
        while len(self.workers) < count:
            self.workers.append(self._start("dask_worker", self.address, *options))
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(count, timeout=90)

    def tasks_done(self):
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self.workers, self.scheduler]:
            process.kill()
            process.wait()


def meet(folder, _):
    """Wait until two processes have come here."""
    (folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    return os.getpid()


def sum_but_die_once(marker, table, row):
    if row == 5 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return table[row].sum()


def refuse(name):
    logging.getLogger("downscale.readers").warning("%s looks odd", name)
    raise InputError(f"{name} is empty")


class CountsItsJourneys:
    sent = 0

    def __call__(self, item):
        return item

    def __reduce__(self):
        CountsItsJourneys.sent += 1
        return CountsItsJourneys, ()
