"""What the rows of a table share: the effects of their unit and their categories, and the error of the fit itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._encoding.schema import UNKNOWN, Encoded
from ..._trees.grid import blurred
from ..problem.task import Task
from ..scoring.held_out import HeldOut
from .scores import BIN, GROUP, ROW, WHOLE, Blocks, Draws, as_share, mixed, normal_scores, slopes_on_scores
from .together import Together

_MOST_FEATURES = 30  # each costs a pass over the draws
_NUMBER_BINS = 5  # of about equal size
_MOST_FIT_ERROR = 0.3  # of a score's variance: beyond it a fit would have shrunk its effects
_ALL_FIT_ERROR = 100.0  # times a row's own variance, so that all rows move together
_MOST_INFLATION = 10  # one outlying error must not decide every total
_LEAST_SLOPE = 1e-12  # of the greatest, so that a row with a certain outcome still has a weight


def _bins(values: Floats, starts: Floats) -> Array:
    """Missing values come last, since they sort there."""
    return starts.searchsorted(values, "right")


def _starts(values: Floats, n_categories: int) -> Floats:
    """Return the least value of each bin after the first. Each category has its own, after that of the unseen ones."""
    known = values[~np.isnan(values)]
    if n_categories:
        known = np.arange(float(n_categories))
    elif len(known):
        known = blurred(np.sort(known), -(-np.arange(1, _NUMBER_BINS) * (len(known) - 1) // _NUMBER_BINS))
    return np.append(np.unique(known), np.nan)


def _sum_over_pairs(values: Floats, groups: Array) -> float:
    """Of the products of two different rows of one group."""
    return float((np.bincount(groups, values) ** 2 - np.bincount(groups, values**2)).sum())


class Errors(NamedTuple):
    """Held-out errors, each of which is about its score times its slope; and the outcomes' `distances` from a forecast
    that knows no column, in the same units. The fit's own error has `inflation` times the variance of a mean of
    scores."""

    errors: Floats
    slopes: Floats
    distances: Floats
    inflation: float
    w: Floats
    units: Array

    @classmethod
    def of_scores(cls, held_out: HeldOut, task: Task) -> "Errors":
        """Return them from the outcomes' normal scores."""
        scores = normal_scores(held_out.y, held_out.quantiles)
        errors = held_out.y - held_out.quantiles.mean(axis=1)
        size = np.abs(errors).max() or 1
        errors, y = errors / size, held_out.y / size
        shared = as_share(float(scores @ errors) ** 2, float((scores @ scores) * (errors @ errors)))
        distances = (y - y.mean()) / (np.sqrt(np.mean(errors**2)) or 1)
        return cls(scores, np.ones(len(y)), distances, 1 / max(shared, 1 / _MOST_INFLATION), held_out.w, held_out.units)

    @classmethod
    def of_events(cls, held_out: HeldOut, task: Task) -> "Errors":
        """Return them from the slope of each outcome on its score, since an outcome of zero hardly shows its score."""
        forecast, y, w, exposure = held_out.forecasts, held_out.y, held_out.w, task.exposure[held_out.rows]
        slopes = forecast.summarise(slopes_on_scores)
        size = slopes.max() or 1
        slopes = np.maximum(slopes / size, _LEAST_SLOPE)
        errors = (y - forecast.mean()) / size
        distances = (y - exposure * (w @ y) / (w @ exposure or 1)) / size
        # A rare event may not have happened yet, so the errors count as no smaller than the forecasts say.
        inflation = max(float(errors**2 @ w**2 / (slopes**2 @ w**2)), 1)
        return cls(errors, slopes, distances, inflation, w, held_out.units)

    @property
    def unit(self) -> float:
        """A unit's share of a score. Each unit counts by its rows, and not by its pairs."""
        roots = np.sqrt(np.maximum(np.bincount(self.units) - 1, 1))[self.units]
        return as_share(*(_sum_over_pairs(each / roots, self.units) for each in (self.errors, self.slopes)))

    @property
    def bias(self) -> float:
        return float(self.w @ self.errors / (self.w @ self.slopes))

    def of_means(self, bins: Array, n_bins: int) -> Floats:
        """Return the variance of the mean score in each bin, or 0 in an empty one."""
        w = self.w * self.slopes
        w = w / w.max()
        n_units = self.units.max() + 1
        cells, places = np.unique(bins * n_units + self.units, return_inverse=True)
        of_units = np.bincount(cells // n_units, np.bincount(places, w) ** 2, n_bins)
        unit = self.unit
        squares = unit * of_units + (1 - unit) * np.bincount(bins, w**2, n_bins)
        totals = np.bincount(bins, w, n_bins)
        return np.asarray(self.inflation * squares / np.where(totals > 0, totals, 1) ** 2)

    def between(self, bins: Array) -> tuple[float, float]:
        """Return the variance of the bins' effects that the fit has left; and an upper bound on that of their
        whole effects. Both come from the pairs of rows that share a bin other than 0, but not a unit."""
        rows = np.flatnonzero(bins)
        cells = np.unique(bins[rows] * (self.units.max() + 1) + self.units[rows], return_inverse=True)[1]

        def over_pairs(values: Floats) -> float:
            return _sum_over_pairs(values[rows], bins[rows]) - _sum_over_pairs(values[rows], cells)

        if over_pairs(np.ones(len(bins))) < 1 or (count := over_pairs(self.slopes)) <= 0:
            return 0.0, 0.0
        error = self.inflation * np.sqrt(2 * max(over_pairs(self.slopes**2), 0)) / count
        left = over_pairs(self.errors - self.bias * self.slopes) / count
        return max(left, 0), max(over_pairs(self.distances) / count, 0) + 2 * error

    def variances(
        self, bins: Sequence[Array], counts: Sequence[Array], is_category: Array
    ) -> tuple[float, list[Floats]]:
        """Return that of the error that the whole table shares, and those in each feature's bins. The rows are some of
        the training rows, of which each bin has so many `counts`."""
        n = counts[0].sum()
        [whole] = self.of_means(np.zeros(len(self.w), np.intp), 1) * len(self.w) / n
        fitted, left, n_learned = [], [], 0.0
        for own, count, has_codes in zip(bins, counts, is_category, strict=True):
            n_scored = np.bincount(own, minlength=len(count))
            of_row = np.where(n_scored > 0, self.of_means(own, len(count)) * n_scored, whole * n)
            variances = of_row / np.maximum(count, 1) * (count > 0)
            learned: Array = 1.0 * (count > 0)
            remaining, effects = self.between(own if has_codes else own + 1)
            more = 1.0 * remaining * (count > 0)
            if has_codes:
                learned = learned * effects / np.maximum(effects + variances, _LEAST_SLOPE)
                learned[0], more[0] = 0, effects
            fitted.append(learned * variances)
            left.append(more)
            n_learned += max(learned.sum() - 1, 0)
        shrinking = min(1, _MOST_FIT_ERROR / (whole * n_learned or 1))
        return float(whole + self.bias**2), [shrinking * own + more for own, more in zip(fitted, left, strict=True)]


@dataclass(frozen=True, eq=False)
class RowCopula(Stored):
    """What `Errors` gives. For each of some `features`, `starts` has the least value of each bin after the first."""

    unit: float
    whole: float
    features: tuple[int, ...]
    starts: tuple[Floats, ...]
    variances: tuple[Floats, ...]

    def __post_init__(self) -> None:
        require(len(self.features) == len(self.starts) == len(self.variances), "the bins of other features")

    @classmethod
    def learn(
        cls, held_out: HeldOut, errors_of: Callable[[HeldOut, Task], Errors], task: Task, importances: Floats
    ) -> "RowCopula":
        """Return it from forecasts of some of a task's rows. With none, the fit's error is all that there is. Totals
        are mostly asked for by categories, so those come before the important numbers."""
        if not len(held_out):
            return cls(0.0, _ALL_FIT_ERROR, (), (), ())
        errors, n_categories = errors_of(held_out, task), task.features.n_categories
        features = np.lexsort((-importances, n_categories == 0))[:_MOST_FEATURES].tolist()
        x = task.features_of(slice(None)).x
        starts = tuple(_starts(x[held_out.rows, k], n_categories[k]) for k in features)
        bins = [_bins(x[held_out.rows, k], own) for k, own in zip(features, starts, strict=True)]
        counted = np.flatnonzero(task.w)
        counts = [
            np.bincount(_bins(x[counted, k], own), None, len(own) + 1) for k, own in zip(features, starts, strict=True)
        ]
        whole, variances = errors.variances(bins, counts, n_categories[features] > 0)
        return cls(errors.unit, whole, tuple(features), starts, tuple(variances))

    def bins(self, features: Encoded) -> list[Array]:
        return [_bins(features.x[:, k], starts) for k, starts in zip(self.features, self.starts, strict=True)]

    def _centre(self, number: int, draws: Draws) -> tuple[Floats, float]:
        """Return the draws of a feature's mean error over its bins, by their precisions; and its variance."""
        own = self.variances[number]
        bins = np.flatnonzero(own)
        variance = 1 / (1 / own[bins]).sum() if len(bins) else 0.0
        sums = (own[some] ** -0.5 @ draws.of(BIN + number, some) for some in draws.blocks(bins))
        return variance * sum(sums, np.zeros(draws.size)), variance

    def scores(self, features: Encoded, rows: Array, together: Together, draws: Draws) -> Blocks:
        """Of some `rows` among those that have these features. Each unseen category has an effect of its own."""
        if not len(rows):
            return
        centres = [self._centre(number, draws) for number in range(len(self.features))]
        whole = np.sqrt(self.whole) * draws.of(WHOLE, np.zeros(1, int))
        for block in draws.blocks(rows):
            lines = [whole]
            places = [np.zeros(len(block), np.intp)]
            variances = np.full(len(block), 1 + self.whole)
            own_rows = features.take(block)
            for number, (feature, bins) in enumerate(zip(self.features, self.bins(own_rows), strict=True)):
                own, (centre, of_centre) = self.variances[number], centres[number]
                keys = bins
                if feature in together.names:
                    keys = np.where(own_rows.x[:, feature] == UNKNOWN, len(own) + together.names[feature][block], bins)
                distinct, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
                sizes = own[bins[firsts]]
                is_centred = (sizes > 0) & (distinct < len(own))
                places.append(sum(map(len, lines)) + which)
                lines.append(np.sqrt(sizes)[:, None] * draws.of(BIN + number, distinct) - is_centred[:, None] * centre)
                variances += np.maximum(sizes - is_centred * of_centre, 0)[which]
            ends = np.arange(len(block) + 1) * len(places)
            in_bins = csr_array((np.ones(ends[-1]), np.column_stack(places).ravel(), ends))
            scores = draws.of(ROW, block)
            if self.unit:
                scores = mixed(self.unit, draws.of(GROUP, together.units[block]), scores)
            yield block, (scores + in_bins @ np.vstack(lines)) / np.sqrt(variances)[:, None]
