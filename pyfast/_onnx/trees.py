"""Trees: a tree ensemble finds the leaves, and a forest's quantiles come from a gather, a sum and a search."""

from collections.abc import Sequence

import numpy as np
from onnx import numpy_helper

from .._auto.learners.forest import Forest
from .._auto.learners.tree_sum import TreeSum
from .._base.native import Array, Floats, lib
from .._base.stored import narrowed
from .._data.table import Targets, Values
from .._encoding.schema import UNKNOWN
from .._forecasts.mixture import Mixture
from .._trees.filled import Ensemble, Filled, Sharded, Tree
from .._trees.leaves import Leaves
from .._trees.partition import Partition
from .pieces import Forecast, lines_of, reach_of
from .tensor import Value, first_reaching

_AT_MOST, _MEMBER = 0, 6  # a node's modes
_MISSING, _NO_CODE = UNKNOWN - 1, UNKNOWN - 2
_SHIFT = 4  # on the codes, since onnxruntime tests small positive ones by a bit mask
_MOST_COUNTED = 4096  # values, that are quicker to count in a table than to sort
_WHOLE = 2.0**60  # the probability 1, where sums must be exact


def _ensemble(x: Value, partitions: Sequence[Partition], weights: Sequence[Floats], is_summed: bool) -> Value:
    """Return the weight of each row's leaf in each tree, or their sum. A split on a category reads a second copy of
    the features, in which a missing value is a code. A tree of one leaf gets a split to that leaf."""
    d = partitions[0].n_features
    columns: dict[str, list[Array]] = {name: [] for name in ("nodes", "ids", "leafs", "weights", "targets")}
    members, roots, n_splits, n_leaves = list[float](), [], 0, 0
    for tree, (partition, own) in enumerate(zip(partitions, weights, strict=True)):
        is_leaf = partition.is_leaf()
        splits = np.flatnonzero(~is_leaf) if len(is_leaf) > 1 else np.zeros(1, int)
        numbers = np.where(is_leaf, n_leaves + is_leaf.cumsum(), n_splits + (~is_leaf).cumsum()) - 1
        children = np.minimum(partition.nodes["child"][splits, None] + [0, 1], len(is_leaf) - 1)
        missing_right, unseen_right = partition.missing_right(), partition.unseen_right()
        for place in np.flatnonzero(partition.nodes["test"][splits] & lib.SW_CATEGORICAL).tolist():
            node = int(splits[place])
            codes = [
                *(partition.listed_codes(node) or []),
                *[_MISSING] * bool(missing_right[node] != unseen_right[node]),
            ]
            members += [*(code + _SHIFT for code in codes or [_NO_CODE]), np.nan]
            children[place] = children[place, :: 1 if unseen_right[node] else -1]
        found = (
            partition.nodes[splits],
            numbers[children],
            is_leaf[children],
            own[is_leaf],
            np.full(is_leaf.sum(), tree),
        )
        for column, part in zip(columns.values(), found, strict=True):
            column.append(part)
        roots.append(n_splits)
        n_splits, n_leaves = n_splits + len(splits), n_leaves + int(is_leaf.sum())
    nodes, ids, leafs, leaf_weights, targets = map(np.concatenate, columns.values())
    is_category = nodes["test"] & lib.SW_CATEGORICAL > 0
    if members:
        x = np.hstack([x, np.where(np.isnan(x), _MISSING, x) + _SHIFT])
    return x.graph.add(
        "TreeEnsemble",
        x,
        domain="ai.onnx.ml",
        n_targets=1 if is_summed else len(partitions),
        tree_roots=roots,
        nodes_modes=numpy_helper.from_array(np.where(is_category, _MEMBER, _AT_MOST).astype(np.uint8)),
        nodes_featureids=((nodes["test"] & lib.SW_FEATURE_MASK) + d * is_category).tolist(),
        nodes_splits=numpy_helper.from_array(np.where(is_category, 0, nodes["threshold"])),
        nodes_missing_value_tracks_true=((nodes["test"] & lib.SW_MISSING_RIGHT == 0) * 1).tolist(),
        nodes_truenodeids=ids[:, 0].tolist(),
        nodes_falsenodeids=ids[:, 1].tolist(),
        nodes_trueleafs=(leafs[:, 0] * 1).tolist(),
        nodes_falseleafs=(leafs[:, 1] * 1).tolist(),
        leaf_targetids=(targets * (not is_summed)).tolist(),
        leaf_weights=numpy_helper.from_array(leaf_weights),
        **({"membership_values": numpy_helper.from_array(np.array(members))} if members else {}),
    )


@lines_of(TreeSum)
def _tree_sum(trees: TreeSum, x: Value) -> Value:
    if not len(trees.node_ends):
        return x.graph.add("Expand", float(trees.base), x.shape[:1])
    parts = np.split(trees.nodes, trees.node_ends[:-1]), np.split(trees.categories, trees.category_ends[:-1])
    partitions = [Partition(*own, trees.n_features) for own in zip(*parts, strict=True)]
    return trees.base + _ensemble(x, partitions, np.split(trees.values, trees.node_ends[:-1]), is_summed=True)[:, 0]


