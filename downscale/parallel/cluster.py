"""The same ordered map on a Dask cluster.

The scheduler sees only bytes and functions of the standard library, so it need not have this package. A
map's function is sent once, as the result of a task: unlike scattered data, that outlives a lost worker.
"""

import operator
import pickle
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from downscale.errors import DownscaleError
from downscale.parallel.remote import Reply, answer, keep_logs
from downscale.parallel.workers import Workers, in_order
from downscale.version import VERSION

CONNECT_SECONDS = 10
WORKER_SECONDS = 30
"""How long a scheduler may be without workers, at the start or midway."""


@contextmanager
def connect(address: str, local: Workers) -> Iterator[Workers]:
    """Yield the workers of the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise DownscaleError("--scheduler needs Dask: pip install distributed.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise DownscaleError(
            f"Can't reach a Dask scheduler at {address} ({error}). Check that it runs and that the "
            "address looks like tcp://host:8786, or leave out --scheduler."
        ) from None
    try:
        yield ClusterWorkers(client, address, local)
    finally:
        client.close()


class ClusterWorkers(Workers):
    def __init__(self, client: Any, address: str, local: Workers) -> None:
        super().__init__(local.progress)
        self._client, self._address, self._local = client, address, local
        self._check_installed()

    @property
    def local(self) -> Workers:
        return self._local

    @property
    def jobs(self) -> int:
        with self._explained():
            return self._threads()

    def _run[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        import cloudpickle

        ahead = 2 * self.jobs
        with self._explained():
            task = self._submit(pickle.loads, cloudpickle.dumps(partial(_run_task, function)))
        futures = (self._submit(operator.call, task, cloudpickle.dumps(item)) for item in items)
        yield from in_order(futures, ahead, lambda future: self._result(future).unpack())

    def _check_installed(self) -> None:
        from importlib.metadata import version

        try:
            found = self._result(self._submit(version, "downscale"))
        except ImportError:
            found = "not installed"
        if found != VERSION:
            raise DownscaleError(
                f"downscale is {VERSION} here but {found} on the workers of {self._address}. "
                "Start them from this environment."
            )

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._explained(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False)  # pure tasks are served from a cache

    def _result(self, future: Any) -> Any:
        with self._explained():
            while True:
                try:
                    return future.result(timeout=1)
                except TimeoutError:
                    if future.status == "error":
                        return future.result()
                    self._threads()

    def _threads(self) -> int:
        """The cluster's threads, once it has any."""
        deadline = time.monotonic() + WORKER_SECONDS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise DownscaleError(
                    f"The Dask scheduler at {self._address} has had no workers for {WORKER_SECONDS} s. "
                    f"Start some with 'dask worker {self._address}', or leave out --scheduler."
                )
            time.sleep(0.1)
        return threads

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the cluster's own failures into messages."""
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise DownscaleError(
                f"One task keeps killing the workers of {self._address}. Give each worker more memory."
            ) from None
        except Exception as error:
            from concurrent.futures import CancelledError

            from distributed.comm import CommClosedError

            if self._client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise DownscaleError(
                f"Lost the Dask scheduler at {self._address}. Restart it and run the command again."
            ) from None


@cache
def _prepare_worker() -> None:
    import numpy  # noqa: F401  (its BLAS must be loaded before it can be limited)
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")
    keep_logs()


def _run_task(function: Callable[[Any], Any], item: bytes) -> Reply:
    _prepare_worker()
    return answer(function, pickle.loads(item))
