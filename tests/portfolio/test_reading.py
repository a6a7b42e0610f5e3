"""A file as people really save it gives the same portfolio as the clean one, or a question."""

import gzip
import zipfile

import pandas as pd
import pyreadstat
import pytest
from helpers import built

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.sources import reading
from ctcore.portfolio.suggest import factor_roles

CLEAN = pd.DataFrame(
    {
        "policy": [f"P{n}" for n in range(40)],
        "start": pd.date_range("2024-01-05", periods=40, freq="9D"),
        "exposure": [0.25, 1.0, 0.5, 0.125] * 10,
        "claims": [0, 1, 0, 0, 2] * 8,
        "value": [1234.5, 20000.0, 950.25, 1500000.0] * 10,
        "area": ["NA", "Ynys Môn", "Total loss", "F", "NA"] * 8,
        "code": ["01", "007", "1", "10"] * 10,
    }
)
TEXT = CLEAN.to_csv(index=False)
HEADER, _, BODY = TEXT.partition("\n")


def dated(layout):
    return CLEAN.to_csv(index=False, date_format=layout)


def numbered(origin):
    return CLEAN.assign(start=(CLEAN["start"] - pd.Timestamp(origin)).dt.days).to_csv(index=False)


TEXTS = {
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "thousands": CLEAN.assign(value=CLEAN["value"].map("£{:,.2f}".format)).to_csv(index=False),
    "continental thousands": CLEAN.assign(
        value=[f"{v:,.2f}".translate(str.maketrans(",.", ".,")) for v in CLEAN["value"]]
    ).to_csv(index=False, sep=";", decimal=","),
    "titles": f"Motor extract,,,,,,\nRun on,31/12/2024\n\n{TEXT}",
    "units": f"{HEADER}\n,(date),(years),(count),£,,\n{BODY}",
    "ruled header": f"{HEADER}\n{','.join(['-----'] * 7)}\n{BODY}",
    "sep line": f"sep=,\n{TEXT}",
    "empty rows": TEXT.replace("\nP7,", "\n\n,,,,,,\nP7,") + "\n\n",
    "totals": f"{TEXT}Total,,18.75,24,,,\n",
    "bare totals": f"{TEXT},,18.75,24,,,\n",
    "footer": f"{TEXT}(40 rows affected)\n",
    "spaces and case": HEADER.upper().replace(",", " , ") + "\n" + BODY.replace("Ynys Môn", " ynys  MÔN ", 2),
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "carriage returns": TEXT.replace("\n", "\r\n"),
    "uk dates": dated("%d/%m/%Y"),
    "us dates": dated("%m/%d/%y"),
    "times": dated("%Y-%m-%dT%H:%M:%SZ"),
    "sas dates": dated("%d%b%Y:00:00:00"),
    "named months": dated("%d %B %Y"),
    "packed dates": dated("%Y%m%d"),
    "excel day numbers": numbered("1899-12-30"),
    "sas day numbers": numbered("1960-01-01"),
}


def assert_clean(path, **mapping):
    portfolio = built(path, time="start", **mapping)
    frame = portfolio.frame.rename(columns=str.lower)
    for name in CLEAN:
        assert list(frame[name]) == list(CLEAN[name]), name
    assert [name.lower() for name in portfolio.summary.mapping.categorical] == ["area", "code"]
    assert (portfolio.summary.reconciliation.raw.exposure, portfolio.summary.reconciliation.raw.claims) == (18.75, 24)


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_people_save_it(tmp_path, form):
    (tmp_path / "book.csv").write_bytes(TEXTS[form].encode())
    assert_clean(tmp_path / "book.csv")


