"""The queue of waiting rows, against a sort."""

import numpy as np
import pytest

from skonline._solver.storage import export, restore
from skonline._solver.waiting import WaitingBlocks, WaitingRows


def due_times(n_rows, seed):
    """Most rows wait for 20 ticks, some for much longer, and many are due at the same time."""
    random = np.random.default_rng(seed)
    late = random.integers(0, 300, n_rows) * (random.random(n_rows) < 0.1)
    return np.arange(n_rows) // 3 + 20.0 + late


@pytest.mark.parametrize("size", [1, 7, 200])
def test_rows_leave_by_due_time_then_by_arrival_and_never_early(size):
    due, queue, left = due_times(600, size), WaitingBlocks(np.take), []
    for start in range(0, 600, size):
        now = start // 3
        left += [row for piece in queue.release(now) for row in piece]
        assert sorted(left) == np.flatnonzero(due[:start] < now).tolist()
        queue.add(np.arange(600)[start : start + size], due[start : start + size])
        if start % 5 == 0:
            stored, queue = queue.waiting(), WaitingBlocks(np.take)
            for block, times in stored:
                queue.add(block, times)
    left += [row for piece in queue.release(np.inf) for row in piece]
    assert left == np.argsort(due, kind="stable").tolist()
    assert len(queue) == 0


def test_a_restored_queue_goes_on():
    due, queue = due_times(100, 0), WaitingRows()
    queue.add(np.arange(50), due[:50])
    queue = restore(WaitingRows, export(queue))
    queue.add(np.arange(50, 100), due[50:])
    assert queue.release(np.inf).tolist() == np.argsort(due, kind="stable").tolist()
