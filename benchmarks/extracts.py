"""Benchmark a rate indication on synthetic policy and claims extracts whose true rate change is known.

The truth: the rows written in the twelve months to the valuation date are renewed, with the rating factors and the
length of cover they show, evenly over the next year. The change is their expected ultimate cost / 0.70, over their
premium at the rates in force on the valuation date, less one. Trends and lasting shifts continue, past disruptions
do not recur, and weather recurs at its expected frequency. Premiums are net of tax.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr

TARGET_LOSS_RATIO = 0.70
YEAR = 365.25


@dataclass(frozen=True)
class Category:
    name: str
    levels: dict  # level: (share, claim frequency relativity, price relativity)
    drift: float = 0.0  # yearly tilt of new business towards the later levels


@dataclass(frozen=True)
class Number:
    name: str
    spread: tuple  # median, log standard deviation, lowest, highest, rounding unit
    powers: tuple  # elasticities of frequency, severity and price
    ages: bool = False
    indexation: float = 0.0


@dataclass(frozen=True)
class Peril:
    name: str
    frequency: float  # per policy year at the valuation date, before excess and nil claims
    size: tuple  # lognormal median and log standard deviation at the valuation date
    trends: tuple  # frequency, severity
    delays: tuple  # mean days to report, and from report to settlement
    tail: tuple = (0.0, 1.0, 2.0)  # share of claims that are Pareto instead, their threshold and alpha
    cover: tuple = (0.0, 1e7)  # excess and limit, both fixed in money
    season: tuple = (0.0, 0)  # amplitude, peak day of the year
    events: float = 0.0  # weather events a year; if set, every claim belongs to one
    shifts: tuple = ()  # (from, until or None if lasting, frequency multiple, severity multiple)
    reserve: tuple = (1.0, 0.4, 1.0)  # first estimate over final cost, its noise, mean number of reviews
    standard: float = 0.0  # flat opening reserve, if used
    nil: float = 0.0
    recovery: float = 0.0  # chance of getting 40% to 100% back after settlement
    reopen: float = 0.0  # chance of reopening for a further 10% to 90%


@dataclass(frozen=True)
class Book:
    description: str
    valuation: str
    years: int
    rows: int
    change: float  # centre of the true change; each seed lands within eight points of it
    factors: tuple
    perils: tuple
    rates: tuple  # (effective date, change), with (factor, level) appended if it is for one segment
    term: int = 12  # months
    retention: float = 0.8
    growth: float = 0.0
    cancel: float = 0.0
    heaps: tuple = ()  # (month, share of customers who start on its first day)
    sales_season: tuple = (0.0, 0)
    discretion: float = 0.05  # spread of price around the tariff
    same_id: bool = True
    layout: str = "movements"  # or "quarterly" or "snapshot"


BOOKS = {
    "private_motor": Book(
        "Four perils with recoveries and slow injury claims, a 2020-21 lockdown dip, and sharp rate rises after it",
        "2025-12-31",
        6,
        60_000,
        0.06,
        cancel=0.08,
        retention=0.75,
        growth=0.03,
        factors=(
            Number("driver_age", (44, 0.3, 18, 85, 1), (-0.6, 0, -0.7), ages=True),
            Category("area", {"rural": (0.3, 0.8, 0.85), "town": (0.45, 1, 1), "city": (0.25, 1.4, 1.3)}),
            Number("vehicle_value", (12_000, 0.5, 1_000, 80_000, 100), (0, 0.2, 0.25)),
        ),
        perils=(
            Peril(
                "own_damage",
                0.06,
                (2_100, 0.85),
                (-0.01, 0.07),
                (4, 50),
                cover=(250, 8e4),
                season=(0.12, 350),
                shifts=(("2020-03-23", "2021-04-12", 0.68, 1),),
                nil=0.06,
                recovery=0.25,
            ),
            Peril(
                "third_party_damage",
                0.04,
                (2_400, 0.8),
                (-0.01, 0.08),
                (18, 140),
                season=(0.1, 340),
                shifts=(("2020-03-23", "2021-04-12", 0.65, 1),),
                standard=2_500,
                nil=0.12,
            ),
            Peril(
                "injury",
                0.009,
                (7_000, 1.0),
                (-0.03, 0.05),
                (70, 520),
                (0.03, 50_000, 1.9),
                (0, 2e6),
                shifts=(("2020-03-23", "2021-04-12", 0.65, 1),),
                reserve=(0.75, 0.6, 3),
                nil=0.15,
            ),
            Peril("glass", 0.045, (380, 0.45), (0, 0.06), (6, 10), season=(0.2, 45), reserve=(1, 0.1, 0)),
        ),
        rates=(
            ("2021-02-01", -0.04),
            ("2022-09-01", 0.07),
            ("2023-04-01", 0.12),
            ("2024-01-01", 0.08),
            ("2025-05-01", 0.05, "area", "city"),
        ),
    ),
    "household": Book(
        "Clustered storms, winter water claims and Pareto fires on sums insured that are indexed at each renewal",
        "2025-09-30",
        7,
        56_000,
        0.12,
        retention=0.86,
        cancel=0.03,
        factors=(
            Number("sum_insured", (260_000, 0.4, 80_000, 1_200_000, 1_000), (0.1, 0.5, 0.7), indexation=0.04),
            Category("home", {"flat": (0.2, 0.85, 0.8), "terrace": (0.45, 1, 1), "detached": (0.35, 1.2, 1.2)}),
            Category("region", {"south": (0.4, 0.95, 1), "midlands": (0.35, 1, 1), "north": (0.25, 1.15, 1.05)}),
        ),
        perils=(
            Peril(
                "water",
                0.028,
                (2_600, 1.0),
                (0.01, 0.05),
                (7, 120),
                cover=(350, 5e5),
                season=(0.35, 15),
                reserve=(0.85, 0.5, 2),
                nil=0.1,
            ),
            Peril("storm", 0.016, (1_700, 0.9), (0, 0.03), (12, 90), season=(0.8, 10), events=2.5, nil=0.15),
            Peril("theft", 0.012, (1_800, 0.9), (-0.05, 0.02), (3, 45), season=(0.2, 325), nil=0.08),
            Peril(
                "fire",
                0.003,
                (4_500, 1.1),
                (-0.01, 0.03),
                (3, 260),
                (0.12, 35_000, 1.7),
                (0, 5e5),
                reserve=(1.1, 0.5, 3),
            ),
        ),
        rates=(("2020-01-01", 0.02), ("2022-04-01", 0.03), ("2023-07-01", 0.07), ("2025-02-01", 0.04)),
    ),
    "pet": Book(
        "Fast-growing, ageing book with frequent claims, vet inflation against a fixed excess and limit; snapshot",
        "2026-03-31",
        3,
        30_000,
        0.18,
        retention=0.85,
        growth=0.35,
        cancel=0.07,
        layout="snapshot",
        factors=(
            Category(
                "species", {"cat": (0.4, 0.65, 0.6), "crossbreed": (0.3, 1, 1), "pedigree": (0.3, 1.4, 1.3)}, drift=0.12
            ),
            Number("pet_age", (3, 0.7, 1, 12, 1), (0.35, 0.1, 0.35), ages=True),
        ),
        perils=(
            Peril(
                "vet_fees",
                0.37,
                (480, 1.05),
                (0.02, 0.09),
                (28, 15),
                cover=(100, 7_000),
                season=(0.08, 200),
                reserve=(1, 0.1, 0),
                nil=0.05,
            ),
        ),
        rates=(("2024-03-01", 0.06), ("2025-01-01", 0.08), ("2025-10-01", 0.05)),
    ),
    "employers_liability": Book(
        "Renewals heaped on 1 January and 1 April, late reports, many nils, and high reserves released at quarter ends",
        "2025-06-30",
        7,
        28_000,
        -0.06,
        retention=0.87,
        heaps=((1, 0.35), (4, 0.25)),
        discretion=0.15,
        layout="quarterly",
        factors=(
            Category(
                "trade",
                {
                    "office": (0.3, 0.35, 0.45),
                    "retail": (0.3, 0.8, 0.8),
                    "factory": (0.25, 1.4, 1.4),
                    "building": (0.15, 2.1, 1.9),
                },
            ),
            Number("payroll", (400_000, 0.9, 30_000, 9_000_000, 1_000), (0.9, 0, 0.85), indexation=0.03),
        ),
        perils=(
            Peril(
                "injury",
                0.11,
                (9_000, 1.15),
                (-0.03, 0.055),
                (150, 560),
                (0.02, 90_000, 2.1),
                (0, 5e6),
                reserve=(1.35, 0.55, 3),
                nil=0.28,
            ),
        ),
        rates=(("2020-01-01", 0.05), ("2021-01-01", 0.08), ("2022-04-01", 0.05), ("2025-01-01", -0.03)),
    ),
    "six_month_auto": Book(
        "Six-month terms with a new id each, heavy cancellation, many rate filings and a lasting step in injury cost",
        "2026-05-31",
        4,
        58_000,
        0.09,
        term=6,
        retention=0.8,
        cancel=0.2,
        growth=0.1,
        same_id=False,
        factors=(
            Category(
                "tier",
                {"preferred": (0.35, 0.7, 0.75), "standard": (0.45, 1, 1), "risky": (0.2, 1.6, 1.45)},
                drift=0.15,
            ),
            Category("territory", {"T1": (0.3, 0.85, 0.9), "T2": (0.4, 1, 1), "T3": (0.3, 1.25, 1.2)}),
            Number("driver_age", (36, 0.33, 17, 80, 1), (-0.5, 0, -0.55), ages=True),
            Number("annual_miles", (11_000, 0.35, 2_000, 35_000, 500), (0.4, 0, 0.25)),
        ),
        perils=(
            Peril(
                "collision", 0.11, (3_600, 0.8), (0, 0.04), (3, 35), cover=(500, 6e4), season=(0.1, 10), recovery=0.3
            ),
            Peril("property_damage", 0.08, (3_300, 0.75), (0, 0.05), (10, 70), cover=(0, 25_000), nil=0.08),
            Peril(
                "bodily_injury",
                0.028,
                (9_500, 0.95),
                (0.01, 0.06),
                (35, 300),
                cover=(0, 50_000),
                shifts=(("2024-07-01", None, 1, 1.3),),
                standard=8_000,
                reserve=(0.85, 0.4, 2),
                nil=0.15,
            ),
        ),
        rates=(
            ("2022-11-01", 0.06),
            ("2023-05-15", 0.08),
            ("2023-12-01", 0.05),
            ("2024-08-01", 0.1, "tier", "risky"),
            ("2025-03-01", 0.06),
            ("2026-02-01", 0.04),
        ),
    ),
    "commercial_property": Book(
        "Small shrinking book with rare Pareto fires, wide underwriter discretion and a hard market that turns soft",
        "2025-12-31",
        5,
        16_000,
        0.0,
        growth=-0.07,
        heaps=((1, 0.3), (7, 0.15)),
        discretion=0.22,
        factors=(
            Number("sum_insured", (900_000, 0.9, 80_000, 15_000_000, 10_000), (0.25, 0.4, 0.7)),
            Category("occupancy", {"office": (0.35, 0.7, 0.7), "shop": (0.4, 1, 1), "works": (0.25, 1.5, 1.6)}),
            Category("construction", {"masonry": (0.6, 1, 1), "steel": (0.3, 0.9, 0.9), "wood": (0.1, 1.4, 1.3)}),
            Category("sprinklers", {"no": (0.75, 1, 1), "yes": (0.25, 0.85, 0.8)}),
            Number("building_age", (35, 0.6, 1, 150, 1), (0.15, 0, 0.1), ages=True),
        ),
        perils=(
            Peril(
                "fire",
                0.008,
                (14_000, 1.2),
                (0, 0.05),
                (4, 300),
                (0.15, 80_000, 1.5),
                (1_000, 2.5e6),
                reserve=(1.2, 0.6, 4),
                recovery=0.05,
            ),
            Peril(
                "other_damage",
                0.042,
                (5_500, 1.1),
                (0.01, 0.05),
                (14, 130),
                cover=(1_000, 1e6),
                season=(0.25, 20),
                reserve=(1.1, 0.5, 1.5),
                nil=0.12,
            ),
        ),
        rates=(("2022-01-01", 0.1), ("2023-01-01", 0.09), ("2024-07-01", -0.03), ("2025-07-01", -0.06)),
    ),
    "motorcycle": Book(
        "Two years of a small book sold in spring and crashed in summer, valued in mid-August; snapshot",
        "2025-08-15",
        2,
        9_000,
        -0.04,
        retention=0.68,
        growth=0.08,
        cancel=0.1,
        sales_season=(0.6, 115),
        same_id=False,
        layout="snapshot",
        factors=(
            Number("engine_cc", (600, 0.6, 50, 1_800, 25), (0.15, 0.35, 0.55)),
            Number("rider_age", (42, 0.3, 17, 78, 1), (-0.7, 0, -0.8), ages=True),
            Category("kept", {"garage": (0.6, 0.85, 0.85), "drive": (0.25, 1.1, 1.1), "road": (0.15, 1.5, 1.4)}),
        ),
        perils=(
            Peril("accident", 0.095, (2_000, 0.8), (0, 0.05), (9, 70), cover=(200, 3e4), season=(0.6, 195)),
            Peril("theft", 0.025, (4_200, 0.55), (0.03, 0.03), (2, 40), season=(0.3, 220), reserve=(1, 0.15, 1)),
        ),
        rates=(("2024-04-01", 0.05), ("2025-03-01", 0.07)),
    ),
    "workers_compensation": Book(
        "Low reserves that step up, reopened claims, falling frequency, a lasting benefit reform and yearly rate cuts",
        "2026-02-28",
        6,
        22_000,
        0.03,
        retention=0.88,
        growth=0.05,
        cancel=0.04,
        heaps=((1, 0.15), (7, 0.4)),
        discretion=0.12,
        factors=(
            Category("class", {"clerical": (0.3, 0.3, 0.35), "service": (0.45, 1, 1), "trades": (0.25, 1.9, 2)}),
            Number("employees", (9, 0.85, 1, 150, 1), (0.95, 0, 0.9)),
            Category("state", {"A": (0.5, 1, 1), "B": (0.3, 1.15, 1.05), "C": (0.2, 0.85, 0.95)}),
        ),
        perils=(
            Peril(
                "medical_only",
                0.2,
                (750, 1.0),
                (-0.035, 0.045),
                (10, 70),
                season=(0.12, 205),
                standard=1_000,
                nil=0.1,
                reopen=0.03,
            ),
            Peril(
                "lost_time",
                0.075,
                (15_000, 1.15),
                (-0.025, 0.04),
                (22, 480),
                cover=(0, 1e6),
                season=(0.06, 205),
                shifts=(("2023-07-01", None, 1, 1.15),),
                reserve=(0.55, 0.5, 4),
                nil=0.04,
                reopen=0.12,
            ),
        ),
        rates=(
            ("2021-07-01", -0.03),
            ("2022-07-01", -0.04),
            ("2023-07-01", 0.08),
            ("2024-07-01", -0.02),
            ("2025-07-01", -0.03),
        ),
    ),
}
KINDS = {name: book.description for name, book in BOOKS.items()}


def _day(date) -> int:
    return int(np.datetime64(date, "D").astype(int))


def _dates(days) -> np.ndarray:
    return np.asarray(days).astype("int64").astype("datetime64[D]")


def _add_months(days, months) -> np.ndarray:
    month = _dates(days).astype("datetime64[M]")
    offset = _dates(days) - month.astype("datetime64[D]")
    last = (month + months + 1).astype("datetime64[D]") - 1
    return np.minimum((month + months).astype("datetime64[D]") + offset, last).astype(int)


def _wave(season, days):
    return 1 + season[0] * np.cos(2 * np.pi * (days - season[1]) / YEAR)


def _policies(book: Book, rng) -> pd.DataFrame:
    """One row a term, with its hidden risk and its price, then and now, up to a constant."""
    now, n = _day(book.valuation), book.rows
    first = int(_add_months(now + 1, -12 * book.years))
    days = np.arange(first, now + 1)
    # The first term brings in the whole existing book; later arrivals replace leavers and supply the growth.
    top_up = 1 - book.retention * (1 - book.cancel) / (1 + book.growth) ** (book.term / 12)
    weight = (1 + book.growth) ** ((days - first) / YEAR) * np.where(days < _add_months(first, book.term), 1, top_up)
    mix = _wave(book.sales_season, days) * (1 - sum(share for _, share in book.heaps))
    calendar = pd.DatetimeIndex(_dates(days))
    for month, share in book.heaps:
        mix = mix + share * YEAR * ((calendar.month == month) & (calendar.day == 1))
    joined = rng.choice(days, n, p=weight * mix / (weight * mix).sum())
    stay = book.retention * (1 - book.cancel)
    terms = rng.geometric(1 - stay, n)
    who = np.repeat(np.arange(n), terms)
    renewal = np.arange(len(who)) - np.repeat(terms.cumsum() - terms, terms)
    keep = np.flatnonzero(_add_months(joined[who], renewal * book.term) <= now)[:n]
    who, renewal = who[keep], renewal[keep]
    start, expiry = (_add_months(joined[who], (renewal + k) * book.term) for k in (0, 1))
    # Only a customer's last term can be cancelled, and a cancellation shows only once it has happened.
    left = start + rng.integers(14, expiry - start)
    cancelled = (renewal == terms[who] - 1) & (rng.random(n) < book.cancel / (1 - stay)) & (left <= now)
    ids = who if book.same_id else start.argsort().argsort()
    rows = pd.DataFrame({"policy_id": [f"P{i:06d}" for i in ids], "start": start})
    rows["end"] = np.where(cancelled, left, expiry)
    frequency, severity = rng.gamma(5, 0.2, n)[who], np.ones(n)  # risk that no rating factor shows
    price = rng.lognormal(0, book.discretion, n)[who] * (rows["end"].to_numpy() - start) / (expiry - start)
    for factor in book.factors:
        if isinstance(factor, Category):
            share, risk, tariff = np.array(list(factor.levels.values())).T
            tilt = factor.drift * np.outer((joined - first) / YEAR, np.arange(len(share)))
            level = (np.log(share) + tilt + rng.gumbel(size=tilt.shape)).argmax(axis=1)[who]
            rows[factor.name] = np.array(list(factor.levels))[level]
            frequency, price = frequency * risk[level], price * tariff[level]
        else:
            median, sigma, low, high, unit = factor.spread
            value = rng.lognormal(np.log(median), sigma, n).clip(low, high)[who]
            value = value * (1 + factor.indexation) ** ((start - now) / YEAR) + factor.ages * renewal * book.term / 12
            rows[factor.name] = value = (value / unit).round().astype(int) * unit
            on_frequency, on_severity, on_price = ((value / median) ** power for power in factor.powers)
            frequency, severity, price = frequency * on_frequency, severity * on_severity, price * on_price
    charged = today = price
    for date, change, *segment in book.rates:
        applies = (rows[segment[0]] == segment[1]).to_numpy() if segment else True
        charged, today = charged * (1 + change * applies * (start >= _day(date))), today * (1 + change * applies)
    rows = rows.assign(frequency=frequency / frequency.mean(), severity=severity, charged=charged, today=today)
    return rows.sort_values(["start", "policy_id"], ignore_index=True)


def _levels(peril: Peril, days, now: int):
    """Expected daily claim frequency and the severity index, by date of loss."""
    frequency, severity = ((1 + trend) ** ((days - now) / YEAR) for trend in peril.trends)
    for since, until, on_frequency, on_severity in peril.shifts:
        inside = (days >= _day(since)) & (days < (_day(until) if until else np.inf))
        frequency, severity = frequency * on_frequency**inside, severity * on_severity**inside
    return peril.frequency / YEAR * frequency * _wave(peril.season, days), severity


def _losses(peril: Peril, rows: pd.DataFrame, now: int, rng) -> pd.DataFrame:
    """Every claim over the rows' whole cover, known yet or not, with the parts of its ultimate cost."""
    first = rows["start"].min()
    days = np.arange(first, rows["end"].max())
    daily, index = _levels(peril, days, now)
    # Both kinds of clustering average one, so they leave the expected cost alone.
    if peril.events:
        chance = peril.events / YEAR * _wave(peril.season, days)
        events = (rng.random(len(days)) < chance) / chance * rng.lognormal(-0.32, 0.8, len(days))
        daily = np.convolve(daily * events, [0.25, 0.55, 0.2], "same")
    else:
        daily = daily * rng.gamma(400, 1 / 400, len(days) // 30 + 1)[(days - first) // 30]
    hazard = np.r_[0, daily.cumsum()]
    low, high = hazard[rows["start"] - first], hazard[rows["end"] - first]
    row = np.repeat(np.arange(len(rows)), rng.poisson(rows["frequency"] * (high - low)))
    day = np.searchsorted(hazard, rng.uniform(low[row], high[row]), "right") - 1
    n, (share, threshold, alpha), (excess, limit) = len(row), peril.tail, peril.cover
    body = rng.lognormal(np.log(peril.size[0]), peril.size[1], n)
    size = np.where(rng.random(n) < share, threshold * (1 + rng.pareto(alpha, n)), body)
    claimed = (size * index[day] * rows["severity"].to_numpy()[row] - excess).clip(0, limit)
    settled = claimed * (rng.random(n) >= peril.nil)
    reopened = settled * (rng.random(n) < peril.reopen) * rng.uniform(0.1, 0.9, n)
    recovered = settled * (rng.random(n) < peril.recovery) * rng.uniform(0.4, 1, n)
    claims = {
        "row": row,
        "loss": first + day,
        "claimed": claimed,
        "settled": settled,
        "reopened": reopened,
        "recovered": recovered,
    }
    return pd.DataFrame(claims)[claimed > 0]


def _movements(peril: Peril, claims: pd.DataFrame, rng) -> pd.DataFrame:
    """Each claim's changes in incurred, from report through reviews and settlement to any reopening or recovery."""
    n, (bias, noise, reviews), slots = len(claims), peril.reserve, 8
    claimed, settled = claims["claimed"].to_numpy()[:, None], claims["settled"].to_numpy()[:, None]
    report = claims["loss"].to_numpy()[:, None] + peril.delays[0] * rng.lognormal(-0.5, 1, (n, 1))
    duration = peril.delays[1] * rng.gamma(3, 1 / 3, (n, 1)) * (claimed / peril.size[0]).clip(0.1, 10) ** 0.2
    # Unused review slots fall on the report date, where they repeat the opening estimate and so move nothing.
    progress = np.sort(rng.random((n, slots)) * (rng.random((n, slots)) < reviews / slots), axis=1)
    progress = np.c_[np.zeros(n), progress]
    error = np.where(progress > 0, rng.normal(size=progress.shape), rng.normal(size=(n, 1)))
    sigma = noise * (1 - progress)
    estimate = (claimed * bias ** (1 - progress) * np.exp(sigma * error - sigma**2 / 2)).round(-1)
    estimate = np.where((progress == 0) & (peril.standard > 0), peril.standard, estimate.clip(10, peril.cover[1]))
    amounts = np.c_[np.diff(np.c_[estimate, settled.round(2)], prepend=0), claims["reopened"], -claims["recovered"]]
    closed = report + duration
    when = np.c_[report + duration * progress, closed, closed + rng.gamma(2, (120, 55), (n, 2))]
    moves = claims.iloc[np.repeat(np.arange(n), when.shape[1])][["row", "loss"]].rename_axis("claim").reset_index()
    moves = moves.assign(peril=peril.name, day=when.ravel().round().astype(int), amount=amounts.ravel().round(2))
    return moves[moves["amount"] != 0]


def _limited_mean(peril: Peril, cap):
    (median, sigma), (share, threshold, alpha) = peril.size, peril.tail
    z = np.log(np.maximum(cap, 1e-9) / median) / sigma
    body = median * np.exp(sigma**2 / 2) * ndtr(z - sigma) + cap * ndtr(-z)
    above = threshold * (1 - (np.maximum(cap, threshold) / threshold) ** (1 - alpha)) / (alpha - 1)
    return (1 - share) * body + share * (np.minimum(cap, threshold) + above)


def _expected_cost(book: Book, latest: pd.DataFrame) -> float:
    now, total = _day(book.valuation), 0.0
    ahead = np.arange(2.5, 735, 5)  # five-day steps are ample for these smooth curves
    term = (latest["end"] - latest["start"]).to_numpy()[:, None]
    on_risk = (np.minimum(ahead, 365) - np.maximum(ahead - term, 0)).clip(0)
    exposure = on_risk / on_risk.sum(axis=1, keepdims=True) * term * latest["frequency"].to_numpy()[:, None]
    grid = np.geomspace(0.05, 20, 1_000)
    for peril in book.perils:
        (excess, limit), (daily, index) = peril.cover, _levels(peril, now + ahead, now)
        payout = grid * (_limited_mean(peril, (excess + limit) / grid) - _limited_mean(peril, excess / grid))
        cost = exposure * daily * np.interp(np.outer(latest["severity"], index), grid, payout)
        total += cost.sum() * (1 - peril.nil) * (1 + 0.5 * peril.reopen - 0.7 * peril.recovery)
    return float(total)


def _claims_file(book: Book, rows: pd.DataFrame, rng) -> pd.DataFrame:
    now = _day(book.valuation)
    moves = pd.concat([_movements(peril, _losses(peril, rows, now, rng), rng) for peril in book.perils])
    if book.layout == "quarterly":
        months = _dates(moves["day"]).astype("datetime64[M]").astype(int)
        moves["day"] = (months // 3 * 3 + 3).astype("datetime64[M]").astype("datetime64[D]").astype(int) - 1
    moves = moves[moves["day"] <= now].sort_values("day", kind="stable")
    moves["number"] = moves.groupby(["peril", "claim"], sort=False).ngroup()  # numbered in order of report
    snapshot = book.layout == "snapshot"
    moves = moves.groupby(["number"] if snapshot else ["number", "day"], as_index=False).agg(
        row=("row", "first"), loss=("loss", "first"), peril=("peril", "first"), on=("day", "min"), net=("amount", "sum")
    )
    date, amount = ("report_date", "incurred") if snapshot else ("transaction_date", "incurred_movement")
    claims = pd.DataFrame(
        {
            "claim_id": [f"C{i:06d}" for i in moves["number"]],
            "policy_id": rows["policy_id"].to_numpy()[moves["row"]],
            "loss_date": _dates(moves["loss"]),
            "peril": moves["peril"],
            date: _dates(moves["on"]),
            amount: moves["net"].round(2) + 0.0,
        }
    )
    return claims if len(book.perils) > 1 else claims.drop(columns="peril")


def write(kind: str, folder: str | Path, seed: int) -> dict:
    """Write policies.csv and claims.csv; return the true change, the valuation date and premium at today's rates."""
    book, folder = BOOKS[kind], Path(folder)
    rng = np.random.default_rng([seed, *kind.encode()])
    rows = _policies(book, rng)
    latest = rows[rows["start"] >= _add_months(_day(book.valuation) + 1, -12)]
    # The price level is set from expected cost, never from the claims drawn, so the claims' luck is not in the truth.
    change = book.change + rng.uniform(-0.08, 0.08)
    premium = _expected_cost(book, latest) / TARGET_LOSS_RATIO / (1 + change)
    policies = rows[["policy_id"]].assign(start_date=_dates(rows["start"]), end_date=_dates(rows["end"]))
    policies = policies.join(rows[[factor.name for factor in book.factors]])
    policies["premium"] = (rows["charged"] * premium / latest["today"].sum()).round(2)
    folder.mkdir(parents=True, exist_ok=True)
    policies.to_csv(folder / "policies.csv", index=False)
    _claims_file(book, rows, rng).to_csv(folder / "claims.csv", index=False)
    return {"change": change, "valuation": book.valuation, "premium": premium}
