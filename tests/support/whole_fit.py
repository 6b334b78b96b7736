"""For tests of a whole fit: less effort on both sides, and pyfast's choices in the form that pyref follows."""

from contextlib import contextmanager

import numpy as np
import pytest

from pyfast._auto.events.model import EventModel
from pyfast._auto.learners import boosting
from pyfast._auto.problem import forests
from pyfast._auto.problem.problem import Problem
from pyfast._auto.survival.model import SurvivalModel
from pyfast._auto.tabular import members
from pyfast._auto.tabular.model import TabularModel
from pyref.auto.problem.problem import Effort

SMALL = Effort(one_tree_in=10, most_rounds=10, patience=3, small_table=0)
LEVELS = [0.013, 0.05, 0.301, 0.5, 0.777, 0.95]
FAR_LEVELS = [0.0003, 0.971, 0.9993]


@contextmanager
def with_effort(effort):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Problem, "n_trees", lambda own, count: min(count, own.most_trees or count) // effort.one_tree_in)
        patch.setattr(boosting, "MOST_ROUNDS", effort.most_rounds)
        patch.setattr(boosting, "PATIENCE", effort.patience)
        patch.setattr(members, "SMALL_TABLE", effort.small_table)
        for module in boosting, forests:
            patch.setattr(module, "LARGE_TABLE", effort.large_table)
        yield


def choices_of(fit):
    made = {f"{name} {key}": value for name, own in fit.choices.settings.items() for key, value in own.items()}
    for what, _, scores in fit.choices.stacks:
        made[f"{what} stack" if isinstance(fit, EventModel) or what == "log time" else "stack"] = [
            weight for *_, weight in scores
        ]
    if isinstance(fit, SurvivalModel):
        shares = {"share": fit.baseline.share, "AFT share": fit.baseline.aft_share}
        return made | shares | {"calibration slope": fit.hazard_ratio.power}
    return made if isinstance(fit, EventModel) else made | {"blend": [*fit.member_weights.values()]}


def losses_of(fit):
    """Of the centres, and of a tabular model's members."""
    is_event = isinstance(fit, EventModel)
    stacks = [stack for stack in fit.choices.stacks if stack[0] != "log time"]
    found = {f"{what} {name}" if is_event else name: loss for what, _, own in stacks for name, loss, _ in own}
    found |= {name: loss for name, loss, _ in fit.choices.members} if isinstance(fit, TabularModel) else {}
    return {name: np.nan_to_num(loss, nan=np.inf) for name, loss in found.items()}
