"""A report as HTML. Every value is escaped, so a user's label stays text."""

import datetime
import math
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style

from .._base.text import short_number
from . import figures
from .study import Breakdown, Segment, Study

_MOST_SEGMENTS = 40  # of one column: of more, the worst are shown
_N_DRIVERS = 8  # columns, beside any that differ from training


def _number(value: float) -> str:
    return "–" if math.isnan(value) else "∞" if math.isinf(value) else short_number(value)


def _percent(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:,.1%}"


def _label(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00") if isinstance(label, datetime.datetime) else str(label)


def _shown(column: Breakdown) -> list[Segment]:
    is_many = len(column.labels) > _MOST_SEGMENTS
    some = np.argsort(-column.badness, kind="stable")[:_MOST_SEGMENTS] if is_many else range(len(column.labels))
    return [*map(column.segment, some)]


_templates = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_templates.filters |= {"label": _label, "number": _number, "percent": _percent}


def render(study: Study, template: str) -> str:
    with style.context("default"):  # the page is white, whatever the user's own plots are
        pictures = {"reliability": [*figures.reliability(study)], "forecasts": [*figures.forecasts(study)]}
    drivers = [each for k, each in enumerate(study.drivers) if each.change or (k < _N_DRIVERS and each.importance)]
    columns = [(column, _shown(column)) for column in study.columns]
    return _templates.get_template(template).render(
        study=study, drivers=drivers[:_MOST_SEGMENTS], columns=columns, **pictures
    )
