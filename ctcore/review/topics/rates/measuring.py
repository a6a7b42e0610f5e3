"""Measures what a proposal, or a draft that is being tried, does to prices."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis import performance
from ctcore.analysis.covers import ChannelTotals
from ctcore.analysis.evidence import stacked
from ctcore.analysis.layout import Layout
from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor
from ctcore.portfolio.suggest.protected import is_tenure
from ctcore.predictors.own_tables import row_kinds
from ctcore.pricing import grid
from ctcore.pricing.book import ROUNDING, RenewalBook
from ctcore.pricing.changes import (
    AnyChange,
    AnyTarget,
    EarnedChange,
    Lapses,
    Limits,
    MultiplyPeril,
    Rebase,
    TablesOnly,
    lapses_in,
    standing,
)
from ctcore.pricing.effects import against_the_evidence, loaded_rates, prices, prices_under
from ctcore.pricing.proposed import ProposedRates, best_estimate, estimate_by_cover, renewals_of
from ctcore.pricing.short import listing
from ctcore.pricing.short.validating import LengthChoice
from ctcore.review.topic import ModelUnderReview
from ctcore.review.topics.impact.measuring import dislocation
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.tariff.bands import band_name
from ctcore.tariff.loadings import CoverLoadings

MOST_TESTED = 150_000  # holdout rows, on which the accuracy given up is measured


def measure_proposal(model: ModelUnderReview) -> ProposalTables | None:
    layout = model.scored.layout
    if layout.part or not (proposed := model.plan.changes):
        return None
    book = model.book()
    return effects(book, proposed, proposed.rows(book.policies), layout, tested=model.tested.changes)


def effects(
    book: RenewalBook,
    proposed: ProposedRates,
    rows: list[np.ndarray],
    layout: Layout,
    factors: list[str] | None = None,
    *,
    tested: ProposedRates | None,
) -> ProposalTables:
    """Work out what some changes do to a book.

    `rows` are the policies' in the proposal's tables. `factors` are those whose tables are wanted, or all.
    `tested` are the same changes on the tested fit, if the model is a refit.
    """
    rate, years = loaded_rates(book, proposed, rows), book.years
    price, cost = prices(book, proposed, rate), best_estimate(book, proposed.changes)
    renewing = book.scores.iloc[book.renewing].assign(price=price[book.renewing], exposure=years[book.renewing])
    moves = dislocation(renewing, renewing["charged" if book.has_current else "fitted"], layout, rebase=False)
    rates = [
        _table(book, proposed, t, rows[t], price)
        for t, table in enumerate(proposed.tables)
        if factors is None or table.factor.name in factors
    ]
    return ProposalTables(
        **moves.to_stored(),
        proposal=pd.DataFrame([_summary(book, proposed, rate, price, cost / book.level)]),
        proposal_changes=_changes(proposed, layout.words.currency),
        proposal_accuracy=_tested_accuracy(book.tested, tested, proposed, layout)
        if book.tested and tested
        else _accuracy(book, proposed, price, layout),
        proposal_groups=_groups(book, renewing.assign(cost=cost[book.renewing]), layout),
        rates=pd.concat(rates, ignore_index=True),
        proposal_uses=_uses(book, proposed, proposed.loadings, price) if proposed.loadings else None,
        tenure_inputs=_tenure_inputs(book, proposed),
        tariff_factors=_sizes(proposed, tested) if proposed.is_short else None,
        tariff_lengths=None if proposed.choice is None else lengths(proposed.choice),
        rate_pairs=_pairs(proposed) if proposed.pairs else None,
        rate_pair_groups=_pair_groups(book, proposed) if proposed.pairs else None,
    )


def _tenure_inputs(book: RenewalBook, proposed: ProposedRates) -> pd.DataFrame | None:
    """List what prices depend on that is tenure, by its heading or by its role in the retention model's offers."""
    renewals = renewals_of(book, proposed.changes)
    in_offers = renewals.model.tenure if renewals and renewals.model else None
    by_role = [factor.name for factor in book.factors if factor.name == in_offers]
    names = [name for name in (*book.tenure_inputs, *by_role) if name not in proposed.dropped_out()]
    channel = proposed.loadings.build_up.channel_column if proposed.loadings else None
    if channel and (is_tenure(channel) or channel == in_offers):
        names.append(channel)
    return pd.DataFrame({"column": list(dict.fromkeys(names))}) if names else None


