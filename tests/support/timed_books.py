"""Small synthetic extracts whose true loss ratio is known, each with one thing going on in time."""

import numpy as np
import pandas as pd
from helpers import built

from ctcore.indication.estimating import estimate_basis
from ctcore.indication.judgements import Judgements

END, FREQUENCY, SIZE, PREMIUM = pd.Timestamp("2025-01-01"), 0.7, 1000.0, 1000.0
TRUE_RATIO = FREQUENCY * SIZE * 1.05 / PREMIUM  # in a year's time, at 5% inflation


def book(
    rows=9000, seed=0, years=(-4, 0), until=0.0, settling=0.3, frequency=lambda t: 1 + 0 * t, size=lambda t: 1.05**t
):
    """Policies sold in `years`, and their claims' movements as known `until`. Times are years from `END`."""
    random = np.random.default_rng(seed)

    def day(times):
        return END + pd.to_timedelta(np.floor(times * 365.25), "D")

    sold = np.sort(random.uniform(*years, rows))
    policies = pd.DataFrame({"policy_id": [f"P{seed}-{n}" for n in range(rows)], "start_date": day(sold)})
    policies["end_date"] = policies["start_date"] + pd.Timedelta(days=365)
    policies["area"], policies["premium"] = random.choice(list("abc"), rows), PREMIUM * random.uniform(0.97, 1.03, rows)
    row = np.repeat(np.arange(rows), random.poisson(2 * FREQUENCY, rows))
    lost = sold[row] + random.uniform(0, 0.995, len(row))
    happened = random.random(len(row)) < frequency(lost) / 2
    row, lost = row[happened], lost[happened]
    amount, told = random.gamma(3, SIZE / 3, len(row)) * size(lost), lost + random.exponential(0.08, len(row))
    opened = pd.DataFrame({"claim_id": np.arange(len(row)), "policy_id": policies["policy_id"].to_numpy()[row]})
    opened = opened.assign(loss_date=day(lost), booked_date=day(told), movement=0.6 * amount)
    closed = opened.assign(booked_date=day(told + random.exponential(settling, len(row))), movement=0.4 * amount)
    claims = pd.concat([opened, closed]).sort_values(["claim_id", "booked_date"], ignore_index=True)
    return policies, claims[claims["booked_date"] < day(np.array([until]))[0]]


def undated(claims):
    return claims.groupby(["claim_id", "policy_id", "loss_date"], as_index=False)["movement"].sum()


def saved(folder, policies, claims):
    policies.to_parquet(folder / "policies.parquet", index=False)
    claims.to_parquet(folder / "claims.parquet", index=False)
    return folder / "policies.parquet", folder / "claims.parquet"


def imported(folder, policies, claims, **mapping):
    mapping = {
        "valuation_date": "2024-12-31",
        "premium_is": "written",
        "claim_rows": "movements",
        "confirm": ["frequency"],
    } | mapping
    return built(*saved(folder, policies, claims), **mapping)


def settled(portfolio, with_back_test=False, **judgements):
    mapping = portfolio.summary.mapping
    factors, given = (mapping.categorical, mapping.continuous), Judgements(**judgements)
    return estimate_basis(
        portfolio.frame, portfolio.claims, portfolio.summary.money, factors, given, with_back_test=with_back_test
    )
