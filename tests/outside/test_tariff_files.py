"""Tariffs in workbooks and long tables, against prices worked out by hand."""

import datetime
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from ctcore.errors import AmbiguityError, InputError
from ctcore.outside import opening
from ctcore.outside.options import FileOptions
from ctcore.outside.tables.ranges import ValueRange, ranges_of

NAN, INF = math.nan, math.inf
BOOK = pd.DataFrame(
    {
        "DrivAge": [17, 24, 25, 29, 30, 70, 71, 90],
        "VehAge": [0, 1, 2, 3, 5, 6, 10, 12],
        "Value": [500, 999.5, 1000, 4999.5, 5000, 8000, 20000, 100.0],
        "Fuel": pd.Categorical(["Diesel", "Petrol"] * 4),
        "Zone": pd.Categorical(["01", "02", "03", "04"] * 2),
        "Region": pd.Categorical(["North", "South", "East", "West"] * 2),
    }
)
BASE = [["Base rate", 100]]
FUEL = [["Fuel", "Relativity"], ["Diesel", 1.2], ["Petrol", 1]]


@pytest.fixture
def read(tmp_path):
    """Read sheets, or the text of a CSV file. The notes of the last reading are its `notes`."""

    def reader(content, book=BOOK, **options):
        if isinstance(content, str):
            (path := tmp_path / "tariff.csv").write_text(content, encoding="utf-8")
        else:
            with xlsxwriter.Workbook(path := tmp_path / "tariff.xlsx", {"default_date_format": "d-mmm"}) as file:
                for name, rows in content.items():
                    sheet = file.add_worksheet(name)
                    for number, row in enumerate(rows):
                        sheet.write_row(number, 0, row)
        notes = []
        tariff = opening.read(path, book, FileOptions(**options), notes)
        reader.notes = "\n".join(notes)
        return tariff

    return reader


def assert_prices(tariff, expected, **columns):
    quotes = pd.DataFrame(columns) if columns else BOOK
    np.testing.assert_allclose(tariff.predict(quotes), expected, rtol=1e-12)


def questions_of(read, *arguments, **options):
    with pytest.raises(AmbiguityError) as raised:
        read(*arguments, **options)
    return raised.value.questions


def guesses(questions):
    settings = {}
    for question in questions:
        for name, value in question.settings(question.guess).items():
            settings[name] = settings.get(name, []) + value if isinstance(value, list) else value
    return settings


def test_ranges_are_read_as_people_write_them():
    expected = {
        "17-24": (17, 24), "17 to 24 years": (17, 24), "17 \u2013 24": (17, 24), "25+": (25, INF), "-5 to -1": (-5, -1),
        "<1000": (-INF, 1000, True, False), "up to 5": (-INF, 5), "[18,25)": (18, 25, True, False), "7": (7, 7),
        "over 70": (70, INF, False), "70 and over": (70, INF), "(0.5, 1.5]": (0.5, 1.5, False), "5 or less": (-INF, 5),
        "£1,000 - £4,999.99": (1000, 4999.99), "10-20k": (1e4, 2e4), "25 to under 30": (25, 30, True, False),
        "over 5 up to 10": (5, 10, False), "25 <= age < 30": (25, 30, True, False), "\u226530": (30, INF),
        "(-inf, 3]": (-INF, 3, False), "1 000 - 1 999": (1000, 1999), "1001-1400cc": (1001, 1400),
    }  # fmt: skip
    ranges = ranges_of([*expected, "24-17", "B12", "young"])
    assert {text: each["point"] for text, each in ranges.items() if each} == {
        text: ValueRange(*ends) for text, ends in expected.items()
    }


