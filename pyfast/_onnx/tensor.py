"""Arrays that are not computed, but record what NumPy is asked to do with them as the nodes of an ONNX graph."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from .._base.native import Array

MOST_BYTES = 2**31 - 2**20  # of a protocol buffer, less some room for the names
_FEW = 32  # entries in a table, that are quicker to compare with than to search
_LAST = 2**62

Value = Any
"""A `Tensor`, or what NumPy would take for an array. Code that was written for arrays runs on either."""

_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "matmul": "MatMul", "remainder": "Mod"},
    **{"negative": "Neg", "absolute": "Abs", "sign": "Sign", "sqrt": "Sqrt", "exp": "Exp", "log": "Log"},
    **{"floor": "Floor", "ceil": "Ceil", "rint": "Round", "power": "Pow", "floor_divide": "Div"},
    **{"minimum": "Min", "maximum": "Max", "fmin": "Min", "fmax": "Max"},
}
"""A remainder and a floored quotient are only of whole numbers, and the quotient only of positive ones."""

_TESTS = {
    **{"less": "Less", "less_equal": "LessOrEqual", "greater": "Greater", "greater_equal": "GreaterOrEqual"},
    **{"equal": "Equal", "isnan": "IsNaN", "isinf": "IsInf", "bitwise_and": "And", "bitwise_or": "Or", "invert": "Not"},
}


def onnx_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    """Its own names all begin with the `prefix`, which no input's does."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.inputs: list[ValueInfoProto] = []
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.size = 0
        self._known: dict[tuple[Any, ...], Tensor] = {}

    def count(self, n_bytes: int) -> None:
        self.size += n_bytes
        if self.size > MOST_BYTES:
            raise ValueError(
                "this model is too large for ONNX, whose files hold 2 GB; grow fewer trees or larger leaves"
            )

    def input(self, name: str, dtype: Any) -> "Tensor":
        self.inputs.append(helper.make_tensor_value_info(name, onnx_type(dtype), ["rows"]))
        return Tensor(self, name, np.dtype(dtype))

    def tensor(self, value: Value, dtype: Any = None) -> "Tensor":
        """Return a tensor as it is, and anything else as a constant."""
        if isinstance(value, Tensor):
            return value if dtype is None else value.astype(dtype)
        array = np.asarray(value, dtype)
        key = array.dtype.str, array.shape, repr(array.tolist()) if array.dtype == object else array.tobytes()
        if key not in self._known:
            self.count(array.nbytes)
            self.constants.append(numpy_helper.from_array(array, f"{self.prefix}c{len(self.constants)}"))
            self._known[key] = Tensor(self, self.constants[-1].name, array.dtype)
        return self._known[key]

    def add(self, operator: str, *inputs: Value, dtype: Any = None, n_outputs: int = 1, **attributes: Any) -> Value:
        """Return the result of a node. By default it has the type of the first input; a second result is of places."""
        tensors = [*map(self.tensor, inputs)]
        names = [f"{self.prefix}{len(self.nodes)}.{k}" for k in range(n_outputs)]
        self.nodes.append(helper.make_node(operator, [each.name for each in tensors], names, **attributes))
        self.count(self.nodes[-1].ByteSize())
        first = Tensor(self, names[0], tensors[0].dtype if dtype is None else np.dtype(dtype))
        return first if n_outputs == 1 else (first, Tensor(self, names[1], np.dtype(np.int64)))

    def alike(self, values: Sequence[Value]) -> list["Tensor"]:
        """Return them as tensors of the one type that NumPy would compute in."""
        dtypes = [own.dtype if isinstance(own, Tensor) else np.asarray(own).dtype for own in values]
        dtype = object if any(own.kind in "OU" for own in dtypes) else np.result_type(*dtypes)
        return [self.tensor(own, np.int64 if np.dtype(dtype).kind in "iu" else dtype) for own in values]


