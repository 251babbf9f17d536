import threading

import numpy as np
import pytest

from downscale.parallel import heap, open_workers


@pytest.fixture
def room(monkeypatch):
    """Stands in for the heap, in pieces of two pages, and shows which bytes were touched."""
    room = np.ones(8 * heap._PAGE, np.uint8)
    monkeypatch.setattr(heap, "_PIECE", 2 * heap._PAGE)
    monkeypatch.setattr(heap, "_MOST_WARMED", 6 * heap._PAGE)
    monkeypatch.setattr(np, "empty", lambda size, dtype: room[:size])
    return room


@pytest.mark.parametrize(("size", "pages"), [(0, 0), (1, 0), (5 * heap._PAGE, 4), (10**12, 6)])
def test_a_spare_core_touches_each_page_up_to_the_limit(room, size, pages):
    both_free = threading.Barrier(2)
    with open_workers(2) as workers, heap.warming(size, workers):
        list(workers.map(both_free.wait, [60, 60]))
    assert np.flatnonzero(room == 0).tolist() == [page * heap._PAGE for page in range(pages)]


def test_a_lone_core_touches_nothing(room):
    with open_workers(1) as workers, heap.warming(10**12, workers):
        pass
    assert room.all()


def test_memory_that_is_refused_does_not_stop_the_job(monkeypatch):
    monkeypatch.setattr(heap, "_MOST_WARMED", 2**60)
    with open_workers(2) as workers, heap.warming(2**60, workers):
        done = list(workers.map(abs, [-1, -2]))
    assert done == [1, 2]
