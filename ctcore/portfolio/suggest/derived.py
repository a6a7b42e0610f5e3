"""Keeps derived factors to the rules that their columns are under."""

from collections.abc import Sequence

from ctcore.errors import InputError
from ctcore.portfolio.options.derivations import Derivation
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest.enquiry import Enquiry


def settle_derived(enquiry: Enquiry) -> None:
    """Refuse a factor that is made from what may not be one. A grouping takes the place of its column."""
    for factor in enquiry.schema.derived:
        if factor.name not in enquiry.schema.factors:
            continue
        columns = [enquiry.files.policies.title(name) for name in factor.columns if enquiry.files.policies.has(name)]
        for name in columns:
            _refuse_barred(enquiry, factor, name)
        if factor.is_grouping:
            _replace(enquiry, factor, columns)
        elif clash := [name for name in (*columns, factor.name) if name in enquiry.schema.categorical]:
            raise InputError(f"{factor.described} So {clash[0]!r} is a number, and cannot be a category too.")
        enquiry.notes.append(factor.described)


def _refuse_barred(enquiry: Enquiry, factor: Derivation, name: str) -> None:
    schema = enquiry.schema
    amounts = [part for amount in schema.amounts for part in (amount, *amount.split("+"))]
    barred: dict[str, Sequence[str | None]] = {
        "is kept for auditing outcomes by group": schema.audit_only,
        "is known only afterwards": [
            *schema.counts,
            *amounts,
            *schema.outcomes,
            schema.cover.exposure,
            schema.cover.end,
            schema.cover.cancel_date,
        ],
        "is a price or a prediction": [*schema.premium.columns, schema.incumbent, schema.incumbent_cost],
        "is the offer or its outcome": [schema.offers.offer, schema.offers.outcome] if schema.offers else [],
        "says which rows are one policy": [schema.policy],
        "is itself derived": [each.name for each in schema.derived],
    }
    for reason, names in barred.items():
        if folded(name) in map(folded, filter(None, names)):
            raise InputError(
                f"{factor.name} cannot be a rating factor, since it is made from {name!r}, which {reason}."
            )


def _replace(enquiry: Enquiry, factor: Derivation, columns: list[str]) -> None:
    schema = enquiry.schema
    groupings = [each for each in schema.derived if each.is_grouping and each.name in schema.factors]
    if sum(each.columns == factor.columns for each in groupings) > 1:
        raise InputError(f"Only one grouping of {factor.columns[0]!r} can be a rating factor.")
    if any(rule.partition("=")[2].partition(":")[0].strip() in columns for rule in enquiry.mapping.not_covered or []):
        raise InputError(f"{columns[0]!r} says who is covered, so it cannot be grouped.")
    factors = [name for name in schema.factors if name not in columns]
    continuous = [name for name in schema.continuous if name not in (*columns, factor.name)]
    enquiry.settle(
        factors=factors, continuous=continuous, categorical=[name for name in factors if name not in continuous]
    )
