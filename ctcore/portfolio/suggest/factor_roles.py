"""Which columns may be rating factors: not people's details, protected traits, prices, predictions or outcomes."""

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.mapping import pairs
from ctcore.portfolio.schema import MOST_FACTORS, MOST_LEVELS
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded, is_text
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.identifiers import count_policies, is_named_identifier, is_personal, seems_identifier
from ctcore.portfolio.suggest.leakage import knows_the_claims
from ctcore.portfolio.suggest.names import columns_with_roles, known_afterwards
from ctcore.portfolio.suggest.protected import is_tenure, protection, seems_protected
from ctcore.portfolio.suggest.values.calendar import is_calendar_year
from ctcore.portfolio.suggest.values.codes import is_numbered_class
from ctcore.portfolio.suggest.values.shapes import numeric_columns
from ctcore.portfolio.summary import UnusedReason

_CODED = r"code$|\bzip|\bid$|\bregion|\bdistrict|^(plz|postleitzahl|code postal|codigo postal|commune|insee)$"


def why_not_a_factor(source: TypedTable, name: str, claims: "pd.Series | None", policies: int) -> UnusedReason | None:
    """Return why a column is not to be suggested as a factor, if it is not. `policies` is how many the file holds."""
    column = source.column(name)
    distinct = column.nunique()
    if says(name, headings.PREDICTION):
        return "prediction"
    if says(name, headings.OUTCOME) and not says(name, headings.HISTORY):
        return "outcome"
    if says(name, headings.PRICE) and not says(name, headings.NOT_A_PRICE) and source.numeric_share(name) > 0.5:
        return "price"
    if distinct < 2:
        return "constant"
    if source.looks_like_dates(name):
        return "date"
    if is_calendar_year(source, name):
        return "calendar-year"
    if says(name, headings.TIME_ON_COVER):
        return "exposure"
    if reason := _points_to_someone(column, policies, holders=20):
        return reason
    if claims is not None and (gives_claims_away(column, claims) or leaks_claims(source, name, claims)):
        return "outcome"
    if seems_identifier(source, name, policies):
        return "identifier"
    return "many-levels" if source.has_over(name, MOST_LEVELS) and source.numeric_share(name) < 0.95 else None


def _points_to_someone(column: "pd.Series", policies: int, holders: int) -> UnusedReason | None:
    if is_personal(column):
        return "personal"
    return "identifier" if is_named_identifier(column, policies, holders) else None


def leaks_claims(source: TypedTable, name: str, claims: "pd.Series") -> bool:
    """Return whether a column knows the claims better than chance allows."""
    column = source.column(name)
    as_numbers = is_text(column) and len(column.cat.categories) > 30 and source.numeric_share(name) > 0.95
    return knows_the_claims(source.numbers(name) if as_numbers else column, claims)


def gives_claims_away(column: "pd.Series", claims: "pd.Series") -> bool:
    """Return whether one value is on nearly every claim-free row and on few others, as with an amount or a flag."""
    codes, counts = pd.factorize(column)[0] + 1, claims.reindex(column.index).to_numpy()
    free, claimed = codes[counts == 0], codes[counts > 0]
    if len(claimed) < 5 or len(free) < 5:
        return False
    usual = np.bincount(free).argmax()
    return bool((free == usual).mean() > 0.995 and (claimed == usual).mean() < 0.7)


def suggest_factors(enquiry: Enquiry) -> None:
    """Settle which columns are audit-only and which are factors, and which of those are numbers."""
    policies, mapping, schema = enquiry.files.policies, enquiry.mapping, enquiry.schema
    columns, count = list(policies.frame.columns), count_policies(policies, schema.policy)
    typed, outcomes = [*schema.categorical, *schema.continuous], known_afterwards(enquiry)
    taken = columns_with_roles(enquiry)

    # A benefit such as maternity is a peril, whatever its heading suggests.
    exempt = outcomes if schema.has_named_perils else schema.outcomes
    audit_only = list(schema.audit_only)
    # No price comes from a model of offers, and it must allow for tenure, from which offers are so often set.
    tenures = [name for name in columns if schema.offers and is_tenure(name)]
    audit_only += [name for name in columns if protection(name) and name not in (*audit_only, *exempt, *tenures)]
    named = {*tenures, *typed, *schema.factors, *audit_only, *taken, schema.time}
    audit_only += [name for name in columns if name not in named and seems_protected(policies.column(name))]

    factors, suggested = schema.factors, mapping.suggested
    vouched = mapping.known_at_inception or []
    if earlier := suggested.get("factors"):
        # The page's form holds the factors that were suggested, of which an answer may since have taken some.
        factors = [name for name in dict.fromkeys([*factors, *vouched]) if name not in {*taken} & {*earlier}]
    if mapping.factors is None:
        keys = {folded(name) for name, _ in schema.claims_file.keys} if schema.claims_file else set()
        free = [name for name in columns if name not in {*taken, schema.time, *audit_only} and folded(name) not in keys]
        claims = added_up(policies, schema.counts) if schema.counts else None
        usable = [name for name in free if not why_not_a_factor(policies, name, claims, count)]
        factors = list(dict.fromkeys([*usable, *typed, *vouched]))
        suggested = suggested | {"factors": [name for name in usable if name not in (*typed, *vouched)]}
    for name in factors:
        if name in exempt:
            raise InputError(f"{name!r} is an outcome, so it cannot be a rating factor too.")
        if schema.offers and name == schema.offers.offer:
            raise InputError(f"{name!r} is the offer. Its effect is the sensitivity, so it cannot be a factor too.")
        if schema.offers and name in schema.offers.prices:
            raise InputError(f"{name!r} is already allowed for, as one of the prices. Take it out of the factors.")
        if name in audit_only:
            reason = protection(name) or "it is marked audit-only"
            raise InputError(
                f"{name!r} cannot be a rating factor: {reason}. It is kept for auditing outcomes by group."
            )
        if name in taken - {schema.holdout.column}:
            role = "says which rows are one policy" if name == schema.policy else "already has another role"
            raise InputError(f"{name!r} {role}, so it cannot be a rating factor too.")
        # A user may know better about a code that several policies share, such as a broker's.
        is_chosen = name in (*typed, *schema.factors, *vouched)
        if is_chosen and (kind := _points_to_someone(policies.column(name), count, holders=3)):
            what = "personal details" if kind == "personal" else "an identifier"
            raise InputError(
                f"{name!r} cannot be a rating factor: it holds {what}, which would be printed in the tariff. Take it "
                "out of the factors."
            )
    if len(factors) > MOST_FACTORS:
        raise InputError(f"There are {len(factors)} factors; the limit is {MOST_FACTORS}. Name the ones to use.")

    covers = [folded(rule.partition(":")[0]) for _, rule in pairs(mapping.not_covered)]
    continuous = [
        name
        for name in factors
        if name in schema.continuous
        or (name not in schema.categorical and folded(name) not in covers and is_a_quantity(policies, name))
    ]
    categorical = [name for name in factors if name not in continuous]
    enquiry.settle(
        factors=factors, categorical=categorical, continuous=continuous, audit_only=audit_only, suggested=suggested
    )


def is_a_quantity(source: TypedTable, name: str) -> bool:
    enough = 0.95 if source.column(name).nunique() > 30 else 0.9999
    if source.numeric_share(name) <= enough or says(name, _CODED):
        return False
    return not any(is_numbered_class(name, values) for values in numeric_columns(source, [name]).values())
