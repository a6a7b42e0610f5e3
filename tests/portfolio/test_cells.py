"""Every kind of cell is read as what it says, or is named."""

import uuid
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
import xlsxwriter

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.column_types import typed
from ctcore.portfolio.sources.reading import read_table
from ctcore.portfolio.sources.typed_table import TypedTable


@pytest.fixture
def from_text(tmp_path):
    def parser(**columns):
        pd.DataFrame(columns).assign(area="x").to_csv(tmp_path / "book.csv", index=False)
        return TypedTable(read_table(tmp_path / "book.csv"))

    return parser


@pytest.fixture
def from_parquet(tmp_path):
    def parser(int96=False, **columns):
        path = tmp_path / "book.parquet"
        pyarrow.parquet.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=int96)
        return TypedTable(read_table(path))

    return parser


def moments(*texts):
    return [pd.Timestamp(text) for text in texts]


@pytest.mark.parametrize("kind", [pa.decimal128(18, 0), pa.decimal128(38, 10), pa.int64()])
def test_long_policy_numbers_keep_every_digit(from_parquet, kind):
    numbers = [10**17 + n for n in range(1000)]
    assert list(from_parquet(policy=pa.array(numbers, kind)).column("policy")) == list(map(str, numbers))


def test_decimals_and_short_floats_are_the_numbers_that_were_written(from_parquet):
    sizes = ["1.2", "1.4", "0", "2.3"]
    book = from_parquet(
        exact=pa.array(map(Decimal, sizes), pa.decimal128(20, 10)), short=pa.array(map(float, sizes), pa.float32())
    )
    for name in ("exact", "short"):
        assert list(typed(book, name, Schema.of(Mapping(categorical=[name])), [])) == sizes


def test_bytes_are_read_as_text(from_parquet):
    keys = [uuid.UUID(int=n << 100) for n in (1, 255)]
    book = from_parquet(
        marked=pa.array([key.bytes for key in keys], pa.uuid()),
        bare=pa.array([key.bytes for key in keys], pa.binary(16)),
        words=["Môn".encode(), b"Fife"],
        other=[b"\xff\x00", b"\x01"],
    )
    assert list(book.column("marked")) == list(book.column("bare")) == list(map(str, keys))
    assert (list(book.column("words")), list(book.column("other"))) == (["Môn", "Fife"], ["0xff00", "0x01"])


def test_sparks_open_end_stays_in_the_year_9999(from_parquet):
    ends = [datetime(9999, 12, 31), datetime(2024, 3, 1)]
    assert list(from_parquet(int96=True, end=ends).dates("end")) == ends


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Warsaw", "America/New_York"])
def test_local_midnight_is_the_local_day(from_parquet, from_text, zone):
    days = pd.to_datetime(["2024-01-15", "2024-07-01", "2024-09-30"])
    local = days.tz_localize(zone)
    utc = local.tz_convert("UTC")
    for book in (
        from_parquet(start=local),
        from_parquet(start=utc),
        from_parquet(int96=True, start=utc),
        from_text(start=utc.strftime("%Y-%m-%dT%H:%M:%SZ")),
        from_text(start=local.astype(str)),
    ):
        assert list(book.dates("start")) == list(days)


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2024-05-14 08:00", "2024-05-14 22:00"),
        ("2024-05-14T08:00:00.000Z", "2024-05-14T22:00:00.000Z"),
        ("14/05/2024 8:00 AM", "14/05/2024 10:00 pm"),
        ("14MAY2024:08:00:00", "14MAY2024:22:00:00"),
        ("45426.33333", "45426.91667"),
    ],
)
def test_clock_times_are_kept(from_text, start, end):
    book = from_text(start=[start] * 3, end=[end] * 3)
    assert [book.dates("start")[1], book.dates("end")[1]] == moments("2024-05-14 08:00", "2024-05-14 22:00")


@pytest.mark.parametrize(
    ("starts", "ends", "year"),
    [
        (["01/01/23", "15/01/23"], ["31/12/99", "30/06/23"], 9999),
        (["01/01/23", "15/01/23"], ["31/12/99", "31/12/99"], 9999),
        (["01/01/23", "01/15/23"], ["12/31/99", "06/30/23"], 9999),
        (["01JAN23", "15JAN23"], ["31DEC99", "30JUN23"], 9999),
        (["20230101", "20230115"], ["99999999", "20230630"], 9999),
        (["01/01/99", "15/01/99"], ["31/12/99", "14/01/00"], 1999),
        (["01/01/99", "15/01/99"], ["31/12/99", "31/12/99"], 1999),
    ],
)
def test_the_last_day_of_99_is_an_open_end_only_among_later_dates(from_text, starts, ends, year):
    assert from_text(start=starts, end=ends).dates("end")[1] == datetime(year, 12, 31)


