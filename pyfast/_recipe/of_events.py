"""The fit of counts or costs by the recipe for events, with what totals and the summary need."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.blas import one_blas_thread
from .._base.native import Array, Floats
from .._base.workers import Workers
from .._data.training import Training
from .._forecasts.coverage import cautious_mean
from .._forecasts.distributions import Distributions
from .._trees.filled import Ensemble
from .._trees.forest import shares
from .._trees.grid import marginal_of
from .blend.scored import LEVELS, Scored
from .centres.centre import Method
from .choices import Choices
from .problem.features import Features
from .problem.forests import SQUARED, Habit, fine, grow_ensemble
from .problem.problem import SCORED_ROWS, Problem
from .rate_fit import RateFit
from .rates.costs import Costs
from .rates.doubts import note_cap, note_disproportion, note_what_the_total_rests_on
from .rates.portfolio import Portfolio, without_exposure
from .rates.pricing import Pricing
from .rates.rate import Book
from .rates.recipe import Priced, cook_events, is_rare
from .rates.summary import tables_of
from .totals.rows import Errors, RowCopula

CLEARLY = 2  # standard errors by which a forecast must beat the usual one, since held-out scores favour some kinds
COARSE = 100  # a count's variance over its mean, beyond which single events no longer show
BALANCING_STEPS = 5  # each makes up most of what a cap still takes
_COMPARABLE_ROWS = 20  # in a leaf of the forest that finds comparable rows
_COMPARABLE_LEAVES = 128
_COMPARABLE_TREES = 10  # no forecast rests on them, so a few will do


def _comparable(problem: Problem, rates: Floats) -> Ensemble:
    """It splits on the rate that is forecast. `rates` has one for each of the user's rows."""
    learning = problem.learning(problem.target.learned_as(np.log(rates[problem.target.true.rows])))
    options = replace(fine(problem).options, loss=SQUARED, min_samples_leaf=problem.leaf(_COMPARABLE_ROWS))
    options = replace(options, max_leaf_nodes=_COMPARABLE_LEAVES)
    return grow_ensemble(learning, "comparable rows", Habit(options, 0.5, _COMPARABLE_TREES))[0]


class _Judged(NamedTuple):
    """A way to price, and its held-out forecasts of the scored rows."""

    priced: Priced
    pricing: Pricing
    held_out: Distributions


def _with_best_law(priced: Priced, book: Book, rows: Array, scored: Scored, limits: tuple[float, float]) -> _Judged:
    """Counts are negative binomial, unless the law of costs has a clearly lower CRPS, or they are too coarse."""

    def judged(own: Priced) -> _Judged:
        pricing = own.pricing(book, scored.problem, limits)
        some = rows[scored.users_rows]
        return _Judged(own, pricing, pricing.of(own.events[some], own.sizes[some]))

    def under_the_cap(costs: Priced) -> _Judged:
        """What a cap takes from the means is given back to the size of an event."""
        found = judged(costs)
        wanted = scored.w @ (costs.events * costs.sizes)[rows[scored.users_rows]]
        for _ in range(BALANCING_STEPS if limits[1] < np.inf else 0):
            found = judged(found.priced.dearer(float(wanted / (scored.w @ found.held_out.mean()))))
        return found

    if isinstance(priced.law, Costs):
        return under_the_cap(priced)
    if is_rare(book.training):
        return judged(priced)
    other = under_the_cap(priced.as_costs(book, rows))
    if priced.law.dispersion(float(np.median(priced.events[rows]))) > COARSE:
        return other
    first = judged(priced)
    worse = other.held_out.crps(scored.y) - first.held_out.crps(scored.y)
    return other if cautious_mean(worse, scored.w, scored.units, CLEARLY) < 0 else first


def _choices(priced: Priced, loss: float) -> Choices:
    parts = {"frequency": priced.frequency, "size": priced.size}
    centres = tuple((f"{what} {name}", own, weight) for what in parts for name, own, weight in parts[what].scores)
    settings = {f"{what} {name}": own for what in parts for name, own in parts[what].settings.items()}
    return Choices((("events", loss, 1.0),), centres, loss, 1.0, settings)


def fit_events(
    training: Training,
    features: Features,
    methods: Sequence[Method],
    limits: tuple[float, float],
    signs: Array,
    seed: int,
    workers: Workers,
) -> RateFit:
    """No target is negative, and some are positive."""
    encoded, exposure = without_exposure(training.encoded, training.exposure_feature)
    portfolio = Portfolio(training._replace(encoded=encoded), exposure, features, signs, seed, workers)
    book, rows = portfolio.book()
    with one_blas_thread():
        priced = cook_events(portfolio, book, rows, methods)
        problem = book.problem(book.y, book.training.w)
        scored = Scored(problem, problem.some_rows("scored", SCORED_ROWS), {})
        priced, pricing, held_out = _with_best_law(priced, book, rows, scored, limits)
        errors = Errors.of_events(held_out, scored.y, scored.units, scored.w)
    means = (priced.events * priced.sizes)[rows]
    note_what_the_total_rests_on(book, means, rows)
    if training.exposure_feature is not None and limits[1] == np.inf:
        note_cap(held_out, scored)
        note_disproportion(book, means, training.schema.title(training.exposure_feature))
    balance = "add up to the training total" if limits[1] == np.inf else "are held back by the upper bound"

    importances = shares(priced.influence**2)
    n_events = float(portfolio.w @ priced.events)
    return RateFit(
        schema=training.schema,
        features=features,
        exposure=training.exposure_feature,
        pricing=pricing,
        events=priced.events,
        sizes=priced.sizes,
        forest=_comparable(problem, priced.frequency.held_out * priced.size.held_out),
        sampled=rows,
        choices=_choices(priced, scored.loss(held_out.ppf(LEVELS))),
        importances=features.by_column(importances),
        copula=RowCopula.of(scored, errors, importances),
        words=(f"The forecast is a law of events, whose means {balance}.", priced.law.words()),
        tables=(*tables_of("frequency", priced.frequency), *tables_of("size", priced.size)),
        marginal=marginal_of(problem.target.true, problem.units),
        one_rate=(n_events / float(portfolio.w @ exposure), float(portfolio.w @ training.y) / n_events),
    )
