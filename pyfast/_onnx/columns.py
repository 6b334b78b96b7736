"""From the graph's inputs to the encoded features: categories, digits, dates and their calendars."""

from typing import Any

import numpy as np
from onnx import numpy_helper

from .._auto.problem.features import Features
from .._base.findings import note
from .._encoding.schema import UNKNOWN, Schema
from .._input.calendar import DAY, Zone, local_seconds
from .._input.categories import NANOSECONDS, as_plain, family, in_order
from .._input.columns import CATEGORY, EMPTY
from .._input.text import NO_VALUE
from .pieces import lines_of, refuse
from .tensor import Graph, Value

OUTPUT = "quantiles"

_DECIMAL = r"[-+]?([0-9]{1,99}(\.[0-9]{0,99})?|\.[0-9]{1,99})([eE][-+]?[0-9]{1,2})?"  # which cannot overflow
_ZONED_DAYS = -25_567, 47_482  # from 1900 to 2100. Beyond those a zone keeps its offset
_FARTHEST = 1e16  # seconds
_ERA = 146_097  # days in 400 years
_FIRST_MARCH = 719_468  # days from that of the year 0 to 1970


def input_names(schema: Schema) -> list[str]:
    """Return the columns' names, but for the two that ONNX cannot take."""
    names = [schema.name(column) for column in range(schema.n_columns)]
    for column, name in enumerate(names):
        while names[column] in ("", OUTPUT) or names.count(names[column]) > 1:
            names[column] += "_"
            note(f"input {name}", f"{schema.title(column)} cannot be an input's name, so it ends in '_' there.")
    return names


def _spellings(category: Any) -> list[str]:
    """A whole number may come as a float does, also at an interval's ends; and 0 and 1 as truth values."""
    if isinstance(category, int):
        return [str(category), str(float(category)), *{0: ["False", "-0.0"], 1: ["True"]}.get(category, [])]
    if family(category) == "interval" and family(category[1]) == "number":
        return [as_plain(category), as_plain(("interval", float(category[1]), float(category[2]), category[3]))]
    return [str(as_plain(category))]


def _is_text(schema: Schema, feature: int) -> bool:
    """Categories that are dates or durations go in as any others of those do."""
    families = {family(each) for each in schema.known(feature) if each is not None}
    is_time = bool(families) and families <= {"date", "zoned date", "duration"}
    return feature in schema.codes or (schema.kinds[feature] == CATEGORY and not is_time)


def _codes(schema: Schema, feature: int, cells: Value) -> Value:
    known = {category: code for code, category in enumerate(schema.known(feature)) if category is not None}
    unknown = np.nan if schema.by_text or schema.levels[feature] else UNKNOWN
    if cells.dtype != object:
        known = {each: known[each] for each in in_order(known)}
        numbers = [each[1] / NANOSECONDS if isinstance(each, tuple) else each for each in known]
        if len(set(map(float, numbers))) < len(numbers):
            raise refuse(f"{schema.title(feature)}, whose categories no double tells apart. Fit them as text")
        keys, codes = (cells.graph.tensor([*own, np.nan], float) for own in (numbers, known.values()))
        place = np.searchsorted(np.array(numbers, float), cells)
        return np.where(np.isnan(cells), np.nan, np.where(keys[place] == cells, codes[place], unknown))
    by_text: dict[str, float] = {spelling: code for each, code in known.items() for spelling in _spellings(each)}
    by_text |= {each: code for each, code in known.items() if isinstance(each, str)}
    if "" in by_text and schema.history is not None and schema.history.n_missing[feature]:
        raise refuse(f"{schema.title(feature)}, in which '' is a category and no missing value. Rename or merge them")
    blanks = [case(each) for each in NO_VALUE for case in (str, str.upper, str.title)] + ["NaN", "NaT"]
    by_text = dict.fromkeys(blanks if feature in schema.codes else [""], np.nan) | by_text
    return cells.graph.add(
        "LabelEncoder",
        cells,
        dtype=float,
        domain="ai.onnx.ml",
        keys_strings=[each.encode(errors="surrogatepass") for each in by_text],
        values_tensor=numpy_helper.from_array(np.array([*by_text.values()], float)),
        default_tensor=numpy_helper.from_array(np.array([unknown])),
    )


