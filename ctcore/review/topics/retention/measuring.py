"""Measures what overall changes in price would do, and take-up in bands of the price change."""

import numpy as np
import pandas as pd
from scipy.special import expit

from ctcore.analysis.statistics import equal_exposure_bands
from ctcore.families import BINOMIAL
from ctcore.predictors.retention import RetentionPredictor
from ctcore.review.topic import ModelUnderReview
from ctcore.review.topics.retention.tables import SensitivityTables

CHANGES = (-0.10, -0.05, 0.05, 0.10)
BANDS = 12


def measure_sensitivity(model: ModelUnderReview) -> SensitivityTables | None:
    predictor = model.plan.model
    if not isinstance(predictor, RetentionPredictor):
        return None
    every_row = model.scored.within("all")
    scores = every_row.sampled().rows(["row", "policy", "claims", "price"]).sort_values("row")
    weight = every_row.totals()["rows"].item() / len(scores)
    offers, retention = predictor.as_offers(model.policies(scores["row"])), predictor.model
    effects = [retention.effect_of(offers, change).model_dump(exclude={"sensitivity"}) for change in CHANGES]
    if weight != 1:  # a sample stands for a very large book
        counts = "offers", "kept_before", "kept", "effect", "lower", "upper"
        effects = [effect | {name: weight * effect[name] for name in counts} for effect in effects]

    counted, slope = scores["claims"].to_numpy(), retention.sensitivity.estimate
    log_change, log_odds = retention.log_changes(offers), retention.log_odds(offers)
    rows = pd.DataFrame({"exposure": 1.0, "change": np.expm1(log_change), "modelled": expit(log_odds)})
    rows["claims"] = counted if predictor.response.is_conversion else 1 - counted
    # To the nearest 1%, so that a change which many offers share is one point.
    totals = rows.groupby(equal_exposure_bands(log_change.round(2), np.ones(len(rows)), BANDS)).sum()
    dispersion = BINOMIAL.dispersion(counted, scores["price"].to_numpy(), pd.factorize(scores["policy"])[0])
    low, high = BINOMIAL.interval_within(totals, dispersion)
    bands = totals[["change", "modelled"]].assign(actual=totals["claims"], actual_low=low, actual_high=high)
    bands = bands.div(totals["exposure"], axis=0).assign(offers=totals["exposure"])
    bands["like_for_like"] = [
        expit(log_odds + slope * (log_change - np.log1p(each))).mean() for each in bands["change"]
    ]
    return SensitivityTables(SensitivityTables.as_row(retention.sensitivity), pd.DataFrame(effects), bands)
