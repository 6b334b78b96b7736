"""What the summary says of the back-tests."""

from textwrap import fill

from ..._base.text import text_table
from ..._data.calendar import DAY
from ..._data.columns import NUMBER
from ..._data.schema import Schema
from .outlook import Outlook


def describe(outlook: Outlook, schema: Schema) -> list[str]:
    tests = outlook.backtests
    is_time = schema.kinds[outlook.time_feature] != NUMBER
    rows = [(f"{end / DAY:.4g} days" if is_time else f"{end:.4g}", *rest) for end, *rest in tests.by_horizon]
    keys = " and ".join(repr(schema.name(feature)) for feature in outlook.series.features)
    words = f"Later rows start from the latest level of each series of {keys}" if keys else "All rows are one series"
    words += ". The centres and the spread were chosen on these back-tests, so expect somewhat less coverage."
    return [
        text_table(("centre for later rows", "back-test absolute error", "weight"), tests.by_centre),
        text_table(("horizon up to", "back-test rows", "loss", "coverage of 90%"), rows),
        fill(words, 80),
    ]
