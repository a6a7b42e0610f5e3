"""Burning cost, and its parts."""

from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.families import GAMMA, POISSON, TWEEDIE, Family
from ctcore.indication import exhibits
from ctcore.indication.basis import Basis, LogRange
from ctcore.indication.development import maturity
from ctcore.portfolio.columns import EXPOSURE, INCEPTION, INCUMBENT_COST, PREMIUM, RENEWING, ROW, START, STOP
from ctcore.portfolio.money import ALL_CLAIMS, Money, symbol
from ctcore.portfolio.periods import days, share_outside, spans, year_of
from ctcore.portfolio.summary import Summary
from ctcore.responses.parts import WHOLE, Measure, Part, parts_of
from ctcore.responses.response import Response
from ctcore.wording import Style, counted, listed

_TOTALS = {"cost": "projected", "frequency": "ultimate_count", "severity": "severity_total"}
_FAMILIES: dict[Measure, Family] = {"cost": TWEEDIE, "frequency": POISSON, "severity": GAMMA}
_NAMES = {"cost": "burning cost", "frequency": "claim frequency", "severity": "capped severity"}
LEAST_SHARE = 1e-6
STEPS = ("incurred", "capped", "loaded", "developed", "ultimate")  # of restated claims, kept in a scored table


def by_row(part: Part, claims: pd.DataFrame, rows: pd.DataFrame, *columns: str) -> list[Floats]:
    """Sums of restated claims, for each of `rows`."""
    claims = claims if part.peril is None else claims[claims["peril"] == part.peril]
    place = pd.Index(rows[ROW]).get_indexer(claims["row"])
    return [np.bincount(place[place >= 0], claims[c].to_numpy()[place >= 0], len(rows)).astype(float) for c in columns]


def outcomes(part: Part, basis: Basis, claims: pd.DataFrame, rows: pd.DataFrame) -> tuple[Floats, Floats]:
    """A part's claims and exposure. A policy has no exposure to a peril that it does not cover, or
    in a period that is left out.
    """
    totals, counts = by_row(part, claims, rows, _TOTALS[part.measure], "ultimate_count")
    if part.measure == "severity":
        return totals, counts
    perils = [basis.perils[k] for k in part.perils(basis)]
    covers = np.array([peril.covers(rows) for peril in perils])
    exposure = rows[EXPOSURE].to_numpy(float) * covers.any(0)
    timings = [peril.timing for peril in perils if peril.timing]
    if not any(timing.left_out for timing in timings):
        return totals, exposure
    cover, undated = spans(rows, np.inf), not claims["dated"].all()
    kept = [share_outside(*cover, timing.left_out, by_middle=undated) for timing in timings]
    weights = covers * [[timing.cost if part.measure == "cost" else timing.claims] for timing in timings] + 1e-12
    # A row that is wholly left out keeps a trace, since it may be one of the latest year's policies.
    return totals, exposure * np.average(kept, axis=0, weights=weights).clip(min=LEAST_SHARE)


