"""Renewal offers against new business, on plain frames whose breaches are planted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ctcore.errors import AmbiguityError, InputError
from ctcore.outside import opening
from ctcore.outside.options import FileOptions
from ctcore.review.paper import OutsideRenewalRule
from ctcore.review.sections import Table
from ctcore.review.topics.renewal_offers import asking, judging, measuring, presenting, repricing
from ctcore.review.topics.renewal_offers.offers import RenewalOffers
from ctcore.review.topics.renewal_offers.options import OfferTestOptions
from ctcore.tariff.premium import PremiumRule

SIZE = 2000
AREAS, CHANNELS = {"North": 0.513, "South": 1.237, "West": 0.611}, {"Direct": 1.0, "Web": 0.917}
TABLES = {"area": AREAS, "channel": CHANNELS, "age": {"17-29": 1.613, "30+": 1.0}}
BY_TENURE = {"tenure": {"0": 0.9, "1-2": 1.0, "3+": 1.05}}
AGREED = {"tax": 0, "add_ons": "alike", "in_force_from": "start"}
_random = np.random.default_rng(0)
RISKS = pd.DataFrame(
    {
        "area": pd.Categorical(_random.choice(list(AREAS), SIZE)),
        "channel": pd.Categorical(_random.choice(list(CHANNELS), SIZE)),
        "age": _random.integers(17, 80, SIZE),
        "tenure": _random.integers(1, 13, SIZE),
        "extras": _random.choice([0, 24.5, 60], SIZE),
    }
)
RENEWED = (_random.random(SIZE) < 0.8).astype(float)
DATES = pd.Series(pd.date_range("2026-01-01", periods=200).repeat(SIZE // 200))
PRICE = (
    401.3
    * RISKS["area"].map(AREAS).to_numpy(float)
    * RISKS["channel"].map(CHANNELS).to_numpy(float)
    * np.where(RISKS["age"] < 30, 1.613, 1)
)


@pytest.fixture
def tariff(tmp_path):
    def read(more=None, risks=RISKS):
        rows = [[name, *row] for name, table in (TABLES | (more or {})).items() for row in table.items()]
        table = pd.DataFrame([["base", "", 401.3], *rows], columns=["factor", "level", "relativity"])
        table.to_csv(tmp_path / "tariff.csv", index=False)
        return opening.read(tmp_path / "tariff.csv", risks, FileOptions(), [])

    return read


def offers_of(amounts, risks=RISKS, places=2):
    amounts = np.round(amounts, places)
    return RenewalOffers(risks, amounts, amounts / 1.06, RENEWED, "tenure", "channel", DATES, "£")


def result(offers, rates, cost=None, **answers):
    asking.settle(offers, rates, options := OfferTestOptions(**answers))
    return measuring.measure(offers, repricing.compare(offers, rates, options), cost)


def asked(offers, rates, **answers):
    with pytest.raises(AmbiguityError) as doubt:
        result(offers, rates, **answers)
    return {question.setting: question.guess for question in doubt.value.questions}


def test_planted_breaches_turn_it_red_and_a_penny_does_not(tariff):
    added = np.zeros(SIZE)
    added[1::20] = 0.005
    assert judging.ruling(result(offers_of(PRICE + added), tariff()))[0] == "green"
    added[:1800:60], added[1800] = 20, 0.02
    tables = result(offers_of(PRICE + added), tariff())
    assert (tables.summary["breaches"], tables.summary["breaches_renewed"]) == (31, RENEWED[:1801:60].sum())
    assert tables.summary["excess"] == pytest.approx(600.02) == tables.offer_breaches["excess"].sum()
    status, finding = judging.ruling(tables)
    assert status == "red" and "31 of the 2,000 offers tested (1.6%)" in finding and "£600 a year" in finding
    assert judging.ruling(tables, OutsideRenewalRule(reason="Fleets", author="Pat"))[0] == "amber"


def test_an_offer_is_priced_on_its_own_channel(tariff):
    is_web = (RISKS["channel"] == "Web").to_numpy()
    tables = result(offers_of(np.where(is_web, PRICE / 0.917, PRICE)), tariff())
    by_channel = tables.offer_cells.query("tenure == ''").set_index("channel")["breaches"]
    assert by_channel.to_dict() == {"": is_web.sum(), "Web": is_web.sum(), "Direct": 0}


def test_a_table_of_tenure_is_read_at_a_new_customers(tariff):
    offers = offers_of(PRICE * np.where(RISKS["tenure"] < 3, 1, 1.05))
    tables = result(offers, tariff(BY_TENURE))
    assert tables.summary["breaches"] == SIZE
    assert tables.summary["excess"] == pytest.approx((offers.offer - 0.9 * PRICE).sum(), abs=1)
    from_one = tariff({"tenure": {"1-2": 1.0, "3+": 1.05}})
    assert asked(offers, from_one) == {"as_new": "tenure=1"}
    assert result(offers, from_one, as_new=["tenure=1"]).summary["breaches"] == (RISKS["tenure"] >= 3).sum()
    with pytest.raises(InputError, match="cannot have each offer's own"):
        result(offers, from_one, as_new=["tenure=own"])


def test_a_table_that_tells_renewals_from_new_business_is_asked_about(tariff):
    risks = RISKS.assign(source=pd.Categorical(["Renewal"] * SIZE))
    rates = tariff({"source": {"Renewal": 1.0, "New": 0.95}}, risks)
    assert asked(offers_of(PRICE, risks), rates) == {"as_new": "source=New"}
    assert result(offers_of(PRICE), rates, as_new=["source=New"], **AGREED).summary["breaches"] == SIZE


def test_tax_and_add_ons_are_asked_about_and_taken_off(tariff):
    assert asked(offers_of(PRICE.round(2) * 1.12), tariff()) == {"tax": "0.12"}
    assert result(offers_of(PRICE.round(2) * 1.12), tariff(), tax=0.12).summary["breaches"] == 0
    offers = offers_of(PRICE + RISKS["extras"].to_numpy())
    assert asked(offers, tariff()) == {"add_ons": "extras"}
    assert result(offers, tariff(), add_ons="extras").summary["matches"] == SIZE
    assert judging.ruling(result(offers, tariff(), add_ons="unknown", tax=0))[0] == "not tested"


def test_offers_that_never_match_the_tariff_are_not_passed_unasked(tariff):
    offers = offers_of(PRICE * np.random.default_rng(1).uniform(0.85, 0.99, SIZE))
    assert set(asked(offers, tariff())) == set(AGREED)
    assert judging.ruling(result(offers, tariff(), **AGREED))[0] == "green"
    assert judging.ruling(result(offers, tariff(), **AGREED | {"in_force_from": "later"}))[0] == "not tested"
    status, finding = judging.ruling(result(offers_of(PRICE / 2), tariff(), **AGREED))
    assert status == "amber" and "for a whole year" in finding


def test_offers_from_before_the_tariff_are_not_tested(tariff):
    offers = offers_of(PRICE * np.where(DATES < "2026-03-01", 0.95, 1))
    assert asked(offers, tariff()) == {"in_force_from": "2026-03-01"}
    status, finding = judging.ruling(result(offers, tariff(), in_force_from="2026-03-01"))
    assert status == "amber" and "590 offers were not tested: made before the tariff came in" in finding


@pytest.mark.parametrize("at_one", [False, True])
def test_an_offer_with_no_price_never_passes(tariff, at_one):
    risks = RISKS.assign(area=pd.Categorical(["Isles"] * 7 + list(RISKS["area"][7:])))
    rates = tariff().with_unlisted_at_one() if at_one else tariff()
    tables = result(offers_of(np.where(np.arange(SIZE) < 7, 50, PRICE), risks), rates)
    assert tables.summary["tested"] == SIZE - 7 and judging.ruling(tables)[0] == "amber"


def test_a_minimum_premium_and_whole_pounds_are_asked_about(tariff):
    offers = offers_of(PRICE.clip(min=230))
    assert set(asked(offers, tariff())) == {"minimum"}
    assert result(offers, tariff(), minimum=0).summary["breaches"] == (PRICE < 230).sum()
    assert result(offers, tariff(), minimum=230).summary["breaches"] == 0
    assert result(offers, tariff().model_copy(update={"pricing": PremiumRule(minimum=230)})).summary["breaches"] == 0
    assert set(asked(offers_of(PRICE, places=0), tariff())) == {"rounding"}
    assert result(offers_of(PRICE, places=0), tariff(), rounding=1).summary["breaches"] == 0


def test_the_table_is_of_the_policies_that_renewed_and_pools_small_cells(tariff):
    risks = RISKS.assign(seller=pd.Categorical(["Jo Bloggs"] * 3 + list(RISKS["channel"][3:])))
    offers = replace(offers_of(PRICE * 1.12, risks), channel="seller")
    cost = np.where(RISKS["age"] < 30, 400.0, 200.0)
    tables = result(offers, tariff(), cost, tax=0.12)
    kept = ((risks["seller"] == "Web") & risks["tenure"].between(5, 9)).to_numpy() & (RENEWED > 0)
    cell = tables.offer_cells.set_index(["channel", "tenure"]).sort_index().loc[[("Web", "5 to 9")]].iloc[0]
    expected = [kept.sum(), PRICE[kept].mean(), 0.06, cost[kept].sum() / PRICE[kept].sum()]
    assert list(cell[["policies", "average_premium", "change", "claims_ratio"]]) == pytest.approx(expected, rel=1e-4)
    assert "Bloggs" not in str(tables.offer_cells.to_dict()) + str(presenting.blocks(tables))
    assert tables.offer_cells.query("policies < 10")["average_premium"].isna().all()

    blocks = presenting.blocks(result(offers, tariff(), tax=0.12))
    assert "The expected claims ratio is not known" in str(blocks)
    assert not [b for b in blocks if isinstance(b, Table) and ("Expected claims ratio", "percent") in b.columns]
