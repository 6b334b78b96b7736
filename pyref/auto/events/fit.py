"""The event model: a frequency–severity model of counts and costs.

A row with the exposure t expects m = t·λ(x) events, each of the mean severity s(x), so that

    E[y] = t·λ(x)·s(x).

The frequency λ and the severity s are rates, as in `rate.py`. One of them is rescaled so that the training rows' means
add up to their outcomes. A count has s = 1. A cost does not say how many events it had, so `frequency.py` learns λ from
whether it had any; s is then the rate of the cost per expected event, among the rows that have one.

The forecast is s(x) times a distribution with the mean m. `forms.py` chooses that from the held-out means, for each
class of `classes.py`. Exposure is not a scale: a tenth of a year has a tenth of the chance of a claim, and not a claim
a tenth as large. Adjustments follow: for an unfamiliar row, to the targets' lattice, and to the limits that the user
gives or that `caps.py` finds. What a limit takes from the means is given back to the severity. Each class is
rescaled to its own outcomes, so that a steady one does not share the luck of a volatile one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate
from math import comb, exp, expm1, floor, hypot, inf, log
from operator import mul, sub
from statistics import fmean

from ...algebra import Vector, columns_of, dot
from ...forecast import Distribution
from ...ranks import exact
from ..adjust.adjustment import Adjustment, Context, adjusted
from ..adjust.support import lattice_step
from ..adjust.unfamiliar import Unfamiliar
from ..learners.centre import Learner
from ..learners.scale import shares as between
from ..problem.forests import as_shares
from ..problem.problem import Row
from ..problem.task import Task
from .caps import SLACK, find_cap, find_ceiling, may_be_trials, uncensored
from .classes import Classes, learn_classes
from .distributions import Arrivals, rounded
from .forms import Contest, Form, is_rare
from .frequency import factor_for, frequency_of_costs
from .rate import Rate, constant_rate, learn_rate


def step_of(y: Sequence[Fraction]) -> Fraction | None:
    """Return the step of the targets' lattice, which passes through zero. Whole numbers lie on one, however few."""
    simple = [value.limit_denominator(1000) for value in y]
    if any(float(near) != value for near, value in zip(simple, y, strict=True)):
        return None
    return lattice_step([Fraction(0), *simple]) or (Fraction(1) if all(value % 1 == 0 for value in y) else None)


def is_count(y: Sequence[Fraction]) -> bool:
    """Return whether all are whole, and 5% of the positive ones are 1. A cost in whole money hardly ever is."""
    return all(value % 1 == 0 for value in y) and fmean(value == 1 for value in y if value) >= 0.05


def may_be_large_count(y: Sequence[Fraction]) -> bool:
    """Whole numbers with next to no zeros may be counts too, since the lack of ones then says nothing."""
    return step_of(y) == 1 and fmean(value == 0 for value in y) < 0.05


def uncapped(task: Task) -> tuple[list[float], list[float]]:
    """Return the successes and the trials. A row with enough trials to pass the cap may hide some, and so has none."""
    is_in = [trials <= task.limits[1] for trials in task.exposure]
    return [*map(mul, task.y, is_in)], [*map(mul, task.exposure, is_in)]


def can_learn_share(task: Task) -> bool:
    y, trials = uncapped(task)
    return fmean(own > 0 for own in trials) >= 0.25 and 0 < sum(y) < sum(trials)


def with_hidden(task: Task, share: Rate) -> Vector:
    """Return the successes. A row at the cap gets the binomial's mean, given that it reached the cap."""
    cap = task.limits[1]

    def expected(n: int, p: float) -> float:
        chances = {k: comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(int(cap), n + 1)}
        return fmean(chances, [*chances.values()])

    rows = zip(task.y, task.exposure, share.held_out, strict=True)
    return [expected(int(n), p) if y == cap < n else y for y, n, p in rows]


def share_of(task: Task, y: Vector, exposure: Vector, successes: Rate | None = None) -> Rate:
    """Return s/(s + f), with the odds multiplied so that the rows expect as many successes as they had."""
    successes = successes or learn_rate(task, "frequency", y, exposure, {})
    opposite = replace(task, signs={feature: -sign for feature, sign in task.signs.items()})
    failures = learn_rate(opposite, "failure rate", [*map(sub, exposure, y)], exposure, {})
    odds = [successes.predict(row) / failures.predict(row) for row in task.table.X]
    low, high = -60.0, 60.0
    while high - low > 1e-12:
        factor = 2 ** (middle := (low + high) / 2)
        means = [trials / (1 + 1 / (factor * own)) for trials, own in zip(exposure, odds, strict=True)]
        low, high = (middle, high) if dot(task.w, means) < dot(task.w, y) else (low, middle)
    return Rate(
        lambda row: 1 / (1 + failures.predict(row) / (factor * successes.predict(row))),
        [1 / (1 + f / (factor * s)) for s, f in zip(successes.held_out, failures.held_out, strict=True)],
        [s + f for s, f in zip(successes.influence, failures.influence, strict=True)],
        successes.losses | failures.losses,
    )


