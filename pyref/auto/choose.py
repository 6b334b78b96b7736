"""Which model a table without a time gets. One with a time gets `series/fit.py`.

With an exposure it is the event model. Otherwise it is the tabular model; but if the targets may be events, the event
model is fitted too, and wins if its held-out CRPS is lower: by two standard errors, unless events are rare.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..counts import spelled_out
from ..forecast import Distribution
from ..ranks import Number
from ..table import Table, as_known, kept_categories
from .adjust.support import atoms
from .events.fit import EventModel, is_count
from .events.forms import is_rare
from .learners.given import Fit, given
from .learners.kernel import kernel
from .problem.chooser import Chooser
from .problem.features import Features
from .problem.problem import Effort, Row
from .problem.task import Task, usual_limits
from .problem.units import upper_confidence_bound
from .tabular.fit import LEARNERS, MONOTONE_LEARNERS, TabularModel


def may_be_events(table: Table) -> bool:
    """Return whether the targets are counts from zero, or amounts that are mostly zero and have no other point mass.
    With over 2,000 positive rows the forests need no help, unless those are rare."""
    y = table.y
    if min(y) != 0 or max(y) == 0 or (sum(value > 0 for value in y) > 2000 and not is_rare(y, table.w)):
        return False
    return is_count(y) or (2 * y.count(0) >= len(y) and set(atoms(y)) <= {0})


def beats(events: EventModel, tabular: TabularModel, task: Task) -> bool:
    """Where events are common a forest can show their whole distribution, and must be beaten by two standard errors.
    The event model's largest gain is winsorised to its second largest, so that no outlier decides."""
    theirs = {row: own for row in range(len(task.y)) if (own := tabular.out_of_bag(row))}
    worse = [float(events.out_of_bag(row).crps(task.y[row]) - theirs[row].crps(task.y[row])) for row in theirs]
    worse = [max(own, *sorted(worse)[:2]) for own in worse]
    w = [task.w[row] for row in theirs]
    units = [task.units[row] for row in theirs]
    return bool(theirs) and upper_confidence_bound(worse, w, units, 0 if is_rare(task.y, task.w) else 2) < 0


class AutoForest:
    """A fit. `units` has each row's unit, and `signs` the direction of each constrained column. A date is a
    `datetime`. `centres` are the user's own models. `exposure` has each row's, and is no column. `texts` has each
    row's free text, by the column that stands for it.

    Give a `chooser` another program's choices, to follow them and to hear which of them break their rule.
    """

    def __init__(
        self,
        table: Table,
        seed: int,
        *,
        units: Sequence[Hashable] | None = None,
        signs: Mapping[int, int] | None = None,
        limits: tuple[Number, Number] | None = None,
        centres: Mapping[str, Fit] | None = None,
        exposure: Sequence[float] | None = None,
        texts: Mapping[int, Sequence[str]] | None = None,
        keeps_rows: bool = False,
        effort: Effort | None = None,
        chooser: Chooser | None = None,
    ) -> None:
        if units is None and not centres:
            keys = table.X if exposure is None else [[*cells, exposure[row]] for row, cells in enumerate(table.X)]
            sources, w = spelled_out(keys, table.y, table.w)
            table = replace(table.take(sources), w=w)
            exposure = exposure and [exposure[row] for row in sources]
            texts = {column: [own[row] for row in sources] for column, own in (texts or {}).items()}
        self.features = Features(table, signs or {})
        self.categories = kept_categories(table, units)
        rows = [row for row in sorted(table.rows()) if exposure is None or exposure[row]]
        table = replace(table, X=[*map(self.features.of, table.X)], categorical=self.features.categorical).take(rows)
        task = Task(
            table=table,
            exposure=[1 if exposure is None else exposure[row] for row in rows],
            units=rows if units is None else [units[row] for row in rows],
            signs=signs or {},
            seed=seed,
            effort=effort or Effort(),
            chooser=chooser or Chooser(),
            limits=limits or usual_limits(table.y),
            categories=self.categories,
            proxies=self.features.proxies(table),
            texts={column: [own[row] for row in rows] for column, own in (texts or {}).items()},
        )

        learners = LEARNERS | {"kernel": partial(kernel, keeps_rows=keeps_rows)}
        learners |= {name: given(fit) for name, fit in (centres or {}).items()}
        learners = MONOTONE_LEARNERS if signs else learners
        self.model = TabularModel(task, learners) if exposure is None else EventModel(task, learners)
        if isinstance(self.model, TabularModel) and may_be_events(table):
            events = EventModel(replace(task, limits=(0, self.model.support.high)), {}, has_exposure=False)
            self.model = events if beats(events, self.model, task) else self.model
        self.importances = self.features.by_column(self.model.importances)

    def forecast(self, row: Row, exposure: float = 1, texts: Mapping[int, str] | None = None) -> Distribution:
        features = self.features.of(as_known(row, self.categories))
        return (
            self.model.forecast(features, exposure)
            if isinstance(self.model, EventModel)
            else self.model.forecast(features, texts)
        )
