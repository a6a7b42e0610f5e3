"""Judges whether a proposal's changes stay within the model's intervals."""

from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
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
    if count := tables.summary.get("peril_changes"):
        return "grey", (
            "No change to the tables leaves a relativity outside the model's 95% interval, but "
            f"{counted(count, 'change')} "
            "to a single peril could not be set against it."
        )
    return "green", "No change leaves a relativity outside the model's 95% interval."


CHANGES = Check("changes", "Changes and the evidence", _changes, "proposal", applies=lambda layout: layout.is_proposal)
