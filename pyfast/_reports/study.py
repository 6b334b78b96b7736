"""All that a report says: the scores, by each column, and the segments that fail."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._base.cached import cached_property
from .._base.native import Array, Floats
from .._base.text import short_number
from .._input.columns import as_read
from .._input.frames import Input
from .drivers import Driver
from .segments import Judged, Segments, pooled, segments_of

FALSE_ALARM = 0.05  # the chance that a right model has any finding at all
_N_STRETCHES = 4  # of the judged time, so that one series is more than one outcome
_N_WORST = 8  # so that they fit a phone's screen
_ENOUGH_ROWS = 20  # for a segment to be among the worst without being a finding
_TOLERATED = 0.1  # of the chance of a miss: intervals that are nearer their level than that hold
_N_NAMED = 3  # columns that differ from training, in the verdict
_MOST_COLUMNS = 200  # that are searched for the worst segments
_ONE_ORIGIN = "Rows from one origin share their errors, so one shock can decide all this. A back-test has several."


class Course(NamedTuple):
    """For rows in time: each one's series and its time, as a date or a number; and the name of each series."""

    series: Array
    times: Array
    names: list[str]

    @property
    def has_lines(self) -> bool:
        """Whether the series mostly have several times, and one row at each."""
        moments = np.unique(self.times, return_inverse=True)[1]
        n_points = len(np.unique(self.series * len(moments) + moments))
        return 2 * len(self.names) <= n_points and len(moments) < 2 * n_points

    def clusterings(self) -> list[Array]:
        """A series' rows tend to be missed together, and so do all series at one time. Too few series to show that are
        each cut into stretches of time."""
        moments = np.unique(self.times, return_inverse=True)[1]
        stretches = moments * _N_STRETCHES // (moments.max() + 1) * (len(self.names) < _N_STRETCHES)
        return [self.series * _N_STRETCHES + stretches, moments]


class Total(NamedTuple):
    """The sum of all series at each time: its outcome, its mean, and its interval, which may be NaN."""

    times: Array
    y: Array
    mean: Array
    low: Floats
    high: Floats


class Segment(NamedTuple):
    column: Hashable
    label: Any
    scores: dict[str, float]
    badness: float
    is_finding: bool


class Breakdown(NamedTuple):
    """The segments of one column."""

    name: Hashable
    labels: list[Any]
    scores: dict[str, Array]
    chances: Floats
    badness: Floats

    def segment(self, k: int, least_chance: float = 0) -> Segment:
        scores = {name: values[k].item() for name, values in self.scores.items()}
        return Segment(self.name, self.labels[k], scores, float(self.badness[k]), bool(self.chances[k] < least_chance))


