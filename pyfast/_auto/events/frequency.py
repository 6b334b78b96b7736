"""How often events happen, where a row says only what they cost together."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._base.native import Floats
from ..learners.basis import depends_on_targets
from ..learners.driver import cross_fit
from ..learners.poisson import POISSON_ADDITIVE
from ..problem.target import POISSON_DEVIANCE
from ..problem.task import Task
from .arrivals import Arrivals
from .dispersion import WORTH_A_FORM
from .rate import Learned, constant_rate, learn_rate

POWERS = (1.0, 1.25, 1.5, 2.0, 3.0, 4.0)  # for what the turns leave of the rates' flatness
MOST_TURNS = 5
COMMON = 0.02  # of the rows: where fewer have an event, none is likely to hide a second


def _at_risk(sample: Task, has_any: Floats) -> tuple[Floats, Arrivals, dict[str, dict[str, Any]]]:
    """Return each row's exposure until its first event, the arrivals, and what each turn chose."""
    exposure, settings = sample.exposure, dict[str, dict[str, Any]]()

    def given(rates: Floats) -> tuple[Floats, Arrivals, float]:
        arrivals = Arrivals.learn(rates * exposure, has_any, sample.effective_w)
        expected = arrivals.factor_for(rates * exposure, has_any, sample.w) * rates * exposure
        loss = arrivals.loss(expected, has_any, sample.effective_w)
        return exposure * arrivals.share_at_risk(expected, has_any), arrivals, loss

    at_risk, arrivals, loss = given(np.ones(len(exposure)))
    takes_turns = np.average(has_any, weights=sample.w) > COMMON and not depends_on_targets(
        sample.features.n_categories
    )
    for turn in range(MOST_TURNS * takes_turns):
        problem = sample.with_outcomes(has_any / at_risk, sample.w * at_risk).make_problem(POISSON_DEVIANCE)
        if (found := cross_fit(POISSON_ADDITIVE, problem)) is None:
            break
        settings[f"turn {turn} Poisson additive"] = found.settings
        turned = given(problem.target.in_users_order(found.held_out))
        if turned[2] > loss - WORTH_A_FORM:
            break
        at_risk, arrivals, loss = turned
    return at_risk, arrivals, settings


def learn_frequency(sample: Task) -> tuple[Learned, Arrivals]:
    """Return the rate of first events. `pyref/auto/events/frequency.py` is the specification."""
    has_any = (sample.y > 0).astype(float)
    if has_any.all():
        return constant_rate(sample, Arrivals().factor_for(sample.exposure, has_any, sample.w)), Arrivals()
    at_risk, settled, settings = _at_risk(sample, has_any)
    flat = learn_rate(sample, has_any, at_risk)

    def loss(own: Learned) -> float:
        penalty = WORTH_A_FORM * (own.rate.power != 1)
        return settled.loss(own.held_out * sample.exposure, has_any, sample.effective_w) + penalty

    powers = [flat._replace(rate=replace(flat.rate, power=power)) for power in POWERS]
    raised = min(powers, key=loss)._replace(settings=settings | flat.settings)
    arrivals = Arrivals.learn(raised.held_out * sample.exposure, has_any, sample.effective_w)
    return raised.times(arrivals.factor_for(raised.held_out * sample.exposure, has_any, sample.w)), arrivals
