"""A synthetic UK motor book whose true claim rates are known. No row describes a real person, vehicle or make."""

from pathlib import Path

import numpy as np
import pandas as pd

from ctcore.portfolio.periods import DAYS_A_YEAR

NEW_MAKE, LAUNCH = "Zephyr EV", pd.Timestamp("2024-07-01")
DRIFT_FROM, DRIFT = pd.Timestamp("2025-07-01"), 1.2  # policies written from this day claim 20% more often
FACTORS = ["driver_age", "ncd_years", "vehicle_age", "annual_mileage", "region", "make", "cover", "use"]

# name: (share, relativity)
_Levels = dict[str, tuple[float, float]]
_REGIONS: _Levels = {
    "London": (13, 1.35), "South East": (14, 1.0), "North West": (11, 1.2), "East of England": (10, 0.92),
    "West Midlands": (9, 1.15), "South West": (9, 0.82), "Yorkshire": (8, 1.08), "Scotland": (8, 0.85),
    "East Midlands": (7, 0.97), "Wales": (5, 0.9), "North East": (4, 1.0), "Northern Ireland": (1.5, 1.1),
    "Scottish Islands": (0.3, 0.65),
}  # fmt: skip
_MAKES: _Levels = {
    "Alder": (24, 1.0), "Birch": (19, 0.92), "Cedar": (16, 1.08), "Elm": (13, 0.85), "Hazel": (10, 1.2),
    "Larch": (8, 1.0), "Maple": (5, 1.3), "Rowan": (3, 0.8), "Spruce": (1.2, 1.15), "Willow": (0.5, 1.4),
    "Yew": (0.2, 0.7),
}  # fmt: skip
_COVERS: _Levels = {"Comprehensive": (85, 1.0), "Third party, fire and theft": (11, 0.8), "Third party only": (4, 0.75)}
_USES: _Levels = {"Social": (40, 0.92), "Commuting": (50, 1.0), "Business": (10, 1.2)}
LEVELS = {"region": _REGIONS, "make": _MAKES, "cover": _COVERS, "use": _USES}
BASE, NCD_STEP = 0.135, 0.94
# The incumbent's relativities are the means of the true ones over coarse bands, given here by where each starts.
INCUMBENT_LEVEL = 0.885
AGE_BANDS = {17: 1.9, 25: 1.33, 30: 1.06, 45: 1.01, 70: 1.2}
MILEAGE_BANDS = {0: 0.81, 5000: 1.0, 10_000: 1.25}


