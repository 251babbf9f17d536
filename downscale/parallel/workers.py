"""An ordered map, run in turn, on threads or on processes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar, copy_context
from functools import cache, cached_property, partial
from itertools import chain, islice
from operator import call, getitem
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

type Progress = Callable[[str, int, int], None]

_inside_task = ContextVar("inside_task", default=False)


class Later[R]:
    """A result that is worked out, or waited for, when this is first called. A pickle holds the result."""

    def __init__(self, function: Callable[[], R]) -> None:
        self._result = cache(function)

    def __call__(self) -> R:
        return self._result()

    def __reduce__(self) -> tuple[Any, ...]:
        return Later, (partial(getitem, [self()], 0),)


class Workers:
    """Maps a picklable function over files, batches of stations or windows, keeping the order.

    This base class runs tasks in turn. So does any map inside a task, and any `Workers` sent to one.
    """

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress

    @property
    def jobs(self) -> int:
        """How many tasks run at once."""
        return 1

    @property
    def local(self) -> Workers:
        """Workers that share this process's memory, for tasks that cost less than sending their arrays."""
        return self

    def map[T, R](
        self, function: Callable[[T], R], items: Iterable[T], label: str = "", *, processes: bool = False
    ) -> Iterator[R]:
        """Yield `function(item)` for each item. Tasks run only a few ahead of the results that are taken.

        `processes` is for tasks that hold the interpreter or the NetCDF library most of the time. Their
        items and results are then pickled, where this machine can fork safely.
        """
        lone = isinstance(items, Sized) and len(items) <= 1
        if lone or _inside_task.get():  # a lone task keeps the workers free for its own maps
            return map(function, items)
        results = self._run_apart(function, items) if processes else self._run(function, items)
        if self.progress and label and isinstance(items, Sized):
            return _reported(results, self.progress, label, len(items))
        return results

    def meanwhile[R](self, function: Callable[[], R]) -> Later[R]:
        """Start `function` on this machine, beside the caller's own work. Return what waits for its result.

        Without a thread to spare, it runs when the result is first asked for.
        """
        return Later(function if _inside_task.get() else self.local._start(function))

    def _start[R](self, function: Callable[[], R]) -> Callable[[], R]:
        return function

    def _run[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return (copy_context().run(_as_task, function, item) for item in items)

    def _run_apart[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return self._run(function, items)

    def __reduce__(self) -> tuple[Any, ...]:
        return _serial, ()


SERIAL = Workers()


class ThreadWorkers(Workers):
    """Threads, started when first needed. They suit numpy and pyarrow, which release the interpreter."""

    def __init__(self, jobs: int, progress: Progress | None) -> None:
        super().__init__(progress)
        self._jobs = jobs

    @property
    def jobs(self) -> int:
        return self._jobs

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(self.jobs, thread_name_prefix="downscale")

    def _start[R](self, function: Callable[[], R]) -> Callable[[], R]:
        return self._pool.submit(copy_context().run, lambda: _as_task(call, function)).result

    def _run[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        futures = (self._pool.submit(copy_context().run, _as_task, function, item) for item in items)
        return in_order(futures, self.jobs + 1, lambda future: future.result())

    def _run_apart[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        from downscale.parallel.forks import can_fork, forked

        if pool := vars(self).pop("_pool", None):
            pool.shutdown()
        if not can_fork(self.progress is not None):
            yield from self._run(function, items)
            return
        jobs = min(self.jobs, len(items)) if isinstance(items, Sized) else self.jobs
        yield from forked(partial(_as_task, function), items, jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_pool" in vars(self):
            self._pool.shutdown(cancel_futures=True)


def evenly(count: int, most: int) -> int:
    """A number of tasks near `count`, from 1 to `most`. It is even, lest the last task run alone."""
    return max(1, min(count + count % 2 * (count > 1), most))


def ahead[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map` on threads of its own, for a reader or writer that is given no workers. One item needs none."""
    items = iter(items)
    first = list(islice(items, 2))
    with ThreadWorkers(threads if len(first) > 1 else 1, None) as workers:
        stream = chain((first.pop(0) for _ in range(len(first))), items)
        yield from workers.map(function, stream) if workers.jobs > 1 else map(function, stream)


def in_order[R](futures: Iterator[Any], ahead: int, wait: Callable[[Any], R]) -> Iterator[R]:
    """Yield the results of lazily submitted `futures`, with `ahead` in flight. Cancel those left behind."""
    pending = deque(islice(futures, ahead))
    try:
        while pending:
            result = wait(pending[0])
            pending.popleft()
            pending.extend(islice(futures, 1))
            yield result
            del result
    finally:
        for future in pending:
            future.cancel()


def _serial() -> Workers:
    return SERIAL


def _as_task[T, R](function: Callable[[T], R], item: T) -> R:
    _inside_task.set(True)
    return function(item)


def _reported[R](results: Iterator[R], progress: Progress, label: str, total: int) -> Iterator[R]:
    progress(label, 0, total)
    for done, result in enumerate(results, 1):
        progress(label, done, total)
        yield result