def test_a_workbook_as_an_actuary_keeps_it(read):
    tariff = read(
        {
            "Cover": [["Motor tariff"], [], ["Version", 3], ["Prepared by", "Pricing"]],
            "Base rates": [
                ["Base rates"],
                [],
                ["Cover", "Base premium"],
                ["TPL", 100],
                ["Own damage", 50],
                ["Total", 150],
            ],
            "Driv age": [
                ["Driver's age"],
                ["Age last birthday, of the main driver"],
                [],
                [None, "Band", "Exposure", "TPL relativity", "Own damage relativity", "Notes"],
                [None, "17-24", 310, 2, 1.5, "Reviewed in May"],
                [None, "25 to 29", 950, 1.123456789012, 1.1],
                [None, "30-70", 9000, 1, 1],
                [None, "over 70", 400, 1.3, 0],
                [],
                [None, "Unknown", 5, 3, 3],
                ["Note: own damage is not offered over 70."],
            ],
            "VehAge": [["From", "To", "Loading"], [0, 2, "+10%"], [3, 9, "0%"], [10, None, "-20%"]],
            "Zone": [["Zone", "TPL"], [1, 0.9], [2, 1], [9, 4], ["All other", 1.5]],
        }
    )
    age = np.array([[2, 1.5]] * 2 + [[1.123456789012, 1.1]] * 2 + [[1, 1]] * 2 + [[1.3, 0]] * 2)
    zone = np.column_stack([[0.9, 1, 1.5, 1.5] * 2, np.ones(8)])
    assert_prices(tariff, (age * zone) @ [100, 50] * np.repeat([1.1, 1, 0.8], [3, 3, 2]))
    assert (tariff.inputs, tariff.covers, tariff.gives) == (
        ["DrivAge", "VehAge", "Zone"],
        ["TPL", "Own damage"],
        "premium",
    )
    assert_prices(tariff, [450, 275, NAN, NAN], DrivAge=[NAN, 24.5, 16, 40], VehAge=5, Zone=["02", "2", "02", None])
    for words in ("24.5 is priced as '17-24'", "under 17", "'03' and '04'", "lacks: '9'", "'Cover'", "'Exposure'"):
        assert words in read.notes
    assert opening.load(tariff.model_dump_json()) == pickle.loads(pickle.dumps(tariff))


@pytest.mark.parametrize(
    "sheets",
    [
        {"Fuel": [["Base rate: £100"], [], *FUEL]},
        {"Fuel": [*BASE, *FUEL]},
        {"Fuel": [*FUEL, *BASE]},
        {"Base": [["Base rate"], [100]], "Sheet2": [["Fuel"], ["Diesel", 1.2], ["Petrol", 1]]},
        {
            "Base": [["Item", "Value"], *BASE, ["IPT", 0.12]],
            "Fuel": [["Level", "Diesel", "Petrol"], ["Relativity", 1.2, 1]],
        },
        {
            "Base": [["TPL", "OD"], [60, 40]],
            "Fuel": [["Fuel", None, "TPL", "OD"], ["diesel ", None, 1, 1.5], ["Petrol", None, 1, 1]],
        },
        {
            "Base": [["TPL", 60], ["OD", 40]],
            "Fuel TPL": [FUEL[0], ["Diesel", 1], FUEL[2]],
            "Fuel OD": [FUEL[0], ["Diesel", 1.5], FUEL[2]],
        },
        {"Base": BASE, "Rates": [["Code", "Fuel", "Factor"], ["D", "Diesel", "120%"], ["P", "Petrol", "100%"]]},
        {"Rates": [["Fuel", "Base premium"], ["Diesel", 120], ["Petrol", 100]]},
        {
            "Rates": [
                *BASE,
                [],
                ["Fuel"],
                ["Level", "Factor"],
                *FUEL[1:],
                [],
                ["VehAge"],
                ["Level", "Factor"],
                ["0+", 1],
            ]
        },
        {"Base": BASE, "Rates": [[*FUEL[0], None, "VehAge", "Relativity"], [*FUEL[1], None, "0+", 1], FUEL[2]]},
        "factor,level,relativity\nBase,,100\nFuel,Diesel,1.2\n,Petrol,1\n",
        "Factor;Level;Relativity\n(Intercept);;100,00\nfuel;Diesel;1,200\nfuel;Petrol;1,000\n",
        "cover,factor,level,relativity\nA,base,,60\nB,base,,40\nA,Fuel,Diesel,1\nA,Fuel,Petrol,1\nB,Fuel,Diesel,1.5\nB,Fuel,Petrol,1",
        "factor,level,A,B\nBase rate,,60,40\nFuel,Diesel,1,1.5\nFuel,Petrol,1,1",
    ],
)
def test_many_layouts_give_one_tariff(read, sheets):
    assert_prices(read(sheets), [120, 100] * 4)


TWO_WAY = np.array([1.5, 1.4, 1.2, 1, 1.2, 1, 1.2, 1]) * 100


