"""Where parallel work runs: on this machine's threads, or on a Dask cluster.

Work is cut up the same way and BLAS has one thread wherever it runs, so the place changes no result.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from downscale.errors import OptionError
from downscale.parallel.cores import available_cores, limited_libraries
from downscale.parallel.workers import SERIAL, Later, Progress, ThreadWorkers, Workers, ahead, evenly

__all__ = ["SERIAL", "Later", "Progress", "Workers", "ahead", "available_cores", "evenly", "open_workers"]


@contextmanager
def open_workers(
    jobs: int | None = None, scheduler: str | None = None, progress: Progress | None = None
) -> Iterator[Workers]:
    """Yield workers on `jobs` cores here (default: those this job was given), or on a Dask `scheduler`.

    Each labelled map of a list calls `progress(label, done, total)`, from 0 on, in the calling thread.
    """
    if jobs is not None and jobs < 1:
        raise OptionError(f"--jobs is {jobs}, but must be at least 1.")
    jobs = jobs or available_cores()
    with ExitStack() as stack:
        stack.enter_context(limited_libraries(jobs))
        workers = Workers(progress) if jobs == 1 else stack.enter_context(ThreadWorkers(jobs, progress))
        if scheduler:
            from downscale.parallel.cluster import connect

            workers = stack.enter_context(connect(scheduler, workers))
        yield workers
