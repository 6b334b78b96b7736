"""A report's pictures. They hold none of the user's labels, which stay text in the page, in any script."""

import base64
import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from .._base.native import Array, Floats
from .._views import curves
from .._views.tree_plot import BLUE, GREY, ORANGE
from .outcomes import Outcomes
from .study import Study
from .survival import JudgedDurations

_SIZE = 4.4, 2.9  # inches: two fit side by side, and one a phone
_DOTS_PER_INCH = 160
_MOST_ROWS = 150  # in one picture of forecasts
_LEVELS = np.linspace(0, 1, 41)


class Picture(NamedTuple):
    caption: str
    png: str


def _axes() -> Axes:
    ax = Figure(_SIZE, layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _picture(ax: Axes, caption: str) -> Picture:
    file = io.BytesIO()
    assert isinstance(ax.figure, Figure)
    ax.figure.savefig(file, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    return Picture(caption, base64.b64encode(file.getvalue()).decode())


def reliability(study: Study) -> Iterator[Picture]:
    ax = _axes()
    pit = np.sort(study.judged.outcomes.pit)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--")
    ax.plot(_LEVELS, pit.searchsorted(_LEVELS, "right") / len(pit), color=BLUE)
    ax.set(xlabel="level of the quantile", ylabel="share of outcomes below it")
    yield _picture(ax, "Right quantiles lie on the diagonal. A flatter curve is too narrow, and a higher one too high.")

    if "step" in study.added:
        steps, codes = study.added["step"]
        scores = study.judged.scores(codes)
        ax = _axes()
        ax.plot(steps, scores["baseline_crps"], ".-", color=GREY, label="the baseline")
        ax.plot(steps, scores["crps"], ".-", color=BLUE, label="the model")
        ax.set(xlabel="steps ahead", ylabel="loss (CRPS)", ylim=(0, None))
        ax.locator_params(axis="x", integer=True)
        ax.legend(frameon=False)
        yield _picture(ax, "The loss at each horizon.")


def _draw(outcomes: Outcomes, rows: Array, x: Array) -> Axes:
    return _band(x, outcomes.y[rows], outcomes.median[rows], outcomes.low[rows], outcomes.high[rows])


def _band(x: Array, y: Floats, line: Floats, low: Floats, high: Floats) -> Axes:
    ax = _axes()
    ax.fill_between(x, low, high, np.isfinite(high - low).tolist(), color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(x, line, color=BLUE)
    ax.scatter(x, y, s=9, c=np.where((y < low) | (y > high), ORANGE, "black").tolist(), zorder=3)
    if x.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return ax


def forecasts(study: Study) -> Iterator[Picture]:
    """Of rows in time, any total, a typical series and the extreme ones. Of durations, their curves. Of others, some
    rows by their medians."""
    if isinstance(study.judged, JudgedDurations):
        ax = _axes()
        curves.draw(ax, study.judged.forecast, study.judged.subjects, study.judged.by_risk())
        yield _picture(ax, "The rows, by their forecast risk.")
        return
    outcomes = study.judged.outcomes
    if study.course is None or not study.course.has_lines:
        rows = np.argsort(outcomes.median, kind="stable")[:: len(outcomes.y) // _MOST_ROWS + 1]
        ax = _draw(outcomes, rows, np.arange(len(rows)))
        ax.set(xlabel="rows, by their forecast median", xticks=[])
        yield _picture(ax, "Some of the rows.")
        return
    if study.total is not None:
        ax = _band(*(each[-_MOST_ROWS:] for each in study.total))
        yield _picture(ax, "The total of all the series. Its line is the mean.")
    series, times, names = study.course
    scores = study.judged.scores(series)
    by_size = np.argsort(np.bincount(series, np.abs(outcomes.y)), kind="stable")
    chosen = {
        int(by_size[len(by_size) // 2]): "Of middling size",
        int((scores["crps"] - scores["baseline_crps"]).argmax()): "The worst beside the baseline",
        int(scores["coverage"].argmin()): "The least covered",
        int(by_size[-1]): "The largest",
    }
    for number, why in chosen.items():
        rows = np.flatnonzero(series == number)
        rows = rows[np.argsort(times[rows], kind="stable")][-_MOST_ROWS:]
        yield _picture(
            _draw(outcomes, rows, times[rows]), f"{why}: {names[number]}" if len(names) > 1 else "The latest rows."
        )
