"""A premium built up from cost, cover by cover.

    a cover's premium = (cost + reinsurance + fixed expense) / (1 - commission - variable expense - profit)

Shapes: N policies or groups of them, K covers. A last column, K + 1, is for the expense of the policy itself.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, model_validator

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.portfolio import spelling
from ctcore.portfolio.money import places_among
from ctcore.wording import in_money, listed

LEAST_LEFT = 0.05  # of a premium, after the shares that come out of it
MOST_CHANNELS = 50
Share = Annotated[float, Field(ge=0, lt=1)]
Margin = Annotated[float, Field(ge=-0.5, lt=1)]
Money = Annotated[float, Field(ge=0, le=1e9)]
Ratio = Annotated[float, Field(ge=LEAST_LEFT, le=1.5)]
ITEMS = ("reinsurance", "fixed_expense", "commission", "variable_expense", "profit", "target_ratio", "tax")
COVER_ITEMS = ("reinsurance", "fixed_expense", "variable_expense", "profit", "target_ratio")
USES = {
    "claims": "Claims",
    "reinsurance": "Reinsurance",
    "fixed_expense": "Fixed expenses",
    "variable_expense": "Variable expenses",
    "commission": "Commission",
    "profit": "Profit",
}


class CoverTerms(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """One cover's own figures. Each takes the place of the general one, but a fixed expense adds to the policy's."""

    cover: str = Field(min_length=1)
    reinsurance: Share | None = None
    fixed_expense: Money | None = None
    variable_expense: Share | None = None
    profit: Margin | None = None
    target_ratio: Ratio | None = None


class ChannelCommission(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    channel: str = Field(min_length=1)
    commission: Share


class BuildUp(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What a premium must pay for besides claims.

    Attributes
    ----------
    reinsurance
        Its net cost, as a share of claims cost.
    fixed_expense
        For a policy, whatever it covers, and for one unit of exposure.
    commission
        A share of premium, in any channel that is not listed. If it is None, that is the highest that is listed.
    variable_expense, profit
        Shares of premium.
    target_ratio
        Claims, reinsurance and fixed expenses over premium. It takes the place of `profit`, which is then what is left.
    tax
        A share of the premium and any add-ons, which is charged on top of them.
    covers, channels
        The figures that differ by peril, and by the levels of the portfolio's `channel_column`.
    """

    reinsurance: Share = 0.0
    fixed_expense: Money = 0.0
    commission: Share | None = None
    variable_expense: Share = 0.0
    profit: Margin = 0.0
    target_ratio: Ratio | None = None
    tax: Share = 0.0
    covers: tuple[CoverTerms, ...] = ()
    channel_column: str | None = None
    channels: tuple[ChannelCommission, ...] = Field((), max_length=MOST_CHANNELS)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if bool(self.channel_column) != bool(self.channels):
            raise ValueError("commission by channel needs both the column and some of its levels")
        names = [terms.cover for terms in self.covers]
        for noun, given in (("cover", names), ("channel", self.channel_names)):
            if len(set(spelling.keys(pd.Series(given, dtype="str")))) < len(given):
                raise ValueError(f"a {noun} is given more than once")
        if (self.profit and self.target_ratio) or any(c.profit is not None and c.target_ratio for c in self.covers):
            raise ValueError("give a profit or a target ratio, not both, since each sets the other")
        if self._left(names, self.commissions).min() < LEAST_LEFT - 1e-12:
            raise ValueError(f"commission, variable expense and profit must leave {LEAST_LEFT:.0%} of the premium")
        return self

    @property
    def channel_names(self) -> list[str]:
        return [each.channel for each in self.channels]

    @property
    def commissions(self) -> Floats:
        """Each listed channel's commission, and then that of any other."""
        by_channel = [each.commission for each in self.channels]
        return np.array([*by_channel, max(by_channel, default=0.0) if self.commission is None else self.commission])

    def commission_of(self, channels: "pd.Series") -> Floats:
        """Return the commission on each value of the `channel_column`."""
        return np.asarray(self.commissions[places_among(channels, self.channel_names)])

    def spelt_as(self, covers: Sequence[str], columns: Mapping[str, Sequence[str]]) -> "BuildUp":
        """Return it in a book's own spellings, or refuse it if it does not fit the book.

        `covers` are the model's perils, if it has several. `columns` has the levels of each possible channel column.
        """
        update: dict[str, Any] = {
            "covers": [terms.model_copy(update={"cover": peril_named(terms.cover, covers)}) for terms in self.covers]
        }
        if self.channel_column:
            by_key = {spelling.folded(name): name for name in columns}
            if not (column := by_key.get(spelling.folded(self.channel_column))):
                raise InputError(
                    f"{self.channel_column!r} cannot give the channel. That needs a column of at most {MOST_CHANNELS} "
                    f"levels that is not audit-only: here {listed(columns, 12) or 'there is none'}."
                )
            levels = list(columns[column])
            names = spelling.names_as_known(self.channel_names, levels)
            if stray := [name for name in names if name not in levels]:
                raise InputError(f"{column} has no level {stray[0]!r}. It has {listed(levels, 12)}.")
            if self.commission is None and (bare := [level for level in levels if level not in names]):
                raise InputError(f"Give the commission where {column} is {listed(bare, 8)}, or one for all others.")
            channels = [{"channel": n, "commission": c.commission} for n, c in zip(names, self.channels, strict=True)]
            update |= {"channel_column": column, "channels": channels}
        return BuildUp.model_validate(self.model_dump() | update)

    def figures(self, item: str, covers: Sequence[str]) -> Floats:
        """Return (K + 1,) one of the `COVER_ITEMS`. A target ratio is NaN where a profit sets the premium."""
        by_cover, general = {terms.cover: terms for terms in self.covers}, getattr(self, item)
        figures = []
        for terms in map(by_cover.get, covers):
            if terms and getattr(terms, item) is not None:
                figures.append(getattr(terms, item))
            elif item == "target_ratio" and terms and terms.profit is not None:
                figures.append(None)
            else:
                figures.append(0.0 if item == "fixed_expense" else general)
        return np.array([*figures, general], dtype=float)

    def _left(self, covers: Sequence[str], commission: Floats) -> Floats:
        ratio = self.figures("target_ratio", covers)
        left = 1 - commission[:, None] - self.figures("variable_expense", covers) - self.figures("profit", covers)
        return np.where(np.isnan(ratio), left, ratio)

    def multipliers(self, covers: Sequence[str], commission: Floats) -> tuple[Floats, Floats]:
        """Return the premium for one unit of each cover's cost (N, K), and for each fixed expense (N, K + 1)."""
        left = self._left(covers, commission)
        return ((1 + self.figures("reinsurance", covers)) / left)[:, :-1], self.figures("fixed_expense", covers) / left

    def premiums(self, covers: Sequence[str], cost: Floats, years: Floats, commission: Floats) -> Floats:
        """Return (N, K + 1) premiums, from (N, K) costs and the (N, K + 1) exposure that bears each fixed expense."""
        on_cost, for_expenses = self.multipliers(covers, commission)
        return np.asarray(np.pad(cost * on_cost, ((0, 0), (0, 1))) + years * for_expenses)

    def uses(
        self, covers: Sequence[str], cost: Floats, years: Floats, commission: Floats, premiums: Floats
    ) -> pd.DataFrame:
        """Return where some `premiums` go: a row for each of the K + 1, and a column for each of the `USES`."""
        claims = np.append(cost.sum(0), 0)
        uses = pd.DataFrame(
            {
                "claims": claims,
                "reinsurance": claims * self.figures("reinsurance", covers),
                "fixed_expense": years.sum(0) * self.figures("fixed_expense", covers),
                "variable_expense": premiums.sum(0) * self.figures("variable_expense", covers),
                "commission": commission @ premiums,
            }
        )
        return uses.assign(profit=premiums.sum(0) - uses.sum(axis=1))

    def without(self, item: str, cover: str | None = None) -> "BuildUp":
        """Return it with one item left out, for one cover or altogether."""
        covers = tuple(
            terms.model_copy(update={item: 0.0})
            if cover in (None, terms.cover) and getattr(terms, item, None) is not None
            else terms
            for terms in self.covers
        )
        update: dict[str, Any] = {"covers": covers} | ({} if cover else {item: 0.0})
        if item == "commission":
            update["channels"] = tuple(each.model_copy(update={item: 0.0}) for each in self.channels)
        return self.model_copy(update=update)

    def as_table(self) -> pd.DataFrame:
        """Return every figure that is given, as a file of it has them."""
        general = self.model_dump(exclude_defaults=True)
        rows = [(item, "", "", "", general[item]) for item in ITEMS if item in general]
        rows += [("commission", "", self.channel_column or "", c.channel, c.commission) for c in self.channels]
        for terms in self.covers:
            given = terms.model_dump(exclude_none=True)
            rows += [(item, terms.cover, "", "", given[item]) for item in COVER_ITEMS if item in given]
        table = pd.DataFrame(rows, columns=["item", "cover", "column", "level", "value"])
        return table.assign(item=[item.replace("_", " ") for item in table["item"]])

    def described(self, sign: str) -> str:
        """Give every figure, in a line. `sign` is the currency's."""
        phrases = []
        for item, cover, column, level, value in self.as_table().itertuples(index=False):
            figure = in_money(value, sign, 2) if item == "fixed expense" else f"{100 * value:g}%"
            whose = cover or f"{column} {level}".strip()
            phrases.append(f"{item} {figure} for {whose}" if whose else f"{item} {figure}")
        return "; ".join(phrases) or "claims alone"


def peril_named(name: str, perils: Sequence[str]) -> str:
    """Return a peril as the model spells it. `perils` is empty, or has one with no name, if the model has none."""
    if known := [peril for peril in perils if peril and spelling.folded(peril) == spelling.folded(name)]:
        return known[0]
    if len(perils) < 2:
        raise InputError(f"This review has no cost for each peril, so {name!r} cannot have figures of its own.")
    raise InputError(f"The model has no peril {name!r}. It has {listed(perils, 20)}.")


def shared_out(totals: Floats, indicated: Floats, known: Floats | None = None) -> Floats:
    """Split (N,) premiums among the K + 1. What is not `known` by cover follows the `indicated` premiums.

    `known` is (N, K), with NaN for a cover that has no premium of its own.
    """
    own = np.full(indicated.shape, np.nan)
    if known is not None:
        own[:, :-1] = known
    weights = np.where(np.isnan(own), indicated, 0)
    weights = np.where(weights.sum(1, keepdims=True) > 0, weights, indicated + 1e-300)
    rest = totals - np.nansum(own, axis=1)
    return np.asarray(np.nan_to_num(own) + rest[:, None] * (weights / weights.sum(1, keepdims=True)))
