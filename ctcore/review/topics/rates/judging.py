"""Judges a proposal's changes against the model's intervals, and its renewal prices against new business."""

from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.topics.history.tables import HistoryTables
from ctcore.review.topics.rates.presenting import above_new_business, priced_on_tenure, recorded_as_outside
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.wording import counted


def _changes(results: Results) -> Ruling:
    tables = results.tables(ProposalTables)
    changes = tables.proposal_changes
    if tables.rates["lower"].isna().all():
        return "not tested", "The fitted model has no intervals to set the changes against."
    if len(outside := changes[changes["outside"] > 0]):
        return "amber", (
            f"Against the evidence, since {'it leaves' if len(outside) == 1 else 'they leave'} a relativity outside "
            f"the model's 95% interval: {'; '.join(outside['change'].head(3))}"
            f"{f'; and {len(outside) - 3} more' if len(outside) > 3 else ''}."
        )
    merged = "" if tables.tariff_factors is None else " The merging of rows into a short tariff is not tested here."
    if count := tables.summary.get("peril_changes"):
        return "grey", (
            "No relativity that a person has set is outside the model's 95% interval, but "
            f"{counted(count, 'change')} to a single peril could not be set against it.{merged}"
        )
    return "green", f"No relativity that a person has set is outside the model's 95% interval.{merged}"


def _renewal_prices(results: Results) -> Ruling:
    tables = results.tables(ProposalTables)
    on_tenure = priced_on_tenure(tables)
    if not (on_tenure or tables.has_renewals_above_new_business):
        history = results.find(HistoryTables)
        alike = ", if that is given the same history" if history and history.moves_prices else ""
        return "green", (
            f"The proposal prices no renewal in this book above the same risk as new business{alike}. That is a test "
            "of its own prices, and not of the offers that customers get."
        )
    floor = above_new_business(results, tables) if tables.has_renewals_above_new_business else ""
    finding = f"{on_tenure} {floor}".strip()
    if record := results.paper.outside_renewal_rule:
        return "amber", f"{finding} {recorded_as_outside(record)}"
    remedy = "Fit the model without it" if on_tenure else "On Rates, limit the fall in the tables instead"
    return "red", (
        f"{finding} FCA ICOBS 6B bars that in consumers' home and motor insurance. {remedy}, or record why the book "
        "is outside the rule."
    )


RENEWAL_PRICES = Check(
    "renewal_prices",
    "Renewal against new business",
    _renewal_prices,
    "proposal",
    revision=2,
    applies=lambda layout: layout.is_proposal,
)
CHANGES = Check("changes", "Changes and the evidence", _changes, "proposal", applies=lambda layout: layout.is_proposal)
