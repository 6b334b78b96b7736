"""A report of durations, of which some were still running."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import gammainc, gammaincc

from .._auto.survival.model import SurvivalModel
from .._base.findings import note
from .._base.native import Array, Floats
from .._data.life_table import LifeTable
from .._forecasts.censored import Watching
from .._forecasts.distributions import Distributions
from .._forecasts.forecast import Forecast
from .._input.durations import Durations
from .outcomes import PIT_LEVELS, ROWS_AT_ONCE, Outcomes, places_among
from .segments import Clusters, Judged
from .study import FALSE_ALARM, Study

_LEAST_WATCHED = 0.1  # the loss stops where fewer are still watched, since each would then stand for too many
_STEPS = 100  # of the loss's integral
_RISKS = "lowest risk", "middle", "highest risk"


def _edges(subjects: Durations, watching: Watching, watched: float) -> Floats:
    """Of the steps of the integral, which hold about equally many subjects."""
    too_few = [own.times[own.chances[1:] < _LEAST_WATCHED].min(initial=np.inf) for own in watching.strata]
    last = min(float((too_few + np.maximum(watching.edges, 0)).max()), watched)
    times = np.unique(np.minimum(subjects.times, last))
    if len(times) > _STEPS:
        times = np.quantile(np.minimum(subjects.times, last), np.linspace(0, 1, _STEPS))
    return np.unique([0, *times, last])


def _expected_ends(forecasts: Distributions, times: Floats) -> Floats:
    """The sum of each row's hazards while it was watched. If those are right, it is 1 for each end, on average."""
    out = np.empty(len(times))
    for rows in forecasts.blocks():
        atoms = forecasts.take(rows).atoms()
        mass = atoms.mass()
        hazards = mass / (1 - atoms.cumulative + mass)
        out[rows] = atoms.total(hazards * (atoms.values <= atoms.per_atom(times[rows])))
    return out


def _completed(forecast: Forecast, subjects: Durations, seed: int) -> Floats:
    """A subject that was still running is given an end from its own forecast. That keeps a right model right, however
    the censoring depends on the columns."""
    running = ~subjects.has_ended
    ends = subjects.times.copy()
    ends[running] = forecast[running]._above(subjects.times[running]).sample(1, seed)[:, 0]
    return ends


