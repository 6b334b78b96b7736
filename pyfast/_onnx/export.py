"""From a fitted estimator to a whole ONNX model."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from .._base.native import Floats
from .._conformal.calibration import Calibration
from .._estimators.base import Estimator
from . import calibration, centres, models
from .columns import OUTPUT, input_names
from .pieces import LINES, graph_of, refuse
from .tensor import Graph

__all__ = ["centres", "exported", "models"]  # whose lines are registered on import

_OPSETS = {"": 21, "ai.onnx.ml": 5}  # the first with a tree ensemble in double precision
_IR_VERSION = 10


def _fit_of(model: Any) -> Any:
    """Return the fit as a file holds it, so that the graph has no more of the training rows."""
    if not isinstance(model, Estimator):
        raise refuse(f"a {type(model).__name__}, which is none of scorewood's estimators")
    _ = model._fitted
    fit = model._fit_to_send()
    if type(fit) not in LINES:
        graph_of(fit)
    return fit


def _needed(graph: Graph) -> tuple[list[Any], list[Any]]:
    """Return the nodes and the constants that the last node reads."""
    names, nodes = set(graph.nodes[-1].output), []
    for node in reversed(graph.nodes):
        if names.intersection(node.output):
            names.update(node.input)
            nodes.append(node)
    return nodes[::-1], [each for each in graph.constants if each.name in names]


def exported(model: Any, levels: Floats) -> ModelProto:
    outer = fit = _fit_of(model)
    if isinstance(outer, Calibration):
        calibration.check_exportable(outer)
        fit = _fit_of(outer.estimator)
    prefix = "~"
    while any(name.startswith(prefix) for name in input_names(fit.schema)):
        prefix += "~"
    graph = Graph(prefix)
    x, is_bad = graph_of(fit.schema, graph)
    forecast = graph_of(fit, x)
    forecast = forecast if outer is fit else graph_of(outer, forecast)
    np.where(is_bad[:, None], np.nan, forecast.ppf(levels))
    graph.nodes[-1].output[0] = OUTPUT
    nodes, constants = _needed(graph)
    output = helper.make_tensor_value_info(OUTPUT, TensorProto.DOUBLE, ["rows", len(levels)])
    found = helper.make_model(
        helper.make_graph(nodes, type(model).__name__, graph.inputs, [output], constants),
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="scorewood",
        producer_version=version("scorewood"),
    )
    helper.set_model_props(found, {OUTPUT: json.dumps(levels.tolist())})
    return found
