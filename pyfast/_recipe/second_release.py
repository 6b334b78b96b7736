"""The members of format version 2 that read a row's held-out centre too closely. They are only loaded, and forecast
exactly as they did."""

from dataclasses import dataclass

import numpy as np

from .._base.native import Floats
from .._data.schema import Encoded
from .._forecasts.distributions import Distributions, Index
from .._forecasts.maps import Affine
from .isotonic import Curve
from .members import Centred, Member
from .stack import Stack


@dataclass(frozen=True, eq=False)
class SecondCentred(Centred):
    """The last two features of its forest are the stack, and how far the centres disagree about it."""

    def forecast(self, encoded: Encoded) -> Distributions:
        held = [self.stack.held(centre.predict(encoded)) for centre in self.stack.centres]
        centre = self.stack.combine(held)
        disagreement = sum(weight * np.abs(own - centre) for weight, own in zip(self.stack.weights, held, strict=True))
        residuals = self.residuals.forecast(encoded.with_columns([centre, np.asarray(disagreement)]))
        return Affine(residuals, np.full(len(centre), self.spread * self.sharpening), centre)


@dataclass(frozen=True, eq=False)
class SecondIsotonic(Member):
    """Its rows were binned by their held-out centres, and are judged by a curve that they helped to fit."""

    stack: Stack
    held_out: Floats
    knots: Floats
    quantiles: Floats

    def __post_init__(self) -> None:
        Curve(self.knots, self.quantiles)

    def forecast(self, encoded: Encoded) -> Distributions:
        return Curve(self.knots, self.quantiles).at(self.stack.predict(encoded))

    def out_of_bag(self, rows: Index) -> Distributions:
        return Curve(self.knots, self.quantiles).at(self.held_out[rows])
