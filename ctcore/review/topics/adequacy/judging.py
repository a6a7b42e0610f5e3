"""Judges the large losses, development and trend, and whether the premium meets its target."""

from ctcore.analysis.layout import Layout
from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.topics.adequacy import build_up, judgements
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.large_losses import large_loss_doubt, large_loss_finding
from ctcore.review.topics.adequacy.measuring import is_cost
from ctcore.review.topics.adequacy.presenting import headline, where_premium_is_wrong
from ctcore.review.topics.adequacy.tables import AdequacyTables, LargeLossTables
from ctcore.wording import with_interval

LARGEST_SHARE = 0.05  # of all cost, in one claim
WIDEST_DOUBT = 0.15
MOST_NAMED = 2  # shifts and events, in a finding


def _is_whole_cost(layout: Layout) -> bool:
    return layout.basis is not None and not layout.part


def _large_losses(results: Results) -> Ruling:
    indication, largest = Indication(results), results.tables(LargeLossTables).largest_claims
    if not indication.claims["capped"]:
        return "grey", "There are no claims."
    finding = large_loss_finding(results)
    if (largest["share"] > LARGEST_SHARE).any() or large_loss_doubt(indication.basis) > WIDEST_DOUBT:
        return "amber", finding
    if indication.basis.hides_large_claims:
        return "grey", f"A large claim inside a row's total cannot be seen. {finding}"
    return "green", finding


def _judgements(results: Results) -> Ruling:
    indication = Indication(results)
    basis, claims = indication.basis, indication.claims
    if not basis.as_at:
        return (
            "not tested",
            "The portfolio has no dates or years, so cost is as reported, with no development or trend.",
        )
    if not basis.outlook:
        return "red" if basis.is_outdated else "amber", judgements.still_open(basis)
    concerns = list(filter(None, [*judgements.conflicts(basis), judgements.still_open(basis)]))
    effects = (
        f"Development moves cost by {claims['developed'] / claims['loaded'] - 1:+.1%}, and a trend of "
        f"{basis.trend:+.1%} a year by {claims['trended'] / claims['developed'] - 1:+.1%}."
    )
    named = []
    for peril, outlook in zip(basis.perils, basis.outlook.perils, strict=True):
        of = f" ({peril.name})" if len(basis.perils) > 1 else ""
        named += [f"{judgements.described(finding)}{of}." for finding in outlook.findings]
    if len(named) > MOST_NAMED:
        named = [f"{len(named)} shifts and events were found, and allowed for."]
    return "amber" if concerns else "green", " ".join([*(concerns or ["No judgement is open."]), effects, *named])


def _adequacy(results: Results) -> Ruling:
    indication, limits = Indication(results), results.thresholds
    if not indication.has_premium:
        return "not tested", "There is no premium to set the cost against."
    if results.paper.target and not indication.target and not results.layout.part:
        return "not tested", build_up.NOT_APPLIED
    if not indication.target:
        return "not tested", "No target ratio has been set."
    change, finding = indication.change(), headline(results)[0]
    if "renewing_proposed" in indication.whole:
        change = indication.change("proposed")
        needed = with_interval(change, "change", "change", "range")
        finding = f"After this proposal, {indication.aim} would need a further change of {needed}."
    if change["change_low"] > limits.ae_red:
        return "red", finding
    if change["change_low"] > 0 or change["change_high"] < 0:
        return "amber", finding
    if judgements.still_open(indication.basis):
        return "grey", f"{finding} That cannot be green while a judgement is open."
    return "green" if abs(change["change"]) <= limits.ae_green else "grey", finding


LARGE_LOSSES = Check("large_losses", "Large losses", _large_losses, "large_losses", 3, applies=_is_whole_cost)
JUDGEMENTS = Check("judgements", "Development and trend", _judgements, "judgements", 2, applies=_is_whole_cost)
RATE_ADEQUACY = Check(
    "rate_adequacy",
    "Rate adequacy",
    _adequacy,
    "adequacy",
    revision=2,
    needs=AdequacyTables,
    exhibits=where_premium_is_wrong,
    applies=is_cost,
)
