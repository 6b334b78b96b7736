"""Dividing the judged rows by a column, and telling a segment that fails from one that was unlucky."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betainc

from .._base.native import Array, Floats
from .._encoding.lone import units_with
from .._forecasts.coverage import widths
from .._input import columns
from .._input.calendar import local_seconds
from .._input.categories import shown
from .._input.columns import Column
from .._input.groups import group_column
from .outcomes import Outcomes

_MOST_VALUES = 12  # a number or a date with more is cut into ranges
_LEAST_ROWS = 10  # in a segment that a report shows
_LEAST_UNITS = 3  # the same, since each of two could work out the other
_N_RANGES = 8  # enough to show a curve, while each keeps rows enough to judge


class Segments(NamedTuple):
    """Their labels in order, with None last for a missing value; and each row's place among them."""

    labels: list[Any]
    codes: Array


class Pooled(NamedTuple):
    """The label of so many small segments together."""

    n_segments: int

    def __str__(self) -> str:
        return f"{self.n_segments:,} small segments"


def pooled(segments: Segments, units: Array | None) -> Segments:
    """Return the segments with the small ones as one, since a segment's scores tell the outcomes of a few rows, and its
    label may name them. If that one is small too, it takes in the next smallest."""
    count = len(segments.labels)
    rows = np.bincount(segments.codes, minlength=count)
    sizes = rows / _LEAST_ROWS
    if units is not None:
        sizes = np.minimum(sizes, units_with(segments.codes, count, units) / _LEAST_UNITS)
    is_small = sizes < 1
    if not is_small.any():
        return segments
    in_pool = is_small[segments.codes]
    if in_pool.sum() < _LEAST_ROWS or (units is not None and len(np.unique(units[in_pool])) < _LEAST_UNITS):
        is_small[np.where(is_small, np.inf, rows).argmin()] = True
    kept = np.flatnonzero(~is_small)
    codes = np.where(is_small, len(kept), np.cumsum(~is_small) - 1)[segments.codes]
    return Segments([*(segments.labels[k] for k in kept), Pooled(int(is_small.sum()))], codes)


def _in_words(value: float, column: Column) -> str:
    if column.kind == columns.NUMBER:
        return f"{value:.6g}"
    if column.kind == columns.DURATION:
        return f"{value:g} s"
    moment = local_seconds(np.array([value]), column.zone).astype(np.int64).astype("M8[s]")
    return str(np.datetime_as_string(moment, "auto")[0])


def segments_of(column: Column, names_rows: bool = False) -> Segments:
    """Ranges of a number or a date have about equal numbers of rows. A column that `names_rows` is never cut."""
    is_amount = column.kind not in (columns.CATEGORY, columns.EMPTY) and not names_rows
    if not is_amount or len(column.distinct().cells) <= _MOST_VALUES:
        labels, codes = group_column(column)
        is_flag = all(isinstance(cell, bool | np.bool_) for cell in column.distinct().cells)
        return Segments([bool(own) if is_flag and own is not None else shown(own) for own in labels], codes)
    values = column.floats()
    known = np.sort(values[~np.isnan(values)])
    ends = np.unique(np.quantile(known, np.arange(1, _N_RANGES + 1) / _N_RANGES, method="inverted_cdf"))
    starts = np.append(known[0], known[known.searchsorted(ends[:-1], "right")])
    ranges = [dict.fromkeys(_in_words(end, column) for end in pair) for pair in zip(starts, ends, strict=True)]
    names: list[Any] = [" to ".join(own) for own in ranges]
    return Segments(names + [None] * (len(known) < len(values)), ends.searchsorted(values))


