"""Free text, by a ridge regression on its words. `pyref/auto/learners/text.py` is the specification."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from ..._base.cached import cached_property
from ..._base.native import Array, Floats
from ..._base.stored import frozen, require
from ..._encoding.schema import Encoded
from ..._forecasts.coverage import upper_confidence_bound
from ..._input.words import LEAST_TEXTS, Texts, terms_of
from ..problem.folds import CrossValidation
from ..problem.problem import Problem
from .additive import ADDITIVE
from .centre import Candidate, Centre, Learner, Sum
from .driver import cross_fit
from .warp import Warp

PENALTIES = 0.03, 0.3, 1.0, 3.0, 10.0
_MOST_TERMS = 50_000  # of one column: the commonest
_MOST_ROWS = 100_000
_TOLERANCE = 1e-7  # of the conjugate gradients
_ODD_LENGTHS = 200  # one text in so many is too short to set the limit, and one too long
_LEEWAY = 1.2  # on those limits. A length goes with the root of the number of words
_ODD_SHARES = 20  # one text in so many has too few known words to set the limit, which is half of the next one's share
_CLEARLY = 2  # standard errors by which the words must lower the held-out error


@dataclass(frozen=True, eq=False)
class Words(Centre):
    """The score of one feature's text: the sum of its `terms`' inverse document `frequencies` times their `slopes`. If
    it `is_normalised`, the frequencies are first scaled to the length 1. The `offset` is taken off. An unfamiliar
    text scores 0: one whose length is outside `usual_lengths`, or whose share of known words is `least_share` at most.

    It is consulted once for a whole table, and its scores then travel with the encoded rows.
    """

    feature: int
    terms: tuple[str, ...]
    frequencies: Floats
    slopes: Floats
    is_normalised: bool = False
    offset: float = 0.0
    usual_lengths: tuple[float, float] = 0.0, np.inf
    least_share: float = 0.0

    def __post_init__(self) -> None:
        require(self.terms and all(type(term) is str for term in self.terms), "unknown words")
        for values in self.frequencies, self.slopes:
            frozen(values, np.float64, (len(self.terms),))

    @classmethod
    def of(cls, problem: Problem, feature: int, texts: Texts, rows: Array) -> "Words | None":
        """Return the common terms of these rows, with no slopes yet. A unit's texts are one document."""
        terms_by_text = cache(lambda text: terms_of(texts.distinct[text]))
        documents = dict[int, list[str]]()
        for unit, text in set(zip(problem.units[rows].tolist(), texts.which[rows].tolist(), strict=True)):
            documents.setdefault(unit, []).extend(terms_by_text(text))
        vectoriser = TfidfVectorizer(analyzer=list, binary=True, min_df=LEAST_TEXTS, max_features=_MOST_TERMS)
        try:
            terms = vectoriser.fit(documents.values()).get_feature_names_out().tolist()
        except ValueError:  # no term is common enough
            return None
        return cls(feature, tuple(terms), vectoriser.idf_, np.zeros(len(terms)))

    @cached_property
    def _vectoriser(self) -> TfidfVectorizer:
        vectoriser = TfidfVectorizer(analyzer=terms_of, binary=True, norm=None, vocabulary=self.terms)
        vectoriser.idf_ = self.frequencies
        return vectoriser

    def vectors(self, texts: Texts) -> tuple[csr_array, Floats]:
        """Return each distinct text's frequencies, and their length."""
        found = csr_array(self._vectoriser.transform(texts.distinct))
        return found, np.sqrt(found.power(2).sum(axis=1))

    def _known_shares(self, texts: Texts) -> Floats:
        known = self._vectoriser.vocabulary_
        words = ([term in known for term in terms_of(text) if " " not in term] for text in texts.distinct)
        return np.array([sum(own) / len(own) for own in words])

    def familiar_with(self, texts: Texts) -> "Words":
        """Return it with the limits that these texts keep."""
        lengths, shares = (np.sort(own[texts.which]) for own in (self.vectors(texts)[1], self._known_shares(texts)))
        low, high = lengths[[len(lengths) // _ODD_LENGTHS, -1 - len(lengths) // _ODD_LENGTHS]].tolist()
        least_share = float(shares[len(shares) // _ODD_SHARES]) / 2
        return replace(self, usual_lengths=(low / _LEEWAY, high * _LEEWAY), least_share=least_share)

    def consult(self, texts: Texts) -> Floats:
        vectors, lengths = self.vectors(texts)
        scores = vectors @ self.slopes / (np.where(lengths, lengths, 1) if self.is_normalised else 1)
        low, high = self.usual_lengths
        is_familiar = (low <= lengths) & (lengths <= high) & (self._known_shares(texts) > self.least_share)
        return np.asarray(np.where(is_familiar, scores - self.offset, 0)[texts.which])

    def predict(self, encoded: Encoded) -> Floats:
        return encoded.given[self.feature]


class Reading(NamedTuple):
    """The words of each column, and their held-out scores of every row of the problem, on the scale of the `warp`."""

    warp: Warp
    words: tuple[Words, ...]
    held_out: dict[int, Floats]

    def influence(self, problem: Problem, share: float) -> dict[int, float]:
        """Return the standard deviation of what each text adds to a stack in which the words have this share."""
        slope = self.warp.usual_slope(problem.target)
        return {feature: share * float(own[: problem.n].std()) / slope for feature, own in self.held_out.items()}

    def before(self, learner: Learner) -> Learner:
        """Return the learner that goes on from the words. A user's own reads them itself."""
        return learner if learner.learns_true_values else replace(learner, learn=partial(self._learn, learner))

    def _learn(
        self, learner: Learner, problem: Problem, cv: CrossValidation, incumbent: Floats | None
    ) -> Candidate | None:
        target, scores = problem.target, np.sum([*self.held_out.values()], axis=0)
        remaining = problem.learning(target.learned_as(self.warp.of(target.y) - scores[: problem.n]))
        so_far = self.warp.predictions(target, incumbent)
        rest = learner.learn(remaining, cv, None if so_far is None else so_far - scores)
        if rest is None:
            return None

        def predict_rows(rows: Array) -> Floats:
            encoded = problem.table.encoded()
            parts = problem.in_blocks(rows, lambda block: rest.centre.predict(encoded.take(block)))
            return self.warp.back(np.concatenate(list(parts)) + scores[rows])

        whole = replace(rest, centre=Sum((rest.centre, *self.words)), held_out=rest.held_out + scores[cv.rows])
        return replace(self.warp.restored(target, whole), predict_rows=predict_rows)

    def note(self, title_of: Callable[[int], str]) -> str:
        columns = " and ".join(f"{len(own.terms):,} in {title_of(own.feature)}" for own in self.words)
        return f"Each centre adds a ridge regression on common words and pairs of words: {columns}."


def _linear(problem: Problem) -> Floats:
    found = cross_fit(ADDITIVE, problem)
    return np.full(problem.n, problem.target.mean) if found is None else found.held_out


class _Design(NamedTuple):
    """Every row's vectors side by side, and what each column's were multiplied by, unless each row's has its own."""

    matrix: csr_array
    factors: list[float]
    is_normalised: bool


def _designs(words: list[Words], texts: Mapping[int, Texts], rows: Array) -> list[_Design]:
    """Return the one in which each text has the length 1, and the one in which they have that on average."""
    normalised, plain, factors = [], [], []
    for own in words:
        vectors, lengths = own.vectors(texts[own.feature])
        vectors, lengths = vectors[texts[own.feature].which], lengths[texts[own.feature].which]
        factors.append(1 / float(np.sqrt(np.mean(lengths[rows] ** 2))))
        normalised.append(csr_array(vectors / np.where(lengths, lengths, 1)[:, None]))
        plain.append(vectors * factors[-1])
    return [_Design(hstack(normalised, "csr"), [1.0] * len(words), True), _Design(hstack(plain, "csr"), factors, False)]


def read_words(problem: Problem, texts: Mapping[int, Texts]) -> Reading | None:
    """Return None unless the words clearly lower the held-out error. The texts are in the order of the problem."""
    if not texts or problem.holdout.n_units < 2 * LEAST_TEXTS:
        return None
    cv = CrossValidation.of(problem, problem.some_rows("words", _MOST_ROWS))
    words = [found for feature, own in texts.items() if (found := Words.of(problem, feature, own, cv.rows))]
    if not words or not cv.can_judge:
        return None
    target = problem.target
    linear = _linear(problem)
    warp = Warp.learn(target, linear)
    warped = problem.learning(target.learned_as(warp.of(target.y)))
    y = warped.target.errors(linear if warp.power == 1 else _linear(warped))
    size = float(np.abs(y).max()) or 1.0
    w = target.weights_of() / target.weights_of().mean()
    problem.workers.stage("Reading words", None, "fit")

    owners = np.repeat(np.eye(len(words)), [len(own.terms) for own in words], axis=0)

    def fit(design: _Design, penalty: float, rows: Array) -> tuple[Floats, Floats]:
        """Return a column of slopes for each text, and its mean score."""
        ridge = Ridge(penalty, solver="sparse_cg", tol=_TOLERANCE).fit(design.matrix[rows], y[rows] / size, w[rows])
        problem.workers.advance()
        slopes = size * ridge.coef_[:, None] * owners
        return slopes, np.average(design.matrix[rows] @ slopes, axis=0, weights=w[rows])

    def scores(design: _Design, fitted: tuple[Floats, Floats], rows: Array) -> Floats:
        return np.asarray(design.matrix[rows] @ fitted[0] - fitted[1])

    def first_error(setting: tuple[_Design, float]) -> float:
        kept, held = cv.folds[0]
        return float(w[held] @ ((y[held] - scores(setting[0], fit(*setting, kept), held).sum(axis=1)) / size) ** 2)

    settings = [*product(_designs(words, texts, cv.rows), PENALTIES)]
    design, penalty = settings[int(np.argmin([*problem.workers.map(first_error, settings)]))]
    whole, of_folds = cv.refit(partial(fit, design, penalty), partial(scores, design), problem.workers.map)
    before = (y[cv.rows] / size) ** 2
    after = ((y[cv.rows] - of_folds.sum(axis=1)) / size) ** 2
    if upper_confidence_bound(after - before, w[cv.rows], problem.units_of(cv.rows), _CLEARLY) >= 0:
        return None
    held_out = scores(design, whole, np.arange(problem.table.shape[1]))
    held_out[cv.rows] = of_folds
    fitted = []
    for own, factor, is_own, slopes, offset in zip(
        words, design.factors, owners.T > 0, whole[0].T, whole[1], strict=True
    ):
        own = replace(own, slopes=factor * slopes[is_own], is_normalised=design.is_normalised, offset=float(offset))
        fitted.append(own.familiar_with(texts[own.feature].take(cv.rows)))
    return Reading(warp, tuple(fitted), {own.feature: held_out[:, k] for k, own in enumerate(words)})
