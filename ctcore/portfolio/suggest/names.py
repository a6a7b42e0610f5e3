"""Checks the columns that a user or a remembered mapping names, and spells them as the files do."""

from typing import Any

from ctcore.errors import InputError
from ctcore.portfolio.build.claims.perils import MOST_PERILS
from ctcore.portfolio.mapping import NO_COUNTS, Mapping, pairs
from ctcore.portfolio.schema import PerilColumns
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.files import SourceFiles
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest.enquiry import Enquiry

_OF_POLICIES = (
    *("claims", "exposure", "start", "end", "policy", "time", "incumbent", "holdout_column"),
    *("premium", "tax", "incumbent_cost", "cancel_date"),
    *("renewed", "lapsed", "offer", "last_premium", "market_price", "technical_price", "channel", "tenure"),
)
_LISTS = "factors", "categorical", "continuous", "audit_only", "outcomes", "known_at_inception", "set_from"
_OF_CLAIMS = "loss_date", "claim_count", "claim_id", "report_date", "peril_column"


def spell_names(enquiry: Enquiry) -> None:
    """Spell each named column as its file does, and refuse one that the file lacks."""
    policies, claims = enquiry.files.policies, enquiry.files.claims
    mapping = _without_lost_columns(enquiry.files, enquiry.asked)
    if claims and mapping.claims and claims.has(mapping.claims) and not policies.has(mapping.claims):
        mapping = mapping.with_(claims=None, claim_count=mapping.claims)
    spelt: dict[str, Any] = {}
    if mapping.claims and folded(mapping.claims) == NO_COUNTS:
        spelt["claims"] = NO_COUNTS
    for source, roles in ((policies, _OF_POLICIES), (claims, _OF_CLAIMS)):
        named = {role: name for role in roles if role not in spelt and (name := getattr(mapping, role))}
        spelt |= {role: source.title(name) for role, name in named.items() if source}
    if mapping.add_ons:
        spelt["add_ons"] = list(dict.fromkeys(n for each in mapping.add_ons for n in amount_columns(policies, each)))
    if mapping.peril_premiums:
        # A sum becomes an entry for each column, since a column's own name may hold a plus sign.
        sums = [(peril, amount_columns(policies, columns)) for peril, columns in pairs(mapping.peril_premiums)]
        spelt["peril_premiums"] = list(dict.fromkeys(f"{peril}={name}" for peril, names in sums for name in names))
    if mapping.amount:
        spelt["amount"] = "+".join(amount_columns(claims or policies, mapping.amount))
    for role in _LISTS:
        if (names := getattr(mapping, role)) is not None:
            spelt[role] = list(dict.fromkeys(map(policies.title, names)))
    if mapping.perils:
        spelt |= {"perils": _peril_columns(enquiry.files, mapping), "claims": "", "amount": ""}
    enquiry.asked = enquiry.mapping = mapping.with_(**spelt, price_factors=[])


def _without_lost_columns(files: SourceFiles, saved: Mapping) -> Mapping:
    """Drop the roles that a remembered mapping can do without, if their columns have gone. The import names those."""
    policies, claims = files.policies, files.claims
    gone = {name for name in saved.columns if not policies.has(name)}
    changes: dict[str, Any] = {
        role: [name for name in getattr(saved, role) or [] if name not in gone] for role in ("audit_only", "outcomes")
    }
    if saved.known_at_inception:
        changes["known_at_inception"] = [name for name in saved.known_at_inception if name not in gone]
    for role in ("incumbent", "incumbent_cost", "premium", "tax"):
        if getattr(saved, role) in gone:
            changes[role] = None
    if gone & {column for _, column in pairs(saved.peril_premiums)}:
        changes["peril_premiums"] = None
    if gone & set(saved.add_ons or []):
        changes["add_ons"] = None
    if saved.premium in gone:
        changes["premium_is"] = None
    for role, source in (("amount", claims or policies), ("report_date", claims), ("peril_column", claims)):
        if source and saved.only_suggested(role) and not source.has(getattr(saved, role)):
            changes[role] = None
    if saved.columns and bool(saved.join) != bool(claims) and not (claims or policies).has(saved.amount or ""):
        changes["amount"] = None
    if saved.holdout_column in gone:
        changes |= {"holdout": None, "holdout_column": None, "holdout_value": None}
    return saved.with_(**changes)


def _peril_columns(files: SourceFiles, mapping: Mapping) -> list[str]:
    """Return the perils in columns as the file spells them, if they can stand for all of its claims."""
    policies, perils = files.policies, PerilColumns.parsed(mapping.perils)
    if files.claims:
        raise InputError("Claims come from perils in columns or from a claims file, not both. Leave one of them out.")
    if mapping.claims not in (None, "", NO_COUNTS) or mapping.amount:
        raise InputError(
            f"The perils' columns give the claims and their amounts, so {mapping.amount or mapping.claims!r} cannot "
            "too. Leave one of them out."
        )
    if len(perils) > MOST_PERILS:
        raise InputError(f"There are {len(perils)} perils; the limit is {MOST_PERILS}. Add some of them together.")
    if 0 < len(bare := [peril.name for peril in perils if not peril.amount]) < len(perils):
        raise InputError(
            f"The peril {bare[0]!r} has no column of amounts, so the cost would be understated. Give every peril one, "
            "or give none."
        )
    amounts = [amount_columns(policies, peril.amount) for peril in perils]
    counts = [peril.count and policies.title(peril.count) for peril in perils]
    columns = [*filter(None, counts), *(name for names in amounts for name in names)]
    for what, names in (("peril", [peril.name for peril in perils]), ("column", columns)):
        keys = list(map(folded, names))
        if twice := [name for name in names if keys.count(folded(name)) > 1]:
            raise InputError(f"The {what} {twice[0]!r} is named twice among the perils.")
    return [
        PerilColumns(peril.name, count, "+".join(names) or None).written
        for peril, count, names in zip(perils, counts, amounts, strict=True)
    ]


def known_afterwards(enquiry: Enquiry) -> list[str]:
    """Return the policy file's columns that are named as outcomes: claims, their amounts, and any further ones."""
    schema, policies = enquiry.schema, enquiry.files.policies
    amounts = [] if enquiry.files.claims else [enquiry.mapping.amount, *(peril.amount for peril in schema.perils)]
    return [
        *schema.counts,
        *(name for amount in amounts for name in amount_columns(policies, amount)),
        *schema.outcomes,
        *filter(None, [enquiry.mapping.renewed, enquiry.mapping.lapsed]),
    ]


def columns_with_roles(enquiry: Enquiry) -> set[str]:
    """Return the policy file's columns whose roles keep them from being factors."""
    schema = enquiry.schema
    names = [schema.cover.exposure, schema.cover.start, schema.cover.end, schema.policy, schema.holdout.column]
    names += [schema.incumbent, schema.incumbent_cost, schema.premium.tax, *schema.premium.columns]
    names += [schema.cover.cancel_date, *(schema.offers.prices if schema.offers else [])]
    return {*filter(None, names), *known_afterwards(enquiry)}


def without_a_role(enquiry: Enquiry) -> list[str]:
    """Return the policy file's columns that the user has not named, and that have been given no role so far."""
    schema = enquiry.schema
    taken = {*columns_with_roles(enquiry), schema.time, schema.cover.vehicles, *schema.audit_only}
    taken |= {*schema.factors, *schema.categorical, *schema.continuous, *(enquiry.mapping.known_at_inception or [])}
    return [name for name in enquiry.files.policies.frame.columns if name not in taken]
