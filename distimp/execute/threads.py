"""Hold numerical libraries to one thread inside a task; Dask supplies the parallelism."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController


@lru_cache(maxsize=1)
def _pools(n_modules: int) -> tuple[ThreadpoolController, ThreadpoolController]:
    """Finding the libraries is slow, so it is repeated only after new imports."""
    found = ThreadpoolController()
    return found.select(user_api="blas"), found.select(user_api="openmp")


@contextmanager
def _from_any_thread(blas: ThreadpoolController) -> Iterator[None]:
    """Newer threadpoolctl ignores every thread but the one that first set OpenBLAS's limit."""

    def free() -> None:
        for library in blas.lib_controllers:
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread(force=True)

    free()
    yield
    free()


class _Limit:
    """BLAS's limit is the whole process's, so only the last task to leave may lift it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore: Callable[[], None] = lambda: None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            blas, openmp = _pools(len(sys.modules))
            if not self._holders:
                with _from_any_thread(blas):
                    self._restore = blas.limit(limits=1).restore_original_limits
            self._holders += 1
        try:
            with openmp.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    with _from_any_thread(blas):
                        self._restore()


one_thread = _Limit()
