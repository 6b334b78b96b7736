"""Free text: which columns hold it, and its words."""

import unicodedata
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._base.native import Array
from .columns import Column

LEAST_TEXTS = 5  # or units, that have a term: a rarer one teaches little, and may be a person's name


@cache
def _spelled(letter: str) -> str:
    kind = unicodedata.category(letter)[0]
    if kind == "S" or letter in "!?" or "\u4e00" <= letter <= "\u9fff":
        return f" {letter} "
    return letter if kind in "LMN" else " "


def terms_of(text: str) -> list[str]:
    """Return its words, and its pairs of neighbouring words. A text with no word has one term, which is empty.

    Letters, their marks and digits make words. A symbol, an ideograph, "!" and "?" are words by themselves.
    """
    words = "".join(map(_spelled, unicodedata.normalize("NFKC", text).casefold())).split()
    return [*words, *map(" ".join, pairwise(words))] or [""]


class Texts(NamedTuple):
    """The `distinct` texts of a column, and `which` each row has. The last is empty, and stands for a missing one."""

    distinct: list[str]
    which: Array

    @classmethod
    def of(cls, column: Column) -> "Texts":
        cells, which = column.distinct()
        return cls([*map(str, cells), ""], np.where(which < 0, len(cells), which))

    def take(self, rows: Array) -> "Texts":
        return self._replace(which=self.which[rows])