class Clusters:
    """Rows that tend to be missed together, and the correlation of two misses, or of other values, among them."""

    def __init__(self, clusters: Array, is_covered: Array) -> None:
        self.numbers = np.unique(clusters, return_inverse=True)[1]
        residuals = is_covered - is_covered.mean()
        sums, sizes = np.bincount(self.numbers, residuals), np.bincount(self.numbers)
        scatter = residuals @ residuals / len(residuals) * (sizes @ (sizes - 1))
        # If every row is missed, or none, a cluster is taken for one outcome. One cluster alone can show nothing.
        shared = (sums @ sums - residuals @ residuals) / scatter if scatter else 1
        self.correlation = float(np.clip(shared, 0, 1))

    def design_effects(self, codes: Array) -> Floats:
        """What they add to the variance of each segment's coverage, as a share of that of independent rows."""
        count = self.numbers.max() + 1
        cells, sizes = np.unique(codes.astype(np.int64) * count + self.numbers, return_counts=True)
        return np.asarray((np.bincount(cells // count, sizes**2) / np.bincount(codes) - 1) * self.correlation)


class Judged:
    """The outcomes, and the baseline's loss of each. Each of `clusterings` numbers rows that tend to be missed
    together, such as those of one unit or of one time."""

    def __init__(self, outcomes: Outcomes, baseline: Floats, clusterings: list[Array], level: float) -> None:
        self.outcomes = outcomes
        self.baseline = baseline
        self.clusterings = [Clusters(clusters, outcomes.is_covered) for clusters in clusterings]
        self.level = level

    @property
    def actual(self) -> Floats:
        """What the outcomes' `mean` should add up to."""
        return self.outcomes.y

    @property
    def is_signed(self) -> bool:
        """Whether the outcomes have both signs, so that a ratio to their total means nothing."""
        return bool(self.actual.min() < 0 < self.actual.max())

    def _errors(self, mean: Callable[[Floats], Floats]) -> dict[str, Floats]:
        errors = self.outcomes.mean - self.outcomes.y
        return {
            "mae": mean(np.abs(self.outcomes.median - self.outcomes.y)),
            "rmse": np.sqrt(mean(errors**2)),
            "bias": mean(errors),
        }

    def standard_error(self, values: Floats) -> float:
        """Return that of the mean of a value for each row."""
        every_row = np.zeros(len(values), np.intp)
        effects = sum(Clusters(each.numbers, values).design_effects(every_row)[0] for each in self.clusterings)
        return float(values.std() * np.sqrt((1 + effects) / max(len(values) - 1, 1)))

    def _worth(self, codes: Array, counts: Array) -> Floats:
        """How many independent rows would tell as much as each segment."""
        return np.maximum(counts / (1 + sum(each.design_effects(codes) for each in self.clusterings)), 1)

    def scores(self, codes: Array) -> dict[str, Array]:
        """Of each segment. `coverage_error` is the standard error that its coverage would have if the model were
        right."""
        outcomes = self.outcomes
        counts = np.bincount(codes)

        def mean(values: Array) -> Floats:
            return np.bincount(codes, values) / counts

        actual = mean(self.actual)
        return {
            "crps": mean(outcomes.crps),
            "baseline_crps": mean(self.baseline),
            **self._errors(mean),
            "coverage": mean(outcomes.is_covered),
            "width": mean(widths(outcomes.low, outcomes.high)),
            "balance": mean(outcomes.mean) / np.where((actual != 0) & (not self.is_signed), actual, np.nan),
            "rows": counts,
            "coverage_error": np.sqrt(self.level * (1 - self.level) / self._worth(codes, counts)),
        }

    def badness(self, scores: dict[str, Array], chances: Floats) -> Floats:
        """Return what the worst segments are ranked by. It is positive for any that can be among them."""
        return np.asarray(self.level - scores["coverage"])

    def chances(self, scores: dict[str, Array], codes: Array) -> Floats:
        """That a right model would do so badly in each segment."""
        return self.chances_of_misses(scores)

    def chances_of_misses(self, scores: dict[str, Array]) -> Floats:
        """That a right model would miss so many rows of each segment, by the binomial distribution."""
        worth = self.level * (1 - self.level) / scores["coverage_error"] ** 2
        missed = (1 - scores["coverage"]) * worth
        return np.where(missed > 0, betainc(np.where(missed > 0, missed, 1), worth - missed + 1, 1 - self.level), 1)
