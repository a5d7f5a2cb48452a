"""Spreading work over the cores. The pieces never depend on the thread count, so neither do results."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get("NUMBA_NUM_THREADS", cores))


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on all cores, holding only a few results ahead of the reader."""
    threads = thread_count()
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_slices(function: Callable[[slice], R], count: int, size: int) -> list[R]:
    """Call a function on consecutive slices of a range, on all cores."""
    return list(in_threads(function, (slice(start, min(start + size, count)) for start in range(0, count, size))))
