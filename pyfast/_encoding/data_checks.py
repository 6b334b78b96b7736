"""What in a table is usable, but probably not as its user meant."""

import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import betainc

from .._base.findings import note
from .._base.native import Array, Floats
from .._base.stored import Stored, frozen, require
from .._input.categories import Category, shown
from .ranges import Ranges, Strays
from .sketch import Sketch

_MANY_CATEGORIES = 20  # fewer are an ordinary category, whatever they look like
_SAMPLED_CATEGORIES = 500  # enough to know a share within a few points
_MOSTLY = 0.8  # of the categories: the rest may be such as "n/a"
_AMOUNT = re.compile(
    r"[-+−(]?\s*(?:[$€£¥₹]|[A-Z]{3} )?\s*[-+−]?(?:\d[\d.,' \u00a0\u202f]*|[.,]\d+)(?:[eE][-+]?\d+)?"
    r"(?:\s*[%$€£¥₹]|\s[^\W\d_][\w/²³]{0,4}|\s?°[CF]|[kcm]?[gm]|[kKM])?\)?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/]\d\d?(?:[-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}"
    rf"|{_MONTH} (?:\d\d?,? )?\d{{4}})(?:[T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_LEAST_WORDS = 4  # a person's or a place's name has fewer
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")

# A batch is surprising if rows like the training rows would give one as odd less often than this.
_RARELY = 0.01
_VERY_RARELY = 0.0001  # for what training showed too, and so says less of data drift
_NOTABLE_SHARE = 0.1  # of a batch: fewer rows that are only somewhat outside hardly change its coverage
_BENEFIT_OF_DOUBT = 0.25  # the count that training is credited with, for what it never showed


def note_text_amounts(title: str, categories: Sequence[Category]) -> None:
    """Many categories that mostly look like amounts or dates. They have no one reading, or some cells have none."""
    texts = [category.strip() for category in categories if isinstance(category, str)]
    if len(texts) < _MANY_CATEGORIES:
        return
    sample = texts[:: len(texts) // _SAMPLED_CATEGORIES + 1]
    for what, pattern in ("dates", _DATE), ("numbers", _AMOUNT):
        alike = [text for text in sample if pattern.fullmatch(text)]
        if len(alike) >= _MOSTLY * len(sample):
            stray = next((f" (but not {text!r})" for text in texts if not pattern.fullmatch(text)), "")
            note(
                f"{title} text",
                f"{title} is text, and is read as {len(categories):,} categories, though most look like {what}, "
                f"such as {alike[0]!r}{stray}. Convert it, or name it in categorical_features if they are categories.",
            )
            return


def _with_words(categories: Sequence[Category], least: int) -> list[str]:
    """Return some that have so many words, if there are many categories and half of them do. Chinese, Japanese and Thai
    have no spaces, and about two letters to a word."""
    sample = categories[:: len(categories) // _SAMPLED_CATEGORIES + 1]
    texts = (each for each in sample if isinstance(each, str))
    found = [text for text in texts if len(text.split()) + len(_UNSPACED.findall(text)) // 2 >= least]
    return found if len(categories) >= _MANY_CATEGORIES and 2 * len(found) >= len(sample) else []


def is_free_text(categories: Sequence[Category], n_rare: int) -> bool:
    """Return whether these are many categories of several words each, most of which are rare."""
    return 2 * n_rare >= len(categories) and bool(_with_words(categories, _LEAST_WORDS))


def are_phrases(categories: Sequence[Category], n_lone: int, n_rows: int) -> bool:
    """Return whether these have two words or more, and so many occur once that new ones will be common."""
    return n_lone >= _NOTABLE_SHARE * n_rows and bool(_with_words(categories, 2))


def note_free_text(title: str, categories: Sequence[Category], n_lone: int) -> None:
    if is_free_text(categories, n_lone):
        note(
            f"{title} words",
            f"{title} looks like free text, such as {reprlib.repr(_with_words(categories, _LEAST_WORDS)[0])}. Here "
            f"each whole text is one category, and {n_lone:,} occur once and so teach nothing. Only an "
            "AutoForestRegressor with no time_column or exposure_column reads its words. Otherwise turn it into "
            "numbers, such as counts of words or an embedding; or drop it; or name it in categorical_features.",
        )


def is_too_many(count: int, n_rows: int, count_in_training: int, n_training_rows: int) -> bool:
    """Whether `count` of n new rows are too many, by the negative binomial distribution of a rate seen in training."""
    if count / n_rows <= 2 * count_in_training / n_training_rows:
        return False
    chance = betainc(count, count_in_training + _BENEFIT_OF_DOUBT, n_rows / (n_rows + n_training_rows))
    return bool(chance < (_VERY_RARELY if count_in_training else _RARELY))


@dataclass(frozen=True, eq=False)
class History(Stored):
    """Per training column: its missing values, its rows whose category would be unknown without them, and its latest
    date or None. Models of format version 2 have no `ranges`. If a table of counts was spelled out, `sources` has the
    user's row of each row. A model that drops its rows has a `sketch` of their targets."""

    n_rows: int
    n_missing: tuple[int, ...]
    n_lone: tuple[int, ...]
    latest: tuple[float | None, ...]
    ranges: Ranges | None = None
    sources: Array | None = None
    sketch: Sketch | None = None

    _row_fields = ("sources",)

    def __post_init__(self) -> None:
        require(self.n_rows > 0 and len(self.n_missing) == len(self.n_lone) == len(self.latest), "an unknown history")
        require(self.ranges is None or self.ranges.ends.shape[1] == len(self.latest), "ranges of other columns")
        require(self.sketch is None or type(self.sketch) is Sketch, "an unknown sketch")
        if self.sources is not None:
            sources = frozen(self.sources, np.int64)
            require(len(sources) and 0 <= sources.min() <= sources.max() < len(sources), "copies of other rows")

    def is_unlikely(self, count: int, n_rows: int, count_in_training: int) -> bool:
        return is_too_many(count, n_rows, count_in_training, self.n_rows)


@dataclass
class Tally:
    """What some new rows held, by feature."""

    n_rows: int = 0
    missing: dict[int, int] = field(default_factory=dict)
    later: dict[int, int] = field(default_factory=dict)
    unknown: dict[int, int] = field(default_factory=dict)
    examples: dict[int, Category] = field(default_factory=dict)
    strays: Strays | None = None

    def count(self, x: Floats, complete: bool, dated: dict[int, float], ranges: Ranges | None) -> None:
        self.n_rows = len(x)
        self.strays = None if ranges is None else ranges.strays(x)
        if not complete:
            missing = np.isnan(x).sum(axis=0)
            self.missing = {feature: int(missing[feature]) for feature in np.flatnonzero(missing).tolist()}
        self.later = {feature: int((x[:, feature] > latest).sum()) for feature, latest in dated.items()}

    @classmethod
    def of(cls, parts: Sequence["Tally"]) -> "Tally":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: "Tally") -> None:
        self.n_rows += other.n_rows
        self.examples = other.examples | self.examples
        if other.strays is not None:
            self.strays = other.strays if self.strays is None else self.strays.joined(other.strays)
        for ours, theirs in (self.missing, other.missing), (self.later, other.later), (self.unknown, other.unknown):
            for feature, count in theirs.items():
                ours[feature] = ours.get(feature, 0) + count


def note_unknown(title: str, feature: int, tally: Tally, history: History) -> None:
    """The rarest categories of training say how often a new one is to be expected."""
    count = tally.unknown[feature]
    if history.is_unlikely(count, tally.n_rows, history.n_lone[feature]):
        note(
            f"{title} unknown",
            f"{title} has categories that training saw at most once, in {count:,} of {tally.n_rows:,} rows, such as "
            f"{shown(tally.examples[feature])!r}. Their forecasts do without that. Check the spelling, or fit again "
            "with such rows.",
        )


def note_missing(title: str, feature: int, count: int, tally: Tally, history: History) -> None:
    if count > 0 and history.is_unlikely(count, tally.n_rows, history.n_missing[feature]):
        note(
            f"{title} missing",
            f"{title} is missing (NaN or None) in {count:,} of {tally.n_rows:,} rows, but was in "
            f"{history.n_missing[feature]:,} of {history.n_rows:,} in training. Fill them, or fit with such rows.",
        )


LATER = "later rows"


def note_outside(title_of: Callable[[int], str], tally: Tally, history: History, expects_later: bool) -> None:
    """One number that is far outside, or many that are well outside. Later rows are expected to move a little."""
    strays = tally.strays
    ranges = history.ranges
    if strays is None or ranges is None:
        return
    is_notable = strays.n_outside >= _NOTABLE_SHARE * tally.n_rows
    for feature in np.flatnonzero(is_notable | (strays.n_far > 0)).tolist():
        n_outside = int(strays.n_outside[feature])
        n_far = int(strays.n_far[feature])
        are_many = is_notable[feature] and history.is_unlikely(n_outside, tally.n_rows, 1)
        if not n_far and (expects_later or not are_many):
            continue
        title = title_of(feature)
        low, high = ranges.ends[:, feature]
        example = ranges.example(feature, strays)
        note(
            f"{title} far" if n_far else f"{LATER}: {title} outside",
            f"{title} ran from {low:g} to {high:g} in training, but is far outside that in "
            f"{n_outside if are_many else n_far:,} of {tally.n_rows:,} rows, such as {example:g}. "
            "Their forecasts may be far off. If that is a code for a missing value, use NaN; "
            "if it is in another unit, convert it; otherwise fit again with such rows.",
        )


def note_later(title: str, feature: int, tally: Tally, history: History) -> None:
    """Of random rows, the k latest are all new with a chance of about (the new rows' share) to the power k."""
    count = tally.later[feature]
    if 10 * count >= tally.n_rows > 0 and (tally.n_rows / (tally.n_rows + history.n_rows)) ** count < _RARELY:
        last = np.datetime64(int(history.latest[feature] or 0), "s")
        note(
            LATER,
            f"{title} is later than all of training, which ends at {last}, in {count:,} of {tally.n_rows:,} rows. "
            "These forecasts follow no trend and may be far off. An AutoForestRegressor follows one, given "
            "time_column and enough history.",
        )


_CELLS_PER_ROW = 20  # in so sparse a table, rows do not share a cell by chance
_MOST_ROWS = 2 / 3  # that must be repeats, before they suggest units
_LEAST_REPEATED = 30  # distinct rows: fewer are just the cells of some categories
_SAMPLED_ROWS = 2000  # so that an ordinary table is cleared at little cost


def _row_keys(x: Floats) -> Floats:
    """A number for each row that is almost surely equal only for equal rows."""
    keys = np.empty(len(x))
    step = max(1, 2**16 // x.shape[1])
    mixers = np.sqrt(np.arange(x.shape[1]) + np.exp(1)) / (x.shape[1] + 2) ** 2
    for start in range(0, len(x), step):
        block = x[start : start + step] * mixers
        keys[start : start + step] = np.where(np.isnan(block), np.pi * mixers, block).sum(axis=1)
    return keys


def note_repeats(x: Floats) -> None:
    """Most rows have another's features, though the columns could combine in far more ways than there are rows."""
    if len(x) < 2 * _LEAST_REPEATED or x.shape[1] < 2:
        return
    sizes = np.unique(keys := _row_keys(x), return_counts=True)[1]
    if (sizes == 1).sum() > (1 - _MOST_ROWS) * len(x) or len(sizes) < _LEAST_REPEATED:
        return
    sample = x[:: len(x) // _SAMPLED_ROWS + 1]
    shares = (np.unique(column, return_counts=True)[1] / len(sample) for column in sample.T)
    log_cells = -sum(np.log((own**2).sum()) for own in shares)  # of the effective numbers of values
    if log_cells > np.log(_CELLS_PER_ROW * len(x)):
        first, second = np.flatnonzero(keys == np.unique(keys)[sizes.argmax()])[:2]
        note(
            "repeats",
            f"{len(x) - (sizes == 1).sum():,} of {len(x):,} rows repeat another's features, such as rows {first} and "
            f"{second}. If they are repeated measurements, forecasts for new people or sites may be too narrow: name "
            "the column that tells them apart as unit_column.",
        )
