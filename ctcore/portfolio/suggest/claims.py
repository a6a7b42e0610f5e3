"""Settles where the claims come from and, if that is a second file, how it joins the policies."""

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.cover.exposure import key_codes
from ctcore.portfolio.mapping import NO_COUNTS, ClaimsFileOptions
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.claims_file.keys import key_by_values, no_keys
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.factor_roles import why_not_a_factor
from ctcore.portfolio.suggest.roles import fill_by_heading


def suggest_claim_columns(enquiry: Enquiry) -> None:
    """Find a claims file's loss dates and claim numbers."""
    if claims := enquiry.files.claims:
        fill_by_heading(enquiry, "loss_date", claims, dated=True)
        fill_by_heading(enquiry, "claim_id", claims)


def suggest_join(enquiry: Enquiry) -> None:
    """Join on the keys that the files head alike, and on the policy number under whatever heading it has."""
    policies, claims, schema = enquiry.files.policies, enquiry.files.claims, enquiry.schema
    if not claims or enquiry.mapping.join:
        return
    numbers = policies.column(schema.policy).dropna() if schema.policy and claims.has(schema.policy) else None
    if numbers is not None and pooling.everywhere("one row a policy", numbers.is_unique):
        enquiry.settle(join=[schema.policy])
    else:
        enquiry.decide_on_sample(_join_on_several)


def _join_on_several(enquiry: Enquiry) -> None:
    policies, claims, schema = enquiry.files.policies, enquiry.files.claims, enquiry.schema
    assert claims
    keys = _keys(policies, claims, schema, enquiry.mapping.loss_date)
    if not set(keys) - {schema.time, schema.cover.start, schema.cover.end}:
        # Dates alone would join a claim to every policy that has them.
        if key := schema.policy and key_by_values(policies, claims, schema.policy, keys):
            keys = [key, *keys]
        elif not keys or key_codes(policies, keys).duplicated().any():
            raise no_keys(policies, claims)
    enquiry.settle(join=keys)


def settle_claims_source(enquiry: Enquiry) -> None:
    """With no claims file, see that columns hold the claims, and drop the settings that only such a file can use."""
    asked, schema = enquiry.asked, enquiry.schema
    if schema.perils and not (schema.has_counts or schema.amounts):
        raise InputError("A book with no counts needs amounts. Say which column holds them (--amount).")
    if enquiry.files.claims:
        return
    if asked.columns and asked.join:
        missing = "The remembered mapping counts claims from a claims file, and none was given. Add the claims file"
        if not schema.perils:
            raise InputError(f"{missing}.")
        if not (asked.claims or asked.perils):
            wording = (
                f"{missing}. Or are claims now to be counted from a column, with none left out by peril or amount?"
            )
            choices = {name: f"Count them from column {name}" for name in schema.counts}
            raise AmbiguityError(Question("claims", wording, choices))
        enquiry.notes.append(
            "The remembered mapping counted claims from a claims file, so they may not be like for like."
        )
    elif asked.peril and asked.perils:
        raise InputError("To count one peril of those in columns, name only that one among the perils.")
    elif asked.peril or "exclude" in (asked.nil_claims, asked.recoveries):
        raise InputError("A column of counts cannot be parted by peril or amount. Add a claims file.")
    if not schema.perils:
        raise InputError(
            "Say which column holds claim counts, or add a claims file. If the file has costs and no counts, say so "
            f"(--claims {NO_COUNTS}), and name the column of costs (--amount)."
        )
    if schema.cover.exposure in schema.counts:
        raise InputError(f"{schema.cover.exposure!r} cannot hold both claims and exposure.")
    enquiry.settle(**ClaimsFileOptions().model_dump())


def refuse_fractions(enquiry: Enquiry) -> None:
    """Refuse a column of counts that holds fractions, since it must be something else."""
    policies, used = enquiry.files.policies, enquiry.covered.ledger.used
    for name in [] if enquiry.files.claims else enquiry.schema.counts:
        refuse(policies, name, (policies.numbers(name) % 1 > 0) & used, "is not a whole number", "It must count claims")


def _keys(policies: TypedTable, claims: TypedTable, schema: Schema, loss_date: str | None) -> list[str]:
    """Return the policy number, and the other identifiers and dates that are in both files."""
    shared = [name for name in policies.frame.columns if claims.has(name)]
    dating = [schema.cover.start, schema.cover.end]
    if not (loss_date and schema.cover.start):
        dating.append(schema.time)
    return [
        name
        for name in shared
        if name in (schema.policy, *dating)
        or (
            folded(name) not in ("id", "rowid", "column1")
            and (
                headings.says(name, headings.IDENTIFIER)
                or why_not_a_factor(policies, name, None, len(policies.frame)) == "identifier"
            )
        )
    ]
