"""Sums a portfolio's claims and premiums by month, net of the mix of business, for the model of time."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.indication.basis import Basis, LogRange
from ctcore.indication.development import link_ratios
from ctcore.indication.history import History, PerilHistory, PremiumHistory
from ctcore.indication.mix import Factors, mix_relativities
from ctcore.indication.restating import cap_deflator
from ctcore.indication.trend.priors import INFLATION, SEVERITY_TREND
from ctcore.portfolio import periods
from ctcore.portfolio.columns import EXPOSURE, INCEPTION, ON_LEVEL, PREMIUM, RENEWING, START
from ctcore.portfolio.money import MoneyFacts
from ctcore.portfolio.periods import DAYS_A_YEAR, days

MONTHLY, QUARTERLY = 72, 144  # months of history in which the level can shift by the month, and by the quarter
WEEKLY = 60  # weeks in which rates are followed by the week
USUAL_VARIATION = 1.5  # a claim's variance over its squared mean, as a belief that is worth one claim


def with_layers(claims: pd.DataFrame, basis: Basis, as_at: date | None) -> pd.DataFrame:
    """Add to `whole_claims` each one's `cap_trend` and `deflator`, and its `capped` part and `excess` as reported."""
    trend, deflator = np.zeros(len(claims)), np.ones(len(claims))
    for k in range(len(basis.perils)) if as_at else ():
        in_peril = (claims["peril"] == k).to_numpy()
        trend[in_peril] = growth = _growth_in_size(claims[in_peril], days(as_at))
        deflator[in_peril] = cap_deflator(growth, days(as_at), claims["lost"].to_numpy()[in_peril])
    gross = claims["incurred"].clip(lower=0) * (claims["counted"] > 0)
    capped = np.minimum(gross, basis.cap * claims["counted"] / deflator)
    return claims.assign(cap_trend=trend, deflator=deflator, capped=capped, excess=gross - capped)


def _growth_in_size(claims: pd.DataFrame, as_at: float) -> float:
    """Return a rough yearly trend, by which the cap keeps its place among the claims. The youngest count for less."""
    claims = claims[(claims["incurred"] > 0) & (claims["counted"] > 0)]
    if len(claims) < 3:
        return INFLATION
    years, sizes = (claims["lost"].to_numpy() - as_at) / DAYS_A_YEAR, np.log(claims["incurred"] / claims["counted"])
    weight, sizes = (-years).clip(0.01, 1) ** 2, sizes - sizes.groupby(claims["kind"]).transform("mean")
    lean = weight * (years - np.average(years, weights=weight))
    prior = max(sizes.var(), 1e-9) / SEVERITY_TREND[0] ** 2
    return float(np.expm1((lean @ sizes + prior * INFLATION) / (lean @ years + prior)).clip(-0.2, 0.4))


