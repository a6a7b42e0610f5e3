"""Planted differences between a tariff and the premium charged are found and named. The book is synthetic."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from ctcore.outside.reconciling import reconcile
from ctcore.portfolio.adopted import AdoptedRates
from ctcore.review.topics.data.live_tariff import ruling

ROWS = 8000
random = np.random.default_rng(5)
BOOK = pd.DataFrame(
    {
        "channel": pd.Categorical(random.choice(["Web", "Phone", "Broker"], ROWS, p=[0.6, 0.25, 0.15])),
        "tenure": random.integers(0, 10, ROWS),
        "postcode": pd.Categorical(random.integers(0, 150, ROWS).astype(str)),
        "value": random.lognormal(9, 1, ROWS),
    }
)
BEGAN = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 730, ROWS), "D"))
TARIFF = random.lognormal(6, 0.5, ROWS)
NOISE = random.lognormal(0, 1, ROWS)


def judged(charged, **said):
    compared = reconcile(np.round(np.asarray(charged), 2), TARIFF, np.ones(ROWS), BEGAN, BOOK, "£")
    compared = compared.model_copy(update=said)
    rates = AdoptedRates(adopted="", name="Live", gives="premium", may_have_seen_holdout=False, reconciliation=compared)
    return compared, *ruling(rates, "GBP")


def test_a_book_on_its_tariff_has_nothing_to_name():
    compared, colour, _ = judged(TARIFF)
    assert (colour, compared.since, compared.matched, compared.departures) == ("green", None, 1, [])


def test_discounts_a_minimum_and_an_older_tariff_are_each_named():
    charged = TARIFF * np.where(BOOK["channel"] == "Web", 0.9, 1) * np.where(BOOK["tenure"] >= 6, 1.08, 1)
    charged = np.maximum(charged * np.where(BEGAN < "2024-03-15", 0.95, 1), 200)
    compared, colour, finding = judged(charged)
    assert abs((compared.since - date(2024, 3, 15)).days) <= 3
    named = {each.what: each.change for each in compared.departures}
    assert named.pop("A minimum premium of £200") > 0
    assert named == pytest.approx({"channel: Web": -0.1, "tenure: 6 to 9": 0.08}, abs=0.002)
    later = (pd.Timestamp(compared.since) <= BEGAN).to_numpy()
    assert compared.collected == pytest.approx(charged[later].sum() / TARIFF[later].sum())
    assert sum(each.money for each in compared.departures) == pytest.approx(compared.charged - compared.rerated, 0.02)
    assert colour == "green" and "channel: Web (-10.0%)" in finding


def test_noise_is_not_blamed_on_a_column():
    compared, colour, _ = judged(TARIFF * NOISE**0.05)
    assert (colour, compared.is_on_tariff, compared.departures, compared.since) == ("amber", True, [], None)
    assert compared.typical_gap == pytest.approx(0.037, abs=0.005)


def test_another_tariff_is_red():
    assert judged(TARIFF * NOISE**0.3)[1] == "red"


def test_a_tariff_that_nobody_pays_yet_needs_a_persons_word():
    compared, colour, _ = judged(TARIFF / 1.07)
    assert not compared.is_on_tariff and colour == "amber" and compared.collected == pytest.approx(1 / 1.07, 1e-4)
    assert [each.what for each in compared.departures] == ["All policies"]
    assert judged(TARIFF / 1.07, is_newer=True)[0].collected == 1
