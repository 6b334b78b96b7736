"""The recipe for later rows. `pyref/later/recipe.py` is its specification."""

from collections.abc import Sequence

import numpy as np

from ..._data.schema import Encoded
from ..blend.support import Support, find_atoms, find_lattice
from .effects import Adjustment, Window, learn_effects, windows_of
from .follower import Reading, Remainder, learn_follower
from .judging import Judged
from .noise import Noise
from .outlook import Backtests, Outlook, without
from .panel import Panel
from .past import Guesses, Past
from .setting import Setting
from .trials import TimeTrials
from .weights import knots_up_to

LEAST_TRIALS = 10  # fewer cannot show a spread


def _remainder(setting: Setting, trials: TimeTrials, past: Past, windows: Sequence[Window], rows: Encoded) -> Remainder:
    """Each trial takes the latest model that has seen nothing after its origin."""
    panel = setting.panel
    last_steps = np.array([window.last_step for window in windows])
    window_of = last_steps.searchsorted(past.steps[trials.questions.origins], "right") - 1
    found = []
    for number, (_, adjustment) in enumerate(windows):
        own = np.flatnonzero(window_of == number)
        guesses = panel.past(adjustment.remainders(panel.y)).guess(trials.questions.take(own), setting.clock)
        found.append((*guesses, *adjustment.take(trials.rows[own])))
    order = np.argsort(np.argsort(window_of, kind="stable"))
    *guessed, offsets, lengths = (np.concatenate(parts)[order] for parts in zip(*found, strict=True))
    columns = without(rows.x[trials.rows], [setting.time_feature, *setting.hidden])
    return Remainder(Guesses(*guessed), Adjustment(offsets, lengths), columns)


def find_support(panel: Panel, limits: tuple[float, float]) -> Support:
    """An end that many targets share is a limit only if both halves of the history reached it. A series that climbs
    in stairs repeats its latest value too."""
    ascending = np.sort(panel.y)
    atoms = find_atoms(ascending)
    middle = (panel.times.min() + panel.times.max()) / 2
    ends = []
    for end, limit in zip(ascending[[0, -1]].tolist(), limits, strict=True):
        times = panel.times[panel.y == end]
        ends.append(end if end in atoms and times.min() < middle < times.max() else limit)
    return Support(ends[0], ends[1], find_lattice(ascending), np.empty(0))


def look_ahead(setting: Setting, rows: Encoded | None, support: Support) -> Outlook | None:
    """`rows` are the panel's features, if they have anything to teach. None if there is too little to back-test."""
    panel = setting.panel
    past = panel.past(panel.y)
    folds = [] if rows is None else windows_of(panel)
    earliest = panel.steps[folds[0].kept].max() if folds else -np.inf
    trials = TimeTrials.draw(panel, past, setting.horizon, setting.stream("origins"), earliest)
    if len(trials) < LEAST_TRIALS or len(np.unique(trials.units)) < 2:
        return None
    horizons = trials.questions.horizons
    knots = knots_up_to(trials.longest)

    setting.workers.stage("Following each series", None, "step")
    own = setting.workers.call(past.guess, trials.questions, setting.clock)
    noise = Noise.learn(own, trials.trust(knots[-1]))
    reading = Reading.of(noise, support, own, horizons, knots[-1])
    learned = [learn_follower(setting, trials, reading, knots, None)]
    if rows is not None and folds:
        effects, windows = learn_effects(setting, rows)
        remainder = _remainder(setting, trials, past, windows, rows)
        of_columns = Reading.of(noise, support, own, horizons, knots[-1], remainder)
        learned.append(learn_follower(setting, trials, of_columns, knots, effects))

    followers, located = zip(*learned, strict=True)
    judged = Judged(trials, followers, located)
    weights = judged.weights(knots)
    average = judged.average(knots, weights)
    kept = len(followers) if weights[:, -1].any() else 1
    backtests = Backtests(
        rows=panel.rows[trials.rows],
        horizons=horizons,
        centres=np.array([each.centres for each in located[:kept]]),
        scales=np.array([each.scales for each in located[:kept]]),
    )
    padding = judged.padding(average)
    reach = float((np.abs(located[-1].centres - located[0].centres) / located[0].scales).max())
    return Outlook(
        setting.time_feature,
        setting.clock,
        noise,
        knots,
        followers[:kept],
        weights[:, :kept],
        padding,
        reach,
        support,
        backtests,
        judged.by_horizon(average, reading, support),
        judged.copula(average, support),
    )