@pytest.mark.parametrize(
    "sheets",
    [
        {"Base": BASE, "Pair": [["DrivAge \\ Fuel", "Diesel", "Petrol"], ["17-24", 1.5, 1.4], ["25+", 1.2, 1]]},
        {"Base": BASE, "DrivAge x Fuel": [[None, "17-24", "25+"], ["Diesel", 1.5, 1.2], ["Petrol", 1.4, 1]]},
        {"Base": BASE, "Pair": [[None, "Fuel"], ["DrivAge", "Diesel", "Petrol"], ["17-24", 1.5, 1.4], ["25+", 1.2, 1]]},
        {
            "Base": BASE,
            "Pair": [
                ["DrivAge", "Fuel", "Relativity"],
                ["17-24", "Diesel", 1.5],
                ["17-24", "Petrol", 1.4],
                ["25+", "Diesel", 1.2],
                ["25+", "Petrol", 1],
            ],
        },
        "factor,from,to,second factor,second level,relativity\nbase,,,,,100\nDrivAge,17,24,Fuel,Diesel,1.5\n"
        "DrivAge,17,24,Fuel,Petrol,1.4\nDrivAge,25,,Fuel,Diesel,1.2\nDrivAge,25,,Fuel,Petrol,1",
    ],
)
def test_two_way_tables(read, sheets):
    tariff = read(sheets)
    assert_prices(tariff, TWO_WAY)
    quotes = pd.DataFrame({"DrivAge": [16, 30, NAN], "Fuel": ["Diesel", "Electric", "Petrol"]})
    assert np.isnan(tariff.predict(quotes)).all()
    assert tariff.unlisted(quotes)[["DrivAge", "Fuel"]].to_numpy().tolist() == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize("cell", [0, "Not covered", "Refer", None])
def test_a_two_way_table_with_no_price_in_a_cell_is_refused(read, cell):
    rows = [["DrivAge \\ Fuel", "Diesel", "Petrol"], ["17-24", cell, 1.4], ["25+", 1.2, 1]]
    with pytest.raises(InputError, match=r"row 2, under 'Diesel' has .* above nil in every cell"):
        read({"Base": BASE, "Pair": rows})


def test_a_two_way_table_that_is_written_both_ways_round_counts_once_and_must_agree(read):
    rows = [["DrivAge \\ Fuel", "Diesel", "Petrol"], ["17-24", 1.5, 1.4], ["25+", 1.2, 1]]
    turned = [["Fuel \\ DrivAge", "17-24", "25+"], ["Diesel", 1.5, 1.2], ["Petrol", 1.4, 1]]
    assert_prices(read({"Base": BASE, "Pair": rows, "Again": turned}), TWO_WAY)
    turned[1][1] = 1.6
    with pytest.raises(InputError, match="overlap, and differ"):
        read({"Base": BASE, "Pair": rows, "Again": turned})


def test_a_two_way_table_may_have_numbers_across_the_top(read):
    rows = [["Fuel x Zone"], [None, 1, 2, 3, 4], ["Diesel", 1.1, 1.2, 1.3, 1.4], ["Petrol", 2.1, 2.2, 2.3, 2.4]]
    assert_prices(read({"Base": BASE, "Pair": rows}), [110, 220, 130, 240] * 2)


def test_gaps_have_no_price_and_are_described(read):
    tariff = read(
        "factor,level,relativity\nbase,,100\nDrivAge,18-24,2\nDrivAge,30-70,1\nRegion,North,1\nRegion,South,Refer"
    )
    assert tariff.unlisted(BOOK).sum().tolist() == [5, 6]
    assert_prices(tariff, [200, NAN, NAN, 100, NAN], DrivAge=[24, 24.5, 27, 70, 70.5], Region="North")
    assert "under 18 (1 row of the portfolio); over 24 to under 30 (2 rows of the portfolio); over 70" in read.notes
    assert "'South' (2 rows" in read.notes and "such as 'East' and 'West' (4 rows" in read.notes


def test_ranges_that_share_an_end_or_leave_out_fractions_are_asked_about(read):
    sheets = {
        "Base": BASE,
        "VehAge": [["Band", "Factor"], ["0-5", 1], ["5-20", 2]],
        "Value": [["Band", "Factor"], ["0-999", 1], ["1,000-4,999", 1.1], ["5,000+", 1.2]],
    }
    shared, between = questions_of(read, sheets)
    assert "row 2" in shared.wording and "row 3" in shared.wording and "999.5" in between.wording
    quotes = {"VehAge": [5, 6, 0], "Value": [999.5, 1000, 5000]}
    assert_prices(read(sheets, edges=["VehAge=lower", "Value=upper"]), [110, 220, 120], **quotes)
    assert_prices(read(sheets, edges=["VehAge=upper", "Value=lower"]), [200, 220, 120], **quotes)
    assert_prices(read(sheets, edges=["VehAge=upper", "Value=none"]), [NAN, 220, 120], **quotes)


def test_open_ranges_dates_lists_and_numbered_groups(read):
    tariff = read(
        {
            "Base": BASE,
            "Value": [["Up to", "Relativity"], [1000, 1], [5000, 2], [1e6, 3]],
            "VehAge": [
                ["Age", "Factor"],
                [0, 1],
                [datetime.date(2024, 5, 1), 1.1],
                [datetime.date(2024, 10, 6), 1.2],
                ["11+", 1.3],
            ],
            "Zone": [["Zone", "Factor"], ["1-3", 1], [4, 5]],
            "Region": [["Region", "Factor"], ["North, East", 1], ["South / West", 7]],
        }
    )
    by_value, by_age = np.array([1, 1, 1, 2, 2, 3, 3, 1]), np.array([1, 1.1, 1.1, 1.1, 1.1, 1.2, 1.2, 1.3])
    assert_prices(tariff, 100 * by_value * by_age * ([1, 7, 1, 35] * 2))
    assert "was read as the range 1-5" in read.notes


