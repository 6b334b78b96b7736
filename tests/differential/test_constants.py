"""A number that both packages name is the same in both. Many of them only act on tables too large for pyref."""

from importlib import import_module

import numpy as np
import pytest

# A module of pyref, the module of pyfast, and the names. A name may be private in pyfast, or another after the sign.
SHARED = [
    ("auto.additive", "_recipe.centres.basis", "RAMP_SCALES MOST_RAMPED MOST_LINES MOST_LABELS"),
    ("auto.additive", "_recipe.centres.ridge", "STRENGTHS"),
    ("auto.caution", "_recipe.blend.caution", "TAILS"),
    ("auto.doubt", "_recipe.blend.doubt", "FEW_ROWS"),
    ("auto.features", "_recipe.problem.features", "CYCLE_DAYS"),
    ("auto.kernel", "_recipe.centres.kernel", "MOST_NUMBERS"),
    ("auto.own_target", "_recipe.members.scale", "LEAST_GAP"),
    ("auto.stack", "_recipe.stack.weights", "WORTH_KEEPING"),
    ("auto.tails", "_recipe.blend.tails", "FORMS LEAST_PASSES JUDGED=FAR_CHANCES"),
    ("auto.weights", "_recipe.blend.scored", "LEVELS"),
    ("auto.weights", "_recipe.blend.weights", "FACTORS"),
    ("calibration", "_estimators.conformal", "DIVISION_STREAM"),
    ("copula", "_recipe.totals.in_time", "POWERS RATES"),
    ("copula", "_recipe.totals.rows", "MOST_FIT_ERROR MOST_SKEW"),
    ("counts", "_data.counts", "MOST_COPIES"),
    ("later.clock", "_recipe.later.clock", "DAY YEAR MONTH LONGEST_SEASON"),
    ("later.cycles", "_recipe.later.seasons", "LEAST_CYCLES"),
    ("later.effects", "_recipe.later.effects", "STARTS LENGTH RECENT LEAST_WEIGHT REACH"),
    ("later.follower", "_recipe.later.follower", "DISAGREEMENT TRUST_TO_SEE LARGEST_RATIO DECIMALS"),
    ("later.guesses", "_recipe.later.past", "SEASONAL_NAIVE"),
    ("later.noise", "_recipe.later.noise", "ROUNDING LOG_VARIANCE ERROR_STEPS"),
    ("later.trends", "_recipe.later.trends", "MOST_ROUNDS"),
    ("later.trials", "_recipe.later.trials", "GOLDEN MOST_TRIALS ENOUGH_FOR_FEW LEAST_STRETCHES HALF_TRUST"),
    ("later.weights", "_recipe.later.weights", "ERROR_POWER WILD_MISS"),
    ("lives.cox", "_recipe.lives.cox", "MOST_TURNS SETTLED STEEPNESSES STRETCHES HUGE_STEP STEADY FADES"),
    ("lives.recipe", "_recipe.lives.share", "SHARES LEAST_CHANCE"),
    ("lives.table", "_data.life_table", "MOST_LIVES MOST_SHARE SLACK"),
    ("lives.table", "_recipe.of_lives", "MOST_TIMES"),
    ("pareto", "_forecasts.pareto", "CHANCES"),
    ("prune", "_trees.prune", "TOLERANCE"),
    ("ranks", "_base.checks", "RANK_TOLERANCE"),
    ("rates.laws", "_forecasts.events", "BEYOND MASSES"),
    ("rates.recipe", "_recipe.rates.arrivals", "CERTAIN"),
    ("regional", "_regional.rates", "FOLDS EXPONENTS"),
    ("tracking", "_conformal.tracking", "REACH"),
]


def as_numbers(value):
    return value if isinstance(value, dict) else np.array(value, float).ravel()


@pytest.mark.parametrize(("specified", "fast", "names"), SHARED, ids=[f"{own[0]} {own[1]}" for own in SHARED])
def test_both_packages_have_the_same_numbers(specified, fast, names):
    theirs = vars(import_module(f"pyref.{specified}"))
    ours = {name.lstrip("_"): value for name, value in vars(import_module(f"pyfast.{fast}")).items()}
    for pair in names.split():
        name, _, other = pair.partition("=")
        assert as_numbers(ours[other or name]) == pytest.approx(as_numbers(theirs[name]), rel=1e-12, abs=0), name
