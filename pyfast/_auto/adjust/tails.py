"""Learning a blend's far tails from its out-of-bag forecasts. `pyref/auto/adjust/tails.py` is the specification."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.native import Array, Floats
from ..._base.workers import Workers
from ..._forecasts.blends import with_point_masses
from ..._forecasts.coverage import effective_count, upper_confidence_bound
from ..._forecasts.distributions import Distributions
from ..._forecasts.far_tails import Tail, Tailed
from ..._forecasts.pareto import CHANCES, MOST_SHAPE, Pareto
from ..._trees.losses import pinball_losses
from ..scoring.held_out import FAR_CHANCES, FAR_LEVELS, HeldOut
from .adjustment import Adjustment, Context
from .support import Support

# Where a tail starts, and which quantile gives its scale. The first leaves the 90% interval alone and pools the most.
# A later one leaves more to each row's own forecast, which suits a jump that only some rows can make.
FORMS = ((0.05, 0.02), (0.05, 0.05), (0.02, 0.005), (0.005, 0.005))
OFFSETS = (0.1, 0.3, 1.0, 3.0, 30.0)  # of the usual scale: from a tail that follows each row's spread, to one for all
OFFSET_PRIOR = 2.0  # the standard deviation of its logarithm, before any row is seen
LEAST_EXCEEDANCES = 5  # rows, for a later form: it is judged on the rows that it was fitted to
ERRORS_FOR_A_FORM = 1  # standard errors by which a later form must beat the first
ERRORS_FOR_NONE = 3  # and no tail at all, which is wrong for certain beyond the data
PRIOR_EXCEEDANCES = 2  # the weight of the stated chance, in rows that pass the start
N_EDGES = 8  # that are tried for a heavy segment, in equal steps, so that one falls in any gap between kinds of rows
SEGMENT_COST = 4  # of the log-likelihood: Akaike's charge for a further size and shape, and as much for the edge
LEAST_IN_SEGMENT = 10  # exceedances
FIRST_SLICE = 0.01  # of a tail, which stays at its start, so that the quantile there is not moved

_ROUNDING = 1e-9  # of the targets' range, by which an average of equal values may miss them
_DECIMALS = 12  # of a relative loss, so that rounding does not choose between forms that a cap has made equal


class _Side(NamedTuple):
    """One side of the scored rows, turned upwards. `quantiles` are those that are passed with the far chances."""

    y: Floats
    w: Floats
    units: Array
    quantiles: Floats
    quartiles: Floats
    medians: Floats
    limit: float
    point_masses: Floats
    step: float
    is_constrained: bool

    def at(self, chance: float) -> Floats:
        return self.quantiles[:, FAR_CHANCES.tolist().index(chance)]

    def tail(self, start: float, scale_chance: float) -> Tail | None:
        """None if no row passes the start. A constraint needs a scale that cannot fall as the forecast rises."""
        passed = self.y - self.at(start) > _ROUNDING * np.ptp(self.y)
        if not passed.any():
            return None
        middle = float(self.at(scale_chance).min()) if self.is_constrained else None
        gaps = self.at(scale_chance) - (self.medians if middle is None else middle)
        # On a lattice, an excess of one step stands for any up to that.
        excesses = (self.y - self.at(start))[passed]
        excesses = np.maximum(excesses - self.step / 2, excesses / 2)
        usual = float(max(np.median(gaps), np.median(excesses)))
        w = self.w[passed]

        def fitted(offset: float) -> tuple[float, float, Pareto]:
            scales = gaps[passed] + offset * usual
            pareto = Pareto.fit(excesses / scales, w)
            log_loss = len(w) * np.average(np.log(scales) + pareto.log_losses(excesses / scales), weights=w)
            return log_loss + (np.log(offset) / OFFSET_PRIOR) ** 2 / 2, offset * usual, pareto

        _, offset, pareto = min(map(fitted, OFFSETS), key=lambda found: found[0])
        count = effective_count(np.arange(len(self.w)), self.w)
        chance = (count * w.sum() / self.w.sum() + PRIOR_EXCEEDANCES) / (count + PRIOR_EXCEEDANCES / start)
        beyond_start = min(chance, (1 - FIRST_SLICE) * start)
        edge, paretos = 0.0, [pareto]
        if not self.is_constrained:
            edge, paretos = self._segments(passed, gaps, excesses / (gaps[passed] + offset), pareto)
        slices = [np.append(0, own.held().slices(within=beyond_start / chance)) for own in paretos]
        chances = np.append(start, beyond_start * CHANCES[:-1])
        return Tail(chances, slices[0], scale_chance, offset, middle, pareto.shape, len(w), edge, *slices[1:])

    def _segments(self, passed: Array, gaps: Floats, excesses: Floats, common: Pareto) -> tuple[float, list[Pareto]]:
        """Return the likeliest edge, and the distributions of the light and of the heavy segment; or no edge."""
        inner, w = self.quartiles - self.medians, self.w[passed]
        shares = np.sort(inner[gaps > 0] / gaps[gaps > 0])
        found = [(-SEGMENT_COST, 0.0, [common])]
        low, high = shares[[len(shares) // 20, -1 - len(shares) // 20]] if len(shares) else (0, 0)
        for edge in np.linspace(high, low, N_EDGES + 2)[1:-1] if high - low > _ROUNDING else ():
            is_heavy = (inner < edge * gaps)[passed]
            if min(is_heavy.sum(), (~is_heavy).sum()) >= LEAST_IN_SEGMENT:
                light, heavy = (Pareto.fit(excesses[own], w[own], common.shape) for own in (~is_heavy, is_heavy))
                losses = np.where(is_heavy, heavy.log_losses(excesses), light.log_losses(excesses))
                change = w.sum() / (w @ w) * (w @ (losses - common.log_losses(excesses)))
                found += [(change, float(edge), [light, heavy])] if heavy.shape > light.shape else []
        return min(found, key=lambda each: each[0])[1:]

    def losses(self, tail: Tail) -> Floats:
        """Of each row at each judged level, with that tail."""
        if not tail.n_rows:
            return pinball_losses(self.y, self.quantiles, 1 - FAR_CHANCES)
        is_inside = tail.start > FAR_CHANCES
        slices = np.searchsorted(-tail.chances, -FAR_CHANCES[is_inside]) - 1
        moves = tail.moves(slices, *np.array([self.at(tail.scale_chance), self.quartiles, self.medians])[:, :, None])
        moves = np.ceil(moves / self.step) * self.step if self.step else moves
        quantiles = self.quantiles.copy()
        quantiles[:, is_inside] = np.minimum(self.at(tail.start)[:, None] + moves, self.limit)
        return pinball_losses(self.y, with_point_masses(quantiles, self.quantiles, self.point_masses), 1 - FAR_CHANCES)

    def best_tail(self) -> Tail:
        """The first form, unless it is clearly beaten. Each level's loss is
        divided by the first form's there, so that the far ones count too."""
        tails = [tail for form in FORMS if (tail := self.tail(*form)) is not None]
        if not tails:
            return Tail.none()
        tails[1:] = [tail for tail in tails[1:] if tail.n_rows >= LEAST_EXCEEDANCES]
        first = self.losses(tails[0])
        yardsticks = np.average(first, axis=0, weights=self.w)

        def loss_bound(tail: Tail) -> float:
            worse = ((self.losses(tail) - first) / np.where(yardsticks > 0, yardsticks, 1)).mean(axis=1)
            n_errors = ERRORS_FOR_A_FORM if tail.n_rows else ERRORS_FOR_NONE
            return round(upper_confidence_bound(worse, self.w, self.units, n_errors), _DECIMALS)

        return min([*tails, Tail.none()], key=loss_bound)