def _numbers_of_codes(cells: Value) -> Value:
    is_number = cells.graph.add("RegexFullMatch", cells, dtype=bool, pattern=_DECIMAL)
    return np.where(is_number, np.where(is_number, cells, "0").astype(float), np.nan)


@lines_of(Schema)
def _schema(schema: Schema, graph: Graph) -> tuple[Value, Value]:
    """Return the encoded rows, and whether each has an infinite cell. A column that was empty in training is no
    input."""
    names = input_names(schema)
    if schema.digits is not None:
        raise refuse(f"{schema.title(schema.digits[0])}, whose dates are written as digits. Fit them as dates")
    read = [column for column in range(schema.n_columns) if schema.kinds[column] != EMPTY]
    if not read:
        raise ValueError("to_onnx needs a model with a column that was not empty in fitting")
    cells = {column: graph.input(names[column], object if _is_text(schema, column) else float) for column in read}
    found = []
    for feature, column in enumerate(schema.column_of.tolist()):
        if column not in cells:
            found.append(graph.add("Expand", 0.0 if column == schema.unit else np.nan, cells[read[0]].shape))
        elif feature != column:
            found.append(_numbers_of_codes(cells[column]))
        else:
            found.append(_codes(schema, feature, cells[column]) if schema.known(feature) else cells[column])
    x = np.column_stack(found)
    return np.where(np.isinf(x), np.nan, x), np.isinf(x).any(1)


def _local(seconds: Value, zone: Zone) -> Value:
    if not isinstance(zone, str):
        return seconds + (zone or 0)

    def offsets(moments: Value) -> Value:
        return local_seconds(moments, zone) - moments

    days = np.arange(*_ZONED_DAYS) * float(DAY)
    changes = days[:-1][np.diff(offsets(days)) != 0]
    for power in reversed(range(DAY.bit_length())):  # to the last second before each
        changes += 2**power * (offsets(changes + 2**power) == offsets(changes))
    table = seconds.graph.tensor(offsets(np.append(days[0], changes + 1)))
    return seconds + table[np.searchsorted(changes + 1, seconds, "right")]


def _calendar(local: Value) -> dict[str, Value]:
    """Years are counted from March, so that a leap day comes last."""
    days = np.floor(local / DAY)
    of_era = days + _FIRST_MARCH - _ERA * np.floor((days + _FIRST_MARCH) / _ERA)
    year = np.floor((of_era - np.floor(of_era / 1460) + np.floor(of_era / 36_524) - np.floor(of_era / 146_096)) / 365)

    def before(years: Value) -> Value:
        return 365 * years + np.floor(years / 4) - np.floor(years / 100) + np.floor(years / 400)

    day = of_era - before(year)
    month = np.floor((5 * day + 2) / 153)
    return {
        "day of year": np.where(month >= 10, day - 306, of_era - before(year - 1) - 306),
        "hour": (local - DAY * days) / 3600,
        "weekday": days + 3 - 7 * np.floor((days + 3) / 7),
        "month": np.where(month >= 10, month - 10, month + 2),
        "day of month": day - np.floor((153 * month + 2) / 5),
    }


@lines_of(Features)
def _features(features: Features, x: Value) -> Value:
    added = []
    for feature, parts in features.calendars:
        whole = _calendar(_local(np.clip(x[:, feature], -_FARTHEST, _FARTHEST), features.schema.zones[feature]))
        added += [whole[part] for part in parts]
    return np.hstack([x, np.column_stack(added)]) if added else x
