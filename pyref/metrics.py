"""Scores of forecasts against outcomes. Each is a weighted mean over rows; lower is better, except for coverage and
concordance."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from math import inf, prod

from .forecast import Distribution
from .life_table import Subject, at_risk, ending
from .losses import pinball
from .ranks import Number, add, exact

__all__ = [
    "brier_score",
    "concordance",
    "coverage",
    "coverage_by_group",
    "crps",
    "interval_score",
    "mean_width",
    "pinball_loss",
    "weighted_interval_score",
]

Numbers = Sequence[Number]
Rows = Sequence[Numbers]


def _average(values: Iterable[Number], weights: Numbers | None) -> Number:
    listed = list(values)
    pairs = [
        (value, w)
        for value, w in zip(listed, exact([1] * len(listed) if weights is None else weights), strict=True)
        if w
    ]
    return sum(value * w for value, w in pairs) / add(w for _, w in pairs)


def _width(low: Number, high: Number) -> Number:
    """One that lies wholly beyond the data has no known width, and counts as infinite too."""
    return inf if {low, high} & {inf, -inf} else high - low


def crps(y: Numbers, forecast: Sequence[Distribution], *, sample_weight: Numbers | None = None) -> Number:
    """E|X − y| − ½E|X − X′|."""
    return _average((each.crps(outcome) for outcome, each in zip(y, forecast, strict=True)), sample_weight)


def pinball_loss(y: Numbers, predicted: Rows, quantiles: Numbers, *, sample_weight: Numbers | None = None) -> Number:
    """ρ(y − q), averaged over the levels too."""
    levels = exact(quantiles)

    def loss(outcome: Fraction, q: Number, level: Fraction) -> Number:
        """The levels 0 and 1 lose nothing by lying too far out, even at infinity."""
        if abs(q) == inf:
            return 0 if level == (q > 0) else inf
        return pinball(outcome - exact([q])[0], level)

    totals = (
        sum(loss(outcome, q, level) for q, level in zip(row, levels, strict=True))
        for outcome, row in zip(exact(y), predicted, strict=True)
    )
    return _average(totals, sample_weight) / len(levels)


def weighted_interval_score(
    y: Numbers, predicted: Rows, quantiles: Numbers, *, sample_weight: Numbers | None = None
) -> Number:
    """For the median and K central intervals, the sum of the 2K + 1 pinball losses over K + ½: twice their mean."""
    levels = sorted(exact(quantiles))
    if len(levels) % 2 == 0 or any(
        abs(low + high - 1) > 1e-9 for low, high in zip(levels, reversed(levels), strict=True)
    ):
        raise ValueError("quantiles must be the median and pairs of levels that sum to 1")
    return 2 * pinball_loss(y, predicted, quantiles, sample_weight=sample_weight)


def interval_score(
    y: Numbers, intervals: Rows, confidence_level: Number, *, sample_weight: Numbers | None = None
) -> Number:
    """(u − l) + (2/a)(l − y)₊ + (2/a)(y − u)₊, at miscoverage a."""
    rate = 2 / (1 - Fraction(confidence_level))
    scores = (
        _width(low, high) + rate * max(0, low - at, at - high) for at, (low, high) in zip(y, intervals, strict=True)
    )
    return _average(scores, sample_weight)


def coverage(y: Numbers, intervals: Rows, *, sample_weight: Numbers | None = None) -> Number:
    """The share of outcomes inside their closed intervals."""
    return _average((low <= at <= high for at, (low, high) in zip(y, intervals, strict=True)), sample_weight)


def mean_width(intervals: Rows, *, sample_weight: Numbers | None = None) -> Number:
    """u − l."""
    return _average((_width(low, high) for low, high in intervals), sample_weight)


def coverage_by_group(
    y: Numbers, intervals: Rows, groups: Sequence[Hashable], *, sample_weight: Numbers | None = None
) -> dict[Hashable, Number]:
    """The coverage among the rows of each label."""
    rows = list(zip(groups, [1] * len(y) if sample_weight is None else sample_weight, strict=True))
    return {
        group: coverage(y, intervals, sample_weight=[w if other == group else 0 for other, w in rows])
        for group in {group for group, w in rows if w}
    }


def brier_score(lives: Sequence[Subject], forecast: Sequence[Distribution], times: Numbers) -> Number:
    """(P(Y > t) − 1{Y > t})², averaged over the times too. A subject that was censored by t cannot be scored. The
    others stand in for those, each weighed by one over the chance that it was watched long enough.

    With late entry, the forecast is the one given that the subject came so far, and watching counts from then. How long
    it goes on may depend on the entry. So the m that entered late are put in about ∛m strata by that, and the others in
    one more. A time is scored on the subjects that had entered, and not so long before that none of their stratum was
    watched for as long."""
    late = sorted(own.entry for own in lives if own.weight and own.entry > 0)
    count = round(len(late) ** (1 / 3))
    edges = [0, *(late[(k + 1) * len(late) // count - 1] for k in range(count))]

    def still_watched(subject: Subject, is_passed: Callable[[Number], bool]) -> Number:
        """Kaplan and Meier's curve of the censoring. A subject that ends at a time can no longer be censored then."""
        alike = (own for own in lives if bisect_left(edges, own.entry) == bisect_left(edges, subject.entry))
        since = [Subject(own.time - max(own.entry, 0), own.has_ended, own.weight) for own in alike]
        lost = {own.time for own in since if own.weight and not own.has_ended and is_passed(own.time)}
        losses = ((at_risk(since, time) - ending(since, time), time) for time in lost)
        return prod(add(own.weight for own in since if own.time > time) / risk for risk, time in losses)

    def score(subject: Subject, own: Distribution, t: Number) -> Number | None:
        start = max(subject.entry, 0)
        if t <= subject.entry or not (beyond := still_watched(subject, lambda time: time <= t - start)):
            return None
        own = own.given_above(subject.entry)
        if subject.time > t:
            return own.cdf(t) ** 2 / beyond
        until = still_watched(subject, lambda time: time < subject.time - start)
        return own.sf(t) ** 2 / until if subject.has_ended else 0

    def at(t: Number) -> Number:
        each = [(score(own, made, t), own.weight) for own, made in zip(lives, forecast, strict=True) if own.weight]
        scored = [(value, weight) for value, weight in each if value is not None]
        return _average((value for value, _ in scored), [weight for _, weight in scored])

    return sum(map(at, times)) / len(times)


def concordance(lives: Sequence[Subject], predicted: Numbers) -> Number:
    """Harrell's: of the pairs in which one subject is known to be the shorter, the share in which it was forecast to
    be. Equal forecasts count half. A subject that is censored at a time outlasts one that ends then, and one
    that had not entered by then makes no pair."""
    rows = list(zip(lives, predicted, strict=True))
    pairs = [
        (Fraction((own < theirs) + (own <= theirs), 2), subject.weight * other.weight)
        for subject, own in rows
        for other, theirs in rows
        if subject.has_ended
        and other.entry < subject.time
        and (subject.time, False) < (other.time, not other.has_ended)
    ]
    return _average((score for score, _ in pairs), [weight for _, weight in pairs])
