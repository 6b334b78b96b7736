"""Where work runs: on threads or on a Dask cluster, with a progress bar, and so that Ctrl-C stops it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Self, TypeVar

import numpy as np
from joblib import cpu_count
from joblib.parallel import get_active_backend
from tqdm.auto import tqdm

from . import checks
from .native import Array

T = TypeVar("T")
R = TypeVar("R")
Job = TypeVar("Job")

MAX_THREADS = 256  # each has scratch memory of its own, so a mistyped n_jobs must not be obeyed


def new_flag() -> Array:
    return np.zeros(1, np.intc)


class Shipped:
    """Data that travels to Dask workers. Its arrays arrive as views of a network buffer, at any alignment."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            self.__dict__[name] = (
                np.require(value, None, ("F" if value.flags.fnc else "C", "A"))
                if isinstance(value, np.ndarray)
                else value
            )


def _run_remotely(item: T, job: Job, task: Callable[[Job, T, Array], R]) -> R:
    return task(job, item, new_flag())


def _is_dask_task() -> bool:
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


class Workers:
    """The threads of one call. The calling thread only waits, so that it can take a signal and raise `cancel`."""

    def __init__(self, n_jobs: int | None = None, verbose: bool = False) -> None:
        backend, configured = get_active_backend(prefer="threads")
        self._client = getattr(backend, "client", None)
        if self._client is not None and _is_dask_task():
            # A task that waits for other tasks holds the very slot that they need. The outer level is spread already.
            self._client = configured = None
        count = checks.whole("n_jobs", (configured or 1) if n_jobs is None else n_jobs, -MAX_THREADS)
        if count == 0:
            raise ValueError("n_jobs must not be 0: use None or 1 for one thread, or -1 for every core")
        self.threads = min(MAX_THREADS, count if count > 0 else max(1, cpu_count() + 1 + count))
        self.cancel = new_flag()
        self._verbose = bool(verbose) if isinstance(verbose, int) else checks.flag("verbose", verbose)
        self._pool: ThreadPoolExecutor | None = None
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.cancel[0] = 1
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)
        if self._bar is not None:
            self._bar.close()

    def stage(self, description: str, total: int | None, counted: str) -> None:
        """Start the progress bar again for a new part of the work."""
        if self._bar is not None:
            self._bar.close()
        if self._verbose:
            self._bar = tqdm(desc=description, total=total, unit=counted)

    def advance(self, amount: int = 1) -> None:
        if self._bar is not None:
            self._bar.update(amount)

    def map(self, task: Callable[[T], R], items: Sequence[T], *, brief: bool = False) -> Iterator[R]:
        """Results in order. `brief` tasks may run on the calling thread, which cannot take a signal inside C."""
        if brief and (self.threads == 1 or len(items) == 1):
            return map(task, items)
        self._pool = self._pool or ThreadPoolExecutor(self.threads)
        context = copy_context()  # so that a task's findings join the caller's
        return self._pool.map(lambda item: context.copy().run(task, item), items)

    def call(self, task: Callable[..., R], *arguments: Any) -> R:
        """One long task, off the calling thread."""
        return next(self.map(lambda given: task(*given), [arguments]))

    def distribute(
        self,
        task: Callable[[Job, T, Array], Any],
        job: Job,
        items: Sequence[T],
        finish: Callable[[Any], R],
        *,
        brief: bool = False,
    ) -> Iterator[R]:
        """finish(task(job, item, cancel)) for each item, in order. Under Dask, tasks run there and `finish` here."""
        if self._client is None:
            yield from self.map(lambda item: finish(task(job, item, self.cancel)), items, brief=brief)
            return
        # An adaptive cluster starts a worker only for a task, and data cannot be sent until there is one.
        (awake := self._client.submit(int, pure=False)).result()
        # Every worker holds a copy, so the loss of one costs only the trees that it was growing.
        [shared] = self._client.scatter([job], broadcast=True, hash=False)
        futures = self._client.map(_run_remotely, items, job=shared, task=task, pure=False)
        try:
            for future in futures:
                yield finish(future.result())
        finally:
            self._client.cancel([awake, shared, *futures])
