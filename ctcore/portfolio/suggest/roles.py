"""Suggests what each column is, from its name and its values. The user confirms or changes every suggestion."""

import re
from typing import Any

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.build.cover.cover import PER_YEAR
from ctcore.portfolio.mapping import Mapping, pairs
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.parsing import Parser, words
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.factor_roles import IDENTIFIER, suggest_factors, why_not_a_factor
from ctcore.portfolio.suggest.money_roles import suggest_money
from ctcore.portfolio.suggest.policy_column import find_policy

_NAMES = {
    "claims": r"^(n|no|nb|num|number)? ?(of )?(claims?|clms?) ?(n|no|nb|num|number|count|cnt)?s?$",
    "exposure": headings.EXPOSURE,
    "start": r"start|begin|incept|effective|\bfrom\b",
    "end": r"\bend|end ?date|expir|\bto\b",
    "time": r"^((underwriting|uw|policy|accident|calendar|cover) ?)?(year|period|quarter|month|date)$",
    "loss_date": r"(loss|accident|incident|occurrence|event|claim) ?(date|dt)|date ?of ?(loss|accident|incident)",
    "claim_id": r"^claim ?(id|no|number|ref|reference|key)$",
}
_QUESTIONS = {
    "claims": "claim counts",
    "exposure": "exposure",
    "start": "the start of cover",
    "end": "the end of cover",
    "loss_date": "the date of loss",
}
_HOLDOUT_WORDS = {"test", "holdout", "hold-out", "hold out"}
_LEARNING_WORDS = {"train", "training", "learn", "learning", "valid", "validation"}


def suggest(policies: Parser, claims: Parser | None, given: Mapping, notes: list[str] | None = None) -> Mapping:
    """`given`, with its gaps filled and its column names spelt as the files spell them. An empty name means none."""
    found: dict[str, Any] = given.model_dump()
    # A remembered mapping can do without these; the import names the columns that have gone.
    gone = {name for name in given.columns if not policies.has(name)}
    found["audit_only"] = [name for name in given.audit_only or [] if name not in gone]
    found["outcomes"] = [name for name in given.outcomes or [] if name not in gone]
    found |= {role: None for role in ("incumbent", "incumbent_cost", "premium", "tax") if found[role] in gone}
    if gone & {column for _, column in pairs(given.peril_premiums)}:
        found["peril_premiums"] = None
    if given.premium in gone:
        found["premium_is"] = None
    for role, source in (("amount", claims or policies), ("report_date", claims), ("peril_column", claims)):
        if source and given.only_suggested(role) and not source.has(found[role]):
            found[role] = None
    if given.columns and bool(given.join) != bool(claims):
        found["amount"] = found["amount"] if (claims or policies).has(found["amount"] or "") else None
    if given.holdout_column in gone:
        found |= {"holdout": None, "holdout_column": None, "holdout_value": None}
    for source, roles in (
        (policies, ["claims", "exposure", "start", "end", "policy", "time", "incumbent", "holdout_column"]),
        (policies, ["premium", "tax", "incumbent_cost"]),
        (claims, ["loss_date", "claim_id", "report_date", "peril_column"]),
    ):
        found |= {role: source.title(found[role]) for role in roles if source and found[role]}
    if found["peril_premiums"]:
        found["peril_premiums"] = [f"{peril}={policies.title(name)}" for peril, name in pairs(found["peril_premiums"])]
    if found["amount"]:
        found["amount"] = "+".join(amount_columns(claims or policies, found["amount"]))
    for role in ("factors", "categorical", "continuous", "audit_only", "outcomes"):
        if found[role] is not None:
            found[role] = list(dict.fromkeys(map(policies.title, found[role])))

    def fill(role: str, source: Parser, *, dated: bool = False) -> None:
        if found[role] is None:
            names = [
                name
                for name in _named_like(role, source)
                if name not in (*(found["factors"] or []), *found["outcomes"])
            ]
            names = [n for n in names if not dated or source.looks_like_dates(n) or _day_numbers(source, n)]
            names = _counts_among(source, names) if role == "claims" and len(names) > 1 else names
            if len(names) > 1 and role in _QUESTIONS:
                question = f"Which column of {source.table.name} holds {_QUESTIONS[role]}?"
                raise AmbiguityError(question, role, {name: name for name in names})
            found[role] = names[0] if names else ""

    for role in ("start", "end"):
        if not (found["exposure"] and len(_named_like(role, policies)) > 1 and not claims):
            fill(role, policies, dated=True)
    if not (found["start"] and found["end"]):
        fill("exposure", policies)
    elif found["exposure"] is None and not (given.start or given.valuation_date):
        _check_dates_agree(policies, found)
    fill("time", policies)
    if given.time is None and not (
        found["time"] and (policies.looks_like_dates(found["time"]) or policies.numeric_share(found["time"]) > 0.9)
    ):
        found["time"] = found["start"]
    if not claims:
        fill("claims", policies)
    if found["policy"] is None:
        roles_given = ["claims", "exposure", "start", "end", "time", "incumbent", "holdout_column"]
        roles_given += ["premium", "incumbent_cost"]
        taken = [*(found[role] for role in roles_given), *found["audit_only"], *(found["continuous"] or [])]
        taken += found["outcomes"]
        factors = [*(found["factors"] or []), *(found["categorical"] or [])]
        found["policy"] = find_policy(policies, taken, factors, found["time"] or None)
    if claims:
        _refuse_summarised(claims)
        fill("loss_date", claims, dated=True)
        fill("claim_id", claims)
        found["join"] = found["join"] or _keys(policies, claims, found)
    if found["exposure"] and not found["exposure_unit"]:
        found["exposure_unit"] = _unit_in(found["exposure"])
    _suggest_holdout(policies, found)
    suggest_money(policies, claims, found, [] if notes is None else notes)
    money = [found[role] for role in ("premium", "tax", "incumbent_cost")]
    money += [name for _, name in pairs(found["peril_premiums"])]
    suggest_factors(policies, found, [*money, *([] if claims else amount_columns(policies, found["amount"]))])
    return Mapping.model_validate(found)