def lengths(choice: LengthChoice) -> pd.DataFrame:
    """Return the `tariff_lengths` of a choice."""
    rows = [length.model_dump() | {"chosen": length == choice.chosen} for length in choice.lengths]
    return pd.DataFrame(rows).assign(on_claims=choice.on_claims).astype(float)


def _sizes(proposed: ProposedRates, tested: ProposedRates | None) -> pd.DataFrame:
    names = pd.Series([table.factor.name for table in proposed.tables])
    channel = proposed.loadings.build_up.channel_column if proposed.loadings else None
    flags = {
        "in_tariff": ~names.isin(proposed.dropped_out()),
        "in_tested": ~names.isin((tested or proposed).dropped_out()),
        "sets_commission": names == channel,
    }
    sizes = pd.DataFrame({"factor": names, "rows": [proposed.groups(t).max() for t in range(len(names))]})
    return sizes.join(pd.DataFrame(flags, dtype=int))


def _pairs(proposed: ProposedRates) -> pd.DataFrame:
    rows = [
        [j, *(proposed.tables[t].factor.name for t in pair.tables), first, second, relativity]
        for j, pair in enumerate(proposed.pairs)
        for (first, second), relativity in np.ndenumerate(np.array(pair.relativities)[:-1, :-1])
    ]
    return pd.DataFrame(
        rows, columns=["pair", "first_factor", "second_factor", "first_group", "second_group", "relativity"]
    )


def _pair_groups(book: RenewalBook, proposed: ProposedRates) -> pd.DataFrame:
    sides = []
    for j, pair in enumerate(proposed.pairs):
        for t, groups in zip(pair.tables, pair.groups, strict=True):
            factor = proposed.tables[t].factor
            side = _members(book, factor, np.array(groups)).assign(
                pair=j, factor=factor.name, row_kind=row_kinds(factor)
            )
            side = side[side["group"] < max(groups)].drop_duplicates(["group", "name"])
            sides.append(side.assign(level=side["name"])[["pair", "factor", "group", "level", "row_kind"]])
    return pd.concat(sides, ignore_index=True)


def _members(book: RenewalBook, factor: Factor, groups: np.ndarray) -> pd.DataFrame:
    """Return each row's `group`, and its `name`: its level, or that of the band which its group makes."""
    table, is_whole = listing.members(factor, groups), not (book.values[factor.name] % 1).any()
    edges = table[["at_least", "below"]].fillna({"at_least": -np.inf, "below": np.inf}).head(len(factor.points))
    bands = [band_name(low, high, is_whole=is_whole) for low, high in edges.to_numpy()]
    return table.assign(name=[*bands, *table["level"][len(bands) :]]).drop(columns="level")


def _uses(book: RenewalBook, proposed: ProposedRates, loadings: CoverLoadings, price: Floats) -> pd.DataFrame:
    """Work out where today's premium goes, and the proposed one."""
    rates = {"renewing": 1.0, "now": book["current"], "proposed": price}
    for k, cost in enumerate(estimate_by_cover(book, proposed.changes).T):
        rates |= {f"cost_{k}": cost, f"years_{k}": cost > 0}
        if book.perils and f"current_{k}" in book.scores:
            rates[f"current_{k}"] = book[f"current_{k}"]
    channels = loadings.channel_rows(book.channel(loadings.build_up.channel_column))
    sums = pd.DataFrame(rates).mul(book.years / book.share, axis=0).groupby(channels).sum()
    sums["commission"] = loadings.build_up.commissions[sums.index]
    totals = ChannelTotals.of(loadings.build_up, loadings.covers, sums, np.array(loadings.levels))
    uses = {"current": totals.uses(sums["now"], is_current=True), "proposed": totals.uses(sums["proposed"])}
    return pd.DataFrame({name: table.sum() for name, table in uses.items()}).reset_index(names="use")


