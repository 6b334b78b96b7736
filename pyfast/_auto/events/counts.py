"""The distribution of a count: negative binomial, with a learned variance."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaincc, gammainccinv
from scipy.stats import nbinom

from ..._base.native import Floats
from ..._forecasts.events import BEYOND, MASSES, Family
from .dispersion import knots_for, likeliest

NB2_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)  # of the extra variance. It all lasts, unless exposures show otherwise
# SciPy's negative binomial quantile stalls on far larger parameters than these, and then aborts the interpreter.
LARGE_COUNT = 2.0**22  # of the mean plus the dispersion, from which a single event hardly shows
LEAST_ODDS = 1e-7  # by which the variance exceeds Poisson's
_MOST_SHAPE = 1e14  # at which the standard deviation is a ten-millionth of the mean


def _tails_of_counts(means: Floats, odds: Floats, beyond: Floats) -> tuple[Floats, Floats]:
    """Return the counts that are passed with these chances, and what the outcomes beyond each add to the mean."""
    r = means / odds
    p = 1 / (1 + odds)
    starts = np.maximum(nbinom.isf(np.minimum(beyond, 1 - 1e-12), r, p), 1)
    # The counts above k add up to the mean, times the chance that the distribution with r + 1 reaches k.
    return starts, means * nbinom.sf(starts - 1, r + 1, p) + starts * (beyond - nbinom.sf(starts, r, p))


def _tails_of_gamma(means: Floats, odds: Floats, beyond: Floats) -> tuple[Floats, Floats]:
    """Return the same for the gamma distribution with that mean and variance, which large counts tend to."""
    shapes = np.minimum(means / (1 + odds), _MOST_SHAPE)
    starts = gammainccinv(shapes, np.minimum(beyond, 1 - 1e-12))
    return np.maximum(starts * means / shapes, 1), means * gammaincc(shapes + 1, starts)


class Counts(NamedTuple):
    """At the mean m, the variance is m·(1 + `nb1` + `nb2`·m). Events that come in clusters average out over a
    long exposure, and what the columns do not say of a row's rate lasts."""

    nb1: float
    nb2: float

    @classmethod
    def learn(cls, y: Floats, expected: Floats, w: Floats) -> "Counts":
        """From held-out means. The rate is known no better than the number of events tells, and that lasts too."""
        usual = float(np.average(expected, weights=w))
        unknown = 1 / float(w @ expected)

        def of(share: float, extra: float) -> Counts:
            return cls((1 - share) * extra, unknown + share * extra / usual)

        def loss(share: float, extra: float) -> float:
            return -float(w @ of(share, extra).log_chances(y, expected))

        return of(*likeliest(NB2_SHARES, loss, usual))

    def less_sure(self, variance: float) -> "Counts":
        """If the rate is multiplied by something unknown, with a mean of 1 and this variance."""
        return self._replace(nb2=self.nb2 + variance * (1 + self.nb2))

    def dispersion(self, expected: float) -> float:
        """The variance over the mean."""
        return 1 + self.nb1 + self.nb2 * expected

    def _odds(self, expected: Floats) -> Floats:
        return self.nb1 + self.nb2 * expected

    def log_chances(self, y: Floats, expected: Floats) -> Floats:
        odds = self._odds(expected)
        r = expected / odds
        return np.asarray(-y * np.log1p(1 / odds) - r * np.log1p(odds) - betaln(r, y + 1) - np.log(r + y))

    def family(self, expected: Floats, most: float) -> Family:
        """Around these means, and with no count above `most`."""
        means = knots_for(expected)[:, None]
        odds = np.maximum(self._odds(means), LEAST_ODDS)
        chances = -np.expm1(-means / odds * np.log1p(odds))
        beyond = chances * BEYOND[:-1]
        starts, sums = np.empty((2, *beyond.shape))
        is_large = (means + odds)[:, 0] > LARGE_COUNT
        for rows, tails in (~is_large, _tails_of_counts), (is_large, _tails_of_gamma):
            starts[rows], sums[rows] = tails(means[rows], odds[rows], beyond[rows])
        cells = -np.diff(sums, append=0) / (chances * MASSES)
        stops = np.column_stack([starts[:, 1:], np.full(len(means), np.inf)])
        return Family.of(chances[:, 0], np.minimum(np.clip(cells, starts, stops), most))

    def words(self) -> str:
        return (
            f"Counts are negative binomial: at a mean m, the variance is {1 + self.nb1:.3g}·m + "
            f"{self.nb2:.2g}·m². Their tail is geometric, and rests on all the rows."
        )
