"""A fitted automatic forest, and the one function that makes it."""

from dataclasses import dataclass, replace
from textwrap import fill

import numpy as np

from .._base.blas import one_blas_thread
from .._base.findings import note
from .._base.native import Array, Floats
from .._base.stored import require
from .._base.text import text_table
from .._base.workers import Workers
from .._data.calendar import DAY
from .._data.columns import NUMBER
from .._data.schema import Encoded, Schema
from .._data.table import Table, Targets
from .._data.training import Training
from .._forecasts.batches import Interleaved
from .._forecasts.blends import Average
from .._forecasts.distributions import Distributions
from .._forecasts.fit import Fit
from .._forecasts.maps import Affine
from .._forecasts.mixture import Mixture
from .._forecasts.tails import TAIL
from .._trees.filled import Tree
from .blend import Blend
from .features import Features
from .first_release import REFIT
from .later import LEAST_ROWS, LEAST_TIMES, Outlook, can_backtest, look_ahead
from .members import Centred, Forest
from .peaks import tamed_unless_explained
from .problem import Problem
from .recipe import CENTRES, QUICK_CENTRES, Report, cook
from .second_release import SecondCentred, SecondIsotonic


@dataclass(frozen=True, eq=False)
class AutoFit(Fit):
    """`blend` forecasts rows like the training rows; and `outlook`, if there is one, those that are later."""

    features: Features
    blend: Blend
    findings: Report
    importances: Floats
    outlook: Outlook | None = None

    def __post_init__(self) -> None:
        require(type(self.blend) is Blend and self.features.schema is self.schema, "an unknown blend")

    @property
    def trees(self) -> tuple[Tree, ...]:
        forests = [member.residuals if isinstance(member, Centred) else member for member in self.blend.members]
        return sum((forest.ensemble.trees for forest in forests if isinstance(forest, Forest)), ())

    @property
    def report(self) -> tuple[tuple[str, float, float], ...]:
        return self.findings.members

    @property
    def blend_loss(self) -> float:
        return self.findings.blend_loss

    def features_of(self, encoded: Encoded) -> Encoded:
        return self.features.of(encoded)

    @property
    def expects_later(self) -> bool:
        return self.outlook is not None

    def distributions(self, encoded: Encoded) -> Distributions:
        rows, outlook = self.features.of(encoded), self.outlook
        if outlook is None:
            return self.blend.forecast(rows)
        times = rows.x[:, outlook.time_feature]
        if np.isnan(times).any():
            raise ValueError(f"time_column, {self.schema.title(outlook.time_feature)}, is missing in some rows")
        lean = self.blend.doubt.lean(rows)
        return Interleaved.of(
            np.where(times <= outlook.end, 0, np.where(lean > 0, 2, 1)),
            [
                lambda some: self.blend.forecast(rows.take(some)),
                lambda some: self._later(outlook, rows.take(some), None),
                lambda some: self._later(outlook, rows.take(some), lean[some]),
            ],
        )

    def _later(self, outlook: Outlook, rows: Encoded, lean: Floats | None) -> Distributions:
        """An unfamiliar row leans on the plain forest, moved by as much as the centre moves after training ends."""
        forecast = outlook.forecast(rows)
        if lean is not None:
            at_end = Encoded(rows.x.copy(), rows.complete)
            at_end.x[:, outlook.time_feature] = outlook.end
            drift = outlook.centre(rows)[0] - outlook.centre(at_end)[0]
            plain = Affine(self.blend.forest.forecast(rows), np.ones(len(drift)), drift)
            forecast = Average((forecast, plain), np.column_stack([1 - lean, lean]))
        return self.blend.support.apply(forecast, lambda: self.blend.forest.forecast(rows))

    def out_of_bag(self) -> Distributions:
        if self.outlook is None:
            return self.blend.out_of_bag()
        return self.blend.support.apply(self.outlook.out_of_bag(), lambda: self.blend.forest.out_of_bag(slice(None)))

    def plain_mixtures(self, encoded: Encoded) -> list[tuple[float, Mixture]]:
        """The plain members with their shares; the better one alone if the blend has none."""
        pairs = zip(self.blend.weights.tolist(), self.blend.members, strict=True)
        plain = [(weight, member) for weight, member in pairs if weight and isinstance(member, Forest)]
        rows = self.features.of(encoded)
        return [(weight, member.forecast(rows)) for weight, member in plain or [(1.0, self.blend.forest)]]

    def notes(self) -> list[str]:
        found = self.findings
        name, _, weight = max(found.members, key=lambda member: member[2])
        notes = [f"The blend is {weight:.0%} {_MEMBERS[name]}."]
        if any(isinstance(member, Centred) for member in self.blend.members):
            notes.append(f"Residuals around the centre are scaled by {found.spread:.2f}.")
        if self.blend.few_units is not None:
            notes.append("So few rows or units taught the spread that it is widened, as Student's law is.")
        if self.blend.tail != TAIL:
            notes.append(
                f"To cover its held-out rows, a 90% interval is the blend's {1 - 2 * self.blend.tail:.0%} one."
            )
        if any(isinstance(member, SecondCentred | SecondIsotonic) for member in self.blend.members):
            notes.append(REFIT)
        return notes + self.blend.support.notes()

    def sections(self) -> list[str]:
        """The rest of the summary: the centres, and the back-tests."""
        sections, centres = [], self.findings.centres
        if centres:
            name, _, weight = max(centres, key=lambda centre: centre[2])
            words = f"The centre is {weight:.0%} {_CENTRES[name]}. Any that is not listed was given up early."
            sections += [text_table(("centre", "held-out absolute error", "weight"), centres), fill(words, 80)]
        if self.outlook is not None:
            sections += _describe(self.outlook, self.schema)
        return sections


