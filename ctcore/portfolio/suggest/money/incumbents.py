"""Settles what an existing model's columns predict: claims or cost, for a year or for the row."""

from functools import partial

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.build.money.earning import PremiumEarner
from ctcore.portfolio.build.money.incumbents import incumbent_costs
from ctcore.portfolio.columns import AMOUNT, CLAIMS, EXPOSURE
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.money.amounts import agreed_currency
from ctcore.portfolio.suggest.money.basis import tell_basis
from ctcore.portfolio.suggest.money.leaving_out import proves_usable
from ctcore.portfolio.suggest.plausibility import FURTHEST_PREDICTION, check_cost

NEAR = 5  # times the amounts, or that fraction of them


def tell_cost_from_frequency(enquiry: Enquiry) -> None:
    """Take predictions that add up to about the amounts, and not the counts, as a burning cost."""
    mapping, frame = enquiry.mapping, enquiry.laid_out.frame
    has_cost = mapping.incumbent_cost and not mapping.only_suggested("incumbent_cost")
    if not mapping.incumbent or has_cost or AMOUNT not in frame:
        return
    values = enquiry.counted.policies.numbers(mapping.incumbent)
    amount, too_many = pooling.total("outcomes", (frame[AMOUNT].sum(), FURTHEST_PREDICTION * frame[CLAIMS].sum()))
    totals = pooling.total("predictions", (values.sum(), (values * frame[EXPOSURE]).sum()))
    if any(max(amount / NEAR, too_many) < total < amount * NEAR for total in totals):
        enquiry.notes.append(f"{mapping.incumbent} is money, so it was taken as the incumbent's burning cost.")
        basis = {"rate": "annual", "count": "written", None: mapping.incumbent_cost_is}[mapping.incumbent_is]
        enquiry.settle(incumbent=None, incumbent_is=None, incumbent_cost=mapping.incumbent, incumbent_cost_is=basis)


def settle_cost(enquiry: Enquiry) -> None:
    """Check the incumbent's burning cost, and settle its basis."""
    if enquiry.schema.incumbent_cost:
        proves_usable(enquiry, "incumbent_cost", _check_cost)


def settle_frequency(enquiry: Enquiry) -> None:
    """Settle whether the incumbent predicts claims a year or claims on the row, from how they move with exposure."""
    if name := enquiry.schema.incumbent:
        enquiry.decide_on_sample(partial(_tell_rate_from_count, values=_predictions(enquiry, name)))


def _tell_rate_from_count(enquiry: Enquiry, values: "pd.Series") -> None:
    name, kind = enquiry.schema.incumbent, enquiry.mapping.incumbent_is
    exposure = enquiry.written_cover.years[values.index]
    if kind is None and exposure.nunique() > 1:
        # Expected counts rise in step with exposure (a slope of 1 in logs), and rates hardly at all.
        spread = np.cov(np.log(exposure), np.log(values))
        slope = spread[0, 1] / spread[0, 0]
        kind = "rate" if abs(slope) < 0.25 else "count" if abs(slope - 1) < 0.25 else None
    if kind is None and not np.allclose(exposure, 1):
        rate = "Claims a year" if enquiry.schema.cover.rate_unit.is_time else "Claims for a set amount of exposure"
        choices = {"rate": rate, "count": "Expected claims over the row's exposure"}
        raise AmbiguityError(Question("incumbent_is", f"What does column {name!r} predict?", choices))
    enquiry.settle(incumbent_is=kind or "rate")


def _check_cost(enquiry: Enquiry) -> None:
    policies, mapping, name = enquiry.files.policies, enquiry.mapping, str(enquiry.mapping.incumbent_cost)
    _predictions(enquiry, name)
    currency = agreed_currency(policies, [name], mapping.currency)
    earner = PremiumEarner(enquiry.covered, enquiry.schema)
    values = policies.numbers(name).to_numpy(float)
    basis = mapping.incumbent_cost_is or tell_basis(earner, name, values, "incumbent_cost_is")
    check_cost(enquiry, incumbent_costs(earner, Schema.of(mapping.with_(incumbent_cost_is=basis))))
    enquiry.settle(currency=currency, incumbent_cost_is=basis)


def _predictions(enquiry: Enquiry, name: str) -> "pd.Series":
    """Return a column's predictions for the used rows, if it has one for each."""
    policies = enquiry.counted.policies
    values = policies.numbers(name)
    refuse(policies, name, ~(values > 0), "is not a number above zero", "Every row needs a prediction")
    return values
