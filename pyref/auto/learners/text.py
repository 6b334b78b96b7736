"""Free text, by a ridge regression on its words.

A text's *terms* are its words and its pairs of neighbouring words. Only those of five or more rows, or units, are
kept. A term that is present counts as its inverse document frequency, 1 + log((1 + texts)/(1 + texts with it)). Each
text's vector is scaled to the length 1; or all are scaled alike, where a word's effect does not depend on how much else
is said. The first fold chooses between these, and the penalty.

The regression is of what the additive centre leaves of the warped target. Every learner is then fitted to what the
words' held-out scores leave, and its centre is the sum of both. So the scores are subtracted, and are no input of any
model: `own_target.py` says why. The scores average 0, and an unfamiliar text scores exactly that.
"""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise, product
from math import log, sqrt
from statistics import fmean, pstdev
from typing import NamedTuple

from ...algebra import Vector, dot, solve
from ..problem.problem import Problem, Row
from ..problem.units import upper_confidence_bound
from .additive import additive
from .centre import Candidate, Incumbent, Learner
from .warp import Warp, learn_warp

LEAST_TEXTS = 5
PENALTIES = 0.03, 0.3, 1.0, 3.0, 10.0

Sparse = dict[tuple[int, str], float]
"""A value for each column of text and each of its terms."""


def terms_of(text: str) -> list[str]:
    """Letters, their marks and digits make words. A symbol, an ideograph, "!" and "?" are words by themselves. A text
    with no word has one term, which is empty."""

    def spelled(letter: str) -> str:
        kind = unicodedata.category(letter)[0]
        if kind == "S" or letter in "!?" or "\u4e00" <= letter <= "\u9fff":
            return f" {letter} "
        return letter if kind in "LMN" else " "

    words = "".join(map(spelled, unicodedata.normalize("NFKC", text).casefold())).split()
    return [*words, *map(" ".join, pairwise(words))] or [""]


def inverse_frequencies(problem: Problem, texts: Sequence[str]) -> dict[str, float]:
    """A unit's texts are one document."""
    documents: dict[object, set[str]] = {}
    for text, unit in zip(texts, problem.units, strict=True):
        documents.setdefault(unit, set()).update(terms_of(text))
    counts = Counter(term for own in documents.values() for term in own)
    return {term: 1 + log((1 + len(documents)) / (1 + count)) for term, count in counts.items() if count >= LEAST_TEXTS}


