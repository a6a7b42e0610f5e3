"""What a portfolio holds in money.

Its table of claims has a row for each movement of a counted claim, or for each policy row and peril that has claims
or an amount:

    row          the policy row's number
    claim        a number from 0, shared by a claim's movements
    reference    the user's claim number, or else the row of the claims file; text
    peril        a place in `MoneyFacts.perils`
    count        the claims that it adds: 1 for a claim's first movement and 0 for the rest, or a policy row's count
    amount       as given; 0 where it is not known
    lost         the loss date, or else the middle of the row's cover; missing only if the portfolio has no dates
    booked       the day on which the claim was reported or the movement made, never before `lost`; or all missing
"""

from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from ctcore.portfolio import spelling
from ctcore.portfolio.mapping import NO_CURRENCY
from ctcore.portfolio.options.gap import Gap

ALL_CLAIMS = "All claims"  # the one peril of a portfolio that names none
_SYMBOLS = {"GBP": "£", "EUR": "€", "USD": "$", NO_CURRENCY: ""}


def symbol(currency: str) -> str:
    """Return what is written before a sum of money, which is nothing if the currency is not known."""
    return _SYMBOLS.get(currency, f"{currency} ")


def money_heading(title: str, currency: str) -> str:
    """Return the heading of a column of money, with the currency if it is known."""
    return f"{title} ({sign})" if (sign := symbol(currency).strip()) else title


def may_be_alike(currency: str, other: str) -> bool:
    """Return whether two currencies could be the same. One that is not known could be any."""
    return currency == other or NO_CURRENCY in (currency, other)


def places_among(column: "pd.Series", levels: list[str]) -> NDArray[np.intp]:
    """Return each value's place among some levels, or -1. They are matched as every factor's are, in any case."""
    place, values = pd.factorize(column)
    names = [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in values]
    return np.asarray(np.append(pd.Index(levels).get_indexer(spelling.names_as_known(names, levels)), -1)[place])


class NotCovered(BaseModel, frozen=True):
    """The levels of one categorical factor whose policies have no cover for a peril."""

    factor: str
    levels: list[str]

    def holds(self, policies: pd.DataFrame) -> NDArray[np.bool_]:
        return places_among(policies[self.factor], self.levels) >= 0


class PerilTotals(BaseModel, frozen=True):
    """One peril's claims and their amount, and who has no cover for it."""

    name: str
    claims: float
    amount: float
    not_covered: NotCovered | None = None
    has_premium: bool = False  # of its own


class MoneyFacts(BaseModel, frozen=True):
    """What a portfolio's amounts and premiums are, and what is known of their dates."""

    currency: str = "GBP"  # ISO 4217; formats 1 and 2 took it to be pounds unless told
    perils: list[PerilTotals] = []  # dearest first; none if there are no amounts
    unknown_amounts: int = 0  # claims whose amount is blank or unreadable, unless the user said that they are nil
    has_counts: bool = True  # if not, each row with an amount above nil is counted as one claim
    has_premium: bool = False
    is_rerated: bool = False  # its rows have the live tariff's premium
    has_add_ons: bool = False  # its rows have `ADD_ONS`
    has_loss_dates: bool = False
    has_booking_dates: bool = False
    as_at: date | None = None  # the last day of which the files know; None if they have no dates or years
    term: float = 1.0  # the years for which a policy is usually sold
    has_terms: bool = False  # its rows have `STOP` and `INCEPTION`
    paid_only: bool = False  # the amounts leave out what is outstanding
    gaps: list[Gap] = []
