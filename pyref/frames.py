"""Reading a user's table as the fit did, from what its ``to_dict()`` says of the columns. Any library's frame will do,
since only lists of its cells are taken."""

import re
from collections.abc import Hashable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from .table import Cell, category_key, is_missing

BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"}
"""How programs write a missing value among numbers or dates."""


def as_list(values: Any) -> list[Any]:
    """NumPy's times become Python's, in microseconds."""
    if getattr(getattr(values, "dtype", None), "kind", "") in ("M", "m") and not hasattr(values, "index"):
        values = values.astype(f"{values.dtype.kind}8[us]")
    method = next((name for name in ("to_pylist", "to_list", "tolist") if hasattr(values, name)), None)
    return list(getattr(values, method)() if method else values)


def columns_of(X: Any, names: Sequence[str] | None, width: int) -> list[list[Cell]]:
    """Return the columns in the order of the fit: by name if both have names, and else by position."""
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        X = {name: [row[name] for row in X] for name in X[0]}
    given = X if isinstance(X, Mapping) else getattr(X, "column_names", getattr(X, "columns", None))
    if given is not None and names is not None:
        found = {str(name): name for name in given}
        if found.keys() != set(names):
            lacking, extra = sorted(set(names) - found.keys()), sorted(found.keys() - set(names))
            raise ValueError(f"the columns of X differ from those in fitting; missing: {lacking}; not seen: {extra}")
        return [as_list(X[found[name]]) for name in names[:width]]
    rows = as_list(X) if given is None else [*zip(*(as_list(X[name]) for name in given), strict=True)]
    if any(len(row) != width for row in rows):
        raise ValueError(f"each row of X needs {width} values")
    return [[row[k] for row in rows] for k in range(width)]


def as_vector(values: Any) -> list[Any]:
    """Return the values of a vector, or of a table with one column."""
    return columns_of(values, None, 1)[0] if len(getattr(values, "shape", ())) == 2 else as_list(values)


def plain(cell: Cell) -> Cell:
    """Return None for a missing value, and seconds for a date or a duration. A date with no zone counts as UTC."""
    if type(cell).__name__ == "NAType" or is_missing(cell):
        return None
    if type(cell).__name__ == "Interval":
        return re.sub(r"\.0\b", "", str(cell))  # its whole ends are written as integers
    if isinstance(cell, Decimal):
        return float(cell)
    if isinstance(cell, date) and not isinstance(cell, datetime):
        cell = datetime.combine(cell, time())
    if isinstance(cell, datetime):
        cell = (cell if cell.tzinfo else cell.replace(tzinfo=UTC)) - datetime(1970, 1, 1, tzinfo=UTC)
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def as_number(cell: Cell, kind: str) -> float | None:
    """Text is an ISO date or a decimal. Among codes, any other text is no number."""
    if not isinstance(cell, str):
        return None if cell is None else float(cell)
    text = cell.strip().replace("−", "-")
    if text.lower() in BLANKS:
        return None
    if "date" in kind:
        return float(plain(datetime.fromisoformat(text if len(text) > len("2000-01") else f"{text}-01")))
    return float(text)


def as_feature(cell: Cell, kind: str, categories: Sequence[Cell] | None, order: Sequence[Cell] | None) -> Cell:
    """Return a cell as the trees read it. An ordered category is its place. If the fit kept no category by name,
    since hardly any had two rows, they all count as one."""
    if cell is None or kind == "no values":
        return None
    if order:
        return order.index(cell if cell in order else str(cell))
    if categories is None:
        return as_number(cell, kind)
    return 0 if list(categories) == [None] else cell if isinstance(cell, str | int | float) else str(cell)


class Read(NamedTuple):
    """The rows of features, each feature's name and categories, and each row's unit if there are units. `differences`
    say how the table plainly is not that of the fit."""

    X: list[list[Cell]]
    names: list[str]
    categories: list[Sequence[Cell] | None]
    units: list[Hashable] | None
    differences: list[str]

    @classmethod
    def of(cls, fitted: Mapping[str, Any], X: Any) -> "Read":
        sources = fitted.get("column") or range(len(fitted["labels"]))
        columns = [[*map(plain, own)] for own in columns_of(X, fitted["feature_names"], max(sources) + 1)]
        names = [f"column {name!r}" for name in fitted["feature_names"] or sources]
        n, unit = len(columns[0]), fitted.get("unit_column")
        if fitted.get("n_rows") not in (None, n):
            return cls([], names, [], None, [f"X has {n:,} rows, but had {fitted['n_rows']:,} in fitting"])
        features, categories, differences = [], [], []
        for k, source in enumerate(sources):
            kept, order, kind = (fitted[key][k] if fitted.get(key) else None for key in ("labels", "levels", "kinds"))
            is_code = sources.count(source) > 1 and k != source
            cells = [None if is_code and str(cell).strip().lower() in BLANKS else cell for cell in columns[source]]
            try:
                cells = [0] * n if source == unit else [as_feature(cell, kind or "", kept, order) for cell in cells]
            except (ValueError, TypeError) as error:
                differences.append(f"{names[k]} holds what it did not in fitting: {error}")
                continue
            # A tree has None for each category that only one row had. The table says which, since they are sorted.
            seen = sorted({cell for cell in cells if cell is not None}, key=category_key)
            if kept is not None and (
                len(seen) != len(kept) or any(a not in (None, b) for a, b in zip(kept, seen, strict=True))
            ):
                new = [cell for cell in seen if cell not in kept][:3] if None not in kept else []
                differences.append(f"{names[k]} has other categories than in fitting" + f", such as {new}" * bool(new))
            if fitted.get("n_missing") and (count := cells.count(None)) != (before := fitted["n_missing"][k]):
                differences.append(f"{names[k]} has {count:,} missing values, but had {before:,} in fitting")
            features.append(cells)
            categories.append(kept and seen)
        units = None if unit is None else columns[unit]
        return cls([*map(list, zip(*features, strict=True))], names, categories, units, differences)