def _leaves(x: Value, partitions: Sequence[Partition]) -> Value:
    """Return each row's leaf in each tree. The leaves of all the trees are numbered in one run."""
    firsts = np.cumsum([0, *(each.n_leaves for each in partitions)])
    numbers = [first + each.is_leaf().cumsum() - 1.0 for first, each in zip(firsts, partitions, strict=False)]
    return _ensemble(x, partitions, numbers, is_summed=False).astype(np.int64)


def averaged(x: Value, ensemble: Ensemble) -> Forecast:
    """Return the average of the trees' quantiles, which are looked up by leaf."""
    partitions = [tree.partition for tree in ensemble.trees]
    leaves = _leaves(x, partitions)

    def ppf(levels: Floats) -> Value:
        order = np.argsort(levels)
        nodes = (np.flatnonzero(each.is_leaf()).astype(np.uint32)[:, None] for each in partitions)
        table = np.vstack([own.ppf(levels[None, order]) for own in map(Mixture, ensemble.singles, nodes)])
        found = x.graph.tensor(table[:, order.argsort()])[leaves]
        return np.clip(found.sum(1) / len(partitions), -(-found).max(1), found.max(1))  # exact where the trees agree

    return Forecast(ppf)


def _contents(filled: Filled, partitions: Sequence[Partition]) -> tuple[Array, Array, Array]:
    """Return the leaf, the rank and the number of each distinct member of each leaf, by leaf."""
    keys, first, n = [], 0, len(filled.targets.y)
    for tree, partition in enumerate(partitions):
        spans, members = filled.contents(tree)
        starts, stops = (spans[end][np.flatnonzero(partition.is_leaf())].astype(np.int64) for end in ("start", "stop"))
        owners = np.arange(len(starts)).repeat(stops - starts)
        keys.append(
            (first + owners) * n + members[np.arange(len(owners)) + (stops - (stops - starts).cumsum())[owners]]
        )
        first += len(starts)
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    return distinct // n, distinct % n, counts


def mixed(x: Value, filled: Filled, partitions: Sequence[Partition], is_pooled: bool) -> Forecast:
    """Return the mixture of each row's leaves. The members of all the rows' leaves are laid end to end."""
    graph, y, w = x.graph, filled.targets.y, filled.targets.w
    owners, ranks, counts = _contents(filled, partitions)
    sizes, weights = np.bincount(owners), np.bincount(owners, counts * (1 if w is None else w[ranks]))
    says = weights / np.bincount(owners, counts) if is_pooled else np.ones(len(sizes))
    values, value_of = np.unique(y, return_inverse=True)

    leaves = _leaves(x, partitions)
    n_rows, say = x.shape[0], graph.tensor(says)[leaves]
    scales = (say / say.sum(1)[:, None] / graph.tensor(weights)[leaves]).ravel()
    lengths = graph.tensor(sizes)[leaves].ravel()
    starts, total = lengths.cumsum(exclusive=True), lengths.sum(0)
    part = (lengths * 0 + 1).added_at(starts, total).cumsum() - 1
    places = graph.add("Range", 0, total, 1) + (graph.tensor(sizes.cumsum() - sizes)[leaves].ravel() - starts)[part]
    rank, row = graph.tensor(narrowed(ranks))[places].astype(np.int64), part // len(partitions)
    mass = scales[part] * graph.tensor(narrowed(counts))[places]
    mass = mass if w is None else mass * graph.tensor(w)[rank]
    keys = row * len(values) + graph.tensor(value_of)[rank]

    if len(values) <= _MOST_COUNTED:
        cumulative = mass.added_at(keys, n_rows * len(values)).reshape(-1, len(values)).cumsum(1).ravel()
        first = graph.add("Range", 0, n_rows, 1)[:, None] * len(values)
        ordered, last, longest = None, first + len(values) - 1, len(values)
    else:  # one running sum serves all the rows. It is of whole numbers, and drops to 0 exactly after each
        ordered, order = keys.sorted(0)
        whole, first = (mass * _WHOLE).astype(np.int64)[order], starts.reshape(-1, len(partitions))[:, :1]
        last = first + lengths.reshape(-1, len(partitions)).sum(1)[:, None] - 1
        drops = whole.added_at(row, n_rows).added_at(last.ravel(), total)
        cumulative, longest = ((whole - drops).cumsum() + drops) / _WHOLE, len(partitions) * int(sizes.max())

    def ppf(levels: Floats) -> Value:
        found = first_reaching(cumulative, reach_of(levels), first, last, longest)
        return graph.tensor(values)[(found if ordered is None else ordered[found]) % len(values)]

    return Forecast(ppf)


@lines_of(Forest, parts=(Partition, Leaves, Values, Targets, Tree, Ensemble, Sharded))
def _forest(forest: Forest, x: Value) -> Forecast:
    return mixed(x, forest.leaves, forest.partitions, forest.leaves.values.w is not None)
