"""The checks that only a review of cost has."""

from ctcore.analysis.adequacy import adequacy
from ctcore.analysis.layout import Layout
from ctcore.responses.parts import Part
from ctcore.review import judgements, perils
from ctcore.review.adequacy import headline, where_premium_is_wrong
from ctcore.review.checks.accuracy import CIRCULAR, is_circular
from ctcore.review.checks.check import Check, Judgement
from ctcore.review.indication import Indication
from ctcore.review.large_losses import large_loss_doubt, large_loss_finding
from ctcore.review.results import Results
from ctcore.review.sections import Status
from ctcore.wording import capitalised, listed, with_interval

CHANCE = 0.02  # of a false alarm among all the perils' frequencies and severities
LARGEST_SHARE = 0.05  # of all cost, in one claim
WIDEST_DOUBT = 0.15
MOST_NAMED = 2  # shifts and events, in a finding


def _is_cost(layout: Layout) -> bool:
    return layout.basis is not None and layout.response.words.measure == "cost"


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
    if results.evidence["largest_claims"].empty:
        return "grey", "There are no claims."
    share, doubt = results.evidence["largest_claims"]["share"].iloc[0], large_loss_doubt(Indication(results).basis)
    return "amber" if share > LARGEST_SHARE or doubt > WIDEST_DOUBT else "green", large_loss_finding(results)


def _judgements(results: Results) -> Judgement:
    found = Indication(results)
    basis, claims = found.basis, found.claims
    if not basis.as_at:
        return (
            "not tested",
            "The portfolio has no dates or years, so cost is as reported, with no development or trend.",
        )
    if not basis.outlook:
        return "red" if basis.is_outdated else "amber", judgements.still_open(basis)
    concerns = list(filter(None, [*judgements.conflicts(basis), judgements.still_open(basis)]))
    said = (
        f"Development moves cost by {claims['developed'] / claims['loaded'] - 1:+.1%}, and a trend of "
        f"{basis.trend:+.1%} a year by {claims['trended'] / claims['developed'] - 1:+.1%}."
    )
    named = [
        f"{judgements.described(finding)}{f' ({peril.name})' if len(basis.perils) > 1 else ''}."
        for peril, own in zip(basis.perils, basis.outlook.perils, strict=True)
        for finding in own.findings
    ]
    named = named if len(named) <= MOST_NAMED else [f"{len(named)} shifts and events were found, and allowed for."]
    return "amber" if concerns else "green", " ".join([*(concerns or ["No judgement is open."]), said, *named])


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
    if judgements.still_open(found.basis):
        return "grey", f"{finding} That cannot be green while a judgement is open."
    return "green" if abs(change["change"]) <= limits.ae_green else "grey", finding


BY_PERIL = Check("by_peril", "A/E by peril", _by_peril, "perils", applies=lambda layout: bool(layout.parts))
LARGE_LOSSES = Check("large_losses", "Large losses", _large_losses, "large_losses", 2, applies=_is_whole_cost)
JUDGEMENTS = Check("judgements", "Development and trend", _judgements, "judgements", 2, applies=_is_whole_cost)
RATE_ADEQUACY = Check(
    "rate_adequacy",
    "Rate adequacy",
    _adequacy,
    "adequacy",
    revision=2,
    measure=lambda scored, _: adequacy(scored),
    exhibits=where_premium_is_wrong,
    applies=_is_cost,
)