def test_doubts_are_raised_together_and_their_guesses_settle_them(read):
    sheets = {
        "Base": [*BASE, ["Minimum premium", 95]],
        "Driver": [["Band", "Relativity"], ["17-24", 0.5], ["25-69", 0], ["70+", -0.1]],
        "Engine": [["Type", "Current", "Proposed"], ["Diesel", 1.2, 1.3], ["Petrol", 1, 1]],
    }
    questions = questions_of(read, sheets)
    assert guesses(questions) == {
        "columns": ["Driver=DrivAge", "Engine=Fuel"],
        "figures": ["Driver=loading"],
        "ignore": ["Proposed"],
    }
    assert_prices(read(sheets, **guesses(questions)), [180, 150, 120, 100, 120, 95, 108, 95])
    assert read(sheets, columns=["Engine=Fuel"], ignore=["Driver", "Current"]).inputs == ["Fuel"]


def test_two_versions_of_a_tariff_are_not_added_up(read):
    text = "factor,level,Current,Proposed\nbase,,100,110\nFuel,Diesel,1.2,1.3\nFuel,Petrol,1,1"
    assert_prices(read(text, **guesses(questions_of(read, text))), [120, 100] * 4)


def test_a_glms_coefficients_and_intercept_are_asked_about(read):
    text = "term,level,estimate\n(Intercept),,-2.3\nFuel,Diesel,0.2\nFuel,Petrol,0"
    assert_prices(read(text, **guesses(questions_of(read, text))), np.exp([-2.1, -2.3] * 4))


def test_a_product_may_share_its_name_with_a_cover(read):
    book = pd.DataFrame({"cover": pd.Categorical(["Full", "TPL"])})
    sheets = {"Base": [["TPL", 60], ["OD", 40]], "Cover": [["Cover", "TPL", "OD"], ["Full", 1, 1], ["TPL", 1.5, 0]]}
    assert_prices(read(sheets, book), [100, 90], cover=["Full", "TPL"])


def test_a_cover_with_no_base_rate_is_asked_about(read):
    sheets = {
        "Base": [["TPL", 60], ["Own damage", 40]],
        "Fuel": [["Fuel", "TPL", "AD"], ["Diesel", 1, 1.5], ["Petrol", 1, 1]],
    }
    assert_prices(read(sheets, **guesses(questions_of(read, sheets))), [120, 100] * 4)
    assert_prices(read(sheets, base=["AD=10"]), [115, 110] * 4)


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"Fuel": FUEL}, "has no base rate"),
        ({"Fuel": [*BASE, *FUEL], "More": [["Base rate", 90]]}, "two base rates"),
        ({"Fuel": [*BASE, *FUEL, ["DIESEL", 1.3]]}, "'Fuel', row 3.*'Fuel', row 5"),
        ({"DrivAge": [*BASE, ["Age", "Factor"], ["17-30", 2], ["25+", 1]]}, "overlap.*row 3.*row 4"),
        ({"DrivAge": [*BASE, ["Age", "Factor"], ["young", 2], ["25+", 1]]}, "row 3: 'young' is not a number"),
        ({"Fuel": [*BASE, *FUEL, ["Gas", "1.o5"]]}, "row 5 has '1.o5'"),
        ({"Fuel": [*BASE, *FUEL, ["Gas", -1.1]]}, "row 5 has -1.1"),
        ({"Fuel": [*BASE, *FUEL, ["Gas", "=1+1"]]}, "row 5 has a formula that has never been worked out"),
        ({"Fuel": [*BASE, FUEL[0], ["D", 1.2], ["P", 1]]}, "No level"),
        ({"Fuel": [*BASE, *FUEL], "Region": [["Region", "Relativity"], ["North", "high"]]}, "'Region' seems to be"),
        (
            {"Base": BASE, "DrivAge x Fuel": [["", "Diesel", "Petrol"], ["17-24", 1, 2], ["25+", 1]]},
            "row 3, under 'Petrol'",
        ),
        (
            "factor,level,factor 2,level 2,relativity\nbase,,,,1\nFuel,Diesel,Zone,01,2\nFuel,Petrol,Zone,02,2",
            "no relativity for 'Diesel' with '02'",
        ),
        ("policy,note\nA,b\n", "No table of relativities"),
    ],
)
def test_mistakes_name_their_place(read, sheets, message):
    with pytest.raises(InputError, match=message):
        read(sheets)
