"""A level is the same level however it is spelt: in one file, in a later one, and in a data frame."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, built

from ctcore import load_model
from ctcore.models.inputs import numbers
from ctcore.models.manual.factors import Factor, categorical_factor
from ctcore.portfolio.importing import import_tables
from ctcore.portfolio.sources.reading import read_files

SAME = [
    (["01", "02", "10"], [1, 2, 10]),
    (["1", "2", "3"], ["1.0", "2.00", "03"]),
    (["1.2", "1.4", "2"], np.array([1.2, 1.4, 2], dtype=np.float32)),
    (["1.2", "1.4", "2"], np.array([1.2, 1.4, 2], dtype=np.float32).astype(float)),
    (["1.2", "1.4", "2"], [Decimal("1.20"), Decimal("1.40"), Decimal("2.00")]),
    (["1.2", "1.4", "2"], ["1,2", "1,40", "2,0"]),
    (["False", "True"], [0, 1]),
    (["0", "1"], [False, True]),
    (["Comp", "TPO"], ["Comp.", "\uff34\uff30\uff2f"]),
    (["FALSE", "TRUE"], ["FAUX", "VRAI"]),
    (["B7 5TT", "Land Rover", "Môn"], ["b75tt", " LANDROVER", "Mo\u0302n"]),
]


def book(path, values):
    column = pd.concat([pd.Series(values)] * 20, ignore_index=True)
    frame = pd.DataFrame({"exposure": 1.0, "claims": (column.index % 7 == 0).astype(int), "kind": column})
    frame.to_parquet(path := path / "book.parquet")
    return path


def later(path, first):
    mapping = first.summary.mapping.for_next_file()
    return import_tables(read_files(path, None, mapping), mapping)


@pytest.mark.parametrize(
    ("written", "levels"),
    [
        (
            ["ZE9 4QX", "ZE94QX", "ze9 4qx", "B7  5TT", "B7 5TT", "B7 5TT", "B75TT", "XY1A 2BB", "XY1A2BB"],
            ["B7 5TT", "XY1A 2BB", "ZE9 4QX"],
        ),
        (["E1 1", "E11", "e11", "E11"], ["E1 1", "E11"]),
        (["1234 AB", "1234AB", "1", "1.0", "01"], ["01", "1", "1234 AB"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
    ],
)
def test_one_file_and_one_data_frame_have_the_same_levels(tmp_path, written, levels):
    assert built(book(tmp_path, written), categorical=["kind"]).summary.mapping.levels == {"kind": levels}
    factor = categorical_factor(pd.Series(written), np.ones(len(written)))
    assert (factor.levels, sum(factor.exposure[:-2])) == (levels, len(written))


@pytest.mark.parametrize(("levels", "respelt"), SAME)
def test_a_later_extract_has_no_new_level(tmp_path, levels, respelt):
    first = built(book(tmp_path, levels), categorical=["kind"])
    assert list(later(book(tmp_path, respelt), first).frame["kind"]) == list(first.frame["kind"])


@pytest.mark.parametrize(("levels", "respelt"), SAME)
def test_a_model_finds_the_level(levels, respelt):
    factor = Factor(name="kind", kind="categorical", levels=levels)
    assert list(factor.rows_of(pd.Series(respelt))) == list(range(len(levels)))


def test_a_spelling_that_could_be_two_levels_is_neither():
    factor = Factor(name="kind", kind="categorical", levels=["007", "07", "E11", "a", "A"])
    rows = factor.rows_of(pd.Series(["7", "E1 1", "a", "A", " "]))
    assert list(rows) == [factor.unseen_row, factor.unseen_row, 3, 4, factor.missing_row]


def test_true_is_one_in_a_numeric_factor(tmp_path):
    first = built(book(tmp_path, [0, 1]), continuous=["kind"])
    assert list(later(book(tmp_path, [False, True]), first).frame["kind"][:2]) == [0, 1]
    assert list(numbers(pd.Series(["FALSE", "True", "1"]))) == [0, 1, 1]


def test_a_stored_model_gives_respelt_quotes_the_same_prices():
    folder = ROOT / "tests" / "fixtures" / "format-1"
    model, quotes = load_model(folder / "buhlmann.safetensors"), pd.read_csv(folder / "quotes.csv")
    respelt = quotes.assign(region=quotes["region"].str.upper(), use=" " + quotes["use"].str.lower())
    np.testing.assert_array_equal(model.predict(respelt), model.predict(quotes))
