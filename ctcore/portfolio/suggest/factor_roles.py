"""Which columns may be rating factors: not people's details, protected traits, prices, predictions or outcomes."""

from typing import Any

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.mapping import pairs
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.spelling import folded, is_text
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.identifiers import count_policies, is_named_identifier, is_personal, seems_identifier
from ctcore.portfolio.suggest.leakage import knows_the_claims
from ctcore.portfolio.suggest.protected import protection, seems_protected

MOST_LEVELS = 20_000
MOST_FACTORS = 100
_CODED = r"code$|\bzip|\bid$|\bregion|\bdistrict|^(plz|postleitzahl|code postal|codigo postal|commune|insee)$"
IDENTIFIER, PERSONAL, OUTCOME = "an identifier", "personal details", "an outcome"


def why_not_a_factor(source: Parser, name: str, claims: "pd.Series | None", policies: int) -> str | None:
    """`policies` is how many the file holds."""
    column = source.column(name)
    distinct = column.nunique()
    if says(name, headings.PREDICTION):
        return "a prediction"
    if says(name, headings.OUTCOME) and not says(name, headings.HISTORY):
        return OUTCOME
    if says(name, headings.PRICE) and not says(name, headings.NOT_A_PRICE) and source.numeric_share(name) > 0.5:
        return "a premium or price"
    if distinct < 2:
        return "the same on every row"
    if source.looks_like_dates(name):
        return "a date"
    if says(name, headings.EXPOSURE):
        return "exposure"
    if reason := _points_to_someone(column, policies, holders=20):
        return reason
    if claims is not None and (gives_claims_away(column, claims) or is_hindsight(source, name, claims)):
        return OUTCOME
    if seems_identifier(source, name, policies):
        return IDENTIFIER
    return f"over {MOST_LEVELS:,} levels" if distinct > MOST_LEVELS and source.numeric_share(name) < 0.95 else None


def _points_to_someone(column: "pd.Series", policies: int, holders: int) -> str | None:
    return PERSONAL if is_personal(column) else IDENTIFIER if is_named_identifier(column, policies, holders) else None


def is_hindsight(source: Parser, name: str, claims: "pd.Series") -> bool:
    column = source.column(name)
    as_numbers = is_text(column) and len(column.cat.categories) > 30 and source.numeric_share(name) > 0.95
    return knows_the_claims(source.numbers(name) if as_numbers else column, claims)


def gives_claims_away(column: "pd.Series", claims: "pd.Series") -> bool:
    """One value on nearly every claim-free row and on few rows with a claim, as an amount or a claim flag has."""
    codes = pd.Series(pd.factorize(column)[0], column.index)
    free, claimed = codes[claims == 0], codes[claims > 0]
    if len(claimed) < 5 or len(free) < 5:
        return False
    usual = free.mode().iloc[0]
    return bool((free == usual).mean() > 0.995 and (claimed == usual).mean() < 0.7)


def suggest_factors(policies: Parser, found: dict[str, Any], money: list[str | None]) -> None:
    columns, count = list(policies.frame.columns), count_policies(policies, found["policy"])
    typed = [*(found["categorical"] or []), *(found["continuous"] or [])]
    taken = {found[role] for role in ("claims", "exposure", "start", "end", "policy", "incumbent", "holdout_column")}
    taken |= {*money, *found["outcomes"]}
    found["audit_only"] += [
        name for name in columns if protection(name) and name not in (*found["audit_only"], *found["outcomes"])
    ]
    named = {*typed, *(found["factors"] or []), *found["audit_only"], *taken, found["time"]}
    found["audit_only"] += [name for name in columns if name not in named and seems_protected(policies.column(name))]
    chosen = [*typed, *(found["factors"] or [])]
    if found["factors"] is None:
        keys = {folded(key.partition("=")[0]) for key in found["join"] or []}
        free = [n for n in columns if n not in {*taken, found["time"], *found["audit_only"]} and folded(n) not in keys]
        claims = policies.numbers(found["claims"]) if found["claims"] else None
        usable = [name for name in free if not why_not_a_factor(policies, name, claims, count)]
        found["factors"] = list(dict.fromkeys([*usable, *typed]))
        found["suggested"]["factors"] = [name for name in usable if name not in typed]
    for name in found["factors"]:
        if name in found["outcomes"]:
            raise InputError(f"{name!r} is an outcome, so it cannot be a rating factor too.")
        if name in found["audit_only"]:
            reason = protection(name) or "it is marked audit-only"
            raise InputError(
                f"{name!r} cannot be a rating factor: {reason}. It is kept for auditing outcomes by group."
            )
        if name in taken - {found["holdout_column"]}:
            role = "says which rows are one policy" if name == found["policy"] else "already has another role"
            raise InputError(f"{name!r} {role}, so it cannot be a rating factor too.")
        # A user may know better about a code that several policies share, such as a broker's.
        if name in chosen and (what := _points_to_someone(policies.column(name), count, holders=3)):
            raise InputError(
                f"{name!r} cannot be a rating factor: it holds {what}, which would be printed in the tariff. Take it "
                "out of the factors."
            )
    if len(found["factors"]) > MOST_FACTORS:
        raise InputError(
            f"There are {len(found['factors'])} factors; the limit is {MOST_FACTORS}. Name the ones to use."
        )
    covers = [folded(rule.partition(":")[0]) for _, rule in pairs(found["not_covered"])]
    numeric = [
        name
        for name in found["factors"]
        if name in (found["continuous"] or [])
        or (
            name not in (found["categorical"] or [])
            and policies.numeric_share(name) > (0.95 if policies.column(name).nunique() > 30 else 0.9999)
            and not says(name, _CODED)
            and folded(name) not in covers
        )
    ]
    found["continuous"], found["categorical"] = numeric, [name for name in found["factors"] if name not in numeric]
