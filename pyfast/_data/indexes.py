"""pandas pairs rows by their index, and this library by their position. Here the two are compared."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base.findings import note


def index_of(values: Any) -> Any:
    """The index of a pandas frame or Series, and None for anything else."""
    is_pandas = nw.dependencies.is_pandas_dataframe(values) or nw.dependencies.is_pandas_series(values)
    return values.index if is_pandas else None


def note_reordered(index: Any, owner: str, given: dict[str, Any]) -> None:
    """Of each argument, by name, that has the labels of `owner`'s index in another order."""
    for name, values in given.items() if index is not None else ():
        theirs = index_of(values)
        if theirs is None or len(theirs) != len(index) or index.equals(theirs):
            continue
        if index.nlevels == theirs.nlevels and index.isin(theirs).all() and theirs.isin(index).all():
            at = int(np.argmax(index != theirs))
            [expected] = index[at : at + 1].tolist()
            [found] = theirs[at : at + 1].tolist()
            note(
                f"{name} index",
                f"{name} has the index of {owner} in another order: position {at} is {expected!r} in {owner} and "
                f"{found!r} in {name}. Rows are paired by position; to pair them by index, select from {name} with "
                f".loc[{owner}.index].",
            )


def note_unaligned(**given: Any) -> None:
    """Of arguments that have a value for each row. The first that has an index sets the order."""
    for owner, values in given.items():
        if (index := index_of(values)) is not None:
            note_reordered(index, owner, given)
            return
