"""Changes to rates, on a small synthetic book whose fitted model is exactly multiplicative."""

import json
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctcore import InputError
from ctcore.models.manual.factors import learn_factors
from ctcore.pricing import changes as kinds
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.effects import against_the_evidence
from ctcore.pricing.proposed import ProposedRates
from ctcore.pricing.reading import read_changes
from ctcore.tariff.merging import banded

AREAS, CURRENT_AREAS = {"Town": 1.4, "Suburb": 1.0, "=1+1": 0.7}, {"Town": 1.1, "Suburb": 1.0, "=1+1": 0.9}
WHY = {"reason": "A test"}


@pytest.fixture(scope="module")
def book():
    random, rows = np.random.default_rng(0), 4000
    age = random.integers(18, 70, rows)
    area = np.where((age < 30) & (random.random(rows) < 0.6), "Town", random.choice(list(AREAS), rows))
    policies = pd.DataFrame({"area": area, "age": age.astype(float), "value": random.lognormal(9, 0.5, rows).round()})
    exposure = random.uniform(0.2, 1, rows)
    factors = learn_factors(policies, exposure, ["area"], ["age", "value"], (), 30)
    curves = [
        np.array([*(AREAS[level] for level in factors[0].levels), 1, 1]),
        np.append(
            np.exp(-0.3 * np.array(factors[1].points)) * (1 + 0.1 * (np.arange(len(factors[1].points)) % 2)), [1, 1]
        ),
        np.append(np.exp(0.1 * np.array(factors[2].points)), [1, 1]),
    ]
    tables = {
        f.name: pd.DataFrame({"relativity": c, "lower": c / 1.1, "upper": c * 1.1})
        for f, c in zip(factors, curves, strict=True)
    }
    fitted = 300 * np.prod([c[f.rows_of(policies[f.name])] for f, c in zip(factors, curves, strict=True)], axis=0)
    current = 420 * policies["area"].map(CURRENT_AREAS)
    scores = pd.DataFrame({"exposure": exposure, "fitted": fitted, "current": current, "charged": current * 0.97})
    scores["renewing"] = exposure * (scores.index % 3 > 0)
    scores.loc[:9, "charged"] = 0
    return RenewalBook(policies, scores, factors, tables, described=True, is_premium=True, level=1.05)


def rate(book, *changes, policies=None):
    proposed = ProposedRates.model_validate_json(ProposedRates.of(book, changes).model_dump_json())
    return proposed.rate(
        book["fitted"] if policies is None else np.ones(len(policies)),
        proposed.rows(book.policies if policies is None else policies),
        1.0,
    )


def total(book, rates):
    return rates @ book["exposure"]


def test_a_multiplier_moves_exactly_the_policies_named_and_nothing_is_rebased_unasked(book):
    area, value = book.policies["area"], book.policies["value"]
    changes = (
        kinds.Multiply(factor="Area", levels=("town",), multiplier=0.9, **WHY),
        kinds.Multiply(factor="value", low=8000, high=9000, multiplier=1.2, **WHY),
    )
    expected = np.where(area == "Town", 0.9, 1) * np.where(value.between(8000, 9000), 1.2, 1)
    assert rate(book, *changes) / book["fitted"] == pytest.approx(expected, rel=1e-12)
    assert total(book, rate(book, *changes, kinds.Rebase(**WHY))) == pytest.approx(total(book, book["fitted"]))
    quotes = pd.DataFrame({"area": ["Suburb", "Moon"], "age": 40, "value": [8500, np.nan]})
    assert list(rate(book, *changes, policies=quotes)) == pytest.approx([1.2, 1])


def test_groups_bands_and_curves_take_their_shape_and_keep_the_total(book):
    def by(name, change):
        found = rate(book, change)
        assert total(book, found) == pytest.approx(total(book, book["fitted"]))
        values = np.unique(book.policies[name])
        quotes = book.policies.iloc[[0] * len(values)].assign(**{name: values})
        return pd.Series(rate(book, change, kinds.TablesOnly(**WHY), policies=quotes), values)

    grouped = by("area", kinds.Group(factor="area", levels=("Town", "=1+1"), **WHY))
    assert grouped["Town"] == pytest.approx(grouped["=1+1"]) != grouped["Suburb"]
    banded = by("age", kinds.Band(factor="age", starts=(50, 25), **WHY)).round(9)
    assert list(banded.index[banded.diff() != 0]) == [18, 25, 50]
    jagged = by("age", kinds.Rebase(**WHY))
    assert (jagged.diff() > 0).any() and not (
        by("age", kinds.Monotone(factor="age", rising=False, **WHY)).diff() > 1e-9
    ).any()
    smooth = by("age", kinds.Smooth(factor="age", **WHY))
    assert (smooth.diff().dropna() <= 0).all() and smooth.iloc[0] / smooth.iloc[-1] == pytest.approx(
        np.exp(0.3 * 3.4), rel=0.1
    )


