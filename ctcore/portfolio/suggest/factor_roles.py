"""Which columns may be rating factors: not people's details, protected traits, prices, predictions or outcomes."""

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
from ctcore.portfolio.suggest.names import known_afterwards
from ctcore.portfolio.suggest.protected import protection, seems_protected

_CODED = r"code$|\bzip|\bid$|\bregion|\bdistrict|^(plz|postleitzahl|code postal|codigo postal|commune|insee)$"
AN_IDENTIFIER, PERSONAL_DETAILS, AN_OUTCOME = "an identifier", "personal details", "an outcome"


def why_not_a_factor(source: TypedTable, name: str, claims: "pd.Series | None", policies: int) -> str | None:
    """Return why a column is not to be suggested as a factor, if it is not. `policies` is how many the file holds."""
    column = source.column(name)
    distinct = column.nunique()
    if says(name, headings.PREDICTION):
        return "a prediction"
    if says(name, headings.OUTCOME) and not says(name, headings.HISTORY):
        return AN_OUTCOME
    if says(name, headings.PRICE) and not says(name, headings.NOT_A_PRICE) and source.numeric_share(name) > 0.5:
        return "a premium or price"
    if distinct < 2:
        return "the same on every row"
    if source.looks_like_dates(name):
        return "a date"
    if says(name, headings.TIME_ON_COVER):
        return "exposure"
    if reason := _points_to_someone(column, policies, holders=20):
        return reason
    if claims is not None and (gives_claims_away(column, claims) or leaks_claims(source, name, claims)):
        return AN_OUTCOME
    if seems_identifier(source, name, policies):
        return AN_IDENTIFIER
    return f"over {MOST_LEVELS:,} levels" if distinct > MOST_LEVELS and source.numeric_share(name) < 0.95 else None


def _points_to_someone(column: "pd.Series", policies: int, holders: int) -> str | None:
    if is_personal(column):
        return PERSONAL_DETAILS
    return AN_IDENTIFIER if is_named_identifier(column, policies, holders) else None


def leaks_claims(source: TypedTable, name: str, claims: "pd.Series") -> bool:
    """Return whether a column knows the claims better than chance allows."""
    column = source.column(name)
    as_numbers = is_text(column) and len(column.cat.categories) > 30 and source.numeric_share(name) > 0.95
    return knows_the_claims(source.numbers(name) if as_numbers else column, claims)


def gives_claims_away(column: "pd.Series", claims: "pd.Series") -> bool:
    """Return whether one value is on nearly every claim-free row and on few others, as with an amount or a flag."""
    codes = pd.Series(pd.factorize(column)[0], column.index)
    free, claimed = codes[claims == 0], codes[claims > 0]
    if len(claimed) < 5 or len(free) < 5:
        return False
    usual = free.mode().iloc[0]
    return bool((free == usual).mean() > 0.995 and (claimed == usual).mean() < 0.7)


def suggest_factors(enquiry: Enquiry) -> None:
    """Settle which columns are audit-only and which are factors, and which of those are numbers."""
    policies, mapping, schema = enquiry.files.policies, enquiry.mapping, enquiry.schema
    columns, count = list(policies.frame.columns), count_policies(policies, schema.policy)
    typed, outcomes = [*schema.categorical, *schema.continuous], known_afterwards(enquiry)
    taken = {schema.cover.exposure, schema.cover.start, schema.cover.end, schema.policy, schema.holdout.column}
    taken |= {schema.incumbent, schema.incumbent_cost, schema.premium.tax, *schema.premium.columns, *outcomes}

    taken.add(schema.cover.cancel_date)

    # A benefit such as maternity is a peril, whatever its heading suggests.
    exempt = outcomes if schema.has_named_perils else schema.outcomes
    audit_only = list(schema.audit_only)
    audit_only += [name for name in columns if protection(name) and name not in (*audit_only, *exempt)]
    named = {*typed, *schema.factors, *audit_only, *taken, schema.time}
    audit_only += [name for name in columns if name not in named and seems_protected(policies.column(name))]

    factors, suggested = schema.factors, mapping.suggested
    if mapping.factors is None:
        keys = {folded(name) for name, _ in schema.claims_file.keys} if schema.claims_file else set()
        free = [name for name in columns if name not in {*taken, schema.time, *audit_only} and folded(name) not in keys]
        claims = added_up(policies, schema.counts) if schema.counts else None
        usable = [name for name in free if not why_not_a_factor(policies, name, claims, count)]
        factors = list(dict.fromkeys([*usable, *typed]))
        suggested = suggested | {"factors": [name for name in usable if name not in typed]}
    for name in factors:
        if name in exempt:
            raise InputError(f"{name!r} is an outcome, so it cannot be a rating factor too.")
        if name in audit_only:
            reason = protection(name) or "it is marked audit-only"
            raise InputError(
                f"{name!r} cannot be a rating factor: {reason}. It is kept for auditing outcomes by group."
            )
        if name in taken - {schema.holdout.column}:
            role = "says which rows are one policy" if name == schema.policy else "already has another role"
            raise InputError(f"{name!r} {role}, so it cannot be a rating factor too.")
        # A user may know better about a code that several policies share, such as a broker's.
        if name in (*typed, *schema.factors) and (what := _points_to_someone(policies.column(name), count, holders=3)):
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
        or (name not in schema.categorical and folded(name) not in covers and _is_a_quantity(policies, name))
    ]
    categorical = [name for name in factors if name not in continuous]
    enquiry.settle(
        factors=factors, categorical=categorical, continuous=continuous, audit_only=audit_only, suggested=suggested
    )


def _is_a_quantity(source: TypedTable, name: str) -> bool:
    enough = 0.95 if source.column(name).nunique() > 30 else 0.9999
    return source.numeric_share(name) > enough and not says(name, _CODED)


def drop_leaks(enquiry: Enquiry) -> None:
    """Drop each suggested factor that gives away the claims as they were counted, and refuse a chosen one.

    Claims from a second file are known only now, after the factors were suggested.
    """
    policies, claims, schema = enquiry.counted.policies, enquiry.counted.claims, enquiry.schema
    suggested = enquiry.mapping.suggested.get("factors", [])
    leaks = [name for name in schema.factors if gives_claims_away(policies.column(name), claims)]
    if named := [name for name in leaks if name not in suggested]:
        raise InputError(f"{named[0]!r} differs only on rows with claims, so it is an outcome, and cannot be a factor.")
    if schema.claims_file:
        leaks += [name for name in schema.factors if name in suggested and leaks_claims(policies, name, claims)]
    enquiry.settle(
        factors=[name for name in schema.factors if name not in leaks],
        categorical=[name for name in schema.categorical if name not in leaks],
        continuous=[name for name in schema.continuous if name not in leaks],
        # Those that are left are settled: a later extract must have the same factors.
        suggested={role: names for role, names in enquiry.mapping.suggested.items() if role != "factors"},
    )
