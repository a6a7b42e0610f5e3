"""A model as an ONNX graph, such as a scikit-learn pipeline or ctcore's own export."""

import base64
import contextlib
import threading
from collections.abc import Iterator
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.history.rule import ALL_INPUTS
from ctcore.models.inputs import require_columns
from ctcore.models.manual.factors import labels
from ctcore.outside.context import FileContext
from ctcore.outside.trained.features import (
    MISSING_LEVEL,
    DeclaredFeature,
    ModelFeature,
    feature_matrix,
    feature_names,
    tie_features,
)
from ctcore.outside.trained.rates import TrainedRates, check_outputs, require_extra
from ctcore.portfolio.adopted import Gives
from ctcore.portfolio.columns import CURRENT
from ctcore.wording import listed

PRIOR = "current_tariff"  # what an export calls the rate that it starts from
NEEDS_PRIOR = f"This export multiplies the rate of the tariff that was in force, so it needs a column named {PRIOR}."
NEEDS_HISTORY = (
    "This export prices each risk on its own history, which adopted rates cannot do. To compare with that model, score "
    "the portfolio with it in the workspace that holds it (--model)."
)
NEW_BUSINESS = "The export limits each renewal's change. Those limits are left out, so its prices are for new business."
WITHOUT_TAX = "The export also gives the price paid. Its rates here are premiums without add-ons or tax."
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_CLASSIFIERS = ("LinearClassifier", "SVMClassifier", "TreeEnsembleClassifier", "ZipMap")
_TYPES = {1: "float32", 6: "int32", 7: "int64", 8: "object", 9: "bool", 11: "float64"}  # by TensorProto's number


class GraphInput(BaseModel, frozen=True):
    """One input of a graph, which takes the next `width` features."""

    name: str
    dtype: str
    width: int = 1
    is_flat: bool = False  # its shape is (policies,), and not (policies, width)


class OnnxRates(TrainedRates, frozen=True):
    """An ONNX graph, in base64."""

    title = "an ONNX model"

    form: Literal["onnx"] = "onnx"
    graph_inputs: list[GraphInput]
    texts: list[str]  # every level that the graph holds, so that a policy's is spelt as it is there
    missing_text: str = ""

    def outputs(self, policies: pd.DataFrame) -> Floats:
        require_columns(policies, self.inputs)
        feeds, start = {}, 0
        can_price, is_known, is_present = np.full((3, len(policies)), True)
        for each in self.graph_inputs:
            features, start = self.features[start : start + each.width], start + each.width
            if each.dtype == "object":
                values = np.column_stack([self._text(feature, policies) for feature in features])
                is_known &= pd.DataFrame(values).isin(self.texts).all(axis=1).to_numpy()
            else:
                values = feature_matrix(features, policies)
                if not each.dtype.startswith("float"):  # it has no way to say missing, nor a fraction
                    can_price &= (values % 1 == 0).all(1)
                    values = np.nan_to_num(values)
                is_present &= ~np.isnan(values).any(1)
            feeds[each.name] = np.ascontiguousarray(values[:, 0] if each.is_flat else values, dtype=each.dtype)
        # An encoder may refuse an unknown level or a missing value, and then only that policy has no price.
        for rows in (can_price, can_price & is_known, can_price & is_present):
            with contextlib.suppress(InputError):
                return self._run(feeds, rows)
        return self._run(feeds, can_price & is_known & is_present)

    def _text(self, feature: ModelFeature, policies: pd.DataFrame) -> np.ndarray:
        codes, distinct = pd.factorize(policies[feature.column])
        texts = np.array([*labels(pd.Series(distinct), self.texts), self.missing_text], dtype=object)
        return np.asarray(texts[codes])

    def _run(self, feeds: dict[str, np.ndarray], rows: np.ndarray) -> Floats:
        rates, session = np.full(len(rows), np.nan), _session(self)
        if rows.any():
            try:
                output = np.asarray(session.run(None, {name: values[rows] for name, values in feeds.items()})[0])
            except Exception as error:  # its errors share no narrower class
                raise InputError(f"The ONNX model could not price these policies: {error}") from None
            if output.size != rows.sum() or output.dtype.kind != "f":
                raise InputError("The ONNX model does not give one rate for each policy.")
            rates[rows] = output.ravel()
        return rates


