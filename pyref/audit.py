"""Checking a fitted tree or forest, node by node, in exact arithmetic.

Floating point may pick any split whose score is nearly the best, so growing the tree again would prove nothing.
The audit instead asks of each node whether what was done there was allowed, with a little slack for rounding.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from math import inf, isclose
from typing import Any, cast

from . import prune, rng
from .categories import Ordering, orderings
from .counts import spelled_out
from .forest import GROWTH_STREAM, FilledTree, draw_member, winsorised
from .frames import Read, as_vector
from .grow import grow, may_split
from .losses import Loss
from .ranks import Number, mean
from .split import TOLERANCE, Offer, Options, Search
from .table import Cell, Split, Table
from .tree import Node, Tree, n_leaves, path, splits

SLACK = 4 * TOLERANCE
"""Of the node's loss: a tolerance each for the threshold, the order of categories, the feature, and rounding."""

MOST_ROWS_NAMED = 3


@dataclass(frozen=True)
class Report:
    """What an audit found wrong, a sentence each."""

    problems: list[str]

    @property
    def ok(self) -> bool:
        """True only if each split was admissible and best, each stop justified and each leaf right."""
        return not self.problems


def read_options(fitted: Mapping[str, Any]) -> Options:
    given = fitted["options"]
    names = [name for name in Options.__dataclass_fields__ if name != "loss"]
    return Options(
        Loss(given["criterion"], given["quantiles"], given["leave_one_out"]), **{name: given[name] for name in names}
    )


def read_tree(fitted: Mapping[str, Any]) -> Tree:
    """The nodes of an estimator's ``to_dict()``."""
    tree = []
    for index, (feature, left) in enumerate(zip(fitted["feature"], fitted["left"], strict=True)):
        if left < 0:
            tree.append(Node())
            continue
        if not (index < left and fitted["right"][index] == left + 1 and feature >= 0):
            raise ValueError(f"node {index} has impossible children or feature")
        categories = fitted["labels"][feature]
        listed = None if categories is None else frozenset(categories[code] for code in fitted["codes"][index])
        missing_right = fitted["missing_right"][index]
        unseen_right = listed is not None and fitted.get("unseen_right", fitted["missing_right"])[index]
        split = Split(feature, missing_right, fitted["threshold"][index], listed, unseen_right)
        tree.append(Node(split, left, fitted["gain"][index] if "gain" in fitted else 0))
    if [tree[index].left for index in splits(tree)] != list(range(1, len(tree), 2)) or len(tree) % 2 == 0:
        raise ValueError("the nodes do not form one tree")
    return tree


def _label_offers(
    search: Search, feature: int, ordering: Ordering, made: Split | None
) -> tuple[list[Offer], list[Offer]]:
    """The offers that rounding could not have hidden, and those that it could have led to.

    Categories whose means nearly tie may have been put in either order, and a gate that nearly ties may go either way.
    """
    if not ordering.informs(Fraction(0)):
        return [], []
    order = ordering.places()
    means = ordering.means
    values = [search.table.y[row] for row in search.rows]
    blur = TOLERANCE * (max(values) - min(values))
    offers = search.label_offers(feature, order)
    possible = list(offers)
    if made and made.feature == feature and made.categories is not None:
        # The same order, but with each near tie settled in favour of the split that was made.
        on_right = {place: (place <= made.categories) != made.unseen_right for place in order}
        possible += search.label_offers(feature, sorted(order, key=lambda place: means[place] + blur * on_right[place]))
    close = [(a, b) for a, b in pairwise(order) if means[b] - means[a] <= blur]

    def keeps_together(listed: frozenset[Cell] | None) -> bool:
        return listed is None or all((a <= listed) == (b <= listed) for a, b in close)

    certain = [offer for offer in offers if keeps_together(offer.split.categories)]
    return certain if ordering.informs(SLACK) else [], possible


def _offers(search: Search, made: Split | None, loss: Number) -> tuple[Number, list[Offer]]:
    """The best score that the node cannot have missed, and every split that it may have made."""
    features, at_least = search.draws()
    best = loss
    possible = []
    for tried, feature in enumerate(features):
        if tried >= at_least and (best < loss * (1 - SLACK) or (made and made.feature in features[:tried])):
            break
        if feature in search.table.categorical:
            found = orderings(search.table, search.rows, feature, search.options.loss.criterion)
            lists = [_label_offers(search, feature, ordering, made) for ordering in found]
        else:
            lists = [(offers := search.number_offers(feature), offers)]
        best = min([best, *(offer.score for certain, _ in lists for offer in certain)])
        possible += [offer for _, offers in lists for offer in offers]
    return best, possible


