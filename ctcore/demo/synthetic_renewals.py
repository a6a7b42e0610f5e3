"""Synthetic renewal offers with a known truth, in which loyal customers get the largest rises."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit

RENEWAL_FACTORS = {"categorical_cols": ["channel", "region"], "continuous_cols": ["tenure", "age"]}

# "plain" is the model's own form. In "uneven", loyal customers mind price less, rises hurt more than falls please, and
# loyalty has a part that nobody sees. In "hidden", the insurer sees that part and prices on it, but it is not a factor.
RenewalTruth = Literal["plain", "uneven", "hidden"]


def renewal_book(
    offers: int,
    seed: int = 0,
    truth: RenewalTruth = "plain",
    *,
    sensitivity: float = 5.0,
    noise: float = 0.04,
    rounding: float = 0.01,
) -> pd.DataFrame:
    """Return offers and their outcomes, with the true chance of each as `chance`, and at 5% more as `chance_after`.

    Price changes follow a formula with an interaction and a cap, plus `noise`. Offers are multiples of `rounding`.
    """
    rng = np.random.default_rng(seed)
    tenure, age = rng.geometric(0.2, offers).clip(max=25) - 1, rng.integers(18, 86, offers)
    channel, region = rng.choice(3, offers, p=[0.45, 0.35, 0.2]), rng.integers(0, 20, offers)
    loyalty = 0.55 * np.log1p(tenure) + 0.012 * (age - 50) + np.array([-0.5, 0.1, 0.4])[channel]
    loyalty += rng.normal(0, 0.15, 20)[region] + 0.4 * ((channel == 1) & (tenure >= 5)) - 0.75
    unseen = rng.normal(0, 0.5, offers) * (truth != "plain")

    formula = (0.04 + 0.06 * loyalty + 0.02 * (age > 65) * (channel == 2)).clip(-0.03, 0.13)
    formula += 0.02 * unseen * (truth == "hidden") + rng.normal(0, noise, offers)
    last_premium = rng.lognormal(6, 0.35, offers).round(2)
    offer = (last_premium * np.exp(formula) / rounding).round() * rounding

    def chance(price: np.ndarray) -> np.ndarray:
        change = np.log(price / last_premium)
        if truth == "uneven":
            change = np.exp(-0.4 * loyalty) * np.where(change > 0, change, 0.5 * change)
        return np.asarray(expit(1.7 + loyalty + unseen - sensitivity * change))

    return pd.DataFrame(
        {
            "channel": np.array(["aggregator", "direct", "broker"])[channel],
            "region": np.char.add("region ", region.astype(str)),
            "tenure": tenure,
            "age": age,
            "last_premium": last_premium,
            "offer": offer,
            "renewed": (rng.random(offers) < chance(offer)).astype(int),
            "chance": chance(offer),
            "chance_after": chance(offer * 1.05),
        }
    )
