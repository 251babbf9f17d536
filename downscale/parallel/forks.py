"""A pool of forked processes for one map. They inherit its function and arrays, and import nothing anew."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from downscale.errors import DownscaleError
from downscale.parallel.remote import Reply, answer, keep_logs

_task: Callable[[Any], Reply]


def can_fork(showing_progress: bool) -> bool:
    """Whether no other thread may hold a lock that a task needs. A progress display's thread holds none."""
    others = [thread for thread in threading.enumerate() if thread is not threading.current_thread()]
    alone = all(showing_progress and thread.daemon for thread in others)
    return alone and sys.platform == "linux" and not multiprocessing.current_process().daemon


@contextmanager
def forked(function: Callable[[Any], Any], jobs: int) -> Iterator[Callable[[Any], Any]]:
    """Yield what submits an item. Its future gives a `Reply`."""
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _prepare, (function,))
    try:
        with warnings.catch_warnings():  # Python counts the idle threads of pyarrow and BLAS, which are safe
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            pool.submit(os.getpid)  # the first task forks them all
        yield lambda item: pool.submit(_run, item)
    except BrokenProcessPool:
        raise DownscaleError(
            "A worker process was killed, perhaps for lack of memory. Lower --jobs."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare(function: Callable[[Any], Any]) -> None:
    global _task
    _task = partial(answer, function)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    keep_logs()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(item: Any) -> Reply:
    return _task(item)
