"""What a proposal would charge each policy, and where it goes against the model's evidence."""

import numpy as np

from ctcore.arrays import Floats
from ctcore.pricing.book import RenewalBook, outside
from ctcore.pricing.proposed import ProposedRates


def loaded_rates(book: RenewalBook, proposed: ProposedRates, rows: list[np.ndarray]) -> Floats:
    """Return the rates from which `prices` starts. `rows` are the policies' in the proposal's tables."""
    return proposed.loaded_on(book, proposed.rate(book["fitted"], rows, book.history), rows)


def prices(book: RenewalBook, proposed: ProposedRates, rate: Floats) -> Floats:
    """Return what each policy would be charged. Until a target sets the premium, the total is today's."""
    if book.is_premium and not proposed.is_premium:
        return np.asarray(rate * (book.baseline @ book.years) / (rate @ book.years))
    return proposed.pricing.price(rate, book.charged) if proposed.pricing else rate


def prices_under(book: RenewalBook, proposed: ProposedRates) -> Floats:
    """Return `prices` for a proposal whose rates on the book have not been worked out yet."""
    return prices(book, proposed, loaded_rates(book, proposed, proposed.rows(book.policies)))


def against_the_evidence(proposed: ProposedRates) -> list[np.ndarray]:
    """Mark, in each table, the rows that a person has set outside the model's interval."""
    return [
        (np.array(table.set_by) >= 0) & outside(*map(table.array, ("proposed", "lower", "upper")))
        for table in proposed.tables
    ]