class _Audit:
    """The `root` has the rows that chose the splits, with any outlier winsorised. The `filled` tree has those that its
    leaves hold, with their true targets."""

    def __init__(self, fitted: Mapping[str, Any], root: Search, filled: FilledTree) -> None:
        self.fitted, self.root, self.filled = fitted, root, filled
        self.tree, self.table, self.options = filled.tree, root.table, root.options
        self.weight = self.table.weight(root.rows)
        self.least_gain = Fraction(self.options.min_impurity_decrease) * self.weight
        self.open_gain: dict[int, Number] = {}  # what each node could surely gain

    def nodes(self) -> Iterator[str]:
        searches = {0: (self.root, 0)}
        members = {0: self.filled.filling}
        for index, node in enumerate(self.tree):
            if index not in searches:
                continue  # its parent's split was not admissible
            search, depth = searches[index]
            problems = [*self._choice(index, search, depth), *self._contents(index, members[index])]
            yield from (f"node {index}: {problem}" for problem in problems)
            if node.split and all(sides := node.split.divide(self.table, search.rows)):
                for side, rows in enumerate(sides):
                    searches[node.left + side] = replace(search, rows=rows, seed=rng.word(search.seed, side)), depth + 1
                    reaching = [row for row in members[index] if node.left + side in self.filled.paths[row]]
                    members[node.left + side] = reaching or members[index]  # an honest leaf may have none of its own

    def _choice(self, index: int, search: Search, depth: int) -> Iterator[str]:
        node = self.tree[index]
        loss = search.loss(search.rows)
        if not (may_split(self.options, len(search.rows), depth) and 0 < loss < inf):
            if node.split:
                yield "it was split although a stopping rule applies"
            return
        best, possible = _offers(search, node.split, loss)
        slack = SLACK * loss
        if loss - best - slack > self.least_gain:
            self.open_gain[index] = loss - best - slack
        if not node.split:
            return
        score = next((offer.score for offer in possible if offer.split == node.split), inf)
        if score == inf:
            yield "its split is not admissible"
        elif score > best + slack:
            yield f"its split scores {float(score):.12g}, but {float(best):.12g} was available"
        elif score >= loss or loss - score + slack < self.least_gain:
            yield "its split gains too little"
        elif "gain" not in self.fitted:  # a forest keeps none
            node.gain = loss - score
        elif not -slack <= loss - score - Fraction(node.gain) <= slack:
            yield "its recorded gain is wrong"

    def _contents(self, index: int, rows: Sequence[int]) -> Iterator[str]:
        sample = self.filled.table.sample(rows)
        if abs(Fraction(self.fitted["mean"][index]) - mean(sample)) > TOLERANCE * max(abs(y) for y, _ in sample):
            yield "its mean is wrong"
        # A row that was drawn twice is listed twice, and weighs double.
        rows_held = self.fitted["rows"][index] if "rows" in self.fitted else range(len(self.fitted["values"][index]))
        entries = Counter(zip(rows_held, self.fitted["values"][index], self.fitted["weights"][index], strict=False))
        held = sorted((value, weight * count) for (_, value, weight), count in entries.items())
        expected = [] if self.tree[index].split else sorted(sample)
        same = (
            float(y) == value and isclose(w, weight) for (y, w), (value, weight) in zip(expected, held, strict=False)
        )
        if len(held) != len(expected) or not all(same):
            yield "it does not hold exactly its own rows"

    def stops(self) -> Iterator[str]:
        tree = self.tree
        limit = self.options.max_leaf_nodes or inf
        if n_leaves(tree) > limit:
            yield "the tree has more leaves than max_leaf_nodes"
        if self.options.ccp_alpha or self.fitted["options"].get("subtree_leaves"):
            yield from self._pruning()
            return
        for index, gain in self.open_gain.items():
            if not tree[index].split and n_leaves(tree) < limit:
                yield f"node {index}: it is a leaf, but a split would gain {float(gain):.6g}"
            # Best first: no split made while this node waited may have gained less.
            waited = (other for other in splits(tree) if index < tree[other].left < (tree[index].left or inf))
            if limit < inf and any(tree[other].gain < gain * (1 - 2 * prune.TOLERANCE) for other in waited):
                yield f"node {index}: a leaf with a smaller gain was split before it"

    def _pruning(self) -> Iterator[str]:
        """What was cut away is not on record, so grow it again and compare what the two subtrees achieve."""
        best = grow(self.table, self.root.rows, self.options, self.root.seed, self.root.in_ensemble)
        if leaves := self.fitted["options"].get("subtree_leaves"):
            best = prune.best_subtree(best, leaves)
        cost = Fraction(self.options.ccp_alpha) * self.weight
        shortfall = prune.total_gain(best) - prune.total_gain(self.tree) - cost * (n_leaves(best) - n_leaves(self.tree))
        if shortfall > len(best) * SLACK * self.root.loss(self.root.rows):
            yield "another subtree has a lower loss, counting the cost of its leaves"


