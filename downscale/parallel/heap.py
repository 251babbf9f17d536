"""Memory for a short-lived process. The system hands it out a page at a time, on first touch, and slowly."""

import ctypes
import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from downscale.parallel.workers import Workers

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -2, -4, -8  # from glibc's malloc.h
_PAGE, _PIECE = 2**12, 2**25
_MOST_WARMED = 12 * _PIECE


def tune_memory() -> None:
    """Spare this process two costs: collecting few cycles, and faulting freed arrays in again."""
    gc.set_threshold(100_000)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # one heap for Arrow and NumPy
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in (
            (_M_ARENA_MAX, 1),
            (_M_MMAP_MAX, 0),
            (_M_TOP_PAD, 16 << 20),
            (_M_TRIM_THRESHOLD, 1 << 29),
        ):
            mallopt(option, value)


@contextmanager
def warming(size: int, workers: Workers) -> Iterator[None]:
    """While the block runs, have a spare core touch up to `size` bytes, which a tuned heap then keeps."""
    import numpy as np

    over = threading.Event()

    def touch() -> None:
        with suppress(MemoryError):  # the job itself may yet fit
            room = np.empty(min(size, _MOST_WARMED) // _PIECE * _PIECE, np.uint8)
            for piece in room.reshape(-1, _PIECE):
                if not over.is_set():
                    piece[::_PAGE] = 0

    touched = workers.meanwhile(touch)
    try:
        yield
    finally:
        over.set()
    touched()