@cached(LRUCache(8), key=lambda model: model.digest, lock=threading.Lock())
def _session(model: OnnxRates) -> Any:
    require_extra("onnxruntime", "onnx")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(base64.b64decode(model.content), options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no narrower class
        raise InputError(f"ONNX Runtime cannot load this model: {error}") from None


def read_onnx(content: bytes, context: FileContext) -> OnnxRates:
    """Read a graph that holds all its own data, uses only standard operators, and gives one number for each policy."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise InputError(f"{context.file} is not an ONNX model, or is damaged.") from error
    parts = list(_messages(model))
    nodes = [part for part in parts if isinstance(part, onnx.NodeProto)]
    tensors = [part for part in parts if isinstance(part, onnx.TensorProto)]
    gives = model.graph.output[0].name.removesuffix("_out") if model.graph.output else ""
    is_export = model.graph.name == "tariff" and gives in get_args(Gives)
    if is_export and any(each.name in ALL_INPUTS for each in model.graph.input):
        raise InputError(NEEDS_HISTORY)
    _check_graph(model, nodes, tensors, context.file)
    texts = {text for node in nodes for attribute in node.attribute for text in attribute.strings}
    texts |= {text for tensor in tensors for text in tensor.string_data}
    known = sorted(text.decode(errors="replace") for text in texts)
    if is_export:
        _trim_export(model.graph, context)
    if len(model.graph.output) > 1:
        outputs = listed(output.name for output in model.graph.output)
        raise InputError(f"{context.file} has the outputs {outputs}. Save it with one, which is the rate.")

    graph_inputs = _graph_inputs(model.graph, context.file)
    declared = _declared(graph_inputs, context)
    if is_export and any(each.name == PRIOR for each in declared) and not context.column_named(PRIOR):
        raise InputError(
            f"{NEEDS_PRIOR} The portfolio has none. If it has another name, say so, as {PRIOR}=COLUMN (--columns)."
        )
    is_current = [is_export and each.name == CURRENT for each in declared]
    if any(is_current):
        context.note(NEW_BUSINESS)
    tied = iter(tie_features([each for each, skip in zip(declared, is_current, strict=True) if not skip], context))
    features = [ModelFeature(name=CURRENT) if skip else next(tied) for skip in is_current]
    context.raise_questions()
    for each, feature in zip(declared, features, strict=True):
        if each.is_text and feature.column:
            _note_unseen(feature.column, known, context)
    rates = OnnxRates(
        content=base64.b64encode(model.SerializeToString()).decode(),
        gives=next((each for each in get_args(Gives) if is_export and each == gives), None),
        features=features,
        graph_inputs=graph_inputs,
        texts=[text for text in known if text],
        missing_text=next((text for text in ("", MISSING_LEVEL, "None") if text in known), ""),
    )
    check_outputs(rates, context)
    return rates


def _messages(message: Any) -> Iterator[Any]:
    """Yield every message within one, so that nothing in a subgraph or a function is overlooked."""
    yield message
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(inner)


def _check_graph(model: Any, nodes: list[Any], tensors: list[Any], file: str) -> None:
    if not nodes or not model.graph.output:
        raise InputError(f"{file} is not an ONNX model, or is damaged.")
    if any(tensor.external_data or tensor.data_location for tensor in tensors):
        raise InputError(f"{file} keeps its weights in other files. Save it as one file, with no external data.")
    functions = {(function.domain, function.name) for function in model.functions}
    custom = {(node.domain, node.op_type) for node in nodes if node.domain not in _DOMAINS} - functions
    if custom:
        names = listed(sorted(".".join(each) for each in custom))
        raise InputError(f"{file} uses operators that are not standard ONNX: {names}. Convert it without them.")
    outputs = [output.name for output in model.graph.output]
    if any(node.op_type in _CLASSIFIERS for node in nodes) or any("probabilit" in name for name in outputs):
        raise InputError(f"{file} is a classifier, which gives no rate. Give a model of frequency, cost or premium.")


def _trim_export(graph: Any, context: FileContext) -> None:
    """Keep only the steps to an export's price, and make its ratios and ages inputs if the portfolio has them."""
    import onnx

    outputs = [output.name for output in graph.output]
    if len(outputs) > 1:
        context.note(WITHOUT_TAX)
    named = [node.output[0] for node in graph.node if not node.output[0].startswith("_node")]
    taken = [name for name in named if name not in outputs and context.column_named(name)]
    needed, kept = {graph.output[0].name}, []
    for node in reversed(graph.node):
        if node.output[0] in needed and node.output[0] not in taken:
            needed |= set(node.input)
            kept.append(node)
    inputs = [each for each in graph.input if each.name in needed]
    inputs += [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, ["quotes"]) for name in taken]
    graph.CopyFrom(onnx.helper.make_graph(kept[::-1], graph.name, inputs, graph.output[:1], graph.initializer))


def _graph_inputs(graph: Any, file: str) -> list[GraphInput]:
    constants, inputs = {tensor.name for tensor in graph.initializer}, []
    for each in (each for each in graph.input if each.name not in constants):
        tensor = each.type.tensor_type
        sizes = [size.dim_value for size in tensor.shape.dim]
        if tensor.elem_type not in _TYPES or len(sizes) not in (1, 2) or sizes[0] or 0 in sizes[1:]:
            raise InputError(
                f"Input {each.name!r} of {file} must be numbers or text, with any number of rows and a fixed number of "
                "columns, such as FloatTensorType([None, 1])."
            )
        width = sizes[1] if sizes[1:] else 1
        inputs.append(GraphInput(name=each.name, dtype=_TYPES[tensor.elem_type], width=width, is_flat=not sizes[1:]))
    return inputs


def _declared(inputs: list[GraphInput], context: FileContext) -> list[DeclaredFeature]:
    """Return a feature for each column of each input. Those of a matrix have no names in the file."""
    names = [each.name for each in inputs] if all(each.width == 1 for each in inputs) else []
    are_text = [each.dtype == "object" for each in inputs for _ in range(each.width)]
    names = feature_names(names, len(are_text), context)
    return [DeclaredFeature(name, is_text=is_text) for name, is_text in zip(names, are_text, strict=True)]


def _note_unseen(column: str, known: list[str], context: FileContext) -> None:
    counts = context.counts(column)
    spelt = labels(counts.index.to_series(), known)
    is_unseen = ~spelt.isin(known).to_numpy()
    if is_unseen.any():
        context.note(
            f"The model never saw {listed(map(repr, spelt[is_unseen]), 8)} in {column}. Those "
            f"{counts[is_unseen].sum():,} rows are priced as its encoder treats an unknown level, or have no price if "
            "it refuses one."
        )