@pytest.mark.parametrize(
    ("amounts", "values"),
    [
        ([" £1,200.50 ", " £-   ", "£ -", "-£", "£\u2013", "-"], [1200.5, 0, 0, 0, 0, 0]),
        (["1.200,50 €", " -   € ", "1.200,-", "€ 35,--", "12,50-"], [1200.5, 0, 1200, 35, -12.5]),
        (["1,200.50", " -   ", "(30.00)", "£(30.00)", "-£ 30.00"], [1200.5, 0, -30, -30, -30]),
        (["CHF 1'200.50", "CHF -", "5.5 GBP"], [1200.5, 0, 5.5]),
    ],
)
def test_an_accountants_dash_is_zero(from_text, amounts, values):
    book = from_text(amount=amounts)
    assert list(book.numbers("amount")) == values
    assert book.numeric_share("amount") == 1 and not book.blank("amount").any()


@pytest.mark.parametrize("values", [["31", "-"], ["£0.00", "-"]])
def test_any_other_dash_is_missing(from_text, values):
    book = from_text(size=values)
    assert list(book.blank("size")) == list(book.numbers("size").isna()) == [False, True]


def workbook(path, change):
    """Its table starts at B3, under a title that is merged across it."""
    book = openpyxl.Workbook()
    sheet = book.active
    sheet["B1"] = "Motor extract"
    sheet.merge_cells("B1:F1")
    sheet.append([])
    sheet.append([None, "policy", "start", "end", "claims", "area"])
    for n in range(20):
        sheet.append([None, f"P{n}", date(2024, 1, 1 + n), date(2024, 6, 1 + n), n % 2, "xy"[n % 2]])
    change(sheet)
    book.save(path / "book.xlsx")
    return TypedTable(read_table(path / "book.xlsx"))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda sheet: sheet.cell(6, 4, "#N/A"), "an error.* at D6"),
        (lambda sheet: sheet.cell(6, 4, "#NAME?"), "an error.* at D6"),
        (lambda sheet: sheet.cell(6, 4, "=C6+30"), "no stored value at D6"),
        (lambda sheet: sheet.merge_cells("D5:D7"), "merged cells at D6 and D7"),
    ],
)
def test_cells_that_would_pass_for_open_cover_are_named(tmp_path, change, named):
    book = workbook(tmp_path, change)
    assert book.dates("start").notna().all()
    with pytest.raises(InputError, match=f"'end'.*{named}"):
        book.dates("end")


def test_formulas_stored_as_zero_are_named(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["policy", "claims"], ["P1", "=1+1"], ["P2", 1]]):
            sheet.write_row(row, 0, cells)
    with pytest.raises(InputError, match="no stored value at B2"):
        typed(TypedTable(read_table(tmp_path / "book.xlsx")), "claims", Schema.of(Mapping(claims="claims")), [])


def test_a_whole_column_of_formulas_is_named(tmp_path):
    with pytest.raises(InputError, match=r"'end'.*no stored value at D4, D5.* and 15 more"):
        workbook(tmp_path, lambda sheet: [sheet.cell(row, 4, f"=C{row}+30") for row in range(4, 24)])


def test_errors_stop_nothing_when_numbers_are_only_tried_as_dates(from_text):
    assert from_text(miles_to_work=["12", "#N/A", "5"]).dates("miles_to_work").isna().all()


def test_a_factor_may_have_errors_but_not_merges(tmp_path):
    book = workbook(tmp_path, lambda sheet: sheet.cell(5, 6, "#N/A"))
    assert typed(book, "area", Schema.of(Mapping(factors=["area"])), []).isna().sum() == 1
    assert "at F5, read as blank" in book.table.notes[-1]
    with pytest.raises(InputError, match="merged cells at F6"):
        typed(
            workbook(tmp_path, lambda sheet: sheet.merge_cells("F5:F6")),
            "area",
            Schema.of(Mapping(factors=["area"])),
            [],
        )


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#WERT!", "########"])
def test_errors_saved_as_text_are_named(from_text, error):
    with pytest.raises(InputError, match=r"error in 1 row, first in row 2"):
        from_text(end=["2024-06-01", error, "2024-06-03"]).dates("end")


