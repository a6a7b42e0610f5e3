"""Sums a portfolio's claims and premiums by month, net of the mix of business, for the model of time."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.indication.basis import Basis, LogRange
from ctcore.indication.charged import premium_history, terms_began
from ctcore.indication.development import link_ratios
from ctcore.indication.history import History, Links, PerilHistory
from ctcore.indication.mix import Factors, Mix, fit_mix
from ctcore.indication.restating import cap_deflator
from ctcore.indication.trend.priors import INFLATION, SEVERITY_TREND
from ctcore.partitioned import Partitioned
from ctcore.portfolio import periods
from ctcore.portfolio.columns import EXPOSURE, ON_LEVEL, PREMIUM, RENEWING
from ctcore.portfolio.money import MoneyFacts
from ctcore.portfolio.periods import DAYS_A_YEAR, days

MONTHLY, QUARTERLY = 72, 144  # months of history in which the level can shift by the month, and by the quarter
USUAL_VARIATION = 1.5  # a claim's variance over its squared mean, as a belief that is worth one claim


def with_layers(claims: pd.DataFrame, basis: Basis, as_at: date | None) -> pd.DataFrame:
    """Add to `whole_claims` each one's `cap_trend` and `deflator`, and its `capped` part and `excess` as reported."""
    trend, deflator = np.zeros(len(claims)), np.ones(len(claims))
    if as_at:
        for k in range(len(basis.perils)):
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
class BasisRows:
    """The rows that a basis is estimated from."""

    book: Partitioned[pd.DataFrame]  # all of them, for sums
    held: pd.DataFrame  # a fair sample, which may be all, and after it every other row that has a claim
    sampled: int  # the rows in that sample

    @classmethod
    def of(cls, rows: "pd.DataFrame | BasisRows") -> "BasisRows":
        return rows if isinstance(rows, BasisRows) else cls(Partitioned.held(rows), rows, len(rows))


@dataclass(frozen=True)
class MixedRows:
    """Some rows, with when their exposure starts and stops, and what their factors imply for each peril."""

    rows: pd.DataFrame
    spans: tuple[Floats, Floats]
    frequencies: list[Floats]  # nil without cover
    severities: list[Floats]

    @classmethod
    def of(cls, basis: Basis, mixes: list[tuple[Mix, Mix]], end: float, rows: pd.DataFrame) -> "MixedRows":
        frequencies = [
            mix.relativities(rows) * peril.covers(rows) for (mix, _), peril in zip(mixes, basis.perils, strict=True)
        ]
        return cls(rows, periods.spans(rows, end), frequencies, [mix.relativities(rows) for _, mix in mixes])

    def sums(self, basis: Basis, edges: Floats, dated: bool) -> list[Floats]:
        """Return each peril's exposure by cell and month, and then each one's sums over the latest year's business."""
        exposures, latest = [], []
        exposure, renewing = self.rows[EXPOSURE].to_numpy(), self.rows[RENEWING].to_numpy(float)
        for peril, frequency, severity in zip(basis.perils, self.frequencies, self.severities, strict=True):
            exposures.append(self._by_cell_and_month(exposure * frequency, edges, dated))
            cost = renewing * frequency * severity
            excess = [(peril.excess_relativity(self.rows) * (cost + 1e-300)).sum(), (cost + 1e-300).sum()]
            latest.append([renewing @ (frequency > 0), renewing @ frequency, cost.sum(), *excess])
        return [np.array(exposures), np.array(latest)]

    def _by_cell_and_month(self, weights: Floats, edges: Floats, dated: bool) -> Floats:
        first, stop = self.spans
        if dated:
            return np.diag(periods.by_month(first, stop, weights, edges))
        exposure = np.zeros((len(edges) - 1,) * 2)
        for cell, places in pd.Series(weights).groupby(periods.month_of((first + stop) / 2, edges)).indices.items():
            exposure[cell] = periods.by_month(first[places], stop[places], weights[places], edges)
        return exposure


def _cover_of(basis: Basis, end: float, rows: pd.DataFrame) -> dict[str, Any]:
    """Return when some rows' cover and terms began, and the sums of the latest year's business that need no factor."""
    first, began, renewing = periods.spans(rows, end)[0], terms_began(rows, end), rows[RENEWING].to_numpy(float)
    month = (12 * ((end - 1.5 - began) / DAYS_A_YEAR % 1)).astype(int).clip(0, 11)
    return {
        "first": first.min(initial=np.inf),
        "began": began.min(initial=np.inf),
        "start_with_years": (first == periods.new_year(periods.year_of(first))).all(),
        "renewing": renewing.sum(),
        "by_month": np.bincount(month, renewing, 12),
        "rerated": renewing @ basis.on_levelled(rows[PREMIUM], rows) if ON_LEVEL in rows else 0.0,
    }


