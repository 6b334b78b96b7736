"""Tables of text, for the estimators' summaries."""

from collections.abc import Iterable, Sequence
from typing import Any


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value) if str(value).isprintable() else repr(value)


def text_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """The first column is aligned left and the others right."""
    lines = [list(map(_cell, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines
    )


def some_of(values: Sequence[Any], most: int) -> str:
    """The first few values, and how many more there are."""
    shown = ", ".join(map(repr, values[:most]))
    return shown if len(values) <= most else f"{shown}, and {len(values) - most:,} more"


def short_number(value: float) -> str:
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}"