@dataclass(frozen=True)
class HistoryBuilder:
    """The sums by month that the model of time is fitted to, and the figures by row that they come from.

    `claims` is from `with_layers`. `loss_ranges` are what large losses add to each peril, and then to all.
    """

    rows: pd.DataFrame
    claims: pd.DataFrame
    movements: pd.DataFrame
    money: MoneyFacts
    basis: Basis
    factors: Factors
    loss_ranges: list[LogRange]
    has_cover_dates: bool
    usual_trends: tuple[float, float] = (0.0, INFLATION)

    @property
    def end(self) -> float:
        return float(days(self.money.as_at) + 1)

    @cached_property
    def spans(self) -> tuple[Floats, Floats]:
        return periods.spans(self.rows, self.end)

    @cached_property
    def edges(self) -> Floats:
        return periods.month_edges(self.spans[0].min(), self.end)

    @cached_property
    def start_with_years(self) -> bool:
        return bool((self.spans[0] == periods.new_year(periods.year_of(self.spans[0]))).all())

    @cached_property
    def dated(self) -> bool:
        return bool(self.claims["dated"].all())

    @cached_property
    def cell_of_row(self) -> np.ndarray:
        return periods.month_of((self.spans[0] + self.spans[1]) / 2, self.edges)

    @cached_property
    def cell(self) -> np.ndarray:
        """Each claim's cell."""
        if self.dated:
            return periods.month_of(self.claims["lost"].to_numpy(), self.edges)
        return np.asarray(self.cell_of_row[self.claims["place"]])

    @cached_property
    def renewing(self) -> Floats:
        return np.asarray(self.rows[RENEWING].to_numpy(float))

    @cached_property
    def mixes(self) -> list[tuple[Floats, Floats]]:
        """The frequency and the severity that each row's factors imply, for each peril."""
        mixes, exposure = [], self.rows[EXPOSURE].to_numpy(float)
        factors = self.basis.risk_factors(self.factors)
        for k, peril in enumerate(self.basis.perils):
            in_peril, covered = (self.claims["peril"] == k).to_numpy(), peril.covers(self.rows)
            place, counted = self.claims["place"].to_numpy()[in_peril], self.claims["counted"].to_numpy()[in_peril]
            counts, amounts = np.bincount(place, counted, len(self.rows)), self.claims["capped"].to_numpy()[in_peril]
            frequency = mix_relativities(self.rows, counts, exposure * covered, self.cell_of_row // 6, factors)
            severity = mix_relativities(
                self.rows.iloc[place], amounts, counted, self.cell[in_peril] // 6, factors, self.rows, amounts=True
            )
            mixes.append((frequency * covered, severity))
        return mixes

    @cached_property
    def booked(self) -> pd.DataFrame | None:
        """The movements, as `link_ratios` takes them. Development can be followed only on losses that have dates."""
        if not (self.money.has_booking_dates and self.dated):
            return None
        claim = self.claims.index.get_indexer(self.movements["claim"])
        day, claims = days(self.movements["booked"]), self.claims.iloc[claim]
        columns = {
            "claim": claim,
            "day": day,
            "origin": self.cell[claim],
            "booked": np.minimum(periods.month_of(day, self.edges), self.cell[claim]),
            "amount": self.movements["amount"].to_numpy(),
            "peril": claims["peril"].to_numpy(),
            "counted": claims["counted"].to_numpy(),
            "cap": (self.basis.cap * claims["counted"] / claims["deflator"]).to_numpy(),
        }
        return pd.DataFrame(columns).query("counted > 0")

    def history(self) -> History:
        """Return the history as the files stand."""
        assert self.money.as_at
        update: dict[str, object] = {"premium": premium_history(self.rows, self.end, self.factors)}
        if self.money.is_rerated:
            update["rerated_premium"] = self.rows[RENEWING] @ self.basis.on_levelled(self.rows[PREMIUM], self.rows)
        return self._history(self.claims, self.booked, 0).model_copy(update=update)

    def a_year_earlier(self) -> History | None:
        """Return the history as the files would have stood a year earlier, if their movements can show that."""
        months = len(self.edges) - 1
        if (
            self.booked is None
            or link_ratios.tracked(self.booked) < 0.5
            or 12 not in link_ratios.valuations(self.booked, months)
        ):
            return None
        booked = self.booked[self.booked["booked"] >= 12]
        known = booked.groupby("claim").agg({"amount": "sum", "cap": "first"}).reindex(range(len(self.claims)))
        gross = known["amount"].fillna(0).clip(lower=0).to_numpy()
        counted = self.claims["counted"] * known["cap"].notna().to_numpy()
        capped = np.minimum(gross, known["cap"].fillna(0).to_numpy())
        claims = self.claims.assign(counted=counted, capped=capped, excess=gross - capped)
        return self._history(claims, booked.assign(origin=booked["origin"] - 12, booked=booked["booked"] - 12), 12)

    def _history(self, claims: pd.DataFrame, booked: pd.DataFrame | None, back: int) -> History:
        edges = self.edges[back:]
        dates = link_ratios.valuations(booked, len(edges) - 1) if booked is not None else None
        return History(
            as_at=periods.day_of(edges[0] - 1),
            edges=edges,
            blocks=self._blocks(edges),
            by_loss_date=self.dated,
            perils=[self._peril(k, claims, booked, dates, back) for k in range(len(self.basis.perils))],
            gaps=self.money.gaps,
            term=self.money.term,
            renewals=self._renewals(),
            by_year=self.start_with_years and not self.has_cover_dates,
            has_booking_dates=booked is not None,
            tracked=link_ratios.tracked(booked) if booked is not None and dates is not None and len(dates) > 1 else 0.0,
            usual_trends=self.usual_trends,
            paid_only=self.money.paid_only,
            large_loss_range=self.loss_ranges[-1],
        )

    def _blocks(self, edges: Floats) -> Floats:
        month = np.arange(len(edges) - 1)
        if not self.dated and self.start_with_years:
            years = periods.year_of(edges[1:] + 15)
            return np.searchsorted(-years, -years).astype(float)
        size = np.select([month < MONTHLY, month < QUARTERLY], [1 if self.dated else 3, 3], 12)
        return np.asarray(month - month % size, float)

    def _renewals(self) -> Floats:
        """Return the share of business that began in each month. Without a whole year's dates it is nil: even."""
        began = _began(self.rows, self.end)
        if not self.has_cover_dates or self.end - began.min() < DAYS_A_YEAR - 10:
            return np.zeros(12)
        month = (12 * ((self.end - 1.5 - began) / DAYS_A_YEAR % 1)).astype(int).clip(0, 11)
        return np.asarray(np.bincount(month, self.renewing, 12) / self.renewing.sum())

    def _exposure(self, weights: Floats) -> Floats:
        first, stop = self.spans
        if self.dated:
            return np.diag(periods.by_month(first, stop, weights, self.edges))
        exposure = np.zeros((len(self.edges) - 1,) * 2)
        for cell, places in pd.Series(weights).groupby(self.cell_of_row).indices.items():
            exposure[cell] = periods.by_month(first[places], stop[places], weights[places], self.edges)
        return exposure

    def _peril(
        self, k: int, claims: pd.DataFrame, booked: pd.DataFrame | None, dates: np.ndarray | None, back: int
    ) -> PerilHistory:
        peril, (frequency, severity), chosen = self.basis.perils[k], self.mixes[k], (claims["peril"] == k).to_numpy()
        peril_claims, cell, cells = claims[chosen], self.cell[chosen], len(self.edges) - 1
        usual = peril_claims["counted"].to_numpy() * severity[peril_claims["place"]]
        capped = (peril_claims["capped"] * peril_claims["deflator"]).to_numpy()
        mean = capped.sum() / max(usual.sum(), 1e-300)
        squares = np.bincount(pd.factorize(peril_claims["place"])[0], capped - mean * usual) ** 2
        excess, counted = (
            (peril_claims["excess"] * peril_claims["deflator"]).to_numpy(),
            max(peril_claims["counted"].sum(), 1),
        )
        size = capped.sum() / counted

        def by_cell(values: "pd.Series | Floats") -> Floats:
            return np.bincount(cell, values, cells)[back:].astype(float)

        measured = () if booked is None or dates is None else link_ratios.measure(booked[booked["peril"] == k], dates)
        renewing = self.renewing * frequency * severity
        credits, uncovered = credits_and_uncovered(peril_claims)
        trend = float(peril_claims["cap_trend"].iloc[0])
        return PerilHistory(
            name=peril.name,
            members=peril.members,
            exposure=self._exposure(self.rows[EXPOSURE].to_numpy() * frequency)[back:, back:],
            counts=by_cell(peril_claims["counted"]),
            nil=by_cell(peril_claims["counted"] * (peril_claims["capped"] == 0)),
            usual=by_cell(usual),
            amounts=by_cell(peril_claims["capped"]),
            excess=by_cell(peril_claims["excess"]),
            deflator=cap_deflator(trend, self.end - 1, (self.edges[:-1] + self.edges[1:])[back:] / 2),
            amount_dispersion=(squares.sum() + USUAL_VARIATION * size**2) / max(capped.sum(), 1e-300) or 1.0,
            excess_dispersion=excess @ excess / excess.sum() if excess.any() else 1.0,
            **dict(zip(("count_links", "severity_links", "excess_links"), measured, strict=False)),
            cap_trend=trend,
            credits=credits,
            uncovered=uncovered,
            renewing_years=max(self.renewing @ (frequency > 0), 1e-9),
            renewing_claims=max(self.renewing @ frequency, 1e-9),
            renewing=max(renewing.sum(), 1e-9),
            renewing_excess=np.average(peril.excess_relativity(self.rows), weights=renewing + 1e-300),
            large_loss_range=self.loss_ranges[k],
        )


def credits_and_uncovered(claims: pd.DataFrame) -> tuple[float, float]:
    """Return the money outside one peril's claims, as two shares of its capped cost.

    The first is recoveries with money that has no claim, and the second is claims that had no cover.
    """
    rest = (claims["incurred"] - claims["capped"] - claims["excess"]) * claims["deflator"]
    capped = max(claims["capped"] @ claims["deflator"], 1e-300)
    return float(rest[claims["covered"]].sum() / capped), float(rest[~claims["covered"]].sum() / capped)


def _began(rows: pd.DataFrame, end: float) -> Floats:
    """Return when each row's term began or, if it gives only its year, when that did."""
    return np.asarray(np.minimum(days(rows[INCEPTION if INCEPTION in rows else START]), periods.spans(rows, end)[0]))


def premium_history(rows: pd.DataFrame, end: float, factors: Factors) -> PremiumHistory | None:
    """Return what like policies were charged over time. `end` is the day after the data."""
    if PREMIUM not in rows or ON_LEVEL in rows or not rows[RENEWING] @ rows[PREMIUM] > 0:
        return None
    paid = (rows[PREMIUM] > 0).to_numpy()
    rows, began = rows[paid], _began(rows, end)[paid]
    premium, renewing = rows[PREMIUM].to_numpy(float), rows[RENEWING].to_numpy(float)
    weeks = (began.max() - began) // 7
    ends = np.concatenate([np.arange(WEEKLY), np.arange(WEEKLY, 5 * WEEKLY, 4), np.arange(5 * WEEKLY, weeks.max(), 26)])
    period = np.unique(np.searchsorted(ends, weeks, side="right"), return_inverse=True)[1]
    usual = mix_relativities(rows, premium, np.ones(len(rows)), (weeks // 9).astype(int), factors, amounts=True)
    # Rows count by their money, but not so far that a few large ones decide.
    weight = usual * rows[EXPOSURE].to_numpy()
    weight, logs = weight.clip(max=np.quantile(weight, 0.99)), np.log(premium / usual)
    totals = np.bincount(period, weight)
    level = np.bincount(period, weight * logs) / totals
    spread = np.average((logs - level[period]) ** 2, weights=weight**2) * len(rows) / max(len(rows) - len(level), 1)
    day, place = np.unique(began[renewing > 0], return_inverse=True)
    return PremiumHistory(
        starts=pd.Series(began).groupby(period).min().to_numpy(),
        level=level - np.average(level, weights=totals),
        variance=spread * np.bincount(period, weight**2) / totals**2 + 1e-9,
        renewing_days=day,
        renewing=np.bincount(place, (renewing * premium)[renewing > 0]),
    )
