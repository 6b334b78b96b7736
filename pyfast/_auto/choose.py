"""Which model a table gets: the series model with a time, the event model with an exposure, and else the tabular one,
unless its target looks like events and the event model forecasts it better."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._base import rng
from .._base.findings import gathered, note
from .._base.native import Array
from .._forecasts.coverage import upper_confidence_bound
from .adjust.support import Support, find_atoms
from .events.fit import fit_events
from .events.forms import CLEARLY
from .events.frequency_severity import is_count, is_rare
from .learners.centre import Learner
from .model import Model
from .problem.problem import SCORED_ROWS
from .problem.task import Task
from .series.fit import fit_series
from .series.table import History
from .tabular.fit import fit_tabular
from .tabular.model import TabularModel

MOSTLY_ZERO = 0.5
MANY_EVENTS = 2000  # rows. From so many common events, the forests learn whatever one distribution could say
_CONTEST_STREAM = 2**33 + 1  # no named stream has this word


def fit_best_model(task: Task, learners: Sequence[Learner], history: History | None) -> Model:
    """Return the fitted model. There is a `history` if the table has a time, and enough of it."""
    if task.training.time_feature is not None:
        return fit_series(task, learners, history)
    if task.training.exposure_feature is not None:
        return fit_events(task, learners)
    tabular = fit_tabular(task, learners)
    return better_of(tabular, task) if may_be_events(task) else tabular


def may_be_events(task: Task) -> bool:
    """Return whether the targets are counts from zero, or amounts that are mostly zero and have no other point mass."""
    y = np.sort(task.y[task.w > 0])
    if y[0] != 0 or y[-1] == 0:
        return False
    if (y > 0).sum() > MANY_EVENTS and not is_rare(task):
        return False
    return is_count(y) or ((y == 0).mean() >= MOSTLY_ZERO and set(find_atoms(y)) <= {0})


def _contested(task: Task) -> Array:
    rows = np.flatnonzero(task.w)
    return rng.deal(rng.word(task.seed, _CONTEST_STREAM), rows, [min(len(rows), SCORED_ROWS)])[0]


def better_of(tabular: TabularModel, task: Task) -> Model:
    """Return the tabular model or the event model, by their held-out CRPS, since the 19 levels hardly see a rare event.
    Where events are common, a forest can show their whole distribution, and must be clearly beaten."""
    with gathered() as found:
        events = fit_events(replace(task, limits=(0.0, tabular.adjustment(Support).high)), ())
    rows = _contested(task)
    theirs = tabular.held_out(rows).forecasts.crps(task.y[rows])
    is_known = ~np.isnan(theirs)
    if not is_known.any():
        return tabular
    theirs = theirs[is_known]
    held_out = events.held_out(rows[is_known])
    own = held_out.forecasts.crps(held_out.y)
    worse = np.maximum(own - theirs, np.sort(own - theirs)[:2].max())  # so that no outlier decides
    if not upper_confidence_bound(worse, held_out.w, held_out.units, 0 if is_rare(task) else CLEARLY) < 0:
        return tabular

    for topic, message in found.items():
        note(topic, message)
    members = (*((name, loss, 0.0) for name, loss, _ in tabular.choices.members), *events.choices.members)
    saved = 1 - (held_out.w @ own) / (held_out.w @ theirs)
    words = f"Its held-out CRPS is {saved:.1%} less than that of the forests' blend."
    for title in (tabular.schema.title(text.feature) for text in tabular.texts):
        note(
            f"{title} words",
            f"The words of {title} tell something of y. But y looks like events, and the event model, which reads no "
            "words, forecasts it better. Add a column for each phrase that matters.",
        )
    if tabular.users_models:
        words += " So your own centres, which only that blend can hold, are not used."
    return replace(events, choices=replace(events.choices, members=members, notes=(*events.choices.notes, words)))
