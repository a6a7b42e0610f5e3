"""Shows the answer under other judgements, beside the review's own."""

from dataclasses import replace

from ctcore.indication.basis import Basis
from ctcore.indication.outlook import Estimate
from ctcore.review.results import Results
from ctcore.review.sections import Block, Table
from ctcore.review.topics.adequacy import judgements
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import AdequacyTables
from ctcore.wording import Style, capitalised


def answer(results: Results, basis: Basis) -> tuple[str, Estimate, Style]:
    """Return the review's `headline`, as it would be on another basis for the same portfolio."""
    assert basis.outlook
    reviewed, tables = Indication(results), results.tables(AdequacyTables)
    if reviewed.has_premium and basis.outlook.premium:
        sums = tables.rate_adequacy
        premium = sums["renewing_current"] * basis.outlook.premium.value / reviewed.whole["renewing_current"]
        tables = replace(tables, rate_adequacy=sums.assign(renewing_current=premium))
    layout = results.layout.model_copy(update={"basis": basis})
    return headline(Indication(replace(results, layout=layout).with_tables(tables)))


def headline(indication: Indication) -> tuple[str, Estimate, Style]:
    """Return the title of the answer in money, its figure, and how that is written."""
    if not indication.has_premium:
        words = indication.results.words
        return words.heading(words.of_each("Cost")), indication.unit_cost, "2"
    value, low, high = (indication.change() if indication.target else indication.loss_ratio()).values()
    figure = Estimate(value=value, low=low, high=high)
    if indication.target:
        return "Indicated change", figure, "change"
    return "Loss ratio at today's rates", figure, "percent"


def side_by_side(results: Results, tries: list[tuple[list[str], Basis]]) -> list[Block]:
    """Tabulate some tries, the latest last. Each is what differs from the review, and the basis that gives."""
    title, reviewed, style = headline(Indication(results))
    name = "This review, by the earlier method" if Indication(results).basis.is_outdated else "This review"
    rows = [[name, reviewed.value, reviewed.low, reviewed.high]]
    for differences, basis in tries:
        tried = answer(results, basis)[1]
        rows.append([capitalised("; ".join(differences)), tried.value, tried.low, tried.high])
    columns: list[tuple[str, Style]] = [("Judgements", "text"), (title, style), ("95% from", style), ("95% to", style)]
    latest = tries[-1][1]
    sentences = [
        judgements.still_open(latest) or "With the latest, no judgement is open.",
        *judgements.conflicts(latest),
    ]
    return [Table("What you have tried, beside this review", columns, rows), " ".join(sentences)]
