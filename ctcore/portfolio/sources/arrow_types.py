"""Turns a column of any stored type into dates, numbers or text, without changing what it says."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ctcore.errors import InputError

_EXACT_BELOW = 2**53  # a longer whole number would lose digits as a float


def plain_column(title: str, values: pa.ChunkedArray) -> "pd.Series":
    """Return a column as dates, floats or, for text, categories."""
    if isinstance(values.type, pa.BaseExtensionType):
        values = pa.chunked_array([chunk.storage for chunk in values.chunks], values.type.storage_type)
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if pa.types.is_nested(kind):
        raise InputError(f"Column {title!r} holds lists or records. Give each column one value a row.")
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        dates: pd.Series = values.cast(kind).to_pandas(date_as_object=False)
        return dates.dt.tz_localize(None).astype("datetime64[us]")
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind) or pa.types.is_integer(kind):
        numbers = _numbers(values.cast(kind))
        if pa.types.is_floating(kind) or not numbers.abs().max() >= _EXACT_BELOW:
            return numbers
        values = pc.replace_substring_regex(values.cast(pa.string()), r"\.0*$", "")
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        values = _binary_as_text(values.cast(pa.large_binary()))
    if not pa.types.is_dictionary(values.type) or not pa.types.is_string(kind):
        values = values.cast(pa.string()).dictionary_encode()
    text: pd.Series = values.to_pandas().cat.as_unordered()
    return text


def _numbers(values: pa.ChunkedArray) -> "pd.Series":
    if pa.types.is_decimal(values.type) or pa.types.is_float32(values.type):
        # By way of its digits, or 1.2 would become 1.2000000476837158.
        coded = values.combine_chunks().dictionary_encode()
        values = coded.dictionary.cast(pa.string()).cast(pa.float64()).take(coded.indices)
    return pd.Series(np.asarray(values.cast(pa.float64(), safe=False).to_pandas()))


def _binary_as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return bytes as the text that they spell or, if they are a key, as a UUID or in hexadecimal."""
    coded = values.combine_chunks().dictionary_encode()
    distinct: list[bytes] = coded.dictionary.to_pylist()
    names = [value.decode(errors="surrogateescape") for value in distinct]
    if not all(name.isprintable() for name in names):
        names = [str(uuid.UUID(bytes=value)) if len(value) == 16 else f"0x{value.hex()}" for value in distinct]
    return pa.chunked_array([pa.array(names, pa.string()).take(coded.indices)])