class JudgedDurations(Judged):
    """An outcome's `mean` is the number of ends that were expected of it, and its `crps` is taken up to `horizon`."""

    def __init__(
        self, forecast: Forecast, subjects: Durations, fit: SurvivalModel, units: list[Array], level: float
    ) -> None:
        # The model claims nothing of what comes after its own data.
        watched = fit.baseline.watched if fit.baseline.is_open else np.inf
        if n_late := int((subjects.entries >= watched).sum()):
            words = f"{n_late:,} of {len(subjects.times):,} rows enter after {watched:g}, where the model's curves stop"
            if n_late == len(subjects.times):
                raise ValueError(f"{words}, so there is nothing to judge")
            note("late rows", f"{words}. Nothing is forecast of them, so they add no loss and count as covered.")
        has_ended = subjects.has_ended & (subjects.times <= watched)
        times, entries = np.minimum([subjects.times, subjects.entries], watched)
        self.subjects = subjects._replace(times=times, has_ended=has_ended, entries=entries)
        self.forecast = forecast
        self._watching = Watching.of(subjects._replace(entries=entries), None)
        self._edges = _edges(subjects, self._watching, min(watched, max(fit.last, float(subjects.times.max()))))
        self._middles = (self._edges[:-1] + self._edges[1:]) / 2
        self.horizon = float(self._edges[-1])
        self._halfway = min(self.horizon, fit.last) / 2  # past the model's last time, all rows have the same chance
        baseline = [self._loss(rows, self._pooled(fit.life_table, rows)) for rows in self._blocks()]
        outcomes = Outcomes.joined([self._outcomes(rows, level) for rows in self._blocks()])
        super().__init__(outcomes, np.concatenate(baseline), units, level)
        self._of_ends = [Clusters(each, self.actual - outcomes.mean) for each in units]

    def losses_of(self, other: Forecast) -> Floats:
        """Return those of another model's forecasts of the same rows."""
        curves = (
            (rows, 1 - self._given_entry(other, rows)._distributions.cdf_at(self._middles)) for rows in self._blocks()
        )
        return np.concatenate([self._loss(*each) for each in curves])

    def _given_entry(self, forecast: Forecast, rows: slice) -> Forecast:
        return forecast[rows]._above(self.subjects.entries[rows])

    def _pooled(self, table: LifeTable, rows: slice) -> Floats:
        """Return the one curve of all the training subjects, given each row's entry."""
        curve = table.kaplan_meier()
        at_entries = curve[table.times.searchsorted(self.subjects.entries[rows], "right"), None]
        return np.minimum(
            curve[table.times.searchsorted(self._middles, "right")] / np.where(at_entries, at_entries, 1), 1
        )

    def _blocks(self) -> Iterator[slice]:
        return (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(self.forecast), ROWS_AT_ONCE))

    def _loss(self, rows: slice, curves: Floats) -> Floats:
        """The integral of the Brier score. With no censoring it is the CRPS."""
        scores = self._watching.brier_scores(self.subjects.take(rows), curves, self._middles, 0.99 * _LEAST_WATCHED)
        return scores @ np.diff(self._edges)

    def _outcomes(self, rows: slice, level: float) -> Outcomes:
        forecast, subjects = self._given_entry(self.forecast, rows), self.subjects.take(rows)
        ends = _completed(forecast, subjects, rows.start + 1)
        quantiles = forecast.ppf([*PIT_LEVELS, (1 - level) / 2, (1 + level) / 2])
        return Outcomes(
            y=ends,
            mean=_expected_ends(forecast._distributions, subjects.times),
            median=quantiles[:, len(PIT_LEVELS) // 2],
            low=quantiles[:, -2],
            high=quantiles[:, -1],
            crps=self._loss(rows, 1 - forecast._distributions.cdf_at(self._middles)),
            pit=places_among(quantiles[:, :-2], ends),
        )

    @property
    def actual(self) -> Floats:
        return self.subjects.has_ended.astype(np.float64)

    def scores(self, codes: Array) -> dict[str, Array]:
        """Where no end was seen, any that were expected are infinitely too many."""
        found = super().scores(codes)
        of_none = np.where(np.bincount(codes, self.outcomes.mean) > 0, np.inf, 1)
        return found | {"balance": np.where(np.isnan(found["balance"]), of_none, found["balance"])}

    def _errors(self, mean: Callable[[Floats], Floats]) -> dict[str, Floats]:
        """A duration that was still running has none."""
        return {}

    def badness(self, scores: dict[str, Array], chances: Floats) -> Floats:
        return np.asarray(1 - np.log(np.maximum(chances, np.finfo(float).tiny)))

    def chances_of_ends(self, codes: Array) -> Floats:
        """That a right model would be so far from the number of ends in each segment, by Poisson's distribution."""
        dispersion = 1 + sum(each.design_effects(codes) for each in self._of_ends)
        actual, expected = (np.bincount(codes, own) / dispersion for own in (self.actual, self.outcomes.mean))
        so_many = np.where(actual > 0, gammainc(np.where(actual > 0, actual, 1), expected), 1)
        so_few = gammaincc(actual + 1, expected)
        return np.asarray(np.minimum(2 * np.minimum(so_many, so_few), 1))

    def chances(self, scores: dict[str, Array], codes: Array) -> Floats:
        """Either test may fail, so each has half of the allowance."""
        return np.asarray(np.minimum(2 * np.minimum(self.chances_of_misses(scores), self.chances_of_ends(codes)), 1))

    def by_risk(self) -> list[tuple[str, Array]]:
        """Equal groups of rows, by their chance of ending in the first half of the time."""
        order = np.argsort(self.forecast._distributions.cdf_at(np.array([self._halfway]))[:, 0], kind="stable")
        return [
            (name, rows) for name, rows in zip(_RISKS, np.array_split(order, len(_RISKS)), strict=True) if len(rows)
        ]


@dataclass(frozen=True)
class SurvivalStudy(Study):
    judged: JudgedDurations

    words: ClassVar[dict[str, str]] = {
        "worst": "least well forecast",
        "forecasts": "A solid line is the mean forecast of a group, and the dashed one what was seen of it.",
        "columns": "The loss is the integrated Brier score. Balance is the ends that were expected over those seen.",
    }
    printed: ClassVar[dict[str, str]] = {"rows": "rows", "coverage": "coverage", "balance": "ends: expected / seen"}

    def verdicts(self) -> list[str]:
        judged = self.judged
        unit = " seconds" if judged.forecast._distributions.in_seconds else ""
        open_share = np.isinf(judged.outcomes.high).mean()
        width = f"They are {self.scores['width']:.4g} wide on average."
        if open_share:
            width = f"In {open_share:.0%} of the rows they reach beyond the data."
        [chance] = judged.chances_of_ends(np.zeros(len(self.table), np.intp))
        far = ". That is a significant difference" if chance < FALSE_ALARM else ""
        return [
            f"{judged.outcomes.mean.sum():,.1f} ends were expected, and {judged.actual.sum():,.0f} were seen{far}.",
            f"{self._on_coverage()} {width} A duration that was still running is given an end from its own forecast.",
            self._on_loss(f"the Brier score, integrated up to {judged.horizon:.4g}{unit}"),
            self._on_segments("significantly off"),
            *self._on_changes(),
        ]