@dataclass(frozen=True, eq=False)
class Cost(Response):
    """Its outcomes are restated: capped and loaded, developed, and trended to the rate period."""

    basis: Basis | None = None  # None until a portfolio is chosen
    part: Part = WHOLE
    money: Money = field(default_factory=Money)  # of the portfolio that `restated` is from
    restated: pd.DataFrame | None = None

    id = "cost"
    needs_basis = True
    terms = MappingProxyType(
        {
            "Burning cost": "The expected claims cost of a policy-year: frequency x capped severity x a loading.",
            "Cap": "The most that one claim counts for in severity. The cost above it returns as the loading.",
            "Development": "What recent periods still lack: late claims, and growth in amounts.",
            "Indicated change": "The change in premium that would bring the loss ratio to its target.",
            "Loading": "The cost above the cap, spread over policies in proportion to their capped cost.",
            "Loss ratio": "Claims cost over earned premium.",
            "On-level premium": "Past premium restated at today's rates.",
            "Peril": "A kind of claim, such as theft. Each has its own frequency and severity.",
            "Severity": "The average amount of a claim.",
            "Trend": "The yearly change in frequency or severity, by which past cost is brought to the rate period.",
            "Event": "A storm, or other short spell of unusual claims. It is taken out, and returns as a loading.",
            "Shift": "A lasting change in the level of claims. Experience from before it is brought to today's level.",
            "Tail": "The development that is still to come on the oldest claims.",
        }
    )
    limitations = (
        "Cost is claims cost alone. Reinsurance, investment income, demand and fair value are outside this review.",
        "Actual cost has large losses smoothed: each claim is capped, and the excess returns as a loading, which "
        "varies by segment as far as the large claims can show.",
        "The cap, loading, development and trend are settled on all rows before any model is fitted. So the holdout "
        "tests the model, and not those judgements.",
    )

    def __post_init__(self) -> None:
        measure, sign = self.part.measure, self.symbol.strip()
        in_money, name = measure != "frequency", _NAMES[measure]
        if peril := self.peril:
            name = f"{name} for {peril}"
        style: Style = "2" if in_money else "rate"
        words = {
            "family": _FAMILIES[measure],
            "name": name,
            "measure": measure,
            "unit": {"cost": f"{sign} a policy-year", "severity": f"{sign} a claim"}.get(
                measure, "claims per 100 policy-years"
            ),
            "scale": 1.0 if in_money else 100.0,
            "rate_style": style,
            "claims_heading": f"Cost ({sign})" if in_money else "Claims",
            "exposure_unit": "claims" if measure == "severity" else "policy-years",
            "currency": self.symbol if in_money else "",
            "count_column": None if measure == "severity" else "count",
        }
        for key, value in words.items():
            object.__setattr__(self, key, value)

    @property
    def symbol(self) -> str:
        return symbol(self.basis.currency if self.basis else "GBP")

    @property
    def peril(self) -> str | None:
        return self.basis.perils[self.part.peril].name if self.basis and self.part.peril is not None else None

    @property
    def doubt(self) -> LogRange:
        if not self.basis or self.part.measure != "cost":
            return LogRange()
        return self.basis.doubt if self.part.peril is None else self.basis.perils[self.part.peril].doubt

    @property
    def restated_as(self) -> str:
        assert self.basis
        sources, steps = self.basis.sources, []
        if self.currency:
            steps.append(f"capped at {self.total(self.basis.cap)}")
        if self.part.measure == "cost":
            steps.append("loaded")
        elif self.currency and any(self.basis.perils[k].excess_tables for k in self.part.perils(self.basis)):
            steps.append("weighted by their segment's large-loss loading")
        if sources["development"] != "none":
            steps.append("developed")
        if sources["trend"] != "none" and (self.currency or not self.basis.is_outdated):
            steps.append("trended")
        return f"Claims are restated: {listed(steps)}." if steps else ""

    @property
    def scope(self) -> str:
        names = [member for peril in self.basis.perils for member in peril.members] if self.basis else []
        return "" if self.peril or names == [ALL_CLAIMS] else listed(names, 8)

    def refusal(self, portfolio: Summary) -> str | None:
        if not portfolio.money.perils:
            return "No claim amounts were imported. Import it again, and name their column (--amount)."
        if unknown := portfolio.money.unknown_amounts:
            return (
                f"The amount is blank or unreadable on {counted(unknown, 'claim')}, so cost would be understated. Mend "
                "the file or, if blanks are nil claims, confirm blank-amounts when you import it."
            )
        if self.basis and self.basis.currency != portfolio.money.currency:
            return f"The model is in {self.basis.currency}, and this portfolio in {portfolio.money.currency}."
        return None

    def on(self, basis: Basis | None, part: str | None = None) -> "Cost":
        return replace(self, basis=basis, part=Part.named(part) if part else WHOLE)

    @property
    def parts(self) -> dict[str, Response]:
        assert self.basis
        return {part.id: replace(self, part=part) for part in parts_of(self.basis)[1:]}

    def columns(self, portfolio: Summary) -> list[str]:
        money = portfolio.money
        present = {START: money.as_at, PREMIUM: money.has_premium, INCUMBENT_COST: portfolio.mapping.incumbent_cost}
        present |= dict.fromkeys([STOP, INCEPTION], money.has_terms)
        present |= {f"{PREMIUM}_{k}": peril.has_premium for k, peril in enumerate(money.perils)}
        return [ROW, EXPOSURE, RENEWING, *(name for name in present if present[name])]

    def supplied(self, portfolio: Summary) -> dict[str, str]:
        present = {"premium": portfolio.money.has_premium, "incumbent": portfolio.mapping.incumbent_cost}
        columns = {"premium": PREMIUM, "incumbent": INCUMBENT_COST}
        return {name: columns[name] for name in present if present[name] and self.part == WHOLE}

    def supplied_rates(self, rows: pd.DataFrame, column: str) -> Floats:
        """A policy that was charged nothing says nothing of its risk, so it counts as average."""
        if column != PREMIUM:
            return super().supplied_rates(rows, column)
        assert self.basis
        rates = self.basis.on_levelled(rows[PREMIUM], rows)
        return np.where(rates > 0, rates, self.basis.mean_premium or rates.mean())

    def outcomes(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        assert self.basis and self.restated is not None
        return outcomes(self.part, self.basis, self.restated, rows)

    def as_known(self, rows: pd.DataFrame, money: Money) -> pd.DataFrame:
        assert self.basis and self.restated is not None
        perils, counts = [self.basis.perils[k] for k in self.part.perils(self.basis)], self.part.measure == "frequency"
        found = maturity.maturity(self.basis, perils, rows, money, counts=counts)
        if self.part.measure == "severity":  # whose exposure is the claims themselves, developed
            return found.assign(known=1.0, claims=self.outcomes(rows)[0])
        return found.assign(claims=by_row(self.part, self.restated, rows, "known_count" if counts else "known_cost")[0])

    def more_columns(self, rows: pd.DataFrame) -> dict[str, Any]:
        """`count` is claims as reported. `charged` and `current` are premium for a policy-year, then and on-level."""
        assert self.basis and self.restated is not None
        names = {"cost": ["count", *STEPS], "frequency": ["count"], "severity": []}[self.part.measure]
        columns: dict[str, Any] = dict(zip(names, by_row(self.part, self.restated, rows, *names), strict=True))
        if self.part.measure != "cost":
            return columns
        columns["renewing"], columns["earned"] = rows[RENEWING], rows[EXPOSURE]
        columns["year"] = year_of(days(rows[START])).astype(np.int16) if START in rows else np.int16(0)
        if (premium := self._premium(rows)) is not None:
            columns |= {"charged": premium, "current": self.basis.on_levelled(premium, rows)}
        return columns

    def tables(self) -> dict[str, pd.DataFrame]:
        assert self.basis and self.restated is not None
        return exhibits.tables(self.restated, self.basis)

    def _premium(self, rows: pd.DataFrame) -> "pd.Series | None":
        assert self.basis
        if self.part.peril is None:
            return rows.get(PREMIUM)
        members = self.basis.perils[self.part.peril].members
        own = [f"{PREMIUM}_{k}" for k, peril in enumerate(self.money.perils) if peril.name in members]
        return rows[own].sum(axis=1) if own and all(name in rows for name in own) else None

    def claims(self, total: float) -> str:
        return self.total(total) if self.currency else counted(total, "claim")

    def rate(self, rate: float) -> str:
        if not self.currency:
            return super().rate(rate)
        return f"{self.figure(rate)} {self.unit.split(' ', 1)[1]}"
