"""Makes a proposal's changes to the tested fit, whose prices alone may be set against the holdout's claims."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ctcore.errors import InputError
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.changes import Changes, TargetAfterLapses, TargetBuildUp, TargetChange, standing
from ctcore.pricing.effects import prices_under
from ctcore.pricing.proposed import ProposedRates, at_the_length_chosen, length_chosen


def on_both_fits(book: RenewalBook, changes: Changes) -> tuple[ProposedRates, ProposedRates | None]:
    """Work some changes out on the model, and `on_the_tested_fit` at the same time."""
    if isinstance(standing(changes)[0], TargetAfterLapses):  # the tested fit then waits for the overall change
        return ProposedRates.of(book, changes), on_the_tested_fit(book, changes)
    length_chosen(book, changes)  # both fits need it, and it is remembered
    with ThreadPoolExecutor(1) as beside:
        tested = beside.submit(on_the_tested_fit, book, changes)
        return ProposedRates.of(book, changes), tested.result()


def on_the_tested_fit(book: RenewalBook, changes: Changes) -> ProposedRates | None:
    """Work some changes out afresh on a refit's tested fit, or return None if the model is no refit.

    So tables alone, and their merging, owe nothing to the holdout but a short tariff's number of rows. A change is left
    out if only the refit can take it, such as one to a missing value that the holdout alone has.
    """
    if not (tested := book.tested):
        return None
    changes = at_the_length_chosen(_at_the_same_level(book, changes), length_chosen(book, changes))
    with suppress(InputError):
        return ProposedRates.of(tested, changes)
    proposed = ProposedRates.of(tested, ())
    for change in changes:
        with suppress(InputError):
            proposed = ProposedRates.of(tested, (*proposed.changes, change))
    return proposed


def _at_the_same_level(book: RenewalBook, changes: Changes) -> Changes:
    """Put the overall change that a target after lapses comes to in its place.

    The tested fit's profit peaks at another height, so the target itself might be out of its reach.
    """
    if not isinstance(target := standing(changes)[0], TargetAfterLapses):
        return changes
    price = prices_under(book, ProposedRates.of(book, changes))
    change = float(price @ book.years / (book.baseline @ book.years) - 1)
    fields = target.model_dump(include={"reason", "author"}) | {"change": change}
    plain = (
        TargetBuildUp(build_up=target.build_up, **fields)
        if target.build_up
        else TargetChange(fixed_expense=target.fixed_expense, **fields)
    )
    return tuple(plain if each is target else each for each in changes)
