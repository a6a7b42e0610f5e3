"""Tells a file of counts, with a row for each policy and peril, from a file with a row for each claim."""

import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.claims.perils import MOST_PERILS
from ctcore.portfolio.build.cover.exposure import key_codes
from ctcore.portfolio.mapping import NO_COUNTS
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import CALENDAR_YEARS
from ctcore.portfolio.sources.amounts import added_up, amount_columns
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.money.roles import find_peril_column
from ctcore.portfolio.suggest.roles import named_like
from ctcore.portfolio.suggest.values.shapes import numeric_columns

_ONLY_A_COUNT = r"^(n|nb|cnt|counts?|freq|frequency|nombre|anzahl|aantal|antal)$"
_SOME_COUNT = r"\b(n|nb|nbr|num|number|cnt|counts?|nombre|anzahl|aantal|antal)\b"
FEW_ROWS = 10
LARGEST_USUAL = 50  # claims on a row


def settle_count_column(enquiry: Enquiry) -> None:
    """Find the column that says how many claims a row of the claims file stands for, if there is one."""
    claims, file, asked = enquiry.files.claims, enquiry.schema.claims_file, enquiry.asked
    if not (claims and file) or asked.claims == NO_COUNTS:
        return
    keys = [claims.title(theirs) for _, theirs in file.keys]
    if asked.claim_count is None:
        enquiry.settle(claim_count=_count_column(enquiry, claims, keys))
    if not (name := enquiry.mapping.claim_count):
        return
    if asked.claim_id:
        raise InputError(
            f"A row cannot both be part of one claim ({asked.claim_id}) and count several ({name}). Name only one of "
            "those columns."
        )
    if "exclude" in (asked.nil_claims, asked.recoveries):
        raise InputError(f"The claims that {name} counts cannot be parted by amount. Count nil claims and recoveries.")
    enquiry.settle(claim_id="")
    if asked.peril_column is None and not find_peril_column(claims):
        labels = [label for label in _labels(claims, keys) if claims.column(label).nunique() <= MOST_PERILS]
        if len(labels) == 1 and key_codes(claims, keys).duplicated().any():
            enquiry.suggest("peril_column", labels[0])


def _count_column(enquiry: Enquiry, claims: TypedTable, keys: list[str]) -> str:
    """Return the column of counts if the heading and the file's shape agree on one, and ask if they do not."""
    mapping, policies = enquiry.mapping, enquiry.files.policies
    taken = [*keys, mapping.amount, mapping.loss_date, mapping.report_date, mapping.peril_column]
    numeric = [name for name in claims.frame.columns if name not in taken and claims.numeric_share(name) == 1]
    numbers = {name: claims.numbers(name) for name in numeric_columns(claims, numeric)}
    policy = key_codes(claims, keys)
    counts = [name for name in numbers if name != enquiry.asked.claim_id and _could_count(name, numbers[name], policy)]
    # "Claim no" counts from 1 within each policy as often as it counts claims.
    headed = [name for name in named_like("claims", claims) if name in counts]
    headed = [name for name in headed if not _is_numbered(name) or (numbers[name] == 0).any()]

    # Totals have no date or number of their own, and no two are for the same policy, period and peril.
    shared = [name for name in claims.frame.columns if policies.has(name) and name not in counts]
    years = [name for name, values in numbers.items() if values.between(*CALENDAR_YEARS).all()]
    own_dates = any(claims.looks_like_dates(name) for name in claims.frame.columns if name not in (*keys, *shared))
    are_totals = not (own_dates or mapping.loss_date or (mapping.claim_id and mapping.claim_id not in counts))
    choices = headed
    if (
        not headed
        and are_totals
        and key_codes(claims, list({*keys, *shared, *years, *_labels(claims, keys)})).is_unique
    ):
        amounts = [values for values in numbers.values() if values.max() > LARGEST_USUAL and values.name not in years]
        amounts = [added_up(claims, amount_columns(claims, mapping.amount))] if mapping.amount else amounts
        headed = [name for name in counts if says(name, _ONLY_A_COUNT)]
        unshared = [name for name in counts if not policies.has(name)]
        choices = headed or [name for name in unshared if _behaves_as_count(name, numbers[name].dropna(), amounts)]
    if len(headed) == 1 and are_totals:
        return str(headed[0])
    if not choices:
        return ""
    wording = f"Is each row of {claims.table.name} one claim, or does a column say how many claims it stands for?"
    answers = {name: f"Column {name} counts them: {pooling.in_book(numbers[name].sum())} in all" for name in choices}
    raise AmbiguityError(Question("claim_count", wording, answers | {"": "Each row is one claim, or a part of one"}))


def _labels(claims: TypedTable, keys: list[str]) -> list[str]:
    """Return the columns that may part one policy's totals: text, and perils that are written as codes."""
    peril = find_peril_column(claims)
    return [name for name in claims.frame if name == peril or (name not in keys and claims.numeric_share(name) < 0.5)]


def _could_count(name: str, values: "pd.Series", policy: "pd.Series") -> bool:
    """Rule out what changes nothing, references, amounts, and a claim's place or its policy's total of rows."""
    filled = values.dropna()
    if not ((filled >= 0) & (filled % 1 == 0)).all() or (filled == 1).all():
        return False
    if _is_numbered(name) and (filled <= 1).mean() < 0.2:
        return False
    if filled.median() > LARGEST_USUAL and (filled.is_unique or not says(name, _SOME_COUNT)):
        return False
    by_policy = values.groupby(policy)
    several = by_policy.transform("size") > 1
    is_total = (values == by_policy.transform("size"))[several].mean() > 0.9
    is_place = (values == by_policy.rank(method="first"))[several].mean() > 0.9
    return not (is_total or is_place)


def _is_numbered(name: str) -> bool:
    return folded(name).endswith(("no", "number"))


def _behaves_as_count(name: str, values: "pd.Series", amounts: list["pd.Series"]) -> bool:
    """Return whether a column thins out from 1 as counts do, or rises with an amount, which is nil where it is."""
    amounts = [amount.fillna(0)[values.index] for amount in amounts if amount.name != name]
    if (values == 0).any() and amounts and not any((amount[values == 0] == 0).mean() > 0.9 for amount in amounts):
        return False
    if says(name, _SOME_COUNT):
        return True
    if len(values) < FEW_ROWS or values.nunique() < 2:
        return False
    if values.max() == 1:
        # A flag is 0 or 1 too, but a file of counts that gives its noughts has mostly those.
        return bool(amounts or values.mean() < 0.2)
    ones, twos, threes = ((values == count).sum() for count in (1, 2, 3))
    if ones == values[values > 0].value_counts().max() and threes <= twos < 0.8 * ones:
        return True
    return any(amount.nunique() > 1 and values.rank().corr(amount.rank()) > 0.5 for amount in amounts)
