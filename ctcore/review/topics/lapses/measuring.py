"""Measures what a proposal, or a draft that is being tried, does after lapses."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from ctcore.analysis.evidence import stacked
from ctcore.analysis.layout import Layout
from ctcore.arrays import Floats
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.changes import TargetAfterLapses, standing
from ctcore.pricing.effects import loaded_rates
from ctcore.pricing.lapses.renewals import Renewals, YearsTotals
from ctcore.pricing.lapses.targets import LevelSearch
from ctcore.pricing.proposed import ProposedRates, renewals_of
from ctcore.review.topic import ModelUnderReview
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.tariff.premium import PremiumRule

MOVES = (-0.10, -0.025, 0.025, 0.10)  # the edges of the bands of move
CURVE_STEP, CURVE_FROM, CURVE_TO = 0.025, -0.2, 0.3  # overall changes; the curve also runs a tenth past the proposal
TRIED_LEVELS = np.linspace(-1.5, 1.5, 61)  # in logs, about the proposal's own


def measure_lapses(model: ModelUnderReview) -> LapseTables | None:
    layout, proposed = model.scored.layout, model.plan.changes
    if layout.part or not (proposed and proposed.lapses):
        return None
    book = model.book()
    return after_lapses(book, proposed, proposed.rows(book.policies), layout)


def after_lapses(
    book: RenewalBook, proposed: ProposedRates, rows: list[np.ndarray], layout: Layout
) -> LapseTables | None:
    """Work out some changes' effects after lapses, or None if they assume nothing of lapses.

    `rows` are the policies' in the proposal's tables.
    """
    if not (renewals := renewals_of(book, proposed.changes)):
        return None
    rate = loaded_rates(book, proposed, rows)[renewals.places]
    at_todays_total = PremiumRule(scale=renewals.current @ renewals.years / (rate @ renewals.years))
    search = LevelSearch(renewals, rate, proposed.pricing or at_todays_total)
    offers = search.offers(0)
    today, kept = renewals.chances(renewals.current), renewals.chances(offers)
    factors = renewals.model.factors if renewals.model else {}
    moves = np.searchsorted(MOVES, (offers / renewals.current - 1).round(12))
    sample, sampled = renewals.sample, renewals.sampled
    segments = [
        _by_band(sample, book[f"band_{j}"][sample.places], today[sampled], kept[sampled], "band").assign(column=j)
        for j in layout.in_role("factor")
    ]
    return LapseTables(
        lapse_basis=pd.DataFrame([_basis(search, proposed, offers)]),
        lapse_factors=pd.DataFrame({"factor": list(factors), "use": list(factors.values())}),
        lapse_outcomes=outcomes(renewals, offers),
        lapse_curve=_curve(search),
        lapse_groups=_groups(renewals, offers, today, kept),
        lapse_by_move=_by_band(renewals, moves, today, kept, "move"),
        lapse_by_segment=stacked(segments),
    )


def outcomes(renewals: Renewals, offers: Floats) -> pd.DataFrame:
    """Return the `lapse_outcomes` of some offers. On a large book, a sample shows how far each doubt moves them."""
    sample, sampled = renewals.sample.with_sensitivity(renewals.sensitivity), offers[renewals.sampled]
    cases, rows = sample.in_doubt(sampled), []
    for rates, prices, of_sample in (("today", None, None), ("proposed", offers, sampled)):
        expected = renewals.totals(prices)
        totals = {"all renew": asdict(renewals.totals(prices, all_renew=True)), "expected": asdict(expected)}
        to_whole = _scaling(sample.totals(of_sample), expected)
        totals |= {case: to_whole(assumed.totals(of_sample)) for case, assumed in cases.items()}
        rows += [{"rates": rates, "case": case} | sums for case, sums in totals.items()]
    return pd.DataFrame(rows)


def _scaling(part: YearsTotals, whole: YearsTotals) -> Callable[[YearsTotals], dict[str, float]]:
    """Return what scales a sample's sums by the multiples that take its `part` to the `whole`."""
    scales = {name: getattr(whole, name) / total if total else 1.0 for name, total in asdict(part).items()}
    return lambda totals: {name: total * scales[name] for name, total in asdict(totals).items()}


