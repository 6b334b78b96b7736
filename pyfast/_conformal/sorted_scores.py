"""The scores of calibration rows without the rows, for a model that keeps none of its own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require
from .._forecasts.forecast import quantiles_of
from .scores import SIDES, Score
from .sources import Source
from .thresholds import Ranked

# What the CQR methods' bands leave out at each end, besides the tails of the fit's own confidence level.
TAILS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.35, 0.45)
_BITS = 11  # that a score keeps: about three digits


def rounded_up(values: Floats) -> Floats:
    """Return each value with so few digits that it cannot be matched to a row, and no smaller."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.ceil(np.ldexp(fractions, _BITS)), exponents - _BITS))


@dataclass(frozen=True, eq=False)
class SortedScores(Stored):
    """`scores` has a line for each of the `tails` and each side. Each line is sorted by itself, within the ascending
    `groups`, so that no row's scores belong together. `masses` go with them, if the rows had units.

    A greater score only widens an interval, and CQR is valid around any band. So the guarantee holds at every level.
    """

    estimator: Any
    scale: float
    tails: Floats
    groups: Array
    scores: Floats
    masses: Floats | None

    def __post_init__(self) -> None:
        groups = frozen(self.groups, np.int64)
        require(len(groups) and self.scale > 0 and groups.min() >= 0, "no rows, or an unknown scale or group")
        tails = frozen(self.tails, np.float64)
        require(len(tails) and ((tails > 0) & (tails < 1)).all(), "unknown tails")
        shape = len(tails), len(SIDES), len(groups)
        require(self.masses is None or (frozen(self.masses, np.float64, shape) > 0).all(), "masses are not positive")
        self._derive(groups=groups, scores=frozen(self.scores, np.float64, shape), _ranked={})

    @classmethod
    def of(cls, source: Source, method: str, level: float) -> "SortedScores":
        """The distributional method's scores are the same at every level."""
        tails = np.unique([(1 - level) / 2, *(() if method == "distributional" else (min(1 - level, level), *TAILS))])
        each = [Score(method, level, side, source.scale, tail) for tail in tails.tolist() for side in SIDES]
        if method == "distributional":
            found = [score.tail_scores(source.forecasts, source.y) for score in each]
        else:
            bands = quantiles_of(source.forecasts, np.concatenate([score.band_levels() for score in each]))
            found = [
                score.band_scores(band, source.y) for score, band in zip(each, np.hsplit(bands, len(each)), strict=True)
            ]
        scores = rounded_up(np.reshape(found, (len(tails), len(SIDES), -1)))
        order = np.lexsort((scores, np.broadcast_to(source.groups, scores.shape)))
        masses = None if source.masses is None else source.masses[order]
        return cls(
            source.estimator, source.scale, tails, np.sort(source.groups), np.take_along_axis(scores, order, -1), masses
        )

    def score(self, method: str, level: float, side: str) -> Score:
        """Return the method at this level, around the nearest band that there are scores for."""
        wanted = Score(method, level, side, self.scale)
        return replace(wanted, tail=float(self.tails[np.abs(np.log(self.tails / wanted.usual_tail)).argmin()]))

    def ranked(self, score: Score, n_groups: int) -> Ranked:
        line = self.tails.tolist().index(score.tail), SIDES.index(score.side)
        known: dict[tuple[int, int], Ranked] = vars(self)["_ranked"]
        if line not in known:
            known[line] = Ranked.of(
                self.scores[line], self.groups, n_groups, None if self.masses is None else self.masses[line]
            )
        return known[line]

    def totals(self, n_groups: int) -> Floats:
        return np.bincount(self.groups, None if self.masses is None else self.masses[0, 0], n_groups).astype(np.float64)

    def of_estimator(self, estimator: Any) -> "SortedScores":
        return replace(self, estimator=estimator)