def _summary(
    book: RenewalBook, proposed: ProposedRates, rate: Floats, price: Floats, estimate: Floats
) -> dict[str, float]:
    rows, pricing = book.renewing, proposed.pricing
    years, price, now = book.years[rows] / book.share, price[rows], book.baseline[rows]
    charged, fitted = book.charged[rows], estimate[rows]
    technical = fitted + (pricing.fixed_expense if pricing else 0)
    if proposed.loadings:
        technical = proposed.indicated_on(book)[rows]

    def subsidy(prices: Floats) -> float:
        """Return what some pay above the fitted model's prices at the same total, and others below."""
        return float((prices - technical * (prices @ years) / (technical @ years)).clip(min=0) @ years)

    summary: dict[str, Any] = {
        "policies": len(rows) / book.share,
        "sampled": book.share,
        "has_current": book.has_current,
        "in_premium": book.is_premium,
        "is_premium": proposed.is_premium,
        "tables_only": proposed.tables_only,
        "by_peril": bool(proposed.perils),
        "base": proposed.base,
        "explained": np.nan if proposed.explained is None else proposed.explained,
        "current": now @ years,
        "charged": charged @ years,
        "proposed": price @ years,
        "cost": book.level * fitted @ years,
        "subsidy": subsidy(price),
        "subsidy_now": subsidy(now),
    }
    if book.is_against_signed:
        summary["against_signed"] = True
    if book.is_premium and "add_ons" in book.scores:
        summary["add_ons"] = book["add_ons"][rows] @ years
    if changed := sum(isinstance(change, MultiplyPeril) for change in proposed.changes):
        summary["peril_changes"] = changed
    if proposed.choice:
        summary |= {"tariff_rows": proposed.count_rows(), "changed_since": _is_changed_since_chosen(proposed)}
    if pricing:
        offered = pricing.new_business(rate[rows])
        above, below = price > offered * (1 + ROUNDING), price < offered * (1 - ROUNDING)
        counts = {
            "above_new_business": above,
            "capped": below,
            "under_minimum": price < pricing.minimum * (1 - ROUNDING),
        }
        summary |= {"new_business": offered @ years, "scale": pricing.scale}
        counts["at_minimum"] = (offered <= pricing.minimum) & ~above & ~below
        summary |= {name: flags.sum() / book.share for name, flags in counts.items()}
        summary |= {
            "above_by": (price - offered)[above] @ years[above],
            "capped_by": (offered - price)[below] @ years[below],
        }
        if above.any():
            excess = price[above] / offered[above] - 1
            summary |= {"above_mean": excess.mean(), "above_most": excess.max()}
    if before := proposed.before_table_floor:
        limits = standing(proposed.changes)[1]
        assert limits and limits.table_floor is not None
        lowest = (1 + limits.table_floor) * charged * (1 - ROUNDING)
        summary |= {
            "table_floor": limits.table_floor,
            "beyond_floor": (price < lowest).sum() / book.share,
            "beyond_floor_before": (prices_under(book, before)[rows] < lowest).sum() / book.share,
            "beyond_floor_by": (lowest - price).clip(min=0) @ years,
            "largest_fall": 1 - (price / charged).min(),
        }
    return {name: float(value) for name, value in summary.items()}


def _is_changed_since_chosen(proposed: ProposedRates) -> bool:
    before = proposed.before_table_floor
    if proposed.peril_multipliers or (before and before.tables != proposed.tables):  # both follow, wherever listed
        return True
    last = max(place for place, change in enumerate(proposed.changes) if isinstance(change, TablesOnly))
    return not all(isinstance(c, AnyTarget | Limits | Rebase | Lapses) for c in proposed.changes[last + 1 :])


def _changes(proposed: ProposedRates, sign: str) -> pd.DataFrame:
    # A later change to the same row, such as a smoothing, does not clear the one that first took it outside.
    counts = Counter(
        place
        for table, flags in zip(proposed.tables, against_the_evidence(proposed), strict=True)
        for row in np.flatnonzero(flags)
        for place in {table.set_by[row], *(table.left_outside_by[row] if table.left_outside_by else ())}
    )
    last = *standing(proposed.changes), lapses_in(proposed.changes)
    tables = [change for change in proposed.changes if isinstance(change, TablesOnly)]

    def is_replaced(change: AnyChange) -> bool:
        if isinstance(change, TablesOnly):
            return change is not tables[-1] and not (change.is_plain and tables[-1].is_plain)
        return isinstance(change, AnyTarget | Limits | Lapses) and not any(change is c for c in last)

    overridden = _overridden(proposed)
    rows = [
        {
            "change": change.described(sign),
            "author": change.author,
            "reason": change.reason,
            "outside": counts[place],
            "replaced": int(is_replaced(change)),
            "overridden": int(place in overridden),
        }
        for place, change in enumerate(proposed.changes)
    ]
    return pd.DataFrame(rows, columns=["change", "author", "reason", "outside", "replaced", "overridden"])