def test_current_relativities_are_recovered_from_the_premium_and_part_way_goes_between(book):
    def town_over_suburb(*changes):
        quotes = book.policies.iloc[[0, 0]].assign(area=["Town", "Suburb"])
        return np.divide(*rate(book, *changes, kinds.TablesOnly(**WHY), policies=quotes))

    assert ProposedRates.of(book, ()).explained > 0.999
    for share in (0, 0.5, 1):
        assert town_over_suburb(kinds.PartWay(share=share, **WHY)) == pytest.approx(
            1.1 ** (1 - share) * 1.4**share, rel=1e-3
        )


def test_none_of_the_way_gives_a_live_tariffs_step_at_its_own_edge(book):
    live = banded("value", [8000.25])
    book = replace(book, live={"value": (live, np.array([1, 1.5, 1, 1]))})
    quotes = pd.DataFrame({"area": "Town", "age": 40, "value": [8000.2, 8000.25]})
    under, at = rate(book, kinds.PartWay(share=0, **WHY), kinds.TablesOnly(**WHY), policies=quotes)
    assert at / under == pytest.approx(1.5)


def test_a_refit_leaves_the_changed_factor_alone_and_recovers_some_of_what_it_gave_up(book):
    flatten = kinds.Group(factor="age", low=18, high=69, **WHY)
    refitted = ProposedRates.of(book, (flatten, kinds.Refit(**WHY)))
    assert np.ptp(refitted.tables[1].proposed[1:-3]) == 0
    town = (book.policies["area"] == "Town").to_numpy()
    shares = [
        total(book, r * town) / total(book, r)
        for r in (book["fitted"], rate(book, flatten), rate(book, flatten, kinds.Refit(**WHY)))
    ]
    assert abs(shares[2] - shares[0]) < abs(shares[1] - shares[0]) / 10


def test_only_an_edit_outside_the_interval_is_against_the_evidence(book):
    changes = [
        kinds.Multiply(factor="area", levels=(level,), multiplier=by, **WHY)
        for level, by in (("Town", 0.85), ("Suburb", 1.09))
    ]
    flags = against_the_evidence(ProposedRates.of(book, (*changes, kinds.Refit(**WHY))))
    assert [book.factors[0].levels[row] for row in np.flatnonzero(flags[0])] == ["Town"] and not flags[1].any()


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    change=st.floats(-0.3, 0.5),
    by_ratio=st.booleans(),
    expense=st.floats(0, 80),
    cap=st.none() | st.floats(0, 0.6),
    floor=st.none() | st.floats(-0.5, 0),
    minimum=st.floats(1, 520),
    multiplier=st.floats(0.5, 2),
)
def test_the_target_holds_after_the_limits_and_no_policy_is_outside_them(
    book, change, by_ratio, expense, cap, floor, minimum, multiplier
):
    charged = book["charged"]
    years = book["renewing"] * (charged > 0)
    now, outgo = book["current"] @ years, (1.05 * book["fitted"] + expense) @ years
    target = kinds.TargetChange(change=change, fixed_expense=expense, **WHY)
    if by_ratio:
        target = kinds.TargetRatio(ratio=outgo / (now * (1 + change)), fixed_expense=expense, **WHY)
    changes = (
        kinds.Limits(cap=cap, floor=floor, minimum=minimum, **WHY),
        target,
        kinds.Multiply(factor="age", high=30, multiplier=multiplier, **WHY),
    )
    high = np.where(charged > 0, charged * (1 + (1e9 if cap is None else cap)), np.inf)
    low = np.minimum(np.maximum(charged * (1 + (-1 if floor is None else floor)), minimum), high)
    if low @ years > now * (1 + change) * (1 - 1e-8):
        with pytest.raises(InputError, match="within those limits it is at least"):
            ProposedRates.of(book, changes)
        return
    if cap is not None and high[charged > 0] @ years[charged > 0] < now * (1 + change):
        with pytest.raises(InputError, match="within those limits it is at most"):
            ProposedRates.of(book, changes)
        return
    prices = ProposedRates.of(book, changes).pricing.price(rate(book, *changes), charged)
    assert prices @ years / now - 1 == pytest.approx(change, abs=1e-7)
    assert ((prices >= low * (1 - 1e-12)) & (prices <= high * (1 + 1e-12))).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (kinds.Multiply(factor="aera", levels=("Town",), multiplier=2, **WHY), "no factor 'aera'. It has area"),
        (kinds.Multiply(factor="area", levels=("Twon",), multiplier=2, **WHY), "no level 'Twon'. It has Town"),
        (kinds.Multiply(factor="age", low=90, multiplier=2, **WHY), "from 18 to 69"),
        (kinds.Multiply(factor="age", levels=("young",), multiplier=2, **WHY), "is a number"),
        (kinds.Smooth(factor="area", **WHY), "has levels"),
        (kinds.Refit(**WHY), "some factors that have been changed"),
        (kinds.Limits(cap=0.1, **WHY), "first set a target"),
    ],
)
def test_a_change_that_cannot_be_made_names_its_cause(book, change, cause):
    with pytest.raises(InputError, match=cause):
        ProposedRates.of(book, (change,))