def _day_numbers(source: Parser, name: str) -> bool:
    return source.numeric_share(name) > 0.9 and bool(source.dates(name).dt.year.between(1985, 2060).mean() > 0.9)


def _named_like(role: str, source: Parser) -> list[str]:
    return [name for name in source.frame.columns if re.search(_NAMES[role], words(name))]


def _unit_in(name: str) -> str | None:
    return next((unit for unit in PER_YEAR if unit[:-1] in words(name)), None)


def _counts_among(source: Parser, names: list[str]) -> list[str]:
    """Without the amounts, and without any flag that only says whether another column is above zero."""
    values = {n: source.numbers(n) for n in names if source.numeric_share(n) > 0.9 and source.column(n).nunique() < 50}
    return [n for n, v in values.items() if not any(w.max() > 1 and v.equals(w.clip(upper=1)) for w in values.values())]


def _check_dates_agree(policies: Parser, found: dict[str, Any]) -> None:
    """Dates are preferred as the more exact, but only if no exposure column says otherwise."""
    for name in (name for name in _named_like("exposure", policies) if policies.numeric_share(name) > 0.9):
        dated = (policies.dates(found["end"]) - policies.dates(found["start"])).dt.days / DAYS_A_YEAR
        stated = policies.numbers(name) / PER_YEAR[_unit_in(name) or "years"]
        both = dated.notna() & stated.notna()
        if abs(stated[both].sum() - dated[both].sum()) > 0.01 * dated[both].sum():
            raise AmbiguityError(
                f"Column {name!r} adds up to {stated.sum():,.0f} years, but the cover dates to {dated.sum():,.0f}. "
                "Which is the exposure?",
                "exposure",
                {name: f"Column {name}", "": "The cover dates"},
            )


def _keys(policies: Parser, claims: Parser, found: dict[str, Any]) -> list[str]:
    """The policy number, and if that leaves a choice of rows, the other identifiers and dates that both files have."""
    shared = [name for name in policies.frame.columns if claims.has(name)]
    if found["policy"] in shared and policies.column(found["policy"]).dropna().is_unique:
        return [found["policy"]]
    dating = (
        (found["start"], found["end"])
        if found["loss_date"] and found["start"]
        else (found["start"], found["end"], found["time"])
    )
    return [
        name
        for name in shared
        if name in (found["policy"], *dating)
        or (
            folded(name) not in ("id", "rowid", "column1")
            and (
                headings.says(name, headings.IDENTIFIER)
                or why_not_a_factor(policies, name, None, len(policies.frame)) == IDENTIFIER
            )
        )
    ]


def _refuse_summarised(claims: Parser) -> None:
    for name in _named_like("claims", claims):
        if claims.numeric_share(name) == 1 and claims.numbers(name).max() < 50 and (claims.numbers(name) != 1).any():
            if folded(name).endswith(("no", "number")) and (claims.numbers(name) > 0).all():
                continue
            raise InputError(
                f"{claims.table.name} has a column of counts, {name!r}, but a claims file needs a row for each claim. "
                "Put the counts in the policy file."
            )


def _suggest_holdout(policies: Parser, found: dict[str, Any]) -> None:
    if found["holdout"] is None and found["holdout_from"]:
        found["holdout"] = "time"
    if found["holdout"] in (None, "column") and not found["holdout_value"]:
        for name in [found["holdout_column"]] if found["holdout_column"] else policies.frame.columns:
            values = {str(value).lower() for value in policies.column(name).dropna().unique()[:5]}
            if len(values & _HOLDOUT_WORDS) == 1 and values & _LEARNING_WORDS:
                found["holdout_column"], found["holdout_value"] = name, (values & _HOLDOUT_WORDS).pop()
    found["holdout"] = found["holdout"] or ("column" if found["holdout_column"] else "random")
