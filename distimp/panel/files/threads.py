"""Read a few files or blocks ahead, which hides latency and bounds memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Done = TypeVar("Done")

_AT_ONCE = min(max(2, pa.cpu_count()), 8)  # more threads than cores only contend for the GIL


def in_threads(function: Callable[[Item], Done], items: Iterable[Item]) -> Iterator[Done]:
    """Like `map`. An executor's own `map` would take every item before giving any back."""
    items = iter(items)
    if len(first := list(islice(items, 2))) < 2:
        yield from map(function, first)
        return
    pending: deque[Future[Done]] = deque()
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for item in chain(first, items):
            pending.append(pool.submit(function, item))
            if len(pending) > _AT_ONCE:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
