"""Time whole jobs on simulated data, beside their peers, and print Markdown tables."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.speed.groups import GROUPS
from benchmarks.speed.measure import Bench
from downscale.parallel import available_cores


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=GROUPS, default=list(GROUPS), metavar="GROUP", help=", ".join(GROUPS))
    add("--data", type=Path, default=Path(tempfile.gettempdir(), "downscale-bench"), help="keeps the inputs")
    add("--repeats", type=int, default=Bench.repeats, help="runs of each short job; the median counts")
    add("--limit", type=float, default=Bench.limit, help="seconds after which a job is stopped")
    add("--cached-peers", action="store_true", help="reuse the peers' last timings")
    options = parser.parse_args()
    bench = Bench(options.data.resolve(), options.repeats, options.limit, options.cached_peers)
    machine = f"{available_cores()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}; load average {os.getloadavg()[0]:.1f} at the start.", flush=True)
    for name in options.only:
        print(f"\n### {name}\n\n{GROUPS[name].__doc__}\n", flush=True)
        for text in GROUPS[name](bench):
            print(text, flush=True)
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
