"""Centres and rates: each gives one number for each row of the features."""

import numpy as np

from .._auto.events.classes import Classes
from .._auto.events.rate import Rate
from .._auto.events.successes import Share
from .._auto.learners.additive import Additive
from .._auto.learners.basis import Basis
from .._auto.learners.centre import Exponential, Sum, exponential
from .._auto.learners.kernel_model import HARD_LIMIT, LANE, SOFT_LIMIT, Inputs, Kernel
from .._auto.learners.stack import Stack
from .._auto.learners.warp import Warp, Warped
from .._base.native import Array, Floats
from .pieces import graph_of, lines_of
from .tensor import Value

_CANCELLED = 1e-13  # of the squared lengths, below which a squared distance is only their rounding


def _indicators(x: Value, features: Array, codes: Floats) -> Value:
    cells = x[:, features]
    return ((cells == codes) | (np.isnan(cells) & np.isnan(codes))).astype(float)


@lines_of(Basis)
def _basis(basis: Basis, x: Value) -> Value:
    cells = x[:, basis.ramp_features]
    ramps = np.where(np.isnan(cells), 0, (np.clip(cells, basis.starts, basis.stops) - basis.middles) / basis.lengths)
    return np.hstack([ramps, _indicators(x, basis.indicator_features, basis.codes)])


@lines_of(Additive)
def _additive(centre: Additive, x: Value) -> Value:
    return (graph_of(centre.basis, x) * centre.slopes).sum(1) + centre.intercept


@lines_of(Exponential)
def _exponential(centre: Exponential, x: Value) -> Value:
    return exponential(graph_of(centre.inner, x))


@lines_of(Sum)
def _sum(centre: Sum, x: Value) -> Value:
    return sum(graph_of(part, x) for part in centre.parts)


@lines_of(Warped, parts=(Warp,))
def _warped(centre: Warped, x: Value) -> Value:
    return centre.warp.back(graph_of(centre.inner, x))


@lines_of(Inputs)
def _inputs(inputs: Inputs, x: Value) -> Value:
    z = np.clip((x[:, inputs.numbers] - inputs.medians) / inputs.sizes, -HARD_LIMIT, HARD_LIMIT)
    z = np.where(np.isnan(z), 0, z / np.sqrt(1 + (z / SOFT_LIMIT) ** 2))
    if len(inputs.knots):
        z = np.interp(z + LANE * np.arange(len(inputs.numbers)), inputs.knots, inputs.bent)
    return np.hstack([z, _indicators(x, inputs.category_features, inputs.codes)])


@lines_of(Kernel)
def _kernel(kernel: Kernel, x: Value) -> Value:
    places = graph_of(kernel.inputs, x) @ kernel.map.T
    lengths = (places**2).sum(1)[:, None] + (kernel.landmarks**2).sum(axis=0)
    squares = lengths - 2 * (places @ kernel.landmarks)
    squares = np.where(squares > _CANCELLED * lengths, squares, 0)
    distances = np.sqrt(squares)
    values = np.exp(-distances) * (1 + distances + squares / 3) if kernel.shape == "matern" else np.exp(-distances)
    return (values * kernel.coefficients).sum(1) + kernel.intercept


@lines_of(Stack)
def _stack(stack: Stack, x: Value) -> Value:
    held = (centre.held_within(graph_of(centre, x), stack.low, stack.high) for centre in stack.centres)
    return sum(weight * own for weight, own in zip(stack.weights.tolist(), held, strict=True))


@lines_of(Rate)
def _rate(rate: Rate, x: Value) -> Value:
    return rate.of_stack(graph_of(rate.stack, x))


@lines_of(Share)
def _share(share: Share, x: Value) -> Value:
    return 1 / (1 + graph_of(share.failures, x) / graph_of(share.successes, x))


@lines_of(Classes)
def _classes(classes: Classes, x: Value) -> Value:
    return np.searchsorted(classes.edges, graph_of(classes.centre, x))
