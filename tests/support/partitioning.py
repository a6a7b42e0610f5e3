"""Imports a book in memory and by partitions, and compares the two."""

import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio import dataset
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.partitions import dealing, spilling
from ctcore.portfolio.partitions.importing import import_paths


@contextmanager
def partitioned(rows, sample=None):
    """Make every book a large one, with partitions of so many rows."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dataset, "PARTITION", rows)
        patch.setattr(dataset, "MOST_PARTITIONS_HELD", 0)
        patch.setattr(spilling, "CHUNK", max(rows, 500))
        patch.setattr(dealing, "SAMPLE", sample or dealing.SAMPLE)
        yield


def outcome(path, claims, mapping, folder):
    """The portfolio as it would be stored, or else why it is refused."""
    try:
        portfolio = import_paths(path, claims, mapping, Path(tempfile.mkdtemp(dir=folder)))
    except InputError as refusal:
        return refusal
    return Dataset(portfolio.summary, portfolio.written(Path(tempfile.mkdtemp(dir=folder))).__getitem__)


def both_ways(path, claims, mapping, folder, rows, sample=None):
    """Require the same outcome from both imports, and return that of the one by partitions."""
    whole = outcome(path, claims, mapping, folder)
    with partitioned(rows, sample):
        split = outcome(path, claims, mapping, folder)
    assert_alike(whole, split, is_sampled=bool(sample))
    return split


def assert_alike(whole, split, is_sampled=False):
    assert type(split) is type(whole), f"{str(split)[:300]} in place of {str(whole)[:300]}"
    if isinstance(whole, AmbiguityError):
        assert (split.questions, split.obstacle) == (whole.questions, whole.obstacle)
    elif isinstance(whole, InputError):
        assert str(split) == str(whole)
    else:
        assert split.summary.is_partitioned and not whole.summary.is_partitioned
        apart = {"partition_rows": True, "mapping": {"long_exposure"} if is_sampled else set()}
        _assert_close(*(book.summary.model_dump(exclude=apart) for book in (whole, split)), "summary")
        pd.testing.assert_frame_equal(whole.whole(), split.whole().sort_values("_row", ignore_index=True), rtol=1e-9)
        pd.testing.assert_frame_equal(*(_in_order(book.excluded()) for book in (whole, split)), check_like=True)
        if whole.summary.money.perils:
            pd.testing.assert_frame_equal(_claims(whole), _claims(split), rtol=1e-9)


def _assert_close(ours, theirs, where):
    if isinstance(ours, dict):
        assert list(ours) == list(theirs), f"{where}: {ours} {theirs}"
        for name in ours:
            _assert_close(ours[name], theirs[name], f"{where}.{name}")
    elif isinstance(ours, list):
        assert len(ours) == len(theirs), f"{where}: {ours} {theirs}"
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            _assert_close(*pair, f"{where}[{place}]")
    else:
        expected = pytest.approx(ours, rel=1e-9, abs=1e-5) if isinstance(ours, float) else ours
        assert theirs == expected, f"{where}: {ours!r} became {theirs!r}"


def _in_order(rows):
    # A column of dates is written without its times where all the rows that left together have none.
    rows = rows.map(lambda cell: re.sub(r" 00:00:00$", "", cell) if isinstance(cell, str) else cell).astype("str")
    return rows.sort_values([name for name in ("_file", "_reason", "_row") if name in rows], ignore_index=True)


def _claims(book):
    claims = book.claims().sort_values(["row", "peril", "reference"], kind="stable", ignore_index=True)
    return claims.assign(claim=pd.factorize(claims["claim"])[0])
