"""What rows in no order share: their unit's effect, and the error of the fit itself."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._data.schema import Encoded
from ..blend.scored import Scored
from .scores import BIN, GROUP, ROW, WHOLE, Blocks, Draws, as_share, mixed, normal_scores

_MOST_FEATURES = 30  # each costs a pass over the draws
_MOST_LABELS = 100  # of a feature: a rarer one's total is mostly its rows' own noise
_NUMBER_BINS = 5  # of about equal size
_MOST_FIT_ERROR = 0.3  # of a score's variance: beyond it a fit would have shrunk its effects
_ALL_FIT_ERROR = 100.0  # times a row's own variance, so that all rows move together
_MOST_SKEW = 10  # one wild error must not decide every total


def _bins(values: Floats, starts: Floats) -> Array:
    """Gaps come last, since they sort there."""
    return starts.searchsorted(values, "right")


def _starts(values: Floats, is_label: bool) -> Floats:
    """The least value of each bin after the first. A common label has a bin to itself, and the others lie between."""
    known = values[~np.isnan(values)]
    if is_label:
        codes, counts = np.unique(known, return_counts=True)
        common = codes[np.argsort(-counts, kind="stable")[:_MOST_LABELS]]
        known = np.append(common, common + 1)
    elif len(known):
        known = np.quantile(known, np.arange(1, _NUMBER_BINS) / _NUMBER_BINS, method="higher")
    return np.append(np.unique(known), np.nan)


def shares_of(
    scores: Floats, errors: Floats, bins: list[Array], units: Array, w: Floats, n: int
) -> tuple[float, float, list[Floats]]:
    """A unit's share of a score; and the variance of the fit's error in the whole table and in each feature's bins,
    which is 0 for an empty one. The rows are some of n."""
    sums, sizes = np.bincount(units, scores), np.bincount(units)
    unit = as_share(float(sums @ sums - scores @ scores), float(sizes @ (sizes - 1)))
    errors = errors / (np.abs(errors).max() or 1)
    skew = 1 / max(as_share(float(scores @ errors) ** 2, float((scores @ scores) * (errors @ errors))), 1 / _MOST_SKEW)
    w = w / w.max()

    def of_means(own: Array) -> Floats:
        cells, places = np.unique(own * len(sizes) + units, return_inverse=True)
        of_units = np.bincount(cells // len(sizes), np.bincount(places, w) ** 2)
        squares = unit * of_units + (1 - unit) * np.bincount(own, w**2)
        totals = np.bincount(own, w)
        return np.asarray(skew * squares / np.where(totals > 0, totals, 1) ** 2 * len(w) / n)

    [whole] = of_means(np.zeros(len(w), np.intp))
    variances = [of_means(own) for own in bins]
    shrinking = min(1, _MOST_FIT_ERROR / (whole * sum(np.count_nonzero(own) - 1 for own in variances) or 1))
    return unit, float(whole + np.average(scores, weights=w) ** 2), [shrinking * own for own in variances]


@dataclass(frozen=True, eq=False)
class RowCopula(Stored):
    """What `shares_of` gives. For each of some `features`, `starts` has the least value of each bin after the first."""

    unit: float
    whole: float
    features: tuple[int, ...]
    starts: tuple[Floats, ...]
    variances: tuple[Floats, ...]

    def __post_init__(self) -> None:
        require(len(self.features) == len(self.starts) == len(self.variances), "the bins of other features")

    @classmethod
    def learn(cls, scored: Scored, quantiles: Floats, importances: Floats) -> "RowCopula":
        """From out-of-bag quantiles. Totals are mostly asked for by labels, so those come before the important numbers.
        With no row to judge by, the fit's error is all that there is."""
        if not len(scored.rows):
            return cls(0.0, _ALL_FIT_ERROR, (), (), ())
        problem = scored.problem
        is_label = problem.table.n_labels > 0
        features = np.lexsort((-importances, ~is_label))[:_MOST_FEATURES].tolist()
        x = problem.table.x[np.ix_(features, scored.rows)]
        starts = tuple(map(_starts, x, is_label[features]))
        y = problem.target.true.y[scored.rows]
        errors = y - quantiles.mean(axis=1)
        bins = list(map(_bins, x, starts))
        unit, whole, variances = shares_of(normal_scores(y, quantiles), errors, bins, scored.units, scored.w, problem.n)
        padded = (np.pad(own, (0, len(each) + 1 - len(own))) for own, each in zip(variances, starts, strict=True))
        return cls(unit, whole, tuple(features), starts, tuple(padded))

    def bins(self, features: Encoded) -> list[Array]:
        return [_bins(features.x[:, k], starts) for k, starts in zip(self.features, self.starts, strict=True)]

    def _errors(self, draws: Draws) -> tuple[Floats, Floats]:
        """A line of draws for the whole table, and then for each bin of each feature; and their variances."""
        lines = [np.sqrt(self.whole) * draws.of(WHOLE, np.zeros(1, int))]
        variances = [np.array([self.whole])]
        for number, own in enumerate(self.variances):
            errors = np.sqrt(own)[:, None] * draws.of(BIN + number, np.arange(len(own)))
            precisions = (own > 0) / np.where(own > 0, own, 1)
            lines.append((errors - np.average(errors, axis=0, weights=precisions)) * (own > 0)[:, None])
            variances.append(np.maximum(own - 1 / precisions.sum(), 0))
        return np.vstack(lines), np.concatenate(variances)

    def scores(self, features: Encoded, rows: Array, units: Array, draws: Draws) -> Blocks:
        """Of some `rows` among those that have these features and units."""
        if not len(rows):
            return
        errors, variances = self._errors(draws)
        firsts = np.cumsum([0, 1, *map(len, self.variances)])[:-1]
        for block in draws.blocks(rows):
            places = (np.column_stack([np.zeros(len(block), int), *self.bins(features.take(block))]) + firsts).ravel()
            ends = np.arange(len(block) + 1) * len(firsts)
            in_bins = csr_array((np.ones(len(places)), places, ends), shape=(len(block), len(errors)))
            own = draws.of(ROW, block)
            if self.unit:
                own = mixed(self.unit, draws.of(GROUP, units[block]), own)
            yield block, (own + in_bins @ errors) / np.sqrt(1 + in_bins @ variances)[:, None]
