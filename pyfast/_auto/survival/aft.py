"""The accelerated failure time (AFT) model. `pyref/auto/survival/aft.py` is the specification."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ..._base.native import Array, Floats
from ..._base.stored import Stored, require
from ..._data.life_table import LifeTable, with_full_risk_sets
from ..._encoding.schema import Encoded
from ..._forecasts.curves import LogResiduals
from ..._input.durations import Durations
from ..._trees.compact import Cells
from ..._trees.grid import LEAST_ROWS, blurred
from ..adjust.probe import Probe
from ..adjust.unfamiliar import Unfamiliar
from ..events.dispersion import likeliest
from ..learners.additive import ADDITIVE
from ..learners.basis import depends_on_targets
from ..learners.boosting import BOOSTED
from ..learners.driver import cross_fit
from ..learners.kernel import KERNEL
from ..learners.stack import Score, Stack, Stacked, stack_centres
from ..problem.problem import Problem
from ..problem.target import Target

LEAST_EVENTS = 10
MOST_STEPS = 6
SETTLED = 0.1  # the root mean square of a step, over the scale
NOT_ADDITIVE = 0.9  # of the additive model's deviance, below which boosting has found much that it misses
_LEAST_WEIGHT = 1e-6
_MOST_KNOTS = 24
_SLACK = 1e-9  # so that residuals which are equal lie on one side of a knot, however they were rounded


@dataclass(frozen=True, eq=False)
class Aft(Stored):
    """The centre of the log time, and what makes a row unfamiliar to it."""

    stack: Stack
    unfamiliar: Unfamiliar

    def __post_init__(self) -> None:
        require(type(self.stack) is Stack and type(self.unfamiliar) is Unfamiliar, "an unknown centre")

    def predict(self, encoded: Encoded) -> tuple[Floats, Floats]:
        """Return the centres, and the stretches of the residuals."""
        centres = self.stack.predict(encoded)
        return centres, self.unfamiliar.stretches(encoded, centres)


class _Logs(NamedTuple):
    """The logarithms of some subjects' times and entries, or the residuals of those."""

    times: Floats
    entries: Floats
    has_ended: Array
    w: Floats

    def around(self, centres: Floats) -> "_Logs":
        return self._replace(times=self.times - centres, entries=self.entries - centres)

    def likeliest_scale(self) -> float:
        is_late = self.entries > -np.inf
        values = np.concatenate([self.times, -self.times[self.has_ended], self.entries[is_late]])
        w = np.concatenate([self.w, self.w[self.has_ended], -self.w[is_late]])
        sizes, linear, n_events = -np.abs(values), w @ np.maximum(values, 0), self.w @ self.has_ended

        def loss(_: None, scale: float) -> float:
            return float(linear / scale + w @ np.log1p(np.exp(sizes / scale)) + n_events * np.log(scale))

        return likeliest([None], loss)[1]

    def distribution(self, least: float) -> LogResiduals:
        events = np.sort(self.times[self.has_ended])
        levels = np.sin(np.linspace(0, np.pi / 2, min(len(events) // LEAST_ROWS, _MOST_KNOTS))) ** 2
        ranks = LEAST_ROWS // 2 + np.rint((len(events) - LEAST_ROWS) * levels + 1e-6).astype(np.intp)
        last = blurred(np.sort(self.times), np.array([len(self.times) - 1 - LEAST_ROWS // 2]))
        knots = np.union1d(blurred(events, ranks), last)
        table = LifeTable.of(self.times, self.has_ended, self.w, with_full_risk_sets(self.entries, self.times, self.w))
        hazards = table.hazards.cumsum()[table.times.searchsorted(knots + _SLACK, "right") - 1]
        return LogResiduals(knots, hazards + np.log(-np.expm1(-hazards)), self.likeliest_scale(), least)


def _linearised(problem: Problem, logs: _Logs, centres: Floats | None = None, scale: float = 1) -> Problem:
    """Return the regression of one step from these centres; or from none, that of the events alone."""
    targets, weights = logs.times, np.maximum(logs.has_ended, _LEAST_WEIGHT)
    if centres is not None:
        u, at_entries = (logs.times - centres) / scale, (logs.entries - centres) / scale
        of_events = np.divide(np.tanh(u / 2), u, out=np.full(len(u), 0.5), where=u != 0)
        weights = np.maximum(np.where(logs.has_ended, of_events, expit(u) / (1 + np.logaddexp(0, u))), _LEAST_WEIGHT)
        targets = centres + scale * (expit(u) - logs.has_ended * expit(-u) - expit(at_entries)) / weights
    return problem.learning(Target(problem.target.true, targets).weighed_by(logs.w * weights))


class FittedAft(NamedTuple):
    """The stack of the `last` step, the distribution of its held-out residuals, and what each step chose."""

    last: Problem
    stacked: Stacked
    residuals: LogResiduals
    settings: dict[str, dict[str, Any]]

    def kept(self, proxies: Mapping[int, list[int]]) -> Aft:
        unfamiliar = Unfamiliar.learn(Probe(self.last, self.stacked, {}, proxies), {})
        return Aft(self.stacked.stack.compacted(Cells(self.last.table.x)), unfamiliar)


def fit_aft(problem: Problem, subjects: Durations, of_cox: Sequence[Score]) -> FittedAft | None:
    """The subjects are those of the problem's target, and the scores are of Cox's centres. Return None if the events
    are too few, or if no column varies."""
    if subjects.has_ended.sum() < LEAST_EVENTS or not subjects.times.any():
        return None
    least = float(2 ** np.floor(np.log2(subjects.times[subjects.times > 0].min()))) / 2  # and so no subject's own time
    times, entries = np.log(np.maximum([subjects.times, subjects.entries], least))
    entries[subjects.entries < least] = -np.inf
    logs = _Logs(times, entries, subjects.has_ended, problem.target.weights_of())

    centres: Floats | None = None
    scale, settings = 1.0, {}
    for step in range(1 if depends_on_targets(problem.table.n_categories) else MOST_STEPS):
        if (found := cross_fit(ADDITIVE, _linearised(problem, logs, centres, scale))) is None:
            return None
        settings[f"log time step {step} additive"] = found.settings
        before, centres = centres, found.held_out[: problem.n]
        scale = logs.around(centres).likeliest_scale()
        if before is not None and problem.target.average((centres - before) ** 2) < (SETTLED * scale) ** 2:
            break

    last = _linearised(problem, logs, centres, scale)
    losses = {name: loss for name, loss, _ in of_cox}
    is_additive = min(losses.values()) >= NOT_ADDITIVE * losses.get("Poisson additive", 0)
    learners = (ADDITIVE,) if is_additive else (ADDITIVE, BOOSTED, KERNEL)
    if (stacked := stack_centres(last, learners)) is None:
        return None
    settings |= {f"log time {name}": own for name, own in stacked.settings.items()}
    return FittedAft(last, stacked, logs.around(stacked.held_out[: problem.n]).distribution(least), settings)
