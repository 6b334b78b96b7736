"""The loss of every prefix of a sequence, in O(n log n) rather than one definition per prefix.

Scanning a node's rows in the order of a feature gives the left child's loss at every threshold, and scanning
them backwards gives the right child's.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from math import inf

from .fenwick import FenwickTree
from .losses import TWO_UNITS, Loss, inflated
from .minmax_heap import MinMaxHeap
from .ranks import Number, Sample, add, reaches, weighted

Row = tuple[Fraction, Fraction]


def _ranks(sample: Sample) -> dict[Fraction, int]:
    return {value: rank for rank, value in enumerate(sorted({value for value, _ in sample}))}


def squared_prefixes(sample: Sample) -> Iterator[Fraction]:
    """Σ w y² − (Σ w y)² / W."""
    weight = total = squares = Fraction(0)
    for y, w in sample:
        weight = weight + w
        total = total + w * y
        squares = squares + w * y * y
        yield squares - total * total / weight


class PairSums:
    """G = Σ_{i<j} w_i w_j |y_i − y_j| of the rows added so far, from a sample known beforehand."""

    def __init__(self, sample: Sample) -> None:
        self.rank = _ranks(sample)
        self.weights = FenwickTree(len(self.rank))
        self.sums = FenwickTree(len(self.rank))
        self.weight = self.total = self.pairs = Fraction(0)

    def add(self, y: Fraction, w: Fraction) -> None:
        """Earlier rows below y have weight c and sum s, and lie y·c − s from it in all. The others lie
        (S − s) − y·(W − c) from it. So G += w·(y·(2c − W) + S − 2s)."""
        c, s = self.weights.prefix_sum(self.rank[y]), self.sums.prefix_sum(self.rank[y])
        self.pairs += w * (y * (2 * c - self.weight) + self.total - 2 * s)
        self.weights.add(self.rank[y], w)
        self.sums.add(self.rank[y], w * y)
        self.weight = self.weight + w
        self.total = self.total + w * y


def crps_prefixes(sample: Sample) -> Iterator[Fraction]:
    """G / W."""
    sums = PairSums(sample)
    for y, w in sample:
        sums.add(y, w)
        yield sums.pairs / sums.weight


class HeapChain:
    """M + 1 heaps in ascending order, of which the first m hold the rows up to quantile m. Some may be empty."""

    def __init__(self, n_levels: int) -> None:
        self.heaps = [MinMaxHeap[Row]() for _ in range(n_levels + 1)]
        self.weights = [Fraction(0)] * (n_levels + 1)
        self.sums = [Fraction(0)] * (n_levels + 1)

    def _tally(self, m: int, row: Row, sign: int) -> None:
        self.weights[m] += sign * row[1]
        self.sums[m] += sign * row[1] * row[0]

    def _move(self, row: Row, source: int, destination: int) -> None:
        self._tally(source, row, -1)
        self._tally(destination, row, +1)
        self.heaps[destination].push(row)

    def add(self, row: Row, targets: Sequence[Fraction]) -> None:
        """Insert a row, then move each boundary to where the cumulative weight first reaches its target."""
        heaps = self.heaps
        last = len(targets)
        home = next((m for m in range(last) if heaps[m] and row < heaps[m].max()), last)
        heaps[home].push(row)
        self._tally(home, row, +1)
        total = add(self.weights)
        for m, target in enumerate(targets):
            # Too large: pass the maximum up. The first heap always keeps a row.
            while len(heaps[m]) > (m == 0) and reaches(self.weight_upto(m) - heaps[m].max()[1], target, total):
                self._move(heaps[m].pop_max(), m, m + 1)
            # Too small: take the minimum of the next heap that has one.
            while not (heaps[0] and reaches(self.weight_upto(m), target, total)):
                source = next(k for k in range(m + 1, last + 1) if heaps[k])
                self._move(heaps[source].pop_min(), source, m)

    def weight_upto(self, m: int) -> Fraction:
        return add(self.weights[: m + 1])

    def quantile(self, m: int) -> Fraction:
        return next(heap for heap in reversed(self.heaps[: m + 1]) if heap).max()[0]

    def loss(self, m: int, level: Fraction) -> Fraction:
        """L(z) = τ·Σ w (y − z) over all rows, plus Σ w (z − y) over those up to z."""
        z = self.quantile(m)
        return level * (add(self.sums) - add(self.weights) * z) + self.weight_upto(m) * z - add(self.sums[: m + 1])


def pinball_prefixes(sample: Sample, levels: Sequence[Fraction]) -> Iterator[Fraction]:
    """Σ over levels of L(Q(τW))."""
    chain = HeapChain(len(levels))
    weight = Fraction(0)
    for row in sample:
        weight += row[1]
        chain.add(row, [level * weight for level in levels])
        yield add(chain.loss(m, level) for m, level in enumerate(levels))


def pinball_prefixes_left_out(sample: Sample, levels: Sequence[Fraction]) -> Iterator[Number]:
    """Σ over levels of L(lo) + (1 − τ)·Cum(lo)·(hi − lo), with one chain for lo and one for hi.

    Rows that tie with lo may lie in later heaps, so Cum(lo) comes from a Fenwick tree.
    """
    lows = HeapChain(len(levels))
    highs = HeapChain(len(levels))
    rank = _ranks(sample)
    weights = FenwickTree(len(rank))
    weight = Fraction(0)
    for y, w in sample:
        weight += w
        weights.add(rank[y], w)
        targets = [level * max(Fraction(0), weight - 1) for level in levels]
        lows.add((y, w), targets)
        highs.add((y, w), [min(weight, target + 1) for target in targets])
        total = Fraction(0)
        for m, level in enumerate(levels):
            lo, hi = lows.quantile(m), highs.quantile(m)
            total += lows.loss(m, level) + (1 - level) * weights.prefix_sum(rank[lo] + 1) * (hi - lo)
        yield inf if weight < TWO_UNITS else total


def scan(sample: Sample, loss: Loss) -> list[Number]:
    """Entry k is the node loss of the first k rows, from k = 0."""
    empty: Number = inf if loss.leave_one_out else Fraction(0)
    if loss.criterion == "pinball":
        return [empty, *(pinball_prefixes_left_out if loss.leave_one_out else pinball_prefixes)(sample, loss.levels)]
    plain = (crps_prefixes if loss.criterion == "crps" else squared_prefixes)(sample)
    return [empty, *(map(inflated, plain, accumulate(w for _, w in sample)) if loss.leave_one_out else plain)]


def prefix_losses(
    y: Sequence[Number],
    criterion: str = "crps",
    *,
    quantiles: Sequence[Number] | None = None,
    sample_weight: Sequence[Number] | None = None,
    leave_one_out: bool = False,
) -> list[Number]:
    """Entry k is the node loss of ``y[:k+1]``."""
    loss = Loss(criterion, Loss.quantiles if quantiles is None else tuple(quantiles), leave_one_out)
    losses = scan(weighted(y, sample_weight), loss)
    counted = [1] * len(y) if sample_weight is None else [int(weight > 0) for weight in sample_weight]
    return [losses[count] for count in accumulate(counted)]