class Tensor(NDArrayOperatorsMixin):
    """It has only as much of an array's interface as the pieces use."""

    def __init__(self, graph: Graph, name: str, dtype: np.dtype[Any]) -> None:
        self.graph, self.name, self.dtype = graph, name, dtype

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("a tensor has no values yet")

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no values yet")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value, out: Any = None) -> Value:
        name = ufunc.__name__
        if name == "power" and not isinstance(inputs[1], Tensor) and inputs[1] in (1, 2):
            return self if inputs[1] == 1 else self * self
        tensors = self.graph.alike(inputs)
        if name in _TESTS:
            return self.graph.add(_TESTS[name], *tensors, dtype=bool)
        return self.graph.add(_OPERATORS[name], *tensors)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Value:
        return _FUNCTIONS[function](self.graph, *arguments, **options)

    def __getitem__(self, index: Any) -> Value:
        """Each axis takes None, a slice, or places."""
        found, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if part is None:
                found = self.graph.add("Unsqueeze", found, [axis])
            elif not isinstance(part, slice):
                found = self.graph.add("Gather", found, self.graph.tensor(part, np.int64), axis=axis)
            elif part != slice(None):
                found = self.graph.add("Slice", found, [part.start or 0], [part.stop or _LAST], [axis])
            axis += not isinstance(part, int)
        return found

    def astype(self, dtype: Any) -> Value:
        return self if self.dtype == dtype else self.graph.add("Cast", self, dtype=dtype, to=onnx_type(dtype))

    def reshape(self, *shape: int) -> Value:
        """A size of 0 keeps that of the same axis."""
        return self.graph.add("Reshape", self, shape)

    def ravel(self) -> Value:
        return self.reshape(-1)

    @property
    def shape(self) -> Value:
        return self.graph.add("Shape", self, dtype=np.int64)

    def _as_numbers(self) -> Value:
        return self.astype(np.int64) if self.dtype == bool else self

    def sum(self, axis: int) -> Value:
        return self.graph.add("ReduceSum", self._as_numbers(), [axis], keepdims=0)

    def max(self, axis: int) -> Value:
        return self.graph.add("ReduceMax", self, [axis], keepdims=0)

    def any(self, axis: int) -> Value:
        return self.sum(axis) > 0

    def cumsum(self, axis: int = 0, exclusive: bool = False) -> Value:
        return self.graph.add("CumSum", self._as_numbers(), axis, exclusive=int(exclusive))

    def sorted(self, axis: int) -> Value:
        """Return the ascending values, and where each came from. Equal ones keep their order."""
        return self.graph.add("TopK", self, self.shape[axis, None], axis=axis, largest=0, n_outputs=2)

    def along_rows(self, places: Value) -> Value:
        """Return each row's entries at its own places."""
        return self.graph.add("GatherElements", self, places, axis=1)

    def added_at(self, places: Value, size: Value) -> Value:
        """Return a vector of this size, which is the sum of its entries at their places."""
        zeros = self.graph.add("Expand", np.zeros(1, self.dtype), size[None])
        return self.graph.add("ScatterElements", zeros, places, self, reduction="add")


def first_reaching(ascending: Tensor, wanted: Value, first: Value, last: Value, longest: int) -> Value:
    """Return the first place from `first` on whose entry is at least what is wanted, or else `last`. No range is longer
    than `longest`. It is a bisection with a fixed number of steps."""
    for power in reversed(range(max(longest - 1, 1).bit_length())):
        further = np.minimum(first + 2**power, last)
        first = np.where(ascending[further - 1] < wanted, further, first)
    return first


def _searchsorted(graph: Graph, table: Array, values: Tensor, side: str = "left") -> Value:
    if side == "right":
        table = np.nextafter(table, -np.inf)
    if len(table) <= _FEW:
        return (graph.add("Unsqueeze", values, [-1]) > table).sum(-1)
    return first_reaching(graph.tensor(table), values, 0, len(table), len(table) + 1)


def _interp(graph: Graph, x: Value, knots: Array, values: Array) -> Value:
    if len(knots) == 1:
        return graph.add("Expand", values[0], x.shape)
    x = np.clip(x, knots[0], knots[-1])
    below = _searchsorted(graph, knots[1:-1], x, "right")
    slopes = np.diff(values) / np.where(np.diff(knots), np.diff(knots), 1)
    return graph.tensor(slopes)[below] * (x - graph.tensor(knots)[below]) + graph.tensor(values)[below]


def _where(graph: Graph, condition: Value, yes: Value, no: Value) -> Value:
    yes, no = graph.alike([yes, no])
    return graph.add("Where", graph.tensor(condition, bool), yes, no, dtype=yes.dtype)


_FUNCTIONS: dict[Any, Callable[..., Value]] = {
    np.where: _where,
    np.clip: lambda graph, x, low, high: np.minimum(np.maximum(x, low), high),
    np.searchsorted: _searchsorted,
    np.interp: _interp,
    np.hstack: lambda graph, parts: graph.add("Concat", *graph.alike(parts), axis=1),
    np.column_stack: lambda graph, parts: np.hstack([each[:, None] for each in parts]),
}


def select(which: Value, options: Sequence[Value]) -> Value:
    """Return for each row the option that it names."""
    return reduce(lambda rest, k: np.where(which == k, options[k], rest), range(1, len(options)), options[0])
