"""A tariff as an ONNX graph that takes raw factor values."""

from typing import Any

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

from ctcore.models.export.tariff import Tariff
from ctcore.models.format_1 import NORM_EPSILON
from ctcore.models.tables.factors import Factor, first_rows


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input is another node's name, or an array."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), f"_constant{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operator, names, [f"_node{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])


def onnx_model(tariff: Tariff) -> bytes:
    """An input for each factor: strings ("" for missing) or doubles (NaN for missing). The output is `frequency`."""
    node, width = _Graph(), tariff.values.shape[2]
    weights = np.repeat(tariff.weights, width // tariff.weights.shape[2], axis=2)
    rows = [
        _rows(node, factor, int(start))
        for factor, start in zip(tariff.factors, first_rows(tariff.factors), strict=True)
    ]
    rows = [node("Unsqueeze", row, [1]) for row in rows]
    picked = node("Concat", *rows, axis=1)
    values, total = (
        node("ReduceSum", node("Gather", table.astype(np.float32), picked, axis=1), [2], keepdims=0)
        for table in (tariff.values, weights)
    )
    x = kept = node("Div", node("Add", values, tariff.cls_value.astype(np.float32)), node("Add", total, np.float32(1)))
    for step in tariff.steps:
        if step.weight is not None and step.bias is not None:
            x = node(
                "Add",
                node("MatMul" if step.kind == "linear" else "Mul", x, step.weight.astype(np.float32)),
                step.bias.astype(np.float32),
            )
        elif step.kind == "standardise":
            x = node("LayerNormalization", x, np.ones(width, np.float32), epsilon=NORM_EPSILON)
        elif step.kind == "gelu":
            x = node("Gelu", x)
        elif step.kind == "keep":
            kept = x
        else:
            x = node("Add", x, kept)
    node("ReduceMean", node("Exp", x), [0, 2], keepdims=0)
    names = [factor.name for factor in tariff.factors]
    node.nodes[-1].output[0] = output = "frequency_out" if "frequency" in names else "frequency"
    inputs = [
        helper.make_tensor_value_info(
            f.name, TensorProto.STRING if f.kind == "categorical" else TensorProto.DOUBLE, ["quotes"]
        )
        for f in tariff.factors
    ]
    graph = helper.make_graph(
        node.nodes,
        "tariff",
        inputs,
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["quotes"])],
        node.constants,
    )
    model = helper.make_model(
        graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 2)]
    )
    checker.check_model(model)
    return bytes(model.SerializeToString())


def _rows(node: _Graph, factor: Factor, start: int) -> str:
    unseen = start + factor.unseen_row
    missing = start + factor.missing_row if factor.exposure[factor.missing_row] else unseen
    if factor.kind == "categorical":
        known = {"": missing} | {level: start + row for row, level in enumerate(factor.levels)}
        return node(
            "LabelEncoder",
            factor.name,
            domain="ai.onnx.ml",
            keys_strings=list(known),
            values_int64s=list(known.values()),
            default_int64=unseen,
        )
    low, high = factor.reach or (-np.inf, np.inf)
    passed = node("GreaterOrEqual", node("Unsqueeze", factor.name, [1]), np.array([-np.inf, *factor.cuts]))
    row = node(
        "Add",
        node("ReduceSum", node("Cast", passed, to=TensorProto.INT64), [1], keepdims=0),
        start - 1 if factor.points else unseen - 1,
    )
    outside = node("Or", node("Less", factor.name, low), node("Greater", factor.name, high))
    return node("Where", node("IsNaN", factor.name), missing, node("Where", outside, unseen, row))
