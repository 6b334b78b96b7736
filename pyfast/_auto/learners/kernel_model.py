"""The kernel centre as a model stores it: its inputs, and a sum over landmarks for each kernel."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._base.native import Array, Floats, check, lib, pointer, struct
from ..._base.stored import Stored, frozen, require
from ..._encoding.schema import Encoded
from ..._trees.grid import blurred
from .basis import can_be_squared, commonest_categories, indicators
from .centre import Centre

SHAPES = {"laplace": lib.SW_LAPLACE, "matern": lib.SW_MATERN}

_MOST_CATEGORIES = 40  # more would outnumber the numbers in every distance
_TAIL_PARTS = 20  # a number's size is judged by the values a twentieth from each end
_SIZES_BETWEEN = 3  # those lie about three standard deviations apart, under a normal distribution
SOFT_LIMIT = 4  # sizes: no one outlying input can swamp a distance
HARD_LIMIT = 1e6  # sizes: the soft limit is reached long before, and no square overflows
_N_KNOTS = 17  # quantiles, between which a number's rank is linear
LANE = 4 * SOFT_LIMIT  # how far apart the numbers' knots are laid on one line


@dataclass(frozen=True, eq=False)
class Inputs(Stored):
    """Numbers by their median and size, clipped softly, with 0 for a missing value; then the commonest categories as 0
    or 1.

    Each number is then bent by a piecewise linear map, if there are `knots`. Those of the k-th number lie k lanes along
    one line, so that one interpolation serves all.
    """

    numbers: Array
    medians: Floats
    sizes: Floats
    category_features: Array
    codes: Floats
    knots: Floats = field(default_factory=lambda: np.empty(0))
    bent: Floats = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        require(len(self.numbers) == len(self.medians) == len(self.sizes), "scales of other columns")
        require(len(self.category_features) == len(self.codes), "codes of other columns")
        knots = frozen(self.knots, np.float64)
        self._derive(knots=knots, bent=frozen(self.bent, np.float64, knots.shape))

    @classmethod
    def learn(cls, x: Floats, numbers: Array, categories: Array) -> "Inputs":
        found = []
        for feature in numbers:
            values = np.sort(x[~np.isnan(x[:, feature]), feature])
            if len(values) and can_be_squared(values[-1] / 2 - values[0] / 2):
                tail = len(values) // _TAIL_PARTS
                low, high = values[[tail, -1 - tail]]
                median = blurred(values, np.array([len(values) // 2]))[0]
                found.append((feature, median, (high - low or values[-1] - values[0]) / _SIZES_BETWEEN))
        features, medians, sizes = np.reshape(found, (-1, 3)).T.copy()
        return cls(features.astype(np.intp), medians, sizes, *commonest_categories(x, categories, _MOST_CATEGORIES))

    def ranked(self, x: Floats) -> "Inputs":
        """Return the inputs that are these ones' ranks among some rows, with a variance of about 1."""
        knots, ranks = [np.empty(0)], [np.empty(0)]
        for lane, values in enumerate(np.sort(self.of(x).T[: len(self.numbers)])):
            own = np.unique(blurred(values, (2 * np.arange(_N_KNOTS) + 1) * len(x) // (2 * _N_KNOTS)))
            shares = (values.searchsorted(own) + values.searchsorted(own, "right")) / len(x)
            knots.append(LANE * lane + np.concatenate([[-SOFT_LIMIT], own, [SOFT_LIMIT]]))
            ranks.append(np.sqrt(3) * (np.pad(shares, 1, "edge") - 1))
        return replace(self, knots=np.concatenate(knots), bent=np.concatenate(ranks))

    def mixed_with_values(self, mixes: Floats) -> "Inputs":
        """Return the inputs that are bent only by these shares."""
        lanes = np.rint(self.knots / LANE).astype(np.intp)
        straight = self.knots - LANE * lanes
        return replace(self, bent=straight + mixes[lanes] * (self.bent - straight))

    @property
    def features(self) -> Array:
        return np.concatenate([self.numbers, self.category_features])

    def of(self, x: Floats) -> Floats:
        limit = HARD_LIMIT * self.sizes
        z = (np.clip(x[:, self.numbers], self.medians - limit, self.medians + limit) - self.medians) / self.sizes
        z = np.where(np.isnan(z), 0, z / np.sqrt(1 + (z / SOFT_LIMIT) ** 2))
        if len(self.knots):
            z = np.interp(z + LANE * np.arange(len(self.numbers)), self.knots, self.bent)
        return np.ascontiguousarray(np.hstack([z, indicators(x, self.category_features, self.codes)]))


@dataclass(frozen=True, eq=False)
class Kernel(Centre):
    """As sw_kernel_model. The landmarks are mapped inputs: those of training rows if it `is_on_rows`."""

    inputs: Inputs
    shape: str
    map: Floats
    landmarks: Floats
    coefficients: Floats
    intercept: float
    is_on_rows: bool

    def __post_init__(self) -> None:
        require(self.shape in SHAPES, "an unknown kernel")
        coefficients = frozen(self.coefficients, np.float64)
        self._derive(
            coefficients=coefficients,
            map=frozen(self.map, np.float64, (len(self.map), len(self.inputs.features))),
            landmarks=frozen(self.landmarks, np.float64, (len(self.map), len(coefficients))),
        )

    def _without_rows(self) -> Self:
        if self.is_on_rows:
            raise ValueError(
                "this model's kernel centre sits on its training rows, so it cannot be saved or pickled without them. "
                "Fit it again with keep_rows=False, or set keep_rows=True"
            )
        return self

    def predict(self, encoded: Encoded) -> Floats:
        z = self.inputs.of(encoded.x)
        out = np.empty(len(encoded.x))
        require(z.shape[1] == self.map.shape[1], "a kernel of other columns")
        model = struct(
            "sw_kernel_model",
            shape=SHAPES[self.shape],
            n_inputs=z.shape[1],
            n_axes=len(self.map),
            n_landmarks=len(self.coefficients),
            map=pointer(self.map),
            landmarks=pointer(self.landmarks),
            coefficients=pointer(self.coefficients),
        )
        check(lib.sw_kernel_predict(model, pointer(z), len(z), pointer(out)), "the kernel centre")
        return out + self.intercept
