"""Run a job as a process of its own, and measure it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

REPEAT_BELOW_SECONDS = 10

_SAMPLE_SECONDS = 0.7
_REPOSITORY = Path(__file__).parents[2]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str = ""
    failure: str = ""
    """The last words of a job that failed."""
    share: float = 1.0
    """The part of the stations that a peer was timed on; `seconds` is scaled up to all."""


def _family_bytes(process: int) -> int:
    """On Linux, the memory of a process and its children together, if it has any."""
    family = [Path(f"/proc/{process}")]
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            family += [status.parent] * (f"\nPPid:\t{process}\n" in status.read_text())
    with suppress(OSError):
        reports = [(member / "smaps_rollup").read_text() for member in family if len(family) > 1]
        return 1024 * sum(int(size) for report in reports for size in re.findall(r"\bPss: +(\d+)", report))
    return 0


@contextmanager
def _watched(process: int) -> Iterator[list[int]]:
    """Yield a list that gains a sample of `_family_bytes` now and then."""
    totals: list[int] = []
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            totals.append(_family_bytes(process))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield totals
    finally:
        done.set()


def measure(command: list[str], limit: float) -> Timing:
    """Run `command` once, for at most `limit` seconds, free to use every core."""
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode, as the peers do
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment, cwd=_REPOSITORY)
        timer = threading.Timer(limit, process.kill)
        timer.start()
        try:
            with _watched(process.pid) as totals:
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - started
        finally:
            timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        last_words = [f"exit status {process.returncode}", *errors.read().strip().splitlines()][-1]
        failure = f"stopped after {limit:g} s" if seconds >= limit else last_words
        peak = max([usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), *totals]) / 1e6
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Timing(seconds, cpu_seconds, peak, output.read(), failure if process.returncode else "")


def _median(runs: Sequence[Timing]) -> Timing:
    """The middle run, unless one failed."""
    middle = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
    return next((run for run in runs if run.failure), middle)


@dataclass
class Bench:
    """Runs jobs on the data sets under `root`. In a job's words, `{out}` is an empty folder."""

    root: Path
    repeats: int = 3
    limit: float = 600
    cached_peers: bool = False
    failures: int = 0

    def data(self, name: str) -> Path:
        """A data set's folder. Another process makes it: a job's peak memory counts from its parent's."""
        if not (self.root / name).exists():
            print(f"Simulating {self.root / name}", file=sys.stderr)
            command = [sys.executable, "-m", "benchmarks.speed.datasets", str(self.root), name]
            subprocess.run(command, check=True, cwd=_REPOSITORY)
        return self.root / name

    def python(self, *words: object) -> Timing:
        """The median run of `python WORDS`. A long job runs once."""
        runs = [self._once(words)]
        while len(runs) < self.repeats and runs[0].seconds < REPEAT_BELOW_SECONDS and not runs[-1].failure:
            runs.append(self._once(words))
        self.failures += bool(runs[-1].failure)
        return _median(runs)

    def in_turn(self, *jobs: Callable[[Bench], Timing]) -> list[Timing]:
        """Each job's median run, however long. They take turns, so that a drift of the machine meets all."""
        once = replace(self, repeats=1, failures=0)
        rounds = [[job(once) for job in jobs] for _ in range(self.repeats)]
        self.failures += once.failures
        return [_median(runs) for runs in zip(*rounds, strict=True)]

    def downscale(self, *words: object) -> Timing:
        return self.python(shutil.which("downscale", path=Path(sys.executable).parent), *words)

    def peer(self, job: str, name: str, stations: int | None = None) -> Timing:
        """A peer on a data set. With `stations`, its loop covers only so many, and is scaled up."""
        cache = self.data(name) / f"peer_{job}.json"
        if self.cached_peers and cache.exists():
            return Timing(**json.loads(cache.read_text()))
        subset = [stations] if stations else []
        timing = self.python("-m", "benchmarks.speed.peers", job, self.data(name), "{out}", *subset)
        if not timing.failure:
            report = json.loads(timing.output)
            untimed = report["loop"] * (1 / report["share"] - 1)
            timing = replace(timing, seconds=timing.seconds + untimed, share=report["share"])
            cache.write_text(json.dumps(vars(timing)))
        return timing

    def _once(self, words: tuple[object, ...]) -> Timing:
        with tempfile.TemporaryDirectory(prefix="downscale-out-") as out:
            return measure([sys.executable, *(str(word).replace("{out}", out) for word in words)], self.limit)
