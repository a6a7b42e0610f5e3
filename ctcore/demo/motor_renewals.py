"""The synthetic motor book's renewal offers for 2024, with a known sensitivity to price and known breaches.

Each year a price test gives every renewal one of a few discounts at random. Brokers' long-standing customers are loaded
too, which puts those who got no discount above the new business price.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from ctcore.demo import live_tariff
from ctcore.demo.synthetic_cost import FACTORS

SENSITIVITY = 5.0  # the fall in the log-odds of renewing, for each unit of the logarithm of the change in price
DISCOUNTS = [0, 0.05, 0.1, 0.15]
LOYAL_FROM, LOYALTY_LOADING = 4, 1.04  # years, and the multiple
CHANNELS = {"Comparison site": (0.5, -0.45), "Direct": (0.3, 0.25), "Broker": (0.2, 0.4)}  # share, and log-odds
TRUE_COLUMNS = ["chance", "chance_after", "new_business"]


def motor_offers(book: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Return an offer to each of a `cost_book`'s policies that ran for a year from 2023.

    The truth is the `chance` of renewing, the `chance_after` a further rise of 5%, and the `new_business` price.
    """
    is_due = (book["start_date"].dt.year == 2023) & ((book["end_date"] - book["start_date"]).dt.days == 365)
    due = book[is_due & (book["end_date"].dt.year == 2024)].reset_index(drop=True)
    random = np.random.default_rng([seed, 2])
    offers = due[["policy_id", *FACTORS]].copy()
    offers.insert(1, "renewal_date", due["end_date"])
    offers[["driver_age", "vehicle_age"]] += 1
    offers["years_insured"] = due["tenure_years"] + 1  # at renewal, where the book has those at the policy's start
    shares, loyalties = np.array(list(CHANNELS.values())).T
    channel = random.choice(len(CHANNELS), len(due), p=shares)
    offers["channel"] = pd.Categorical.from_codes(channel, pd.Index(list(CHANNELS)))

    last_discount, discount = random.choice(DISCOUNTS, (2, len(due)), p=[0.4, 0.2, 0.2, 0.2])
    is_loaded = (offers["channel"] == "Broker") & (offers["years_insured"] >= LOYAL_FROM)
    new_business = live_tariff.premium(offers)
    offers["last_premium"] = (due["premium"] * (1 - last_discount)).round(2)
    offers["offer"] = (new_business * (1 - discount) * np.where(is_loaded, LOYALTY_LOADING, 1)).round(2)

    loyalty = 0.9 + 0.5 * np.log(offers["years_insured"]) + 0.015 * (offers["driver_age"] - 45) + loyalties[channel]
    log_odds = loyalty - SENSITIVITY * np.log(offers["offer"] / offers["last_premium"])
    offers["renewed"] = (random.random(len(due)) < expit(log_odds)).astype(int)
    chance_after = expit(log_odds - SENSITIVITY * np.log(1.05))
    return offers.assign(chance=expit(log_odds), chance_after=chance_after, new_business=new_business)
