"""A synthetic model of two perils with awkward levels, and a committee's changes to it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from ctcore import BurningCost
from ctcore.models.manual.factors import Factor
from ctcore.portfolio.columns import CURRENT, INCUMBENT
from ctcore.predictors import cost
from ctcore.predictors.predictor import TARIFF
from ctcore.tariff.premium import PremiumRule
from ctcore.tariff.tables import Tariff

TRADE = '=trade "x"\''
TRADES = ["=1+1", "*", "a?", "ab", "a*", "~a", "007", "7", "TRUE", "O'Neill", "a\\", "Łódź", "<r>&</r>", ">5", "#N/A"]
PRICING = PremiumRule(scale=1.4, fixed_expense=25, minimum=320, floor=-0.1, cap=0.15)
CHANGES = Tariff(
    [
        Factor(name="age", kind="continuous", cuts=[21, float(np.nextafter(25, 99))], points=[0, 0, 0]),
        Factor(name=TRADE, kind="categorical", levels=["*", "Never learned"]),
    ],
    np.log(1.03),
    np.log([1, 0.9, 1, 1, 1, 1.2, 1.5, 1, 1]),
    [],
    None,
)


def policies(count, seed=0):
    """Age, cover and trade go together, and a postcode lies in one region."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, count).astype(float)
    codes = [f"{area}{d} {s}A{unit}" for area in ("E", "EC", "N") for d in (1, 2, 11) for s in (1, 2) for unit in "AB"]
    postcode = pd.Series(random.choice(codes, count))
    cover = np.where(random.random(count) < np.where(age < 25, 0.85, 0.1), "Third party", "Full")
    return pd.DataFrame(
        {
            "age": age,
            "cover": cover,
            TRADE: np.where((cover == "Full") | (random.random(count) < 0.2), random.choice(TRADES, count), "ab"),
            "postcode": postcode,
            "region": postcode.str.extract("([A-Z]+)")[0],
            "size": pd.Series(random.lognormal(0, 1, count).round(2)).mask(random.random(count) < 0.05),
            INCUMBENT: random.uniform(100, 600, count).round(2),
        }
    )


@cache
def model(interactions, prior=False):
    rows, random = policies(6000).assign(exposure=1.0), np.random.default_rng(1)
    trade = rows[TRADE].map(dict(zip(TRADES, np.linspace(-0.6, 0.6, len(TRADES)), strict=True)))
    log = trade + rows["postcode"].str.count("1") / 4 + np.log(rows["size"]).fillna(1) / 5 - rows["age"] / 60
    log += np.sign(rows["age"] - 45) * (rows["region"] == "N")
    rows["n_injury"] = random.poisson(0.15 * np.exp(log))
    rows["n_damage"] = random.poisson(0.3 * np.exp(log / 2 - trade) * (rows["cover"] == "Full"))
    rows["injury"] = random.gamma(4 * rows["n_injury"], 300 * np.exp(rows["age"] / 80))
    rows["damage"] = random.gamma(4 * rows["n_damage"], 150 * rows["size"].fillna(1) ** 0.4)
    fitted = BurningCost(interactions=interactions, n_runs=2).fit(
        rows,
        {"Injury": "n_injury", "=Damage": "n_damage"},
        {"Injury": "injury", "=Damage": "damage"},
        "exposure",
        ["cover", TRADE, "postcode", "region"],
        ["age", "size"],
        INCUMBENT if prior else None,
        not_covered={"=Damage": ("cover", ["Third party"])},
    )
    return cost.CostPredictor(fitted.model_)


def proposed(predictor):
    return replace(predictor.rating(), output="premium", overall=CHANGES, pricing=PRICING)


def proposed_rates(predictor, quotes):
    quotes = quotes.rename(columns={TARIFF: INCUMBENT})
    held = np.where(quotes["age"].between(21, 25), 0.9, 1)
    return 1.03 * held * quotes[TRADE].map({"*": 1.2, "Never learned": 1.5}).fillna(1) * predictor.predict(quotes)


def proposed_prices(predictor, quotes):
    return PRICING.price(proposed_rates(predictor, quotes).to_numpy(), quotes[CURRENT].to_numpy())