def _basis(search: LevelSearch, proposed: ProposedRates, offers: Floats) -> Mapping[str, Any]:
    renewals, target = search.renewals, standing(proposed.changes)[0]
    low, high = renewals.sample.sensitivity_range(offers[renewals.sampled])
    basis = {
        "author": renewals.lapses.author,
        "model": renewals.lapses.name if renewals.model else "",
        "sensitivity": renewals.sensitivity,
        "sensitivity_low": low,
        "sensitivity_high": high,
        "change_today": np.expm1(renewals.mean(renewals.changes(renewals.current))),
        "change_proposed": np.expm1(renewals.mean(renewals.changes(offers))),
        "overall_change": search.overall_change(0),
        "expenses": "all" if proposed.loadings else "fixed" if renewals.fixed_expenses.any() else "none",
        "target": target.aim if isinstance(target, TargetAfterLapses) else "",
        "beyond_seen": int(renewals.is_beyond_seen(offers)),
        "share_outside": renewals.share_outside(offers),
    }
    if not (model := renewals.model):
        return basis
    return basis | {
        "offers": model.offers,
        "retention": model.retention,
        "usual_change": np.expm1(model.usual_change),
        "seen_low": np.expm1(model.sensitivity.variation.seen[0]),
        "seen_high": np.expm1(model.sensitivity.variation.seen[1]),
        "credibility": model.sensitivity.credibility,
        "verdict": model.sensitivity.verdict,
    }


def _curve(search: LevelSearch) -> pd.DataFrame:
    """Try round overall changes on a sample, whose sums are each scaled to equal the whole book's at the proposal."""
    sample, proposal = search.sample, search.overall_change(0)
    scaled = _scaling(*(each.renewals.totals(each.offers(0)) for each in (sample, search)))
    to_whole = (1 + proposal) / (1 + sample.overall_change(0))

    def change_at(level: float) -> float:
        return (1 + sample.overall_change(level)) * to_whole - 1

    reached = np.array([change_at(level) for level in TRIED_LEVELS])
    low, high = min(CURVE_FROM, proposal - 0.1), max(CURVE_TO, proposal + 0.1)
    wanted = CURVE_STEP * np.arange(np.ceil(low / CURVE_STEP - 1e-6), np.floor(high / CURVE_STEP + 1e-6) + 1)
    wanted = wanted[(wanted > reached[0] + 1e-6) & (wanted < reached[-1] - 1e-6) & (abs(wanted - proposal) > 1e-4)]
    levels = {proposal: 0.0}
    for change in wanted:
        above = int(np.searchsorted(reached, change))
        ends = TRIED_LEVELS[above - 1 : above + 1]
        levels[change] = optimize.brentq(lambda level, aim=change: change_at(level) - aim, *ends, xtol=1e-7)
    rows = []
    for change, level in sorted(levels.items()):
        offers = sample.offers(level)
        sums = scaled(sample.renewals.totals(offers))
        rows.append({"change": change, "beyond_seen": int(sample.renewals.is_beyond_seen(offers))} | sums)
    return pd.DataFrame(rows)


def _groups(renewals: Renewals, offers: Floats, today: Floats, kept: Floats) -> pd.DataFrame:
    shares = {"stay": kept, "leave": 1 - kept, "lost": (today - kept).clip(min=0), "won": (kept - today).clip(min=0)}
    sums = {"policies": renewals.policies, "claims": renewals.claims}
    sums |= {"current": renewals.current * renewals.years, "proposed": offers * renewals.years}
    return pd.DataFrame(
        [{"group": group} | {name: share @ values for name, values in sums.items()} for group, share in shares.items()]
    )


def _by_band(renewals: Renewals, bands: np.ndarray, today: Floats, kept: Floats, name: str) -> pd.DataFrame:
    sums = {"policies": renewals.policies, "claims": renewals.claims, "current": renewals.current * renewals.years}
    sums |= {"today": today * renewals.policies, "proposed": kept * renewals.policies}
    table = pd.DataFrame({column: np.bincount(bands, values) for column, values in sums.items()})
    return table[table["policies"] > 0].reset_index(names=name)
