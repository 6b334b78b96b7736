"""Cross-fitting: what a model needs of a centre, which is a point forecast μ(x) of the target's location.

A forest's leaves blur a smooth trend into their spread. A centre takes the trend out first. For the residuals to look
like those of new rows, each training row i needs a prediction μ₋ᵢ(xᵢ) that was fitted without its own target: by
leave-one-out, by five folds of whole units, or out of bag. `own_target.py` says what may then be done with those.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..problem.problem import Problem, Row


class Candidate(NamedTuple):
    """A fitted centre, and its held-out prediction of each training row. `influence` is the standard deviation of what
    each feature adds to the prediction."""

    predict: Callable[[Row], float]
    held_out: Sequence[float]
    influence: Sequence[float]
    is_users_own: bool = False
    altered: Callable[[int, Row], float] | None = None

    def probe(self, row: int, cells: Row) -> float:
        """Return the prediction for a training row with other cells. What reads the user's table does not see them."""
        return self.altered(row, cells) if self.altered else self.predict(cells)


Incumbent = Sequence[float] | None
"""The held-out predictions of the stack so far. A learner that cannot add to them may give up, and return None."""

Learner = Callable[[Problem, Incumbent], Candidate | None]