@dataclass(frozen=True)
class Study:
    """All that a report is made from. `keys` are the columns that name units or series, and `added` the segments that a
    back-test has besides the table's own. `target` is the name of y, if it had one."""

    title: str
    baseline_name: str
    judged: Judged
    table: Input
    keys: frozenset[int] = frozenset()
    course: Course | None = None
    added: dict[str, Segments] = field(default_factory=dict)
    target: Hashable = None
    drivers: Sequence[Driver] = ()
    baseline_gives_points: bool = False
    total: Total | None = None

    words: ClassVar[dict[str, str]] = {
        "worst": "least covered",
        "forecasts": "The line is the median, and the band the interval. An outcome outside it is orange.",
        "columns": "The loss is the CRPS. Bias is the mean forecast less the mean outcome, and balance is their ratio.",
    }
    printed: ClassVar[dict[str, str]] = {"rows": "rows", "coverage": "coverage", "coverage_error": "standard error"}
    """The scores of a finding that a text shows, with their headings."""

    def segments(self, key: Any) -> tuple[Hashable, Segments]:
        if isinstance(key, str) and key in self.added:
            return key, self.added[key]
        position = self.table.position(key, "by")
        name = position if self.table.names is None else self.table.names[position]
        column = self.table.column(position)
        if position in self.keys:
            return name, segments_of(column, names_rows=True)
        return name, segments_of(as_read(column, self.table.title(position)))

    def _shown(self, key: Any) -> tuple[Hashable, Segments]:
        """Return a column's segments as a report may show them. Series are named, whatever their size. A unit never is,
        since its segment is small."""
        name, segments = self.segments(key)
        if self.course is not None and (key in self.added or key in self.keys):
            return name, segments
        has_units = self.course is None and self.judged.clusterings
        return name, pooled(segments, self.judged.clusterings[0].numbers if has_units else None)

    @cached_property
    def scores(self) -> dict[str, float]:
        scores = self.judged.scores(np.zeros(len(self.table), np.intp))
        return {name: values[0].item() for name, values in scores.items()}

    @cached_property
    def columns(self) -> list[Breakdown]:
        """Those that divide the rows at all. A label for most rows is no more than their name."""
        named = (self._shown(key) for key in [*self.added, *range(min(self.table.shape[1], _MOST_COLUMNS))])
        useful = [(name, own) for name, own in named if 1 < len(own.labels) <= len(self.table) / 2]
        found = []
        for name, own in useful:
            scores = self.judged.scores(own.codes)
            chances = self.judged.chances(scores, own.codes)
            found.append(Breakdown(name, own.labels, scores, chances, self.judged.badness(scores, chances)))
        return found

    @cached_property
    def least_chance(self) -> float:
        """Among so many segments, a finding must be unlikely for the worst of them."""
        return FALSE_ALARM / max(sum(len(column.labels) for column in self.columns), 1)

    @cached_property
    def worst(self) -> list[Segment]:
        """The worst of the segments that have enough rows, and the worst few findings if those are not among them."""
        found = []
        for column in self.columns:
            order = np.argsort(-column.badness, kind="stable")
            are_findings = column.chances[order] < self.least_chance
            are_enough = (column.scores["rows"][order] >= _ENOUGH_ROWS) & ~are_findings
            some = np.append(order[are_findings][:_N_WORST], order[are_enough][:_N_WORST])
            found += [column.segment(k, self.least_chance) for k in some.tolist() if column.badness[k] > 0]
        found.sort(key=lambda segment: -segment.badness)
        findings = [k for k, segment in enumerate(found) if segment.is_finding][: _N_WORST // 2]
        return [segment for k, segment in enumerate(found) if k < _N_WORST or k in findings]

    def _on_error(self) -> str:
        subject = "The median forecast" if self.target is None else f"The median forecast of {self.target}"
        error, mean = map(short_number, (self.scores["mae"], self.judged.actual.mean()))
        return f"{subject} is off by {error} on average, where the mean outcome is {mean}."

    def _on_coverage(self) -> str:
        """An outcome on an interval's end is covered, but does not show that it is too wide."""
        level = self.judged.level
        outcomes = self.judged.outcomes
        error = self.scores["coverage_error"]
        inside = np.mean((outcomes.low < outcomes.y) & (outcomes.y < outcomes.high))
        [chance] = self.judged.chances_of_misses({name: np.array([value]) for name, value in self.scores.items()})
        covered = self.scores["coverage"]
        tolerance = _TOLERATED * (1 - level)
        verdict = "hold" if 2 * error < 1 - level else "may hold, but there are too few independent rows to tell"
        if chance < FALSE_ALARM and covered < level - tolerance:
            verdict = "are too narrow"
        elif inside > level + max(tolerance, 2 * error):
            verdict = "are too wide"
        elif verdict == "hold" and covered < level - 3 * tolerance:
            verdict = "may be too narrow"
        return (
            f"The {100 * level:g}% intervals {verdict}: they cover {covered:.1%} of the outcomes "
            f"(standard error {error:.1%})."
        )

    def _on_bias(self) -> str:
        bias, balance = self.scores["bias"], self.scores["balance"]
        error = self.judged.standard_error(self.judged.outcomes.mean - self.judged.actual)
        side = f"run {'high' if bias > 0 else 'low'}" if abs(bias) > 2 * error else "are not significantly high or low"
        share = "" if np.isnan(balance) else f", or {abs(balance - 1):.1%},"
        return (
            f"The forecasts {side}: their mean is {short_number(abs(bias))}{share} "
            f"{'above' if bias > 0 else 'below'} the outcomes'."
        )

    def _compared(self, name: str, own: Floats, theirs: Floats, power: float = 1) -> str:
        """Return a sentence on the means of two losses, each to this power."""
        loss, baseline = own.mean() ** power, theirs.mean() ** power
        compared = f"{name} is {loss:.4g}, beside {baseline:.4g} for {self.baseline_name}"
        if baseline and np.isfinite(loss + baseline):
            is_clear = abs((own - theirs).mean()) > 2 * self.judged.standard_error(own - theirs)
            compared += f": {abs(loss / baseline - 1):.0%} {'less' if loss <= baseline else 'more'}"
            compared += "" if is_clear else ", which is not significant"
        return f"{compared}."

    def _on_loss(self, name: str) -> str:
        """Even a useless distribution has a lower CRPS than a good point, so a point is compared with a point."""
        outcomes, baseline = self.judged.outcomes, self.judged.baseline
        if not self.baseline_gives_points:
            return self._compared(f"The loss ({name})", outcomes.crps, baseline)
        compared = self._compared(
            "The means' root mean square error", (outcomes.mean - outcomes.y) ** 2, baseline**2, 0.5
        )
        return f"{compared} That gives no spread, so its CRPS is only its absolute error."

    def _on_segments(self, fault: str) -> str:
        any_finding = any(segment.is_finding for segment in self.worst)
        return f"{'Some segments are' if any_finding else 'No segment is'} {fault}."

    def _on_changes(self) -> list[str]:
        changed = [f"{each.name} {each.change}" for each in self.drivers if each.change]
        others = [f"and {len(changed) - _N_NAMED:,} more columns differ"] * (len(changed) > _N_NAMED)
        return [f"Unlike in training, {'; '.join(changed[:_N_NAMED] + others)}."] if changed else []

    def verdicts(self) -> list[str]:
        """Return the whole result, in a few sentences."""
        return [
            self._on_error(),
            f"{self._on_coverage()} They are {short_number(self.scores['width'])} wide on average.",
            self._on_bias(),
            self._on_loss("CRPS"),
            self._on_segments("covered significantly too little"),
            *[_ONE_ORIGIN] * (self.course is not None and "origin" not in self.added),
            *self._on_changes(),
        ]
