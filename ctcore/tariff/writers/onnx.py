"""A rate book as an ONNX graph that takes raw factor values."""

from typing import Any

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper

from ctcore.history.rule import HistoryRule
from ctcore.models.manual.factors import Factor, first_rows
from ctcore.models.networks.settings import NORM_EPSILON
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT, PREMIUM_TAX, PRICE_PAID
from ctcore.tariff.premium import PremiumRule
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.tables import Attention


class _Graph:
    """The nodes and constants of a graph, as they are added."""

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


def onnx_model(book: RateBook, metadata: dict[str, str] | None = None) -> bytes:
    """Return the ONNX file of a rate book.

    It has an input for each factor, of strings ("" for missing) or doubles (NaN for missing), and the price as its
    first output. With add-ons or tax, the tax and the price paid follow.
    """
    node, starts, perils = _Graph(), first_rows(book.factors).tolist(), np.arange(len(book.perils))
    for formula in book.formulas:
        first, second = formula.columns
        if formula.kind == "ratio":
            node("Div", first, node("Where", node("Equal", second, 0.0), np.nan, second))
        else:
            node("Sub", first, second)
        node.nodes[-1].output[0] = formula.name
    rows = [_rows(node, factor, start) for factor, start in zip(book.factors, starts, strict=True)]
    picked = node("Concat", *(node("Unsqueeze", row, [1]) for row in rows), axis=1)
    rates = node("Identity", book.base)
    for row in rows:
        rates = node("Mul", rates, node("Gather", book.relativities, row))
    for grid in book.pairs:
        parts = [
            node("Gather", part.astype(np.int64), node("Sub", rows[t], starts[t]))
            for t, part in zip(grid.pair, (grid.first * grid.values.shape[1], grid.second), strict=True)
        ]
        rates = node("Mul", rates, node("Gather", grid.values.reshape(-1, len(perils)), node("Add", *parts)))
    for k, network in book.networks:
        multiplier = node("Unsqueeze", node("Cast", _multiplier(node, network, picked), to=TensorProto.DOUBLE), [1])
        rates = node("Mul", rates, node("Where", perils == k, multiplier, 1.0))
    is_cost = perils < (book.cost_count if book.prior_col or book.history else len(perils))
    price = node("ReduceSum", node("Where", is_cost, rates, 0.0), [1], keepdims=0)
    if prior := book.prior_col:
        share = node("ReduceSum", node("Where", node("Greater", rates, 0.0), book.cover_shares, 0.0), [1], keepdims=0)
        price = node("Div", price, node("Max", share, 1e-12))
        price = node("Mul", price, node("Where", node("Greater", prior, 0.0), prior, np.nan))
    if book.history:
        price = node("Mul", price, _history(node, book.history))
    if book.prior_col or book.history:
        price = node("Add", price, node("ReduceSum", node("Where", is_cost, 0.0, rates), [1], keepdims=0))
    if book.pricing:
        price = _priced(node, price, book.pricing)
    # Single precision cannot hold a large sum of money to the penny.
    precision = TensorProto.FLOAT if book.output == "frequency" else TensorProto.DOUBLE
    results = {book.output: price}
    if book.pricing and book.pricing.adds_to_premium:
        if book.pricing.has_add_ons:
            price = node("Add", price, node("Where", node("IsNaN", ADD_ON_PREMIUM), 0.0, ADD_ON_PREMIUM))
        tax = float(book.pricing.tax)
        results |= {PREMIUM_TAX: node("Mul", price, tax), PRICE_PAID: node("Mul", price, 1 + tax)}
    kinds = {f.name: TensorProto.STRING if f.kind == "categorical" else TensorProto.DOUBLE for f in book.factors}
    kinds |= dict.fromkeys([*book.source_inputs, *book.other_inputs], TensorProto.DOUBLE)
    outputs = [f"{name}_out" if name in kinds else name for name in results]
    for output, result in zip(outputs, results.values(), strict=True):
        node("Cast", result, to=precision)
        node.nodes[-1].output[0] = output
    for formula in book.formulas:
        del kinds[formula.name]
    graph = helper.make_graph(
        node.nodes,
        "tariff",
        [helper.make_tensor_value_info(name, kind, ["quotes"]) for name, kind in kinds.items()],
        [helper.make_tensor_value_info(output, precision, ["quotes"]) for output in outputs],
        node.constants,
    )
    model = helper.make_model(
        graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 2)]
    )
    helper.set_model_props(model, metadata or {})
    checker.check_model(model)
    return bytes(model.SerializeToString())


def _history(node: _Graph, rule: HistoryRule) -> str:
    """Add the multiplier for each quote's past. It is NaN if an input is negative, or missing without its pair."""
    multiplier = node("Identity", 1.0)
    for stage in rule.stages:
        is_new = node("And", *(node("IsNaN", name) for name in stage.inputs))
        actual, expected = (
            node("Where", is_new, 0.0, node("Where", node("Less", name, 0.0), np.nan, name)) for name in stage.inputs
        )
        evidence = node("Add", node("Mul", multiplier, stage.kappa), node("Mul", actual, stage.balance))
        multiplier = node("Div", evidence, node("Add", expected, stage.kappa))
    return multiplier


def _priced(node: _Graph, rate: str, pricing: PremiumRule) -> str:
    """Add the premium rule, by comparisons, since runtimes differ on the greater of a number and NaN."""
    price = node("Mul", node("Add", rate, float(pricing.fixed_expense)), float(pricing.scale))
    price = node("Where", node("Less", price, float(pricing.minimum)), float(pricing.minimum), price)
    for beyond, change in (("Less", pricing.floor), ("Greater", pricing.cap)):
        if change is not None:
            limit = node("Mul", CURRENT, 1.0 + change)
            price = node("Where", node("And", node("Greater", CURRENT, 0.0), node(beyond, price, limit)), limit, price)
    return price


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
    """Return the row of each code's nearest known parent.

    ONNX cannot cut a string, so the prefix is spelt out by regexes.
    """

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
            parent_row = _encoded(node, key, known)
            row = node("Where", node("Less", parent_row, 0), row, parent_row)
    return row


def _encoded(node: _Graph, text: str, known: dict[str, int]) -> str:
    """Add a look-up of text among the `known`, which gives -1 for any other."""
    return node(
        "LabelEncoder",
        text,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=-1,
    )


def _rows(node: _Graph, factor: Factor, start: int) -> str:
    missing, unseen = start + factor.missing_row, start + factor.unseen_row
    if factor.kind == "categorical":
        known = {"": missing} | {level: start + row for row, level in enumerate(factor.levels)}
        level_row = _encoded(node, factor.name, known)
        otherwise = _parent_rows(node, factor, start) if factor.parents.prefixes else unseen
        return node("Where", node("Less", level_row, 0), otherwise, level_row)
    passed = node("GreaterOrEqual", node("Unsqueeze", factor.name, [1]), np.array([-np.inf, *factor.cuts]))
    row = node("Add", node("ReduceSum", node("Cast", passed, to=TensorProto.INT64), [1], keepdims=0), start - 1)
    return node("Where", node("IsNaN", factor.name), missing, row)
