"""DataWarning, and gathering all that one call finds into a single warning."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import FrameType
from typing import Any, cast

from .stored import Public, public

_MOST_FINDINGS = 8  # so that a warning fits a screen

_found: ContextVar[dict[str, str] | None] = ContextVar("findings", default=None)


@public
class DataWarning(UserWarning):
    """The data are usable, but probably not as meant. The message names the column, an example and the remedy."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points at the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pyfast."):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, category, stacklevel=level)


def note(topic: str, message: str) -> None:
    """Add to the warning of the current call, which keeps the first message on each topic."""
    found = _found.get()
    if found is None:
        warn(message, DataWarning)
    else:
        found.setdefault(topic, message)


def withdraw(topic: str) -> None:
    """Take back any note of the current call on this topic."""
    (_found.get() or {}).pop(topic, None)


@contextmanager
def gathered() -> Iterator[dict[str, str]]:
    """Keep the notes of a block from the caller."""
    found: dict[str, str] = {}
    token = _found.set(found)
    try:
        yield found
    finally:
        _found.reset(token)


def warns_once(function: Public) -> Public:
    """The notes of one call, and of the calls inside it, become one DataWarning."""

    @wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        if _found.get() is not None:
            return function(*arguments, **options)
        # As `gathered` does, without a generator, whose cost would show in the forecast of one row.
        found: dict[str, str] = {}
        token = _found.set(found)
        try:
            result = function(*arguments, **options)
        finally:
            _found.reset(token)
        if messages := list(found.values()):
            if len(messages) > _MOST_FINDINGS:
                messages[_MOST_FINDINGS:] = [f"And {len(messages) - _MOST_FINDINGS:,} more like these."]
            warn("\n".join(messages), DataWarning)
        return result

    return cast(Public, wrapper)
