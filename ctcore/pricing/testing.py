"""Makes a proposal's changes to the tested fit, whose prices alone may be set against the holdout's claims."""

from contextlib import suppress

from ctcore.errors import InputError
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.changes import Changes
from ctcore.pricing.proposed import ProposedRates


def on_the_tested_fit(book: RenewalBook, changes: Changes) -> ProposedRates | None:
    """Work some changes out afresh on a refit's tested fit, or return None if the model is no refit.

    So tables alone, and their merging, owe nothing to the holdout. A change is left out if only the refit can take it,
    such as one to a missing value that the holdout alone has.
    """
    if not (tested := book.tested):
        return None
    with suppress(InputError):
        return ProposedRates.of(tested, changes)
    proposed = ProposedRates.of(tested, ())
    for change in changes:
        with suppress(InputError):
            proposed = ProposedRates.of(tested, (*proposed.changes, change))
    return proposed
