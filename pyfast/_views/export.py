"""A fitted tree as plain data and as text."""

import datetime
import sys
from typing import Any

import numpy as np

from .._base.native import Floats, lib
from .._base.text import some_of
from .._encoding.schema import Categories, Schema
from .._input import columns
from .._input.categories import NANOSECONDS, Category, as_plain
from .._trees.filled import Tree
from .._trees.grow import Options

_MAX_INDENT = 30  # deeper nodes show their depth as a number, so that text grows linearly with the tree
_MAX_LABELS = 8  # that fit on a line


def _plain_labels(categories: Categories) -> list[Any] | None:
    """Dates and durations are given in seconds, as they are in a column of numbers."""

    def plain(category: Category | None) -> Any:
        if isinstance(category, tuple) and category[0] in ("date", "zoned date", "duration"):
            return category[1] / NANOSECONDS
        return as_plain(category)

    return None if categories is None else list(map(plain, categories))


def plain_options(options: Options) -> dict[str, Any]:
    fields = options._fields()
    return dict(fields.pop("loss")._fields() | fields | {"quantiles": list(options.loss.quantiles)})


def columns_as_lists(schema: Schema) -> dict[str, Any]:
    return {
        "feature_names": None if schema.names is None else [*map(schema.name, range(len(schema.kinds)))],
        "column": schema.column_of.tolist(),
        "kinds": list(schema.kinds),
        "labels": [_plain_labels(categories) for categories in schema.categories],
        "levels": [_plain_labels(levels) for levels in schema.levels],
        "unit_column": schema.unit,
        "n_rows": schema.history and schema.history.n_rows,
        "n_missing": schema.history and list(schema.history.n_missing),
    }


def nodes_as_lists(tree: Tree) -> dict[str, Any]:
    partition = tree.partition
    targets = tree.targets
    nodes = partition.nodes
    leaf = partition.is_leaf()
    features = partition.features().tolist()
    codes = [partition.listed_codes(node) for node in range(len(nodes))]
    ranks = [tree.ranks(node) if leaf[node] else np.empty(0, int) for node in range(len(nodes))]
    child = nodes["child"].astype(int)
    return {
        "left": np.where(leaf, -1, child).tolist(),
        "right": np.where(leaf, -1, child + 1).tolist(),
        "feature": np.where(leaf, -1, features).tolist(),
        "threshold": np.where(leaf | (nodes["test"] & lib.SW_CATEGORICAL > 0), 0.0, nodes["threshold"]).tolist(),
        "missing_right": partition.missing_right().tolist(),
        "unseen_right": partition.unseen_right().tolist(),
        "codes": [listed or [] for listed in codes],
        "mean": tree.means.tolist(),
        "rows": [targets.rows[members].tolist() for members in ranks],
        "values": [targets.y[members].tolist() for members in ranks],
        "weights": [[1.0] * len(members) if targets.w is None else targets.w[members].tolist() for members in ranks],
    }


def _threshold_text(threshold: float, kind: str, digits: int) -> str:
    if kind in (columns.DATE, columns.ZONED_DATE) and abs(threshold) < 6e10:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=threshold)
        return f"{moment} UTC" if kind == columns.ZONED_DATE else str(moment)
    return f"{threshold:.{digits}g}" + (" s" if kind == columns.DURATION else "")


def conditions(tree: Tree, node: int, schema: Schema, digits: int = 10) -> tuple[str, str]:
    """What holds for the rows that a split sends left, and for those it sends right."""
    threshold, _, test = tree.partition.nodes[node].item()
    feature = test & lib.SW_FEATURE_MASK
    missing_right = bool(test & lib.SW_MISSING_RIGHT)
    name = schema.name(feature)
    name = name if name.isprintable() else repr(name)
    codes = tree.partition.listed_codes(node)
    categories = schema.categories[feature]
    if codes is not None and categories is not None:
        kept = [as_plain(categories[code]) for code in codes if categories[code] is not None]
        lone = [f"{len(codes) - len(kept):,} seen once"] if len(kept) < len(codes) else []
        shown = ", ".join(([some_of(kept, _MAX_LABELS)] if kept else []) + lone)
        inside, outside = f"{name} in {{{shown}}}", f"{name} not in {{{shown}}}"
        is_apart = bool(test & lib.SW_UNSEEN_APART)
        if is_apart:
            inside, outside = (
                (f"{inside} or missing", outside) if codes else (f"{name} is missing", f"{name} is present")
            )
        return (inside, outside) if missing_right != is_apart else (outside, inside)
    if threshold == sys.float_info.max:
        return f"{name} is present", f"{name} is missing"
    levels = schema.levels[feature]
    value = (
        repr(as_plain(levels[int(threshold)])) if levels else _threshold_text(threshold, schema.kinds[feature], digits)
    )
    left, right = f"{name} <= {value}", f"{name} > {value}"
    return (left, f"{right} or missing") if missing_right else (f"{left} or missing", right)


def as_text(tree: Tree, quantiles: Floats, schema: Schema, max_depth: int | None) -> str:
    """One line per node; `quantiles` holds each leaf's 10%, 50% and 90% points."""
    lines = []
    pending = [(0, 0, "all rows")]
    while pending:
        node, depth, condition = pending.pop()
        child = int(tree.partition.nodes["child"][node])
        line = "|   " * min(depth, _MAX_INDENT) + (f"[depth {depth}] " if depth > _MAX_INDENT else "") + condition
        line += f": weight {tree.spans['weight'][node]:.6g}, mean {tree.means[node]:.6g}"
        if child == node:
            line += ", 10% {:.6g}, median {:.6g}, 90% {:.6g}".format(*quantiles[node]) + f" (leaf {node})"
        elif depth == max_depth:
            line += " ..."
        else:
            left, right = conditions(tree, node, schema)
            pending += [(child + 1, depth + 1, right), (child, depth + 1, left)]
        lines.append(line)
    return "\n".join(lines) + "\n"
