"""Hold numerical libraries to one thread inside a task; Dask supplies the parallelism."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _pools(n_modules: int) -> tuple[ThreadpoolController, ThreadpoolController]:
    """Finding the libraries is slow, so it is repeated only after new imports."""
    found = ThreadpoolController()
    return found.select(user_api="blas"), found.select(user_api="openmp")


class _Limit:
    """BLAS's limit is the whole process's, so only the last task to leave may lift it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            blas, openmp = _pools(len(sys.modules))
            if not self._holders:
                self._restore.enter_context(blas.limit(limits=1))
            self._holders += 1
        try:
            with openmp.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


one_thread = _Limit()
