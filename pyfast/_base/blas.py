"""Linear algebra on one thread, so that its bits do not depend on how many the library would take."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import threadpool_limits

_lock, _limit, _users = Lock(), ExitStack(), list[None]()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit belongs to the process, so fits that overlap share it and the last one lifts it."""
    with _lock:
        if not _users:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _limit.close()