@pytest.mark.parametrize("name", ["潮霖缎缉潮霖缎缉", "鑫淼焱垚", "Œuf-en-Ternois", "Ærø"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, name):
    (tmp_path / "book.csv").write_text(TEXT.replace("Ynys Môn", name), encoding="utf-8")
    assert name in built(tmp_path / "book.csv").summary.mapping.levels["area"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(tmp_path, encoding):
    (tmp_path / "book.csv").write_bytes(TEXT.encode(encoding))
    assert_clean(tmp_path / "book.csv", encoding="cp1252" if encoding == "cp1252" else None)


def test_other_kinds_of_file(tmp_path):
    (tmp_path / "book.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    with zipfile.ZipFile(tmp_path / "book.zip", "w") as archive:
        archive.writestr("extracts/book.csv", TEXT)
        archive.writestr("__MACOSX/._book.csv", "junk")
    CLEAN.to_parquet(tmp_path / "book.parquet")
    CLEAN.to_excel(tmp_path / "book.xlsx", index=False, startrow=3, startcol=1)
    pyreadstat.write_xport(CLEAN, str(tmp_path / "book.xpt"))
    for path in tmp_path.glob("book.*"):
        assert_clean(path)


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        pd.DataFrame({"Notes": ["Read me"]}).to_excel(writer, sheet_name="Cover", index=False)
        CLEAN.head(20).to_excel(writer, sheet_name="Old", index=False)
        CLEAN.to_excel(writer, sheet_name="New", index=False)
    with pytest.raises(AmbiguityError) as doubt:
        built(path)
    assert (doubt.value.questions[0].setting, list(doubt.value.questions[0].choices)) == ("sheet", ["Old", "New"])
    assert_clean(path, sheet="New")


@pytest.mark.parametrize(
    ("text", "setting", "answer", "column", "value"),
    [
        (
            "start;exposure;claims\n03/04/2025;1;0\n05/06/2025;1;1\n",
            "date_order",
            "month-first",
            "start",
            pd.Timestamp("2025-03-04"),
        ),
        ("size;exposure;claims\n1,234;1;0\n2,500;1;1\n", "decimal", "comma", "size", 1.234),
        ("size;exposure;claims\n1.234;1;0\n2.500;1;1\n", "decimal", "comma", "size", 1234),
        ("size,exposure,claims\n1,6,0\n2,12,1\n", "exposure_unit", "months", "_exposure", 0.5),
    ],
)
def test_true_ambiguity_is_a_question(tmp_path, text, setting, answer, column, value):
    (path := tmp_path / "book.csv").write_text(text)
    with pytest.raises(AmbiguityError) as doubt:
        built(path)
    assert doubt.value.questions[0].setting == setting
    assert built(path, **{setting: answer}).frame[column][0] == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("P9,", "P9,extra,"), "line 11.*8 fields"),
        (TEXT.replace("P9,", "P9"), "line 11.*6 fields"),
        (TEXT.replace("P39,", "P39").rstrip(), "line 41.*6 fields"),
        (TEXT.replace(",F,", ',"F,', 1).replace(",F,", ',F",', 1), "quotation mark"),
        (TEXT.replace("code", "AREA"), "more than one column"),
        (TEXT.replace("0.25,0,", "0.25,,", 1), "'claims' is blank.*row 1"),
        (TEXT.replace("0.25,0,", "0.25,0.5,", 1), "not a whole number"),
        (TEXT.replace("0.25,0,", '"0,25",0,', 1), "mixes decimal marks"),
        (HEADER + "\n", "no rows"),
        ("", "empty"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    (tmp_path / "book.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=cause):
        built(tmp_path / "book.csv")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "zip", "gz", "sas7bdat", "xpt"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    (tmp_path / f"book.{suffix}").write_text(TEXT)
    with pytest.raises(InputError, match=f"book.{suffix} could not be read. It may be damaged.* again.$"):
        built(tmp_path / f"book.{suffix}")


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (reading, "MOST_BYTES", 99),
        (reading, "MOST_UNPACKED_BYTES", 999),
        (reading, "MOST_COLUMNS", 5),
        (factor_roles, "MOST_FACTORS", 2),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, value):
    (tmp_path / "book.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match="limit"):
        built(tmp_path / "book.csv.gz")
