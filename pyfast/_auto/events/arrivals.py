"""The number of events behind a cost, of which a row shows only whether it was zero."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from ..._base.native import Floats
from .dispersion import WORTH_A_FORM

NB2_VALUES = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)  # at the last, 16 times the exposure only halves the chance of none
CERTAIN = 10_000.0  # events in the shortest exposure, for a cost that was never zero

_TINY = 1e-5  # events, below which a formula would cancel
_LOG_FACTORS = -1.0, 700.0  # that are searched, over the one that would do if no row had two events


class Arrivals(NamedTuple):
    """Poisson, at a rate that is multiplied by a gamma variable with a mean of 1 and the variance `nb2`. That
    stands for what the columns do not say, and lets some rows go without an event however long their exposure."""

    nb2: float = 0.0

    def log_none(self, expected: Floats) -> Floats:
        return -np.log1p(self.nb2 * expected) / self.nb2 if self.nb2 else -expected

    def chance(self, expected: Floats) -> Floats:
        """Of any event."""
        return np.asarray(-np.expm1(self.log_none(expected)))

    def given_any(self, expected: Floats) -> Floats:
        """The mean number of events, if there is one at all."""
        return expected / self.chance(expected)

    def share_at_risk(self, expected: Floats, has_any: Floats) -> Floats:
        """Return the share of the exposure over which Poisson's score for `has_any` is that of this distribution."""
        slope = 1 / (1 + self.nb2 * expected)
        of_any = (1 - slope * np.exp(self.log_none(expected)) * self.given_any(expected)) / expected
        return np.where(has_any, np.where(expected < _TINY, (1 + self.nb2) / 2, of_any), slope)

    def variation(self, expected: Floats) -> Floats:
        """The squared coefficient of variation of that number."""
        n = self.given_any(expected)
        return np.asarray(np.maximum(1 + (1 + self.nb2) * expected - n, 0) / n)

    def factor_for(self, expected: Floats, has_any: Floats, w: Floats) -> float:
        """On these numbers of events, so that as many rows are expected to have one as did."""
        if has_any.all():
            return CERTAIN / float(expected.min())
        least = float(w @ has_any / (w @ expected))

        def excess(logarithm: float) -> float:
            with np.errstate(over="ignore"):
                return float(w @ (has_any - self.chance(np.exp(logarithm) * least * expected)))

        return least * float(np.exp(brentq(excess, *_LOG_FACTORS)))

    def loss(self, expected: Floats, has_any: Floats, w: Floats) -> float:
        """The negative log-likelihood of which rows had any, at that factor."""
        expected = expected * self.factor_for(expected, has_any, w)
        return -float(w @ np.where(has_any, np.log(self.chance(expected)), self.log_none(expected)))

    @classmethod
    def learn(cls, expected: Floats, has_any: Floats, w: Floats) -> "Arrivals":
        """Poisson, unless another is clearly likelier."""
        if has_any.all():
            return cls()
        return min(map(cls, NB2_VALUES), key=lambda own: own.loss(expected, has_any, w) + WORTH_A_FORM * (own.nb2 > 0))
