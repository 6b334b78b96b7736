"""Linear algebra on one thread, so that its bits do not depend on how many the library would take."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """The limit belongs to the process, so fits that overlap share it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._n_users = 0
        self._blas: Any = None
        self._limiter: Any = None

    def join(self) -> None:
        with self._lock:
            if not self._n_users:
                self._blas = ThreadpoolController().select(user_api="blas")
                self._limiter = self._blas.limit(limits=1)
                self._give_up_control()
            self._n_users += 1

    def leave(self) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._limiter.restore_original_limits()
                self._give_up_control()

    def _give_up_control(self) -> None:
        """From threadpoolctl 3.8, a thread that has set a limit is the only one that can change it, until that thread
        leaves a `with` block. The fit that ends last may be on another."""
        with self._blas.limit(limits=None):
            pass


_limit = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    _limit.join()
    try:
        yield
    finally:
        _limit.leave()