def test_a_file_of_changes_reads_as_people_write_it(book, tmp_path):
    rows = [
        "Factor;Level;Multiplier;Reason",
        "area;'=1+1;1,5;Why",
        "age;under 21;0,9;",
        "age;21-24;0,95;",
        "age;65+;1,1;",
        "age;40;2;",
        "area;Town;;",
    ]
    (path := tmp_path / "changes.csv").write_text("\n".join(rows))
    changes, age = read_changes(path, ["age", "value"], "For all"), book.policies["age"]
    expected = np.select([age < 21, age <= 24, age >= 65, age == 40], [0.9, 0.95, 1.1, 2], 1) * np.where(
        book.policies["area"] == "=1+1", 1.5, 1
    )
    assert rate(book, *changes) / book["fitted"] == pytest.approx(expected)
    assert [change.reason for change in changes[:2]] == ["Why", "For all"]
    for bad, cause in (
        ("area;Town;-1;x", "must be greater"),
        ("area;Town;ten;x", "not a plain number"),
        ("area;Town;5%;x", "not a plain number"),
        ("Age;30-40;2;x", "earlier row"),
        ("area;Town;2;", "no reason"),
        ("age;40;2;x", "earlier row"),
    ):
        path.write_text("\n".join([rows[0], "age;40;2;x", bad]))
        with pytest.raises(InputError, match=f"Row 2 .*{cause}"):
            read_changes(path, ["age"])


@pytest.mark.parametrize(
    ("where", "inside", "outside"),
    [
        ({"low": 25}, [25, 25.2, 200], [24.5, 24.99]),
        ({"above": 25}, [25.01, 200], [24.99, 25]),
        ({"low": 18, "high": 24}, [18, 24], [17, 24.01, 24.5]),
        ({"low": 60, "high": 75}, [60, 75], [59.7, 76]),
        ({"low": 40, "high": 40}, [40], [39.6, 40.4]),
    ],
)
def test_a_range_moves_only_the_quotes_within_it_whatever_values_the_book_has(book, where, inside, outside):
    change = kinds.Multiply(factor="age", multiplier=1.25, **where, **WHY)
    quotes = pd.DataFrame({"area": "Town", "age": [*inside, *outside], "value": 8000})
    assert list(rate(book, change, policies=quotes)) == pytest.approx([1.25] * len(inside) + [1] * len(outside))


def test_a_band_starts_where_it_says_and_the_piece_cut_off_is_no_judgement(book):
    changes = kinds.Band(factor="age", starts=(25,), **WHY), kinds.TablesOnly(**WHY)
    quotes = pd.DataFrame({"area": "Town", "age": [18, 24.9, 25, 69], "value": 8000})
    young, nearly, just, old = rate(book, *changes, policies=quotes)
    assert young == pytest.approx(nearly) and just == pytest.approx(old) and nearly > 1.3 * just
    proposed = ProposedRates.of(book, changes)
    assert set(np.flatnonzero(against_the_evidence(proposed)[1])) <= set(proposed.rows(book.policies)[1])


