"""The scans that the fast path runs. They give the losses of scan.py by using one more fact: all of a node's rows
are known before any feature is scanned."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise

from .losses import pinball, pinball_at
from .ranks import Sample, add, reaches, total_weight
from .scan import PairSums


def distances_to_all(sample: Sample) -> list[Fraction]:
    """Each row's weighted distance to the whole node. No feature changes it, so a node works it out once."""
    return [add(w * abs(y - other) for other, w in sample) for y, _ in sample]


def crps_from_one_end(sample: Sample) -> Iterator[tuple[Fraction, Fraction]]:
    """The CRPS losses of both sides of each cut, from the front. The scan may stop at any cut, and has then read no
    row beyond it. So the cuts nearer the back are scanned from there, and neither scan goes past the last cut that the
    bounds of projection.py leave open.

    A row that joins the near side adds its distance to the earlier rows, which the Fenwick tree finds. The far side
    has every pair but those that touch a near row. Summing the near rows' distances to all counts those pairs, and
    counts twice the ones that lie wholly on the near side.
    """
    distances = distances_to_all(sample)
    all_pairs = add(w * distance for (_, w), distance in zip(sample, distances, strict=True)) / 2
    near = PairSums(sample)
    weight = Fraction(0)
    touching = Fraction(0)
    for (y, w), distance in zip(sample[:-1], distances, strict=False):
        near.add(y, w)
        weight = weight + w
        touching = touching + w * distance
        far_pairs = all_pairs - (touching - near.pairs)
        yield near.pairs / weight, far_pairs / (total_weight(sample) - weight)


def pinball_by_deletion(sample: Sample, level: Fraction) -> Iterator[Fraction]:
    """The pinball loss of every prefix, from the longest down, with no heap.

    Inserting a row into sorted order needs a search, but deleting one from a linked list does not. So link the
    whole node in order of y, and delete its rows from the last back. The quantile walks along the links. Between two
    neighbours L(z) is a line of slope (weight at or below the lower one) − τW, so each step updates the loss in O(1).
    Without weights the quantile takes at most one step for each deletion.
    """
    order = sorted(range(len(sample)), key=lambda row: sample[row][0])
    following = dict(zip(order, [*order[1:], None], strict=True))
    preceding = dict(zip(order, [None, *order[:-1]], strict=True))
    y, w = [value for value, _ in sample], [weight for _, weight in sample]
    at = order[0]
    total = total_weight(sample)
    through = w[at]  # the weight up to and including `at`
    loss = pinball_at(sample, level, y[at])

    for gone in reversed(range(len(sample))):
        while (up := following[at]) is not None and not reaches(through, level * total, total):
            loss += (through - level * total) * (y[up] - y[at])
            at = up
            through = through + w[up]
        while (down := preceding[at]) is not None and reaches(through - w[at], level * total, total):
            through -= w[at]
            loss += (through - level * total) * (y[down] - y[at])
            at = down
        yield loss

        loss -= w[gone] * pinball(y[gone] - y[at], level)
        if (y[gone], gone) <= (y[at], at):
            through -= w[gone]
        # A quantile that sits on the deleted row finds it weightless, and steps off by its old links.
        total = total - w[gone]
        w[gone] = Fraction(0)
        before, after = preceding[gone], following[gone]
        if before is not None:
            following[before] = after
        if after is not None:
            preceding[after] = before


def crps_by_gaps(ascending: Sequence[Fraction], goes_left: Sequence[bool]) -> tuple[Fraction, Fraction]:
    """The CRPS losses of both sides of one cut, without weights, and with no list in the feature's order.

    The gap g after the i-th target lies between k rows of the left side and its other K − k, and between m = i − k rows
    of the right side and its other M − m. So both sums of distances follow from three running sums. Every cut adds up
    the same terms, so a column with few values scores all its cuts side by side in one pass.
    """
    gk = gkk = gki = gi = gii = Fraction(0)
    for i, ((low, high), k) in enumerate(zip(pairwise(ascending), accumulate(map(int, goes_left)), strict=False), 1):
        g = high - low
        gk, gkk, gki = gk + g * k, gkk + g * k * k, gki + g * k * i
        gi, gii = gi + g * i, gii + g * i * i  # these two are the same for every cut
    n_left, n_right = sum(goes_left), len(goes_left) - sum(goes_left)
    return (n_left * gk - gkk) / n_left, (n_right * (gi - gk) - (gii - 2 * gki + gkk)) / n_right
