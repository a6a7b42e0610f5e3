"""The synthetic motor book in money, with a known truth. Its postcodes start with Q, which no real one does.

Its premium is wrong in ways worth finding: it ignores postcodes, what each make costs to repair and the youngest
drivers' injuries, it overcharges the oldest, and it has risen more slowly than claims.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.portfolio import synthetic
from ctcore.portfolio.periods import DAYS_A_YEAR

FACTORS = [*synthetic.FACTORS, "postcode"]
INFLATION, RATE_RISE = 0.07, 0.04  # a year
TARGET_RATIO = 0.7
LOADING, OLDEST_LOADING = 1.13 / TARGET_RATIO, 1.2  # in the premium
DISTRICTS = 8  # in each region
_BASE_DATE = pd.Timestamp("2022-01-01")
_REPAIRS = {"Maple": 1.45, "Hazel": 1.25, "Willow": 1.5, "Elm": 0.8, "Birch": 0.9, synthetic.NEW_MAKE: 1.6}


@dataclass(frozen=True)
class SyntheticPeril:
    """How often one peril's claims come, what they cost, and how soon they are known."""

    name: str
    share: float  # of the book's true frequency, under full cover
    mean: float  # pounds, of an ordinary claim
    delay: float  # mean days to report
    covers: tuple[str, ...] = ()  # or all
    large: float = 0.0  # the chance of a large loss
    shape: float = 1.8  # of large losses' Pareto tail
    reserved: float = 1.0  # the share of its amount that is booked when it is reported
    repairs: float = 0.0  # how far its amounts follow the make and the vehicle's age
    local: float = 1.0  # how far its frequency follows the postcode

    @property
    def severity(self) -> float:
        """The mean of all its claims, large ones included."""
        return (1 - self.large) * self.mean + self.large * LARGE_FROM * self.shape / (self.shape - 1)


LARGE_FROM = 40_000  # pounds
PERILS = (
    SyntheticPeril("Own damage", 0.7, 2100, 12, ("Comprehensive",), repairs=1),
    SyntheticPeril("Third-party injury", 0.16, 7500, 100, large=0.025, reserved=0.75),
    SyntheticPeril("Third-party damage", 0.5, 2300, 30),
    SyntheticPeril("Theft", 0.08, 3500, 5, ("Comprehensive", "Third party, fire and theft"), repairs=1, local=2.5),
    SyntheticPeril("Windscreen", 0.4, 260, 5, ("Comprehensive",), repairs=0.5, local=0),
)


def cost_book(
    rows: int,
    first_year: int = 2022,
    last_year: int = 2024,
    seed: int = 0,
    perils: Sequence[SyntheticPeril] = PERILS[:3],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return policies, and their claims' movements as known at the end of `last_year`.

    `true_cost` is for a policy-year, in the money of a year after that. `true_premium` is at that day's rates.
    """
    book = synthetic.motor_book(rows, first_year, last_year, seed)
    random, as_at = np.random.default_rng([seed, first_year, 1]), pd.Timestamp(last_year + 1, 1, 1)
    district = book["region"].cat.codes.to_numpy(int) * DISTRICTS + random.integers(DISTRICTS, size=rows)
    names = [
        f"Q{chr(65 + area)}{n + 1}" for area in range(len(book["region"].cat.categories)) for n in range(DISTRICTS)
    ]
    book["postcode"] = pd.Categorical.from_codes(district, pd.Index(names))
    local = np.random.default_rng(0).normal(0, 0.14, len(names))[district]
    repairs = np.log(book["make"].map(_REPAIRS).astype(float).fillna(1).to_numpy()) - 0.03 * (book["vehicle_age"] - 7)
    young = np.where(book["driver_age"] < 25, 1.35, 1.0)

    movements, true_cost, rated = [], np.zeros(rows), np.zeros(rows)
    for peril in perils:
        covered = book["cover"].isin(peril.covers).to_numpy() if peril.covers else np.full(rows, True)
        frequency = peril.share * covered * book["true_rate"].to_numpy() * np.exp(peril.local * local)
        size = np.exp(peril.repairs * repairs.to_numpy()) * (young if peril.large else 1)
        true_cost += frequency * size * peril.severity
        rated += peril.share * covered * peril.severity
        movements.append(_movements(book, peril, frequency, size, random))

    tariff = rated * book["incumbent_rate"] * np.where(book["driver_age"] >= 70, OLDEST_LOADING, 1) * LOADING
    # Neither is in the tariff's tables: a discount for new cars, and underwriters' own adjustments.
    tariff *= np.where(book["vehicle_age"] == 0, 0.9, 1)
    tariff *= np.where(random.random(rows) < 0.03, random.lognormal(0, 0.1, rows), 1)
    book["premium"] = (tariff * (1 + RATE_RISE) ** (book["start_date"].dt.year - 2022) * book["exposure"]).round(2)
    book["true_premium"] = tariff * (1 + RATE_RISE) ** (last_year - 2022)
    book["true_cost"] = true_cost * _inflation(as_at + pd.Timedelta(days=DAYS_A_YEAR))
    claims = pd.concat(movements).sort_values(["loss_date", "claim_id", "booked_date"], ignore_index=True)
    claims = claims[claims["booked_date"] < as_at]
    claims["claim_id"] = first_year * 10**8 + pd.factorize(claims["claim_id"])[0]
    return book.drop(columns=["claims", "exposure", "true_rate", "incumbent_rate"]), claims


def _inflation(when: "pd.Series | pd.Timestamp") -> np.ndarray:
    return np.asarray((1 + INFLATION) ** ((when - _BASE_DATE) / pd.Timedelta(days=DAYS_A_YEAR)))


def _movements(
    book: pd.DataFrame, peril: SyntheticPeril, frequency: np.ndarray, size: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    place = np.repeat(np.arange(len(book)), random.poisson(frequency * book["exposure"]))
    on, count = book.iloc[place].reset_index(drop=True), len(place)
    lost = on["start_date"] + ((on["end_date"] - on["start_date"]) * random.random(count)).dt.floor("D")
    # One in twenty closes with nothing paid.
    amount = peril.mean * random.lognormal(-0.5 * 0.9**2, 0.9, count) * (random.random(count) > 0.05) / 0.95
    amount = np.where(random.random(count) < peril.large, LARGE_FROM * (1 + random.pareto(peril.shape, count)), amount)
    amount = (amount * size[place] * _inflation(lost)).round(2)

    def later(days: float) -> pd.TimedeltaIndex:
        return pd.to_timedelta(random.exponential(days, count).astype(int), "D")

    first = pd.DataFrame(
        {
            "claim_id": peril.name + pd.Series(range(count)).astype("str"),
            "policy_id": on["policy_id"],
            "peril": peril.name,
            "loss_date": lost,
            "booked_date": lost + later(peril.delay),
            "incurred": (peril.reserved * amount).round(2),
        }
    )
    rest = first.assign(booked_date=first["booked_date"] + later(120), incurred=(amount - first["incurred"]).round(2))
    return pd.concat([first, rest[rest["incurred"] > 0]])
