"""Takes premium tax out of the premium, where a column holds it."""

import numpy as np

from ctcore.arrays import Floats
from ctcore.errors import AmbiguityError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.parsing import Parser


def ask_about_tax(policies: Parser, mapping: Mapping) -> None:
    """No figure can tell 12% of a premium without tax from 13.6% of one with it."""
    if not (mapping.tax and mapping.premium_columns) or mapping.premium_tax:
        return
    premium = [mapping.premium] if mapping.premium else mapping.premium_columns
    share = policies.numbers(mapping.tax).sum() / added_up(policies, premium).sum()
    raise AmbiguityError(
        f"Column {mapping.tax!r} seems to be premium tax, at {share:.1%} of {' + '.join(premium)}. Does that premium "
        "include the tax?",
        "premium_tax",
        {"included": "Yes: take the tax out", "excluded": "No: it is without tax"},
    )


def share_without_tax(policies: Parser, mapping: Mapping, used: np.ndarray) -> Floats:
    """The share of each row's premium that the insurer keeps."""
    if not mapping.tax or mapping.premium_tax != "included":
        return np.ones(len(used))
    premium = added_up(policies, [mapping.premium] if mapping.premium else mapping.premium_columns)
    tax = policies.numbers(mapping.tax)
    policies.refuse_lost_cells(mapping.tax)
    refuse(policies, mapping.tax, tax.isna() & ~policies.blank(mapping.tax) & used, "is not a number", "Mend it")
    share = (tax / premium.where(premium != 0)).fillna(0)
    refuse(policies, mapping.tax, ~share.between(0, 0.5) & used, "cannot be the tax in that premium", "Mend it")
    return np.asarray(1 - share)
