"""How many cores this job was given, and keeping compiled libraries within them."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

BATCH_VARIABLES = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",  # PBS Pro
    "PBS_NUM_PPN",  # Torque
    "NSLOTS",  # Grid Engine
    "LSB_DJOB_NUMPROC",  # LSF
)

_BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_MEMBERSHIP, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def available_cores() -> int:
    """The least of what the CPU affinity, the control groups' quotas and the batch system allow."""
    machine = os.process_cpu_count() or 1
    given = (os.environ.get(name, "").strip() for name in BATCH_VARIABLES)
    return min([machine, *_quotas(), *(int(text) for text in given if text.isdecimal() and int(text))])


def _quotas() -> Iterator[int]:
    """The CPU quota, in whole cores, of each control group (version 1 or 2) that holds this process."""
    lines = []
    with suppress(OSError):
        lines = _MEMBERSHIP.read_text().splitlines()
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                text = " ".join((_CONTROL_GROUPS / controllers / folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield -(-quota // period)


@contextmanager
def limited_libraries(jobs: int) -> Iterator[None]:
    """Give BLAS one thread, as the workers are the parallelism, and pyarrow's readers `jobs`.

    Libraries that are loaded already are told directly. The others find it in the environment.
    """
    with ExitStack() as restore:
        for name, value in {**dict.fromkeys(_BLAS_VARIABLES, "1"), "OMP_NUM_THREADS": str(jobs)}.items():
            restore.callback(_set_variable, name, os.environ.get(name))
            _set_variable(name, value)
        if "numpy" in sys.modules:
            from threadpoolctl import threadpool_limits

            before = threadpool_limits(1, "blas").get_original_num_threads()["blas"]
            if before != 1:  # a new limit reaches scipy's BLAS too, should that be loaded meanwhile
                restore.callback(threadpool_limits, before, "blas")
        if arrow := sys.modules.get("pyarrow"):
            restore.callback(arrow.set_cpu_count, arrow.cpu_count())
            arrow.set_cpu_count(jobs)
        yield


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
