"""The names of the series, as users write them: as digits, as long numbers, and in several spellings."""

from dataclasses import replace

import numpy as np

from ..._data.training import Training
from ..._input import text
from ..._input.columns import NUMBER
from ..._input.frames import EXACT_INTEGERS, Input
from .keys import Series, count_filled


def _series_of(training: Training, time: int) -> Series:
    rows = training.weighing()
    return Series.learn(rows.encoded.x, rows.y, training.schema.n_categories, time, training.series_feature)


def names_among_numbers(training: Training, table: Input) -> list[int]:
    """Return the columns to read again as categories: digits that name series, and whole numbers that are too long for
    a float to tell apart."""
    schema = training.schema
    if (time := training.time_feature) is None:
        return []
    is_long = (np.abs(training.encoded.x[:, : schema.n_columns]) >= EXACT_INTEGERS).any(axis=0)
    columns = [k for k in np.flatnonzero(is_long).tolist() if k != time and schema.kinds[k] == NUMBER]
    found = [k for k in columns if all(isinstance(cell, int) for cell in table.column(k).distinct().cells)]
    if schema.codes:
        keys = schema.column_of[list(_series_of(training, time).features)]
        found += [column for column in schema.codes if column in keys]
    return found


def _spellings(categories: tuple[object, ...] | None) -> list[list[int]]:
    """Return the codes of each text that is spelled in several ways."""
    alike = dict[str, list[int]]()
    for code, category in enumerate(categories or ()):
        if isinstance(category, str):
            alike.setdefault(text.folded(category), []).append(code)
    return [codes for codes in alike.values() if len(codes) > 1]


def with_one_spelling(training: Training) -> Training:
    """Return the table in which names that differ only in case, spaces or Unicode form are their commonest spelling.
    Two that have rows at the same time are two series, and stay."""
    spellings = {k: found for k, own in enumerate(training.schema.categories) if (found := _spellings(own))}
    if (time := training.time_feature) is None or not spellings:
        return training
    keys = _series_of(training, time).features
    x = training.encoded.x.copy(order="F")
    categories = list(training.schema.categories)
    for feature in sorted(spellings.keys() & set(keys)):
        known = categories[feature] or ()
        order = np.argsort(x[:, feature], kind="stable")
        starts = x[order, feature].searchsorted(np.arange(len(known) + 1))
        meant = np.arange(len(known))
        for codes in spellings[feature]:
            rows = x[np.concatenate([order[starts[code] : starts[code + 1]] for code in codes])]
            if count_filled(rows, keys, time) == count_filled(rows, tuple(set(keys) - {feature}), time):
                meant[codes] = codes[np.diff(starts)[codes].argmax()]
        kept, new_codes = np.unique(meant, return_inverse=True)
        x[order[: starts[-1]], feature] = new_codes.repeat(np.diff(starts))
        categories[feature] = tuple(known[code] for code in kept)
    schema = replace(training.schema, categories=tuple(categories))
    return training._replace(schema=schema, encoded=replace(training.encoded, x=x))