def motor_book(rows: int, first_year: int = 2022, last_year: int = 2024, seed: int = 0) -> pd.DataFrame:
    """Return a row for each policy. `true_rate` is the truth, and `incumbent_rate` a banded GLM's view of it."""
    random = np.random.default_rng([seed, first_year])

    def draw(levels: _Levels) -> tuple[pd.Categorical, np.ndarray]:
        share, relativity = np.array(list(levels.values())).T
        chosen = random.choice(len(levels), rows, p=share / share.sum())
        return pd.Categorical.from_codes(chosen, pd.Index(list(levels))), relativity[chosen]

    first, stop = pd.Timestamp(first_year, 1, 1), pd.Timestamp(last_year + 1, 1, 1)
    start = first + pd.to_timedelta(np.sort(random.integers((stop - first).days, size=rows)), "D")
    days = np.where(random.random(rows) < 0.65, 365, random.integers(14, 365, rows))
    age = (18 + random.beta(2, 2.8, rows) * 68).astype(int)
    ncd = np.minimum(random.binomial(np.minimum(age - 17, 14), 0.62), 9)
    vehicle_age = random.gamma(2.6, 2.8, rows).astype(int).clip(max=25)
    mileage = (random.lognormal(8.85, 0.5, rows) / 500).round().clip(1, 100) * 500
    (region, by_region), (make, by_make), (cover, by_cover), (use, by_use) = map(
        draw, (_REGIONS, _MAKES, _COVERS, _USES)
    )
    launched = (start >= LAUNCH) & (random.random(rows) < 0.03)
    make = make.add_categories([NEW_MAKE])
    make[launched], vehicle_age[launched] = NEW_MAKE, 0

    common = BASE * by_region * by_cover * by_use * NCD_STEP**ncd
    by_age = 1 + 1.4 * np.exp(-(age - 18) / 6) + 0.5 / (1 + np.exp(-(age - 76) / 3))
    young_in_fast_cars = np.where((age < 28) & (by_make >= 1.2), 1.5, 1.0)
    rate = common * by_age * young_in_fast_cars * (mileage / 7000) ** 0.35 * np.exp(-0.02 * vehicle_age)
    rate *= np.where(launched, 1.5, by_make)
    banded_age, banded_mileage = (
        np.array(list(bands.values()))[np.digitize(values, list(bands)[1:])]
        for bands, values in ((AGE_BANDS, age), (MILEAGE_BANDS, mileage))
    )
    incumbent = INCUMBENT_LEVEL * common * banded_age * banded_mileage * np.where(launched, 1.0, by_make)
    rate *= np.where(start >= DRIFT_FROM, DRIFT, 1.0)
    return pd.DataFrame(
        {
            "policy_id": first_year * 10**8 + np.arange(rows),
            "start_date": start,
            "end_date": start + pd.to_timedelta(days, "D"),
            "exposure": days / DAYS_A_YEAR,
            "claims": random.poisson(rate * days / DAYS_A_YEAR),
            **dict(zip(FACTORS, (age, ncd, vehicle_age, mileage, region, make, cover, use), strict=True)),
            "sex": pd.Categorical.from_codes(
                (random.random(rows) < 0.5 + 0.2 * np.log(mileage / 7000)).astype(int), pd.Index(["F", "M"])
            ),
            "tenure_years": random.binomial(ncd, 0.4),
            "incumbent_rate": incumbent,
            "true_rate": rate,
        }
    )


def write_samples(folder: Path) -> None:
    """Write the walk-through's extracts, with a few of the faults that real ones have."""
    for suffix, rows, years in (("", 9000, (2022, 2024)), ("_2025", 4000, (2025, 2025))):
        book, random = motor_book(rows, *years), np.random.default_rng(rows)
        book["policy_id"] = [f"P{years[0] % 100}{number:05}" for number in range(rows)]
        claims = book.loc[book.index.repeat(book["claims"]), ["policy_id", "start_date", "end_date"]]
        into_cover = (claims.pop("end_date") - claims["start_date"]).dt.days * random.random(len(claims))
        claims["loss_date"] = claims.pop("start_date") + pd.to_timedelta(into_cover.astype(int), "D")
        claims = pd.concat([claims, claims.head(2).assign(policy_id=["P0000001", "P0000002"])], ignore_index=True)
        claims.insert(0, "claim_id", [f"C{years[0] % 100}{number:05}" for number in range(len(claims))])
        claims["peril"] = random.choice(["Accident", "Theft", "Windscreen"], len(claims), p=[0.7, 0.1, 0.2])
        claims["incurred"] = (random.lognormal(7, 1.1, len(claims)) * (random.random(len(claims)) > 0.04)).round(2)
        claims["currency"] = "GBP"
        policies = book.drop(columns=["exposure", "claims", "true_rate"]).round({"incumbent_rate": 4})
        never_started = policies.tail(3).assign(
            policy_id=["P9900001", "P9900002", "P9900003"], end_date=lambda p: p["start_date"]
        )
        policies = pd.concat([policies, never_started, policies.tail(1)])
        for name, table in (("policies", policies), ("claims", claims)):
            table.to_csv(
                folder / f"synthetic_{name}{suffix}.csv", index=False, date_format="%d/%m/%Y", lineterminator="\n"
            )


if __name__ == "__main__":
    write_samples(Path("data"))
