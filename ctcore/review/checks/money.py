"""The checks that only a review of cost has."""

import numpy as np

from ctcore.analysis.adequacy import adequacy
from ctcore.analysis.scored import Layout
from ctcore.costing.parts import Part
from ctcore.review import basis, perils
from ctcore.review.adequacy import headline, where_premium_is_wrong
from ctcore.review.checks.accuracy import CIRCULAR, is_circular
from ctcore.review.checks.check import Check, Judgement
from ctcore.review.indication import Indication
from ctcore.review.results import Results
from ctcore.review.sections import Status
from ctcore.wording import capitalised, listed, with_interval

CHANCE = 0.02  # of a false alarm among all the perils' frequencies and severities
LARGEST_SHARE = 0.05  # of all cost, in one claim
WIDEST_DOUBT = 0.2


def _is_cost(layout: Layout) -> bool:
    return layout.basis is not None and layout.response.measure == "cost"


def _is_whole_cost(layout: Layout) -> bool:
    return layout.basis is not None and not layout.part


def _by_peril(results: Results) -> Judgement:
    """Errors in frequency and severity, or in two perils, can cancel in the total."""
    if "by_peril" not in results.evidence:
        return "grey", "The holdout has no claims."
    table, limits = perils.scores(results), results.thresholds
    table = table[[Part.named(part).measure != "cost" for part in table.index]]
    sums = (table[name].to_numpy() for name in ("claims", "expected", "dispersion"))
    gap = (table["ae"] - 1).abs()
    wrong = table[(results.layout.family.two_sided_p(*sums) * len(table) < CHANCE) & (gap > limits.ae_green)]
    if len(wrong):
        worst = wrong.loc[gap[wrong.index].idxmax()]
        others = wrong["name"].drop(worst.name)
        also = f" Also off: {listed(others)}." if len(others) else ""
        status: Status = "red" if max(worst["ae_low"] - 1, 1 - worst["ae_high"]) > limits.ae_red else "amber"
        return status, f"{capitalised(worst['name'])} has an A/E of {with_interval(worst, 'ae', '2')}.{also}"
    if len(thin := table[(table["ae_high"] - table["ae_low"]) / 2 > 2 * limits.ae_red]):
        return "grey", f"None is clearly off, but the holdout has too few claims to tell for {listed(thin['name'])}."
    if is_circular(results):
        return "grey", f"None is clearly off. {CIRCULAR}"
    return "green", f"None of {len(table)} frequencies and severities is off beyond chance."


def _large_losses(results: Results) -> Judgement:
    assert results.layout.basis
    if results.evidence["largest_claims"].empty:
        return "grey", "There are no claims."
    share, above = results.evidence["largest_claims"]["share"].iloc[0], results.layout.basis.doubt.above
    status: Status = "amber" if share > LARGEST_SHARE or np.expm1(above) > WIDEST_DOUBT else "green"
    return status, basis.large_loss_finding(results)


def _judgements(results: Results) -> Judgement:
    settled = results.layout.basis
    assert settled
    if not settled.as_at:
        return (
            "not tested",
            "The portfolio has no dates or years, so cost is as reported, with no development or trend.",
        )
    if found := basis.concerns(settled):
        return "amber", " ".join(found)
    whole = Indication(results).whole
    development, trend = whole["developed"] / whole["loaded"] - 1, whole["claims"] / whole["developed"] - 1
    how = {name: basis.SOURCES[settled.sources[name]].lower() for name in ("development", "trend")}
    return "green", (
        f"Development ({how['development']}) moves cost by {development:+.1%}, and a trend of {settled.trend:+.1%} a "
        f"year ({how['trend']}) by {trend:+.1%}."
    )


def _adequacy(results: Results) -> Judgement:
    found, limits = Indication(results), results.thresholds
    if not found.has_premium:
        return "not tested", "There is no premium to set the cost against."
    if not found.target:
        return "not tested", "No target ratio has been set."
    change, finding = found.change(), headline(results)[0]
    if "renewing_proposed" in found.whole:
        change = found.change("proposed")
        needed = with_interval(change, "change", "change", "range")
        finding = f"After this proposal, the target of {found.ratio:.1%} would need a further change of {needed}."
    if change["change_low"] > limits.ae_red:
        return "red", finding
    if change["change_low"] > 0 or change["change_high"] < 0:
        return "amber", finding
    return "green" if abs(change["change"]) <= limits.ae_green else "grey", finding


BY_PERIL = Check("by_peril", "A/E by peril", _by_peril, "perils", applies=lambda layout: bool(layout.parts))
LARGE_LOSSES = Check("large_losses", "Large losses", _large_losses, "large_losses", applies=_is_whole_cost)
JUDGEMENTS = Check("judgements", "Development and trend", _judgements, "judgements", applies=_is_whole_cost)
RATE_ADEQUACY = Check(
    "rate_adequacy",
    "Rate adequacy",
    _adequacy,
    "adequacy",
    measure=lambda scored, _: adequacy(scored),
    exhibits=where_premium_is_wrong,
    applies=_is_cost,
)
