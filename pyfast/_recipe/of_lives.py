"""The recipe for durations: life table → Cox's model → forest of log-rank scores → their shares."""

import numpy as np

from .._base.blas import one_blas_thread
from .._base.findings import note
from .._base.native import Floats
from .._base.workers import Workers
from .._data.life_table import LifeTable
from .._data.lives import Lives
from .._data.table import rescaled
from .._data.training import Training
from .._forecasts.curves import Baseline
from .._trees.forest import shares
from .choices import Choices
from .life_fit import LifeFit
from .lives.cox import baseline_steps, best_fade, fit_cox, powers_of
from .lives.on_grid import GriddedTimes, by_place, last_of
from .lives.share import SHARES, held_out_losses
from .members.member import Forest
from .problem.features import Features
from .problem.forests import grow_ensemble, smooth
from .problem.pose import pose
from .rates.portfolio import thinned

MOST_TIMES = 1000  # a step of a curve is then too small to see, and a row's cost does not grow with the table
FEW_EVENTS = 25  # among fewer, a column of noise can make some rows seem a hundred times as risky


def _frequencies(training: Training) -> Floats:
    """The weights, of which the positive ones average at least 1."""
    w = np.ones(len(training.y)) if training.w is None else training.w.copy()
    positive = rescaled(w[w > 0])
    w[w > 0] = 1 if positive is None else positive
    return w


def _life_table(lives: Lives, w: Floats) -> tuple[LifeTable, float]:
    """And until when it watches."""
    thin = LifeTable.of(lives.times, lives.has_ended, w).first_thin_time()
    watched = float(lives.times[(lives.times < thin) & (w > 0)].max())
    table = LifeTable.of(np.minimum(lives.times, watched), lives.has_ended & (lives.times <= watched), w)
    return table.coarser(MOST_TIMES)[0], watched


def _learning_weights(table: LifeTable, training: Training, seed: int) -> Floats:
    """A life that was censored before any event says nothing, and of many censored ones a part will do."""
    rows = np.flatnonzero(table.w * table.places)
    units = rows if training.units is None else training.units[rows]
    w = np.zeros(len(table.w))
    w[rows] = table.w[rows] * thinned(table.has_ended[rows], units, seed)
    return w


def _words(table: LifeTable, baseline: Baseline) -> str:
    until = f"{baseline.watched:g}{' seconds' if baseline.in_seconds else ''}"
    words = f"{table.ending.sum():,.0f} of {table.w.sum():,.0f} lives were seen to end by {until}"
    if not baseline.is_open:
        return f"{words}, and none to outlast that."
    return f"{words}, where the curves stop. Some {table.kaplan_meier()[-1]:.0%} outlast that, and lie at infinity."


def fit_lives(training: Training, lives: Lives, seed: int, workers: Workers) -> LifeFit:
    """Some life with a weight has ended."""
    w = _frequencies(training)
    table, watched = _life_table(lives, w)
    if (count := int(table.has_ended.sum())) < FEW_EVENTS:
        note("few events", f"{lives.event_title} is true in only {count} of the rows, so any curve may be far off.")

    features = Features.learn(training.schema, training.weighing().encoded.x, (), False)
    posed = training._replace(y=table.places.astype(np.float64), w=_learning_weights(table, training, seed))
    problem = pose(posed, features, np.zeros(0), seed, workers)
    target = problem.target
    learned = LifeTable(table.times, target.y.astype(np.intp), target.weights_of())

    with one_blas_thread():
        cox = fit_cox(problem, learned)
        ratios = cox.held_out[: problem.n]
        fade = best_fade(learned, ratios)
        scores = problem.learning(target.learned_as(learned.log_rank_scores()))
        ensemble, gains = grow_ensemble(scores, "log-rank", smooth(scores))
        losses = held_out_losses(problem, learned, ensemble, ratios, fade)
    share = min(SHARES, key=losses.__getitem__)

    held_out = target.in_users_order(cox.held_out)
    # What the model keeps is on a grid. A subject that was censored before any event says nothing, and is left out.
    rows = np.flatnonzero(w * table.places)
    end = last_of(lives.times[(lives.times <= watched) & (w > 0)])
    gridded = GriddedTimes.of(np.minimum(lives.times[rows], watched), table.has_ended[rows], w[rows], end)
    kept, subjects = gridded.life_table(w[rows])
    steps = baseline_steps(kept, held_out[rows[subjects]], fade)
    baseline = Baseline(kept.times, steps, powers_of(kept, fade), share, end, lives.in_seconds)
    cells = gridded.grid.cell_of[rows.searchsorted(target.users_rows(slice(problem.n)))]
    members = ("forest", losses[SHARES[0]], 1 - share), ("Cox", losses[1], share)
    return LifeFit(
        schema=training.schema,
        features=features,
        baseline=baseline,
        ratio=cox.rate,
        held_out=held_out,
        forest=Forest.of(ensemble, gridded.grid._replace(cell_of=cells)),
        last=max(last_of(lives.times[w > 0]), end),
        choices=Choices(members, cox.scores, losses[share], 1.0, cox.settings),
        importances=features.by_column(shares(share * shares(cox.influence**2) + (1 - share) * gains)),
        words=_words(table, baseline),
        marginal=by_place(kept),
        durations=lives.times.copy(),
    )