@pytest.mark.parametrize("cell", ["n/a", "#N/A", "NA", "-", "null", "#REF!"])
def test_a_row_whose_figure_is_not_available_is_named_and_not_dropped(tmp_path, cell):
    (path := tmp_path / "changes.csv").write_text(f"factor,level,multiplier\narea,Town,1.1\narea,Suburb,{cell}\n")
    with pytest.raises(InputError, match=f"Row 2 of changes.csv: the multiplier, {cell}, is not"):
        read_changes(path, [], "Why")


def test_nor_is_an_error_in_a_workbook_or_a_row_that_looks_like_a_total(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["factor", "level", "multiplier"], ["area", "Town", 1.1], ["area", "Suburb", "#N/A"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "changes.xlsx")
    with pytest.raises(InputError, match="C3"):
        read_changes(tmp_path / "changes.xlsx", [], "Why")
    (path := tmp_path / "changes.csv").write_text(
        "factor,level,multiplier,reason\ncover,Fire,1.1,A\ncover,Theft,1.1,B\ncover,Total,1.2,\n"
    )
    with pytest.raises(InputError, match="totals row"):
        read_changes(path, [], "Why")


TOWN = {"kind": "scale", "factor": "area", "levels": ["Town"], "multiplier": 1.1}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (TOWN, TOWN),
        (TOWN, TOWN | {"factor": "Area", "levels": ["Suburb", "town"], "multiplier": 1.2}),
        ({"kind": "part way", "share": 0.5}, {"kind": "part way", "share": 0.5}),
        ({"kind": "target change", "change": 0.05}, {"kind": "target ratio", "ratio": 0.7}),
        ({"kind": "limits", "cap": 0.1}, {"kind": "limits", "floor": -0.1}),
    ],
)
def test_a_json_file_may_not_repeat_a_change(tmp_path, first, second):
    path, rebase = tmp_path / "changes.json", {"kind": "rebase"} | WHY
    path.write_text(json.dumps([rebase, first | WHY, rebase]))
    assert len(read_changes(path, [])) == 3
    path.write_text(json.dumps([first | WHY, rebase, second | {"reason": "Another"}]))
    with pytest.raises(InputError, match=r"Change 3 of changes\.json"):
        read_changes(path, [])


def test_a_json_change_may_not_give_a_field_twice(tmp_path):
    (path := tmp_path / "changes.json").write_text(json.dumps([TOWN | WHY]).replace("1.1", '1.1, "multiplier": 2'))
    with pytest.raises(InputError, match="multiplier more than once"):
        read_changes(path, [])


def test_changes_that_come_to_an_absurd_premium_are_refused(book):
    target, town = kinds.TargetChange(change=0, **WHY), kinds.Multiply(**TOWN | {"multiplier": 0.011}, **WHY)
    young = kinds.Multiply(factor="age", high=30, multiplier=0.011, **WHY)
    for changes, cause in (
        ([town] * 200, "10,000-fold"),
        ([town.model_copy(update={"multiplier": 100})] * 200, "10,000-fold"),
        ([town, town, young, target], "premium of nil"),
        ([target, kinds.Limits(minimum=1e300, cap=0.1, **WHY)], r"minimum premium of 1e\+300"),
        ([kinds.TargetRatio(ratio=0.7, fixed_expense=1e300, **WHY)], r"fixed expense of 1e\+300"),
    ):
        with pytest.raises(InputError, match=cause):
            ProposedRates.of(book, tuple(changes))
    assert ProposedRates.of(book, (town, town, young, target, kinds.Limits(minimum=50, **WHY))).pricing.minimum == 50


def test_a_ratio_that_the_limits_rule_out_is_answered_with_a_ratio(book):
    years = book.years
    nearest = 1.05 * book["fitted"] @ years / (1.01 * book["charged"] @ years)
    with pytest.raises(InputError, match=f"a ratio of {nearest:.2%}"):
        ProposedRates.of(book, (kinds.TargetRatio(ratio=0.3, **WHY), kinds.Limits(cap=0.01, **WHY)))
