"""A tariff as an ONNX graph that takes raw factor values."""

from typing import Any

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

from ctcore.models.export.tariff import Attention, Tariff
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
    node, starts = _Graph(), first_rows(tariff.factors).tolist()
    rows = [_rows(node, factor, start) for factor, start in zip(tariff.factors, starts, strict=True)]
    picked = node("Concat", *(node("Unsqueeze", row, [1]) for row in rows), axis=1)
    log = node("Add", node("ReduceSum", node("Gather", tariff.effects, picked), [1], keepdims=0), tariff.offset)
    for grid in tariff.tables:
        parts = [
            node("Gather", part.astype(np.int64), node("Sub", rows[t], starts[t]))
            for t, part in zip(grid.pair, (grid.first * grid.values.shape[1], grid.second), strict=True)
        ]
        log = node("Add", log, node("Gather", grid.values.ravel(), node("Add", *parts)))
    price = node("Exp", log)
    if tariff.prior_col:
        price = node("Mul", price, node("Where", node("Greater", tariff.prior_col, 0.0), tariff.prior_col, np.nan))
    price = node("Cast", price, to=TensorProto.FLOAT)
    if tariff.network:
        node("Mul", price, _multiplier(node, tariff.network, picked))
    names = [factor.name for factor in tariff.factors]
    node.nodes[-1].output[0] = output = "frequency_out" if "frequency" in names else "frequency"
    inputs = [
        helper.make_tensor_value_info(
            f.name, TensorProto.STRING if f.kind == "categorical" else TensorProto.DOUBLE, ["quotes"]
        )
        for f in tariff.factors
    ]
    if tariff.prior_col and tariff.prior_col not in names:
        inputs.append(helper.make_tensor_value_info(tariff.prior_col, TensorProto.DOUBLE, ["quotes"]))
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


def _multiplier(node: _Graph, network: Attention, picked: str) -> str:
    width = network.values.shape[2]
    weights = np.repeat(network.weights, width // network.weights.shape[2], axis=2)
    values, total = (
        node("ReduceSum", node("Gather", table.astype(np.float32), picked, axis=1), [2], keepdims=0)
        for table in (network.values, weights)
    )
    x = kept = node("Div", node("Add", values, network.cls_value.astype(np.float32)), node("Add", total, np.float32(1)))
    for step in network.steps:
        if step.weight is not None and step.bias is not None:
            product = node("MatMul" if step.kind == "linear" else "Mul", x, step.weight.astype(np.float32))
            x = node("Add", product, step.bias.astype(np.float32))
        elif step.kind == "standardise":
            x = node("LayerNormalization", x, np.ones(width, np.float32), epsilon=NORM_EPSILON)
        elif step.kind == "gelu":
            x = node("Gelu", x)
        elif step.kind == "keep":
            kept = x
        else:
            x = node("Add", x, kept)
    return node("ReduceMean", node("Exp", x), [0, 2], keepdims=0)


def _parent_rows(node: _Graph, factor: Factor, start: int) -> str:
    """The row of each code's nearest known parent. ONNX cannot cut a string, so the prefix is spelt out by regexes."""

    def piece(pattern: str, text: str) -> str:
        return node(
            "Where", node("RegexFullMatch", factor.name, pattern=f"(?s){pattern}"), np.array([text]), np.array([""])
        )

    keys = [key.split(":", 1) for key in factor.parents.prefixes]
    pieces = [piece(f".{{{length}}}", f"{length}:") for length in sorted({length for length, _ in keys})]
    key, row = pieces[0], node("Identity", [start + factor.unseen_row])
    for end in range(max(factor.parents.prefix_lengths()) + 1):
        # A character that no prefix has there must not simply vanish.
        letters = sorted({prefix[end - 1] for _, prefix in keys if 0 < end <= len(prefix)})
        escaped = [f"\\x{{{ord(letter):x}}}" for letter in letters]
        more = [piece(f".{{{end - 1}}}{code}.*", letter) for letter, code in zip(letters, escaped, strict=True)]
        for part in [*more, piece(f".{{{end - 1}}}[^{''.join(escaped)}].*", "\ufffd")] if end else pieces[1:]:
            key = node("StringConcat", key, part)
        if end in factor.parents.prefix_lengths():
            known = {
                name: start + parent
                for name, parent in factor.parents.prefixes.items()
                if len(name.split(":", 1)[1]) == end
            }
            found = _encoded(node, key, known)
            row = node("Where", node("Less", found, 0), row, found)
    return row


def _encoded(node: _Graph, text: str, known: dict[str, int]) -> str:
    """-1 for any other text."""
    return node(
        "LabelEncoder",
        text,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=-1,
    )


def _rows(node: _Graph, factor: Factor, start: int) -> str:
    unseen = start + factor.unseen_row
    missing = start + factor.missing_row if factor.exposure[factor.missing_row] else unseen
    if factor.kind == "categorical":
        known = {"": missing} | {level: start + row for row, level in enumerate(factor.levels)}
        found = _encoded(node, factor.name, known)
        otherwise = _parent_rows(node, factor, start) if factor.parents.prefixes else unseen
        return node("Where", node("Less", found, 0), otherwise, found)
    low, high = factor.reach or (-np.inf, np.inf)
    passed = node("GreaterOrEqual", node("Unsqueeze", factor.name, [1]), np.array([-np.inf, *factor.cuts]))
    row = node(
        "Add",
        node("ReduceSum", node("Cast", passed, to=TensorProto.INT64), [1], keepdims=0),
        start - 1 if factor.points else unseen - 1,
    )
    outside = node("Or", node("Less", factor.name, low), node("Greater", factor.name, high))
    return node("Where", node("IsNaN", factor.name), missing, node("Where", outside, unseen, row))