def tail_in_words(side: str, start: float, shape: float, n_rows: int, of_what: str = "") -> str:
    """The mean is in doubt if the shape had to be held, or is within a standard error of 1."""
    if not n_rows:
        return f"The held-out rows show no {side} tail."
    error = (1 + max(shape, 0)) / np.sqrt(n_rows)
    words = (
        f"The {side} {100 * start:g}%{of_what} is a Pareto tail of shape {shape:.2f} ± {error:.2f}, "
        f"which rests on {n_rows:,} held-out row{'s' * (n_rows != 1)}."
    )
    if shape > MOST_SHAPE or (shape > 0.5 and shape + error >= 1):
        words += " Its mean may not exist. The shape is held below 1, so means and totals may be far too low."
    return words


@dataclass(frozen=True, eq=False)
class Tails(Adjustment):
    """Both tails. They keep within the `support`, and smear none of its point masses."""

    lower: Tail
    upper: Tail
    support: Support

    @classmethod
    def learn(
        cls, held_out: HeldOut, support: Support, is_constrained: bool = False, workers: Workers | None = None
    ) -> "Tails | None":
        if not len(held_out):
            return None
        quantiles = held_out.forecasts.ppf(FAR_LEVELS)
        low_quartiles, high_quartiles = held_out.forecasts.ppf(np.array([[0.25, 0.75]])).T
        atoms = support.point_masses
        upper = _Side(
            y=held_out.y,
            w=held_out.w,
            units=held_out.units,
            quantiles=quantiles[:, -len(FAR_CHANCES) :],
            quartiles=high_quartiles,
            medians=quantiles[:, len(FAR_CHANCES)],
            limit=support.high,
            point_masses=atoms,
            step=0.0 if support.lattice is None else support.lattice.spacing,
            is_constrained=is_constrained,
        )
        mirrored = -quantiles[:, len(FAR_CHANCES) - 1 :: -1]
        lower = upper._replace(
            y=-upper.y,
            quantiles=mirrored,
            quartiles=-low_quartiles,
            medians=-upper.medians,
            limit=-support.low,
            point_masses=-atoms,
        )
        below, above = (workers or Workers(1)).map(_Side.best_tail, [lower, upper], brief=True)
        return cls(below, above, support)

    def apply(self, forecasts: Distributions, context: Context) -> Distributions:
        return self.around(forecasts)

    def around(self, forecasts: Distributions) -> Distributions:
        if not self.lower.n_rows and not self.upper.n_rows:
            return forecasts
        own = self.support
        return Tailed(forecasts, self.lower, self.upper, own.low, own.high, own.lattice, own.point_masses)

    def notes(self) -> list[str]:
        sides = ("upper", self.upper), ("lower", self.lower)
        heavier = " The most skewed forecasts have a heavier one."
        return [tail_in_words(side, own.start, own.shape, own.n_rows) + heavier * bool(own.edge) for side, own in sides]