@dataclass(frozen=True)
class HistoryBuilder:
    """The sums by month that the model of time is fitted to, and the figures by row that they come from.

    `claims` is from `with_layers`, on the rows that are held. `loss_ranges` are what large losses add to each peril,
    and then to all.
    """

    rows: BasisRows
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
    def cover(self) -> pd.DataFrame:
        """A row of `_cover_of` for each partition."""
        return pd.DataFrame(list(self.rows.book.each(partial(_cover_of, self.basis, self.end))))

    @cached_property
    def edges(self) -> Floats:
        return periods.month_edges(self.cover["first"].min(), self.end)

    @property
    def start_with_years(self) -> bool:
        return bool(self.cover["start_with_years"].all())

    @cached_property
    def dated(self) -> bool:
        return bool(self.claims["dated"].all())

    @cached_property
    def cell_of_row(self) -> np.ndarray:
        first, stop = periods.spans(self.rows.held, self.end)
        return periods.month_of((first + stop) / 2, self.edges)

    @cached_property
    def cell(self) -> np.ndarray:
        """Each claim's cell."""
        if self.dated:
            return periods.month_of(self.claims["lost"].to_numpy(), self.edges)
        return np.asarray(self.cell_of_row[self.claims["place"]])

    @cached_property
    def mixes(self) -> list[tuple[Mix, Mix]]:
        """What gives the frequency and the severity that a row's factors imply, for each peril."""
        mixes, rows, factors = [], self.rows.held, self.basis.risk_factors(self.factors)
        exposure = rows[EXPOSURE].to_numpy(float) * (np.arange(len(rows)) < self.rows.sampled)
        for k, peril in enumerate(self.basis.perils):
            in_peril = (self.claims["peril"] == k).to_numpy()
            place, counted = self.claims["place"].to_numpy()[in_peril], self.claims["counted"].to_numpy()[in_peril]
            counts, amounts = np.bincount(place, counted, len(rows)), self.claims["capped"].to_numpy()[in_peril]
            frequency = fit_mix(rows, counts, exposure * peril.covers(rows), self.cell_of_row // 6, factors)
            severity = fit_mix(rows.iloc[place], amounts, counted, self.cell[in_peril] // 6, factors, amounts=True)
            mixes.append((frequency, severity))
        return mixes

    @cached_property
    def mixed(self) -> Partitioned[MixedRows]:
        return self.rows.book.then(partial(MixedRows.of, self.basis, self.mixes, self.end))

    @cached_property
    def sums(self) -> list[Floats]:
        """The whole book's `MixedRows.sums`."""
        return self.mixed.sum(partial(MixedRows.sums, basis=self.basis, edges=self.edges, dated=self.dated))

    @cached_property
    def severities(self) -> Floats:
        """The severity that each claim's factors imply."""
        severities = np.ones(len(self.claims))
        for k, (_, mix) in enumerate(self.mixes):
            in_peril = (self.claims["peril"] == k).to_numpy()
            severities[in_peril] = mix.relativities(self.rows.held.iloc[self.claims["place"].to_numpy()[in_peril]])
        return severities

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
        update: dict[str, object] = {"premium": premium_history(self.rows.book, self.end, self.factors)}
        if self.money.is_rerated:
            update["rerated_premium"] = self.cover["rerated"].sum()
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
        if not self.has_cover_dates or self.end - self.cover["began"].min() < DAYS_A_YEAR - 10:
            return np.zeros(12)
        return np.asarray(sum(self.cover["by_month"]) / self.cover["renewing"].sum())

    def _peril(
        self, k: int, claims: pd.DataFrame, booked: pd.DataFrame | None, dates: np.ndarray | None, back: int
    ) -> PerilHistory:
        peril, chosen = self.basis.perils[k], (claims["peril"] == k).to_numpy()
        peril_claims, cell, cells = claims[chosen], self.cell[chosen], len(self.edges) - 1
        usual = peril_claims["counted"].to_numpy() * self.severities[chosen]
        capped = (peril_claims["capped"] * peril_claims["deflator"]).to_numpy()
        mean = capped.sum() / max(usual.sum(), 1e-300)
        squares = np.bincount(pd.factorize(peril_claims["place"])[0], capped - mean * usual) ** 2
        excess = (peril_claims["excess"] * peril_claims["deflator"]).to_numpy()
        size = capped.sum() / max(peril_claims["counted"].sum(), 1)

        def by_cell(values: "pd.Series | Floats") -> Floats:
            return np.bincount(cell, values, cells)[back:].astype(float)

        count_links = severity_links = excess_links = Links()
        if booked is not None and dates is not None:
            count_links, severity_links, excess_links = link_ratios.measure(booked[booked["peril"] == k], dates)
        exposure, (years, counts, cost, above_cap, weight) = (sums[k] for sums in self.sums)
        credits, uncovered = credits_and_uncovered(peril_claims)
        trend = float(peril_claims["cap_trend"].iloc[0])
        return PerilHistory(
            name=peril.name,
            members=peril.members,
            exposure=exposure[back:, back:],
            counts=by_cell(peril_claims["counted"]),
            nil=by_cell(peril_claims["counted"] * (peril_claims["capped"] == 0)),
            usual=by_cell(usual),
            amounts=by_cell(peril_claims["capped"]),
            excess=by_cell(peril_claims["excess"]),
            deflator=cap_deflator(trend, self.end - 1, (self.edges[:-1] + self.edges[1:])[back:] / 2),
            amount_dispersion=(squares.sum() + USUAL_VARIATION * size**2) / max(capped.sum(), 1e-300) or 1.0,
            excess_dispersion=excess @ excess / excess.sum() if excess.any() else 1.0,
            count_links=count_links,
            severity_links=severity_links,
            excess_links=excess_links,
            cap_trend=trend,
            credits=credits,
            uncovered=uncovered,
            renewing_years=max(years, 1e-9),
            renewing_claims=max(counts, 1e-9),
            renewing=max(cost, 1e-9),
            renewing_excess=above_cap / weight,
            large_loss_range=self.loss_ranges[k],
        )


def credits_and_uncovered(claims: pd.DataFrame) -> tuple[float, float]:
    """Return the money outside one peril's claims, as two shares of its capped cost.

    The first is recoveries with money that has no claim, and the second is claims that had no cover.
    """
    rest = (claims["incurred"] - claims["capped"] - claims["excess"]) * claims["deflator"]
    capped = max(claims["capped"] @ claims["deflator"], 1e-300)
    return float(rest[claims["covered"]].sum() / capped), float(rest[~claims["covered"]].sum() / capped)