def _overridden(proposed: ProposedRates) -> set[int]:
    """Return the places of the changes that had set a relativity which a limit on falls then moved."""
    if not (before := proposed.before_table_floor):
        return set()
    return {
        place
        for was, now in zip(before.tables, proposed.tables, strict=True)
        for place, old, new in zip(was.set_by, was.proposed, now.proposed, strict=True)
        if place >= 0 and old != new
    }


def _accuracy(book: RenewalBook, proposed: ProposedRates, price: Floats, layout: Layout) -> pd.DataFrame:
    """Score the prices as they would be charged, each brought to the holdout's total."""
    tested = np.flatnonzero(book["holdout"])
    if "held_back" in book.scores and any(isinstance(change, EarnedChange) for change in proposed.changes):
        tested = tested[book["held_back"][tested] > 0]  # an update has learned from the others
    tested = tested[:: 1 + len(tested) // MOST_TESTED]
    rows = book.scores[["policy", "claims", "exposure", "fitted"]].iloc[tested].assign(price=price[tested])
    if book.has_current:
        rows["current"] = book["current"][tested]
    if proposed.before_table_floor:
        rows["before_table_floor"] = prices_under(book, proposed.before_table_floor)[tested]
    models = [name for name in ("price", "fitted", "current", "before_table_floor") if name in rows]
    rows[models] = rows[models].where(rows[models] > 0, rows[models].mean(), axis=1)
    scores = performance.overall(rows, models, layout.family)
    return scores.filter(regex="^(model|gini|gini_lead.*|shape_lead.*)$")


def _tested_accuracy(book: RenewalBook, tested: ProposedRates, proposed: ProposedRates, layout: Layout) -> pd.DataFrame:
    """Score the prices that the changes give on the tested fit, and count any of them that it could not take."""
    price = prices_under(book, tested)
    return _accuracy(book, tested, price, layout).assign(left_out=len(proposed.changes) - len(tested.changes))


def _groups(book: RenewalBook, renewing: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    years, tables = renewing["exposure"], []
    now = renewing["current" if book.has_current else "fitted"]
    sums = pd.DataFrame({"policies": 1, "years": years, "current": now * years, "proposed": renewing["price"] * years})
    sums["cost"] = renewing["cost"] * years
    for j in layout.in_role("audit"):
        tables.append(sums.groupby(renewing[f"band_{j}"].rename("band")).sum().reset_index().assign(column=j))
    return stacked(tables)


def _table(book: RenewalBook, proposed: ProposedRates, t: int, rows: np.ndarray, price: Floats) -> pd.DataFrame:
    table, exposure, years = proposed.tables[t], book["exposure"], book.years
    expected = book.level * book["fitted"] * exposure
    sums = {
        "policies": None,
        "exposure": exposure,
        "claims": book["claims"],
        "expected": expected,
        "scatter": (book["claims"] - expected) ** 2,
        "before": book.baseline * years,
        "after": price * years,
    }
    by_row = grid.names(table.factor, book.values[table.factor.name]).assign(
        factor=table.factor.name,
        row_kind=row_kinds(table.factor),
        **{name: np.bincount(rows, values, table.factor.n_rows) for name, values in sums.items()},
        **{name: table.array(name) for name in ("current", "indicated", "lower", "upper", "proposed")},
        changed=(np.array(table.set_by) >= 0).astype(int),
        outside=against_the_evidence(proposed)[t].astype(int),
    )
    by_row["exposure"] /= book.share
    is_shown = (by_row["policies"] > 0) | (by_row["changed"] > 0) | (by_row.index == table.factor.unseen_row)
    if proposed.is_short:
        groups = proposed.groups(t)
        by_row = by_row.join(_members(book, table.factor, groups))
        is_shown |= groups < groups.max()
    return by_row[is_shown]
