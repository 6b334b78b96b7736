"""C's working memory, handed on from tree to tree. The system would otherwise clear it again for each large one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from queue import Empty, SimpleQueue
from typing import Any

from .._base.native import ffi, lib, struct

_IDLE: ContextVar[SimpleQueue[Any] | None] = ContextVar("idle workspaces", default=None)


@contextmanager
def reused() -> Iterator[None]:
    """Within this, trees that grow on this machine share one workspace for each thread."""
    token = _IDLE.set(SimpleQueue())
    try:
        yield
    finally:
        _IDLE.reset(token)


@contextmanager
def borrowed() -> Iterator[Any]:
    """An sw_workspace for one growth; or NULL, outside `reused`."""
    idle = _IDLE.get()
    if idle is None:
        yield ffi.NULL
        return
    try:
        workspace = idle.get_nowait()
    except Empty:
        workspace = ffi.gc(struct("sw_workspace"), lib.sw_workspace_free)
    yield workspace
    idle.put(workspace)
