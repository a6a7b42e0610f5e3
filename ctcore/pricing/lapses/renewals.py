"""The policies that are offered renewal, and what they bring in and cost once some have lapsed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import optimize
from scipy.special import expit, logit

from ctcore.arrays import Floats
from ctcore.families import Z95
from ctcore.indication.build_up import shared_out
from ctcore.models.manual.cells import at_most
from ctcore.models.retention.model import MOST_OUTSIDE
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.changes import Lapses
from ctcore.pricing.lapses.chances import MatchedRetention
from ctcore.tariff.loadings import CoverLoadings

MOST_SAMPLED = 20_000  # renewals, on which many overall levels and assumptions are tried
SENSITIVITIES_TRIED = 7


@dataclass(frozen=True)
class YearsTotals:
    """A year's sums over the policies that renew. Expenses include commission."""

    policies: float
    premium: float
    claims: float
    reinsurance: float
    expenses: float

    @property
    def profit(self) -> float:
        return self.premium - self.claims - self.reinsurance - self.expenses

    @property
    def loss_ratio(self) -> float:
        return self.claims / self.premium


@dataclass(frozen=True, eq=False)
class Renewals:
    """A book's renewing rows. A price is for one unit of exposure, and any sum is the row's part of a year's."""

    places: np.ndarray  # among the book's rows
    policies: Floats  # a policy of several rows is shared among them
    years: Floats
    charged: Floats  # the price that it paid last
    current: Floats  # and that at today's rates
    claims: Floats
    reinsurance: Floats
    fixed_expenses: Floats
    variable_share: Floats  # of a proposed premium, that goes in commission and variable expenses
    variable_share_today: Floats  # which differs if today's premium is split otherwise among the covers
    log_odds: Floats  # of renewing at an unchanged price
    sensitivity: float
    lapses: Lapses
    model: MatchedRetention | None  # unless a person's judgement takes its place

    @classmethod
    def of(
        cls, book: RenewalBook, lapses: Lapses, cost: Floats, loadings: CoverLoadings | None, fixed_expense: float
    ) -> Self:
        """Lay out a book. `cost` is (policies, covers), at the model's level; one cover, without `loadings`."""
        rows = book.renewing
        years, cost, nothing = book.years[rows] / book.share, cost[rows], np.zeros(len(rows))
        policy = book["policy"][rows].astype(np.intp)
        shares = years * book.share if book.rows_are_cells else years / np.bincount(policy, years)[policy]
        assert book.retention or not lapses.model
        model = book.retention(lapses.model) if lapses.model and book.retention else None
        renewals = cls(
            places=rows,
            policies=shares / book.share,
            years=years,
            charged=book["charged"][rows],
            current=book["current"][rows],
            claims=book.level * cost.sum(1) * years,
            reinsurance=nothing,
            fixed_expenses=fixed_expense * years,
            variable_share=nothing,
            variable_share_today=nothing,
            log_odds=model.log_odds[rows] if model else nothing,
            sensitivity=model.sensitivity.estimate if model else 0.0,
            lapses=lapses,
            model=model,
        )
        renewals = renewals._built_up(book, cost, loadings) if loadings else renewals
        return renewals.with_sensitivity(lapses.judgement.sensitivity) if lapses.judgement else renewals

    def _built_up(self, book: RenewalBook, cost: Floats, loadings: CoverLoadings) -> Self:
        """Take the expenses from a build-up. A channel's premium is split among the covers as `ChannelTotals` does."""
        build_up, covers, rows = loadings.build_up, loadings.covers, self.places
        channel, commissions = loadings.channel_rows(book.channel(build_up.channel_column))[rows], build_up.commissions

        def by_channel(rates: Floats) -> Floats:
            return np.column_stack([np.bincount(channel, self.years * each, len(commissions)) for each in rates.T])

        indicated, today = by_channel(loadings.premiums(cost, commissions[channel])), by_channel(self.current[:, None])
        known = book.scores.reindex(columns=[f"current_{k}" for k in range(len(covers))]).to_numpy(float)[rows]
        split_today = shared_out(today[:, 0], indicated, by_channel(known) if book.perils else None)
        variable, fixed = (build_up.figures(item, covers) for item in ("variable_expense", "fixed_expense"))
        proposed, current = (
            commissions + split @ variable / split.sum(1).clip(min=1e-300) for split in (indicated, split_today)
        )
        claims = cost * loadings.levels * self.years[:, None]
        return replace(
            self,
            claims=claims.sum(1),
            reinsurance=claims @ build_up.figures("reinsurance", covers)[:-1],
            fixed_expenses=((cost > 0) @ fixed[:-1] + fixed[-1]) * self.years,
            variable_share=proposed[channel],
            variable_share_today=current[channel],
        )

    def changes(self, offers: Floats) -> Floats:
        """Return each offer's change from what the policy paid last, in logarithms."""
        return np.asarray(np.log(offers.clip(min=1e-300) / self.charged))

    def mean(self, values: Floats) -> float:
        """Average something over the policies."""
        return float(values @ self.policies / self.policies.sum())

    def chances(self, offers: Floats) -> Floats:
        """Return each policy's chance of taking up an offer."""
        log_odds = self.log_odds - self.sensitivity * self.changes(offers)
        return self.model.chances(log_odds) if self.model else np.asarray(expit(log_odds))

    def totals(self, offers: Floats | None = None, *, all_renew: bool = False) -> YearsTotals:
        """Add up a year at some prices, or else at today's rates."""
        share = self.variable_share_today if offers is None else self.variable_share
        offers = self.current if offers is None else offers
        kept = np.ones(len(offers)) if all_renew else self.chances(offers)
        premium = kept * offers * self.years
        return YearsTotals(
            policies=float(kept @ self.policies),
            premium=float(premium.sum()),
            claims=float(kept @ self.claims),
            reinsurance=float(kept @ self.reinsurance),
            expenses=float(kept @ self.fixed_expenses + premium @ share),
        )

    def with_sensitivity(self, sensitivity: float) -> Self:
        """Assume another sensitivity, and keep what is known whatever that is.

        For a model, that is retention at the price change that was usual in its offers. A person gave it at today's
        rates.
        """
        if self.model:
            log_odds = self.log_odds + (sensitivity - self.sensitivity) * self.model.usual_change
            return replace(self, log_odds=log_odds, sensitivity=sensitivity)
        assert self.lapses.judgement
        moves, retention = sensitivity * self._changes_today, self.lapses.judgement.retention
        ends = logit(retention) + moves.min() - 1e-6, logit(retention) + moves.max() + 1e-6
        level = optimize.brentq(lambda odds: self.mean(expit(odds - moves)) - retention, *ends, xtol=1e-10)
        return replace(self, log_odds=np.full(len(moves), level), sensitivity=sensitivity)

    def in_doubt(self, offers: Floats) -> dict[str, Self]:
        """Return the same policies under each other assumption that the 95% ranges allow, named by what is in doubt.

        Some sensitivities inside the range are tried too, since rises and falls can offset each other at its ends.
        """
        sensitivities = np.linspace(*self.sensitivity_range(offers), SENSITIVITIES_TRIED)
        cases = {f"sensitivity {k}": self.with_sensitivity(value) for k, value in enumerate(sensitivities.tolist())}
        if self.model:
            reach = Z95 * self.model.level_error
            cases["retention low"] = replace(self, log_odds=self.log_odds - reach)
            cases["retention high"] = replace(self, log_odds=self.log_odds + reach)
        return cases

    def sensitivity_range(self, offers: Floats) -> tuple[float, float]:
        """Return the 95% range of the sensitivity. A model's widens with the typical move from today's rates."""
        if judgement := self.lapses.judgement:
            return judgement.sensitivity_low, judgement.sensitivity_high
        assert self.model
        return self.model.sensitivity.range_over(self.mean((self.changes(offers) - self._changes_today) ** 2) ** 0.5)

    @cached_property
    def _changes_today(self) -> Floats:
        return self.changes(self.current)

    def share_outside(self, offers: Floats) -> float:
        """Return the share of policies whose change lies outside those that were seen. A judgement has seen none."""
        if not self.model:
            return 1.0
        changes, (low, high) = self.changes(offers), self.model.sensitivity.variation.seen
        return self.mean(((changes < low - 1e-9) | (changes > high + 1e-9)).astype(float))

    def is_beyond_seen(self, offers: Floats) -> bool:
        """Say whether many changes lie outside those seen, or their mean moves more than like customers' differed."""
        if not self.model or self.share_outside(offers) > MOST_OUTSIDE:
            return True
        low, high = self.model.sensitivity.variation.residual_seen
        return not min(low, 0) <= self.mean(self.changes(offers)) - self.model.usual_change <= max(high, 0)

    @cached_property
    def sampled(self) -> np.ndarray:
        """The places, among these rows, of those in `sample`."""
        return at_most(np.arange(len(self.places)), MOST_SAMPLED)

    @cached_property
    def sample(self) -> Self:
        """Some of the rows, weighted to stand for all."""
        if len(self.sampled) == len(self.places):
            return self
        weight = self.years.sum() / self.years[self.sampled].sum()
        sums = "policies", "years", "claims", "reinsurance", "fixed_expenses"
        others = "places", "charged", "current", "variable_share", "variable_share_today", "log_odds"
        fields = {name: getattr(self, name)[self.sampled] for name in others}
        return replace(self, **fields, **{name: weight * getattr(self, name)[self.sampled] for name in sums})
