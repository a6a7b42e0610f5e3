"""Surveys every value of a large file's columns, so that each partition reads them by the same conventions."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.raw_table import HEAD_VALUES, ColumnSurvey
from ctcore.portfolio.spelling import is_text

_GLANCE = 2_000  # rows, from which a column of numbers or dates is seen to be a measurement
_AS_NINES = np.frombuffer(bytes.maketrans(b"012345678", b"9" * 9), np.uint8)
_DATE_SHAPE = re.compile(r"9{1,4}[/.\- ]\w{1,3}[/.\- ]99")


def survey(column: "pd.Series") -> ColumnSurvey:
    """Survey a chunk's column, which is indexed by its rows' numbers."""
    head, is_complete = column.dropna().head(HEAD_VALUES), True
    if is_text(column):
        codes, values, head = column.cat.codes.to_numpy(np.intp), column.cat.categories, head.astype("str")
    else:
        is_complete = column.dtype.kind == "M" or column.head(_GLANCE).nunique() <= _GLANCE / 2
        codes, values = pd.factorize(column if is_complete else head)
    first = np.full(len(values) + 1, np.iinfo(np.int64).max // 2)
    np.minimum.at(first, codes, (column if is_complete else head).index.to_numpy())
    rows = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    levels = pd.DataFrame({"rows": rows, "first": first[:-1]}, values.astype("str") if is_text(column) else values)
    return _within_limit(ColumnSurvey(levels, is_complete, head, int(column.count())))


def merged(earlier: ColumnSurvey, later: ColumnSurvey, rows_before: int) -> ColumnSurvey:
    """Return the survey of two runs of rows, the later of which numbers its own from 1."""
    levels = pooling.merged_levels(earlier.levels, later.levels.assign(first=later.levels["first"] + rows_before))
    head = pd.concat([earlier.head, later.head.set_axis(later.head.index + rows_before)]).head(HEAD_VALUES)
    is_complete = earlier.is_complete and later.is_complete
    return _within_limit(ColumnSurvey(levels, is_complete, head, earlier.filled + later.filled))


def _within_limit(whole: ColumnSurvey) -> ColumnSurvey:
    if whole.is_complete and len(whole.levels) <= pooling.MOST_POOLED_LEVELS:
        return whole
    levels = _one_of_each_shape(whole.levels) if whole.is_text and len(whole.levels) else whole.levels
    return ColumnSurvey(levels.head(pooling.MOST_POOLED_LEVELS), False, whole.head, whole.filled)


def _one_of_each_shape(levels: pd.DataFrame) -> pd.DataFrame:
    """Let the first value of each shape stand for the rest. They differ only in digits that bear on no convention."""
    names = pd.Series(levels.index, dtype="str")
    text = pa.chunked_array(pa.array(names, pa.large_string())).combine_chunks()
    valid, offsets, content = text.buffers()
    nines = pa.py_buffer(_AS_NINES[np.frombuffer(content, np.uint8)])
    coded = pa.Array.from_buffers(text.type, len(text), [valid, offsets, nines], offset=text.offset).dictionary_encode()
    shape = coded.indices.to_numpy()
    # A leading zero tells a code from a number, and a day above 12 tells the order of a date.
    keys = [shape, names.str.match(r"\D*0").to_numpy(bool)]
    is_date = coded.dictionary.to_pandas().str.match(_DATE_SHAPE.pattern).to_numpy(bool)[shape]
    if is_date.any():
        keys.append(pd.factorize(names.str[:10].where(is_date))[0])
    groups = levels.assign(level=names.array).reset_index(drop=True).groupby(keys, sort=False)
    return groups.agg({"level": "first", "rows": "sum", "first": "min"}).set_index("level").rename_axis(None)