class Vectoriser:
    def __init__(self, problem: Problem, column: int, texts: Sequence[str], is_normalised: bool) -> None:
        self.column = column
        self.frequencies = inverse_frequencies(problem, texts)
        self.usual = None if is_normalised else sqrt(fmean(self.length(text) ** 2 for text in texts))
        self.lengths, self.shares = sorted(map(self.length, texts)), sorted(map(self.known_share, texts))

    def known_share(self, text: str) -> float:
        return fmean(term in self.frequencies for term in terms_of(text) if " " not in term)

    def is_familiar(self, text: str) -> bool:
        """Return whether its length is about that of some training texts, and its share of known words is over half of
        what nearly all of them have."""
        n = len(self.lengths)
        is_usual = self.lengths[n // 200] / 1.2 <= self.length(text) <= self.lengths[-1 - n // 200] * 1.2
        return is_usual and self.known_share(text) > self.shares[n // 20] / 2

    def length(self, text: str) -> float:
        return sqrt(sum(self.frequencies.get(term, 0) ** 2 for term in set(terms_of(text))))

    def of(self, text: str) -> Sparse:
        known = self.frequencies.keys() & terms_of(text)
        return {(self.column, term): self.frequencies[term] / (self.usual or self.length(text)) for term in known}


def vector_of(vectorisers: Sequence[Vectoriser], texts: Mapping[int, str]) -> Sparse:
    return {term: value for own in vectorisers for term, value in own.of(texts[own.column]).items()}


def inner(a: Sparse, b: Sparse) -> float:
    return sum(value * b.get(term, 0) for term, value in a.items())


def ridge(vectors: Sequence[Sparse], y: Vector, w: Vector, penalty: float) -> Callable[[Sparse, int], float]:
    """Return the function that scores a vector's terms of one column. With X and y measured from their means, the
    slopes are Σ αᵢ·xᵢ, where (XXᵀ + penalty/w)·α = y."""
    means = {term: fmean([own.get(term, 0) for own in vectors], w) for term in sorted(set().union(*vectors))}
    centred = [{term: own.get(term, 0) - mean for term, mean in means.items()} for own in vectors]
    gram = [[inner(a, b) + penalty / w[i] * (i == j) for j, b in enumerate(centred)] for i, a in enumerate(centred)]
    alpha = solve(gram, [value - fmean(y, w) for value in y])
    slopes = {term: dot(alpha, [own[term] for own in centred]) for term in means}
    return lambda own, column: sum(
        slopes[term] * (own.get(term, 0) - means[term]) for term in means if term[0] == column
    )


class Reading(NamedTuple):
    """`scores` gives a new row's for each column of text, from its texts, and `held_out` has each training row's. They
    are on the scale of the `warp`."""

    warp: Warp
    scores: Callable[[Mapping[int, str]], list[float]]
    held_out: list[list[float]]

    def before(self, learner: Learner) -> Learner:
        """Return the learner that goes on from the words. After its features, a row has their scores, and so does the
        centre's influence."""
        totals = [*map(sum, self.held_out)]

        def learn(problem: Problem, incumbent: Incumbent) -> Candidate | None:
            def less(values: Vector) -> list[float]:
                return [float(value) - total for value, total in zip(values, totals, strict=True)]

            so_far = self.warp.predictions(problem, incumbent)
            rest = learner(problem.learning(less(self.warp.problem(problem).y)), so_far and less(so_far))
            if rest is None:
                return None

            def predict(row: Row) -> float:
                return float(rest.predict(row[: problem.d]) + sum(row[problem.d :]))

            held_out = [a + b for a, b in zip(rest.held_out, totals, strict=True)]
            influence = [*rest.influence, *map(pstdev, zip(*self.held_out, strict=True))]
            whole = self.warp.restored(problem, Candidate(predict, held_out, influence))
            return whole._replace(altered=lambda row, cells: whole.predict([*cells, *self.held_out[row]]))

        return learn


def read_words(problem: Problem, texts: Mapping[int, Sequence[str]]) -> Reading | None:
    """Return None unless the words lower the held-out squared error by two standard errors."""
    if not texts or problem.n_units < 2 * LEAST_TEXTS:
        return None

    def linear(own: Problem, part: str) -> Sequence[float]:
        found = additive(own.choosing(part), None)
        return found.held_out if found else [own.average([*map(float, own.y)])] * own.n

    warp = learn_warp(problem, linear(problem, "before words"))
    warped = warp.problem(problem)
    y = warped.errors(linear(warped, "warped"))
    w = [weight / fmean(problem.w) for weight in problem.w]
    forms = {way: [Vectoriser(problem, k, own, way) for k, own in texts.items()] for way in (True, False)}
    vectors = {
        way: [vector_of(own, {k: texts[k][row] for k in texts}) for row in range(problem.n)]
        for way, own in forms.items()
    }

    def fit(way: bool, penalty: float, rows: Sequence[int]) -> Callable[[Sparse, int], float]:
        return ridge([vectors[way][row] for row in rows], [y[row] for row in rows], [w[row] for row in rows], penalty)

    def first_error(setting: tuple[bool, float]) -> float:
        kept, held = problem.folds(problem.rows)[0]
        score = fit(*setting, kept)
        return sum(w[row] * (y[row] - sum(score(vectors[setting[0]][row], k) for k in texts)) ** 2 for row in held)

    way, penalty = min(product(forms, PENALTIES), key=first_error)
    judges = problem.fold_models(lambda rows: fit(way, penalty, rows))
    held_out = [[score(own, column) for column in texts] for score, own in zip(judges, vectors[way], strict=True)]
    worse = [(target - sum(scores)) ** 2 - target**2 for target, scores in zip(y, held_out, strict=True)]
    if upper_confidence_bound(worse, w, problem.units, 2) >= 0:
        return None
    whole = fit(way, penalty, problem.rows)

    def scores(new: Mapping[int, str]) -> list[float]:
        return [whole(vector_of(forms[way], new), own.column) * own.is_familiar(new[own.column]) for own in forms[way]]

    return Reading(warp, scores, held_out)