class EventModel:
    """A fit. The `ordinary` learners are tried too, unless events are rare. Limits are looked for only with an
    exposure; without one, the tabular model has found any cap."""

    kind: str
    frequency: Rate
    severity: Rate

    def __init__(self, task: Task, ordinary: Mapping[str, Learner], has_exposure: bool = True) -> None:
        low, high = task.limits
        self.task = task = replace(task, limits=(low, min(high, find_cap(task)) if has_exposure else high))
        self.step = step_of(task.table.y)
        self.ceiling = inf
        self.learn_rates({} if is_rare(task.y, task.w) else ordinary)

        contest = self.contest()
        forecasts = contest.record(contest.best_form).forecasts
        self.ceiling = find_ceiling(task, forecasts) if has_exposure else inf
        if self.ceiling < inf:
            if may_be_trials(task) and self.kind == "count" and can_learn_share(task):
                is_capped = max(task.exposure) > task.limits[1]
                self.kind, self.ceiling = "successes", inf
                self.frequency = share_of(task, *uncapped(task), None if is_capped else self.frequency)
                for _ in range(3 if is_capped else 0):  # steps of EM
                    self.y = with_hidden(task, self.frequency)
                    self.frequency = share_of(task, self.y, task.exposure)
            contest = self.contest()
            forecasts = contest.record(contest.best_form).forecasts

        found = learn_classes(task, forecasts, self.kind == "cost" or is_rare(task.y, task.w))
        self.classes = found or Classes(lambda _: 0, [0] * len(task.y), [0] * len(task.table.X[0]))
        members = ([row for row, own in enumerate(self.classes.held_out) if own == k] for k in range(4))
        self.forms = [contest.best_form]
        if found:
            self.balance_classes()
            self.forms = [self.contest().take(rows).best_form for rows in members if rows]
        self.knots, self.lifts = [Fraction(0)], [1.0]
        self.give_back()

        # The fallback for an unfamiliar row has all the variance that the columns give the rates' logarithm, up to 4.
        # A row that lacks one feature gives it the root of that feature's share in the rates or in the dispersion.
        influence = [*map(hypot, self.frequency.influence, self.severity.influence)]
        self.wide = contest.best_form.less_sure(expm1(min(dot(influence, influence), 4)))
        self.losses = self.frequency.losses | self.severity.losses
        self.importances = as_shares([own**2 for own in influence])
        shares = map(max, self.importances, as_shares([own**2 for own in self.classes.influence]))
        variances = [share / max(1 - share, 1e-12) for share in shares]
        self.unfamiliar = Unfamiliar(task.problem(task.y, task.table.w)[0], variances, task.categories)

    def learn_rates(self, ordinary: Mapping[str, Learner]) -> None:
        """The forecasts of the training rows add up to their outcomes."""
        task, cap = self.task, self.task.limits[1]
        self.y, self.arrivals = task.y, Arrivals()
        if set(task.y) == {0, cap}:
            self.kind = "binary"
            frequency, self.arrivals = frequency_of_costs(task)
            severity = constant_rate(task, float(cap))
        elif is_count(task.table.y) or may_be_large_count(task.table.y):
            self.kind = "count"
            frequency = learn_rate(task, "frequency", task.y, task.exposure, ordinary)
            severity = constant_rate(task, 1)
        else:
            self.kind = "cost"
            self.y = uncensored(task.y, task.w, float(cap)) if min(task.y) < cap else task.y
            frequency, self.arrivals = frequency_of_costs(task)
            pairs = zip(task.y, frequency.expected(task), strict=True)
            n_events = [self.arrivals.given_any(own) * (y > 0) for y, own in pairs]
            severity = learn_rate(task, "severity", self.y, n_events, ordinary)

        events = [frequency.predict(row) * exposure for row, exposure in zip(task.table.X, task.exposure, strict=True)]
        means = [own * severity.predict(row) for row, own in zip(task.table.X, events, strict=True)]
        balance = dot(task.w, self.y) / dot(task.w, means)
        if self.kind == "cost":
            self.frequency, self.severity = frequency, severity.times(balance)
        else:
            balance = factor_for(task, events, self.arrivals) if self.kind == "binary" else balance
            self.frequency, self.severity = frequency.times(balance), severity

    @property
    def adjustments(self) -> list[Adjustment]:
        """A row's scale is its exposure. Its ceiling lies on the lattice."""
        step, (low, high) = self.step, self.task.limits

        def under_the_ceiling(forecast: Distribution, context: Context) -> Distribution:
            most = Fraction(self.ceiling * context.scale)
            most = step * floor(most / step * Fraction(1 + SLACK)) if step else most
            return forecast.transform(lambda value: min(value, most))

        return [
            *([lambda forecast, _: rounded(forecast, step)] if step else []),
            lambda forecast, _: forecast.transform(lambda value: max(low, min(value, high))),
            *([under_the_ceiling] if self.ceiling < inf else []),
        ]

    def contest(self) -> Contest:
        expected = self.frequency.expected(self.task)
        return Contest(self.task, self.y, expected, self.severity.held_out, self.kind, self.arrivals, self.adjustments)

    def balance_classes(self) -> None:
        task, classes = self.task, self.classes
        seen, expected = [0.0] * 4, [0.0] * 4
        for row, y, w, exposure in zip(task.table.X, self.y, task.w, task.exposure, strict=True):
            seen[classes.of(row)] += w * y
            expected[classes.of(row)] += w * exposure * self.frequency.predict(row) * self.severity.predict(row)
        factors = [own / mean if own else 1 for own, mean in zip(seen, expected, strict=True)]

        def scaled(rate: Rate) -> Rate:
            held_out = [own * factors[k] for own, k in zip(rate.held_out, classes.held_out, strict=True)]
            return rate._replace(predict=lambda row: rate.predict(row) * factors[classes.of(row)], held_out=held_out)

        self.frequency = scaled(self.frequency) if self.kind == "count" else self.frequency
        self.severity = scaled(self.severity) if self.kind == "cost" else self.severity

    def give_back(self) -> None:
        """The severity gets a factor that is linear in the mean per exposure, between knots: one under a cap, and
        eight under a ceiling. The secant method makes up what the limit takes from the rows around each knot.
        Under a ceiling they are made to add up to their own outcomes."""
        task = self.task
        if self.kind not in ("count", "cost") or min(task.limits[1], self.ceiling) == inf:
            return
        rates = exact([*map(mul, self.frequency.held_out, self.severity.held_out)])
        count = 8 if self.ceiling < inf else 1
        self.knots = sorted({sorted(rates)[(2 * k + 1) * (len(rates) - 1) // (2 * count)] for k in range(count)})
        self.lifts = [1.0] * len(self.knots)
        weights = columns_of(
            [[w * own for own in between(self.knots, rate)] for w, rate in zip(task.w, rates, strict=True)]
        )
        share = dot(task.w, task.y) / dot(task.w, self.y)
        wanted = task.y if self.ceiling < inf else [share * own for own in map(mul, rates, task.exposure)]
        steps = gaps = [0.0] * len(self.knots)
        for _ in range(8):
            means = [self.out_of_bag(row).mean() for row in range(len(task.y))]
            before, gaps = gaps, [log(dot(w, wanted) / dot(w, means) or 1) for w in weights]
            if max(map(abs, gaps)) < 0.002:
                break
            each = zip(steps, before, gaps, strict=True)
            steps = [gap * (max(1, min(step / (old - gap), 4)) if old != gap else 1) for step, old, gap in each]
            self.lifts = [*map(mul, self.lifts, map(exp, steps))]
            self.lifts = [*accumulate(self.lifts, max)] if task.signs else self.lifts

    def total(self, form: Form, rate: float, severity: float, exposure: float) -> Distribution:
        lift = dot(self.lifts, between(self.knots, Fraction(rate * severity)))
        return form.total(rate * exposure, lift * severity, exposure)

    def out_of_bag(self, row: int) -> Distribution:
        form, exposure = self.forms[self.classes.held_out[row]], self.task.exposure[row]
        total = self.total(form, self.frequency.held_out[row], self.severity.held_out[row], exposure)
        return adjusted(total, self.adjustments, Context(exposure))

    def forecast(self, row: Row, exposure: float = 1) -> Distribution:
        rates = self.frequency.predict(row), self.severity.predict(row), exposure
        context = Context(exposure, features=row, fallback=lambda: self.total(self.wide, *rates))
        total = self.total(self.forms[self.classes.of(row)], *rates)
        return adjusted(total, [self.unfamiliar, *self.adjustments], context)