_MEMBERS = {
    "fine": "the fine forest, whose small leaves suit a table with little noise",
    "sharp": "the sharp forest, whose exact thresholds suit a target that a few columns decide",
    "smooth": "the smooth forest, whose large leaves suit a noisy table",
    "centred": "the centred member: a forecast of the location, and a forest of what remains",
    "isotonic": "the isotonic member, whose quantiles rise with the centre",
}
_CENTRES = {
    "additive": "additive: each column has its own effect",
    "multiplicative": "multiplicative: each column has its own factor",
    "boosted": "boosted trees, which find edges and interactions",
    "kernel": "a kernel model, so the target varies smoothly with several columns together",
    "chained": "chained forests, which follow fine local detail",
}


def _describe(outlook: Outlook, schema: Schema) -> list[str]:
    tests, is_time = outlook.backtests, schema.kinds[outlook.time_feature] != NUMBER
    rows = [(f"{end / DAY:.4g} days" if is_time else f"{end:.4g}", *rest) for end, *rest in tests.by_horizon]
    keys = " and ".join(repr(schema.name(feature)) for feature in outlook.series.features)
    words = f"Later rows start from the latest level of each series of {keys}" if keys else "All rows are one series"
    words += ". The centres and the spread were chosen on these back-tests, so expect somewhat less coverage."
    return [
        text_table(("centre for later rows", "back-test absolute error", "weight"), tests.by_centre),
        text_table(("horizon up to", "back-test rows", "loss", "coverage of 90%"), rows),
        fill(words, 80),
    ]


def fit_auto(training: Training, limits: tuple[float, float], signs: Array, seed: int, workers: Workers) -> AutoFit:
    """`signs` has 1, −1 or 0 for each of the user's columns."""
    schema, targets = training.schema, Targets.of(training.y, training.w)
    features = Features.learn(
        schema, training.weighing().encoded.x, np.flatnonzero(signs), training.time_feature is not None
    )
    table = Table.of(features.of(training.encoded), features.n_labels, targets.rows).presorted(workers)
    signs = np.append(signs, np.zeros(len(table.x) - len(signs))).astype(np.intc)
    problem = Problem(table, targets.y, targets.w, training.holdout(targets), signs, seed, workers)
    problem = replace(problem, y=tamed_unless_explained(problem, targets))
    time, outlook = training.time_feature, None
    with one_blas_thread():
        if time is not None and can_backtest(table.x[time, : problem.n]):
            outlook = look_ahead(problem, targets, time, training.series_feature)
        elif time is not None:
            note(
                "short history",
                f"time_column, {schema.title(time)}, has too little history to back-test, which needs {LEAST_ROWS} "
                f"rows and {LEAST_TIMES} distinct times. Later rows are forecast as the latest are, with no trend, "
                "and may be too narrow. Fit on a longer history.",
            )
        blend, report, importances = cook(problem, targets, limits, CENTRES if outlook is None else QUICK_CENTRES)
    return AutoFit(schema, features, blend, report, features.by_column(importances), outlook)
