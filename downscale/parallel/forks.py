"""A pool of forked processes for one map. They inherit its function and arrays, and import nothing anew."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

from downscale.errors import DownscaleError
from downscale.parallel.remote import Reply, answer, keep_logs
from downscale.parallel.workers import in_order

_task: Callable[[Any], Reply]
_trays: list[IO[bytes]]


def can_fork(showing_progress: bool) -> bool:
    """Whether no other thread may hold a lock that a task needs. A progress display's thread holds none."""
    others = [thread for thread in threading.enumerate() if thread is not threading.current_thread()]
    alone = all(showing_progress and thread.daemon for thread in others)
    return alone and sys.platform == "linux" and not multiprocessing.current_process().daemon


def forked(function: Callable[[Any], Any], items: Iterable[Any], jobs: int) -> Iterator[Any]:
    """Yield `function(item)` for each item.

    Results come back through nameless temporary files, one for each task in flight, as a pipe is slow.
    """
    in_flight = 2 * jobs
    with ExitStack() as stack:
        trays: list[IO[bytes]] = []
        with suppress(OSError):
            trays = [stack.enter_context(TemporaryFile(buffering=0)) for _ in range(in_flight)]
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _prepare, (function, trays))
        stack.callback(pool.shutdown, cancel_futures=True)
        try:
            with warnings.catch_warnings():
                # Python counts the idle threads of pyarrow and BLAS, which are safe.
                warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
                pool.submit(os.getpid)  # the first task forks them all
            futures = (pool.submit(_run, item, number % in_flight) for number, item in enumerate(items))
            yield from in_order(futures, in_flight, lambda future: _collect(future.result(), trays))
        except BrokenProcessPool:
            raise DownscaleError(
                "A worker process was killed, perhaps for lack of memory. Lower --jobs."
            ) from None


def _opened(tray: IO[bytes], mode: str) -> IO[bytes]:
    tray.seek(0)
    return open(tray.fileno(), mode, closefd=False)


def _collect(sent: int | Reply, trays: list[IO[bytes]]) -> Any:
    if isinstance(sent, Reply):
        return sent.unpack()
    with _opened(trays[sent], "rb") as file:
        return pickle.load(file).unpack()


def _prepare(function: Callable[[Any], Any], trays: list[IO[bytes]]) -> None:
    global _task, _trays
    _task, _trays = partial(answer, function), trays
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    keep_logs()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run(item: Any, tray: int) -> int | Reply:
    """Return the tray that holds the reply or, where there is no room for it, the reply itself."""
    reply = _task(item)
    if _trays:
        try:
            with _opened(_trays[tray], "wb") as file:
                pickle.dump(reply, file, pickle.HIGHEST_PROTOCOL)
            return tray
        except OSError:
            _trays[tray].truncate(0)
    return reply
