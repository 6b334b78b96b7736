"""The public view of how a model did."""

from pathlib import Path
from textwrap import fill
from typing import Any

from .._base.findings import warn
from .._base.reference import documented
from .._base.stored import public
from .._base.text import text_table
from .._estimators.model_file import FilePath
from .study import Study

_PRINTED_FINDINGS = 5
_PRINTED_LETTERS = 24  # of a column's name, and as many of a label: enough for a range of dates


def _short(name: Any) -> str:
    text = "missing" if name is None else str(name)
    return text if len(text) <= _PRINTED_LETTERS else text[: _PRINTED_LETTERS - 1] + "…"


@public
@documented
class Report:
    """How a model did on rows that it had not seen, from `evaluate` or `backtest`.

    ``print`` gives a short text. `save` writes a page, which needs the ``report`` extra. With that, a notebook shows
    the page too.

    Parameters
    ----------
    study
        Private: a Report comes from `evaluate` or `backtest`.
    """

    def __init__(self, study: Study) -> None:
        if not isinstance(study, Study):
            raise TypeError("a Report comes from evaluate or backtest")
        self._study = study

    @property
    def scores(self) -> dict[str, float]:
        """``crps`` and ``baseline_crps``; the medians' ``mae``; the means' ``rmse``, and their ``bias`` above the
        outcomes; the intervals' ``coverage`` and mean ``width``; ``balance``, which is the forecasts' total over the
        outcomes', or NaN if those have both signs; and the number of ``rows``. For durations, see `evaluate`."""
        return {name: value for name, value in self._study.scores.items() if name != "coverage_error"}

    def by(self, name: str | int) -> dict[Any, Any]:
        """Returns the scores of each segment of a column, as a dict of columns that any frame library takes.

        The first column has the segments, in their order. A number or a date with many values is cut into ranges. The
        last is ``coverage_error``, a standard error that allows for rows of one unit or series being missed together.

        Parameters
        ----------
        name
            The name or position of a column of X. A back-test also has ``"origin"``, the last time that each model
            saw, and ``"step"``, the horizon.
        """
        names = self._study.table.names or []
        if name in self._study.added and name in names:
            warn(f"{name!r} is the back-test's. For the column of that name, give its position, {names.index(name)}.")
        title, segments = self._study.segments(name)
        scores = self._study.judged.scores(segments.codes)
        return {f"{title} (column)" if title in scores else title: segments.labels, **scores}

    def __repr__(self) -> str:
        study = self._study
        lines = [f"{study.title} (rows: {study.scores['rows']:,}).", *(fill(line, 80) for line in study.verdicts())]
        findings = [
            (f"{_short(column)}: {_short(label)}", *(own[name] for name in study.printed))
            for column, label, own, _, is_finding in study.worst
            if is_finding
        ][:_PRINTED_FINDINGS]
        table = [text_table(("segment", *study.printed.values()), findings)] if findings else []
        return "\n".join(lines + table)

    def _repr_html_(self) -> str | None:
        try:
            from .page import render
        except ImportError:  # a notebook then shows the text
            return None
        return render(self._study, "report.html")

    def save(self, path: FilePath) -> None:
        """Write one HTML file, which needs no network.

        Parameters
        ----------
        path
            The name of that file.
        """
        from .page import render

        Path(path).write_text(render(self._study, "page.html"), encoding="utf-8", errors="xmlcharrefreplace")
