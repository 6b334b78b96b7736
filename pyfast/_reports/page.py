"""A report as HTML. Every value is escaped, so a user's label stays text."""

import datetime
import math
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from .._views.tree_plot import short_number
from . import figures
from .study import Breakdown, Segment, Study

_MOST_SEGMENTS = 40  # of one column: of more, the worst are shown


def _number(value: float) -> str:
    return "–" if math.isnan(value) else "∞" if math.isinf(value) else short_number(value)


def _percent(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:,.1%}"


def _label(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00") if isinstance(label, datetime.datetime) else str(label)


def _shown(column: Breakdown) -> list[Segment]:
    if len(column.labels) <= _MOST_SEGMENTS:
        return [column.segment(k) for k in range(len(column.labels))]
    return [column.segment(k) for k in np.argsort(column.chances, kind="stable")[:_MOST_SEGMENTS]]


_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_templates.filters |= {"label": _label, "number": _number, "percent": _percent}


def render(study: Study, template: str) -> str:
    return _templates.get_template(template).render(
        study=study,
        reliability=list(figures.reliability(study)),
        forecasts=list(figures.forecasts(study)),
        columns=[(column, _shown(column)) for column in study.columns],
    )