def _changed_targets(forest: Mapping[str, Any], table: Table) -> Iterator[str]:
    """A forest lists every row's target, since they decide the draws of trees that do not hold them too."""
    for row, (y, before) in enumerate(zip(table.y, forest.get("y", ()), strict=False)):
        if before is not None and float(y) != before:
            yield f"y is {float(y):.12g} in row {row}, but was {before:.12g} in fitting"


def _moved_rows(fitted: Mapping[str, Any], tree: Tree, table: Table, names: Sequence[str]) -> Iterator[str]:
    """Say which rows are not those that the tree holds: by their target, or by the split that now sends them astray."""
    parent = {node.left + side: index for index, node in enumerate(tree) if node.split for side in (0, 1)}
    for leaf, rows in enumerate(fitted.get("rows", ())):
        above = [leaf]
        while above[-1]:
            above.append(parent[above[-1]])
        siblings = fitted["values"][leaf], fitted["weights"][leaf]
        for row, y, w in zip(rows, *siblings, strict=True):
            if float(table.y[row]) != y:
                yield f"y is {float(table.y[row]):.12g} in row {row}, but was {y:.12g} in fitting"
            elif not isclose(table.w[row], w):
                yield f"the weight is {float(table.w[row]):.12g} in row {row}, but was {w:.12g} in fitting"
            elif not fitted["options"].get("honest") and leaf not in (reached := path(tree, table.X[row])):
                feature = cast(Split, tree[next(node for node in above if node in reached)].split).feature
                yield f"{names[feature]} has a value in row {row} that a split does not send to the row's leaf"


def _audit_one(
    fitted: Mapping[str, Any], read: Read, true: Table, learned: Sequence[Fraction], stream: int | None
) -> Iterator[str]:
    """A forest's tree has the random `stream` from which it drew its rows."""
    options = fitted["options"]
    try:
        tree = read_tree({**fitted, "labels": read.categories})
        moved = [*_moved_rows(fitted, tree, true, read.names)]
        growth = read_options(fitted)
    except (ValueError, IndexError, KeyError) as error:
        yield f"the tree is malformed: {error}"
        return
    yield from moved[:MOST_ROWS_NAMED]
    rows = filling = true.rows()
    if stream is not None:
        draw = options["size"], options["bootstrap"], options["honest"], read.units
        counts, rows, filling = draw_member(rows, stream, *draw)
        true = replace(true, w=[weight * counts.get(row, 0) for row, weight in enumerate(true.w)])
    seed = options["seed"] if stream is None else rng.word(stream, GROWTH_STREAM)
    root = Search(replace(true, y=learned), rows, growth, seed, in_ensemble=stream is not None)
    checked = _Audit(fitted, root, FilledTree(tree, true, filling))
    yield from checked.nodes()
    yield from checked.stops()


def audit(tree: Mapping[str, Any], X: Any, y: Any, sample_weight: Any = None) -> Report:
    """Re-derive every node of a tree's or a plain forest's ``to_dict()`` from the data that it was fitted on.

    X is the frame that was fitted, a dict of its columns, or its rows. A forest's trees must also hold the very rows
    that its seed draws. The audit takes the leaves' size as it finds it, whether that was given or chosen. If the data
    are not those of the fit, the first problems say what differs.
    """
    members = tree.get("trees", [tree])
    if not members or any(not own["options"] or not ({"seed", "size"} & own["options"].keys()) for own in members):
        raise ValueError(
            "only a DistributionTreeRegressor can be audited, or a DistributionForestRegressor that was fitted by "
            "release 0.4.0 or later: other models do not record how their rows were chosen"
        )
    read = Read.of(tree, X)
    if read.differences:
        return Report(read.differences)
    categorical = {feature for feature, own in enumerate(read.categories) if own is not None}
    given = Table.of(read.X, as_vector(y), None if sample_weight is None else as_vector(sample_weight), categorical)
    if changed := [*_changed_targets(tree, given)]:
        return Report(changed[:MOST_ROWS_NAMED])
    problems = []
    for index, fitted in enumerate(members):
        true, is_chosen = given, fitted["options"].get("is_chosen")
        if is_chosen and read.units is None:
            sources, w = spelled_out(true.X, true.y, true.w)
            true = replace(true.take(sources), w=w)
        stream = rng.word(tree["seed"], index) if "trees" in tree else None
        found = _audit_one(fitted, read, true, winsorised(true).y if is_chosen or "trees" in tree else true.y, stream)
        problems += [problem if stream is None else f"tree {index}, {problem}" for problem in found]
    return Report(problems)