@pytest.mark.parametrize(
    "row",
    [
        ["Total (4,000 policies)", None, None, 10, "All"],
        ["Total for 2024", date(2024, 1, 1), date(2024, 6, 20), 10, "All"],
        ["Motor total", None, None, 10, "All"],
        ["Gesamt", None, None, 10, "Alle"],
        ["Total général", None, None, 10, "Tous"],
        [None, "Total:", None, "=SUM(E4:E23)", None],
        ["Source: the policy system"],
    ],
)
def test_a_last_row_that_is_not_a_policy_is_set_aside(tmp_path, row):
    book = workbook(tmp_path, lambda sheet: sheet.append([None, *row]))
    assert (len(book.frame), book.numbers("claims").sum(), book.table.lost) == (20, 10, {})
    assert book.dates("start").notna().all()


@pytest.mark.parametrize("row", [["P20", date(2024, 2, 1), None, 1, "Total loss"], ["P20", None, None, 1, "x"]])
def test_a_last_policy_with_gaps_is_kept(tmp_path, row):
    assert workbook(tmp_path, lambda sheet: sheet.append([None, *row])).numbers("claims").sum() == 11


def test_a_workbook_says_which_sheet_was_read(tmp_path):
    table = workbook(tmp_path, lambda sheet: sheet.parent.create_sheet("Cover", 0)).table
    assert (table.sheets, table.sheet) == (["Cover", "Sheet"], "Sheet")


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_that_is_cut_short_is_refused(tmp_path, version):
    path = tmp_path / "book.xpt"
    pyreadstat.write_xport(pd.DataFrame({"a": range(1000), "b": "North"}), str(path), file_format_version=version)
    whole = path.read_bytes()
    assert len(read_table(path).frame) == 1000
    for size in (7001, 7200):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="cut short"):
            read_table(path)


def test_sas_text_and_dates(tmp_path):
    path, days = tmp_path / "book.xpt", (date(2024, 5, 14) - date(1960, 1, 1)).days
    layouts = {"a": "DTDATE9.", "b": "NLDATE20.", "c": "DATETIME20.", "d": "DDMMYY10.", "e": "E8601DA10."}
    frame = pd.DataFrame({"a": days * 86_400, "b": days, "c": days * 86_400, "d": days, "e": days, "area": ["M?n"]})
    pyreadstat.write_xport(frame, str(path), variable_format=layouts)
    path.write_bytes(path.read_bytes().replace(b"M?n", "Môn".encode("latin-1")))
    assert list(read_table(path).frame.loc[1]) == [*moments("2024-05-14") * 5, "Môn"]


@pytest.mark.parametrize(
    ("content", "answer", "towns"),
    [
        ("town,n\nRadom,1\nŁódź,2\n".encode("cp1250"), "cp1250", ["Radom", "Łódź"]),
        ("town,n\nFife,1\nMôn,2\n".encode("cp1252"), "cp1252", ["Fife", "Môn"]),
        ("town,n\nŁódź,1\n".encode() + b"Fi\xa0fe,2\n", "utf-8", ["Łódź", "Fi\ufffdfe"]),
    ],
)
def test_text_that_is_not_utf_8_is_a_question(tmp_path, content, answer, towns):
    (path := tmp_path / "book.csv").write_bytes(content)
    with pytest.raises(AmbiguityError, match=r"Line 3 of book\.csv") as doubt:
        read_table(path)
    assert doubt.value.questions[0].setting == "encoding" and doubt.value.questions[0].choices[answer].endswith(
        towns[1]
    )
    assert list(read_table(path, encoding=answer).frame["town"]) == towns


def test_a_control_character_in_a_cell_is_kept(from_text):
    assert list(from_text(town=["Fife", "Fi\0fe", "\x1b[0m"]).column("town")) == ["Fife", "Fi\0fe", "\x1b[0m"]


def test_a_remembered_encoding_does_not_garble_utf_8(tmp_path):
    (path := tmp_path / "book.csv").write_bytes("town,n\nŁódź,1\n".encode())
    assert list(read_table(path, encoding="cp1252").frame["town"]) == ["Łódź"]
    path.write_bytes(b"town,n\nM\xf4n,1\n")
    with pytest.raises(InputError, match="no encoding 'klingon'"):
        read_table(path, encoding="klingon")
