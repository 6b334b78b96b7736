"""Descriptions of the parameters that mean the same everywhere, and a decorator that adds them to docstrings."""

import inspect
import re
import textwrap
from typing import Any

from .stored import Public

SHARED = {
    # Data
    "X": "A table: a frame, an Arrow table, a two-dimensional array, a list of rows or of dicts, or a dict of lists.",
    "y": "One outcome for each row.",
    "sample_weight": "A frequency for each row, or None: 2 is a repeated row and 0 a dropped one.",
    "groups": "One category for each row.",
    "categorical_features": "Names, positions or a mask of further categorical columns. Text and category columns "
    "always are.",
    "forecast": "A `Forecast`, from ``predict_distribution`` or ``oob_distribution``.",
    "intervals": "Each row's lower and upper end, shape (n, 2).",
    "predicted": "Each row's quantiles, shape (n, levels).",
    "quantiles": "Levels from 0 to 1, in any order.",
    "confidence_level": "The probability that an interval should hold, strictly between 0 and 1.",
    "path": "The name of a model file.",
    # Growth
    "criterion": 'The loss: ``"crps"``, ``"pinball"`` or ``"squared_error"``. The weighted interval score is the '
    "pinball criterion at the median and the ends of the intervals.",
    "leave_one_out": "Score each row by the forecast made without it, which discourages small leaves.",
    "splitter": '``"best"``, or ``"random"`` for one random threshold per feature.',
    "algorithm": '``"auto"``; ``"portable"``, the same without AVX2; or ``"textbook"``, which uses min-max heaps and '
    "the binary Fenwick tree. All three grow the same trees.",
    "max_depth": "The most splits above a leaf, or None for no limit.",
    "min_samples_split": "The fewest rows in a node that splits: a count, or a share of the rows.",
    "min_samples_leaf": "The fewest rows in a leaf: a count, or a share of the rows.",
    "max_features": 'How many features a node draws: a count, a share, ``"sqrt"``, ``"log2"``, or None for all. '
    "If none of them improves the node, it draws more.",
    "max_leaf_nodes": "Grow best first, up to this many leaves.",
    "min_impurity_decrease": "The least gain of a split, per unit of total weight.",
    "ccp_alpha": "The cost of a leaf in pruning, per unit of total weight.",
    "n_estimators": "The number of trees.",
    "max_samples": "The rows drawn for each tree: a count, or a share, where 1.0 or None is as many as there are.",
    "bootstrap": "Draw with replacement. A row drawn twice then weighs double, which weakens `leave_one_out`.",
    "honest": "Choose each tree's splits from half of its rows, and fill its leaves from the other half.",
    "aggregation": '``"mixture"`` mixes the leaves\' distributions; ``"quantile_average"`` averages their quantiles.',
    "unit_column": "The name or position of the column that says which person, site or store a row belongs to. "
    "Forecasts are then for new units: every subsample and fold keeps a unit whole. The column is no feature, and "
    "may be absent in prediction.",
    "keep_rows": "Whether a file or a pickle may hold the record of single training rows. Without it, whatever reads "
    "those rows, such as ``oob_distribution``, works only on the model that was fitted. With it, a kernel centre may "
    "sit on the rows, which forecasts better. Saving never changes a forecast.",
    # Running
    "n_jobs": "Threads for fitting and prediction; -1 is every core. No result depends on it.",
    "random_state": "A seed or a NumPy generator for the random draws; None takes a fresh seed.",
    "verbose": "Show progress.",
    "ax": "The Axes to draw on; by default those of a new figure.",
    # Allocation
    "probability": "Each region's share of the rows, p. They sum to 1.",
    "difficulty": "The constant C of each region, or one for all.",
    "exponent": "The rate α of each region, or one for all.",
    "budget": "The number of leaves in all.",
    "integer": "Whether leaves are whole.",
    "min_leaves": "The fewest leaves of each region; by default 1 for whole leaves, else 0.",
    "max_leaves": "The most leaves of each region; by default no limit.",
    # Selection
    "loss_bound": "The largest loss C that one row can have.",
    "n_candidates": "The number of candidates, M.",
    "delta": "The probability δ with which a bound may fail.",
    "epsilon": "The deviation ε of a mean validation loss from its expectation.",
    "penalties": "One non-negative penalty for each candidate, fixed beforehand; by default none.",
}

_HEADING = "Parameters\n----------\n"
_SECTION = re.compile(r"^(?=\w+\n-{3,}\n)", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+)\n((?:    .*\n?)+)", re.MULTILINE)


def _completed(item: Any) -> str:
    """The docstring, with an entry for every parameter in the order of the signature."""
    text, *sections = _SECTION.split((inspect.getdoc(item) or "") + "\n")
    own = {name: entry for part in sections if part.startswith(_HEADING) for name, entry in _ENTRY.findall(part)}
    entries = [
        f"{name}\n{own.get(name) or textwrap.indent(textwrap.fill(SHARED[name], 100), '    ')}".rstrip()
        for name in inspect.signature(item).parameters
        if name in own or name in SHARED
    ]
    parameters = [_HEADING + "\n".join(entries)] if entries else []
    others = [part for part in sections if not part.startswith(_HEADING)]
    return "\n\n".join(part.strip() for part in [text, *parameters, *others])


def documented(item: Public) -> Public:
    """Add the shared descriptions to the docstring of a function, or to those of a class and its public methods."""
    item.__doc__ = _completed(item)
    for name, member in vars(item).items() if inspect.isclass(item) else ():
        if inspect.isfunction(member) and not name.startswith("_"):
            member.__doc__ = _completed(member)
    return item
