"""The answer under other judgements, beside the review's own."""

from dataclasses import replace

from ctcore.indication.basis import Basis
from ctcore.indication.outlook import Estimate
from ctcore.review import judgements
from ctcore.review.indication import Indication
from ctcore.review.results import Results
from ctcore.review.sections import Block, Table
from ctcore.wording import Style, capitalised


def answer(results: Results, basis: Basis) -> tuple[str, Estimate, Style]:
    """The review's headline figure, as it would be on another basis for the same portfolio."""
    own = Indication(results)
    assert basis.outlook
    sums = results.evidence["rate_adequacy"]
    if own.has_premium and basis.outlook.premium:
        sums = sums.assign(
            renewing_current=sums["renewing_current"] * basis.outlook.premium.value / own.whole["renewing_current"]
        )
    layout = results.layout.model_copy(update={"basis": basis})
    return headline(Indication(replace(results, layout=layout, evidence=results.evidence | {"rate_adequacy": sums})))


def headline(found: Indication) -> tuple[str, Estimate, Style]:
    """Its title, the figure, and how it is written."""
    if not found.has_premium:
        cost, (low, high) = found.cost(found.whole) / found.whole["renewing"], found.cost_range
        return (
            found.results.words.heading("Cost of a policy-year"),
            Estimate(value=cost, low=cost * low, high=cost * high),
            "2",
        )
    value, low, high = (found.change() if found.target else found.loss_ratio()).values()
    figure = Estimate(value=value, low=low, high=high)
    return (
        ("Indicated change", figure, "change") if found.target else ("Loss ratio at today's rates", figure, "percent")
    )


def side_by_side(results: Results, tries: list[tuple[list[str], Basis]]) -> list[Block]:
    """Each try is what differs from the review, and the basis that gives. The latest is last."""
    title, own, style = headline(Indication(results))
    rows = [
        [
            "This review, by the earlier method" if Indication(results).basis.is_outdated else "This review",
            own.value,
            own.low,
            own.high,
        ]
    ]
    for differences, basis in tries:
        tried = answer(results, basis)[1]
        rows.append([capitalised("; ".join(differences)), tried.value, tried.low, tried.high])
    columns: list[tuple[str, Style]] = [("Judgements", "text"), (title, style), ("95% from", style), ("95% to", style)]
    latest = tries[-1][1]
    said = [judgements.still_open(latest) or "With the latest, no judgement is open.", *judgements.conflicts(latest)]
    return [Table("What you have tried, beside this review", columns, rows), " ".join(said)]
