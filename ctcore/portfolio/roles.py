"""Suggests what each column is, from its name and its values. The user confirms or changes every suggestion."""

import re
from typing import Any

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.parsing import Parser, words
from ctcore.portfolio.tidying import folded

MOST_LEVELS = 20_000
MOST_FACTORS = 100

_EQUALITY_ACT = "a protected characteristic under the Equality Act 2010"
_PROTECTED = {
    r"sex|gender|\b(is ?)?(fe)?male\b|\bsalutation\b|^title$": (
        f"sex is {_EQUALITY_ACT}, and the exception for insurance ended on 21 December 2012"
    ),
    r"ethnic|\brace\b|racial|nationality|country ?of ?birth": f"race is {_EQUALITY_ACT}",
    r"religio|\bfaith\b": f"religion or belief is {_EQUALITY_ACT}",
    r"disab|pregnan|maternity": f"it records {_EQUALITY_ACT}",
    r"vulnerab": "vulnerability is kept to monitor customers' outcomes, not to price them",
    r"tenure|years ?with ?(us|insurer)|loyalty": "tenure is kept to check that long-standing customers fare no worse",
}
_HISTORY = r"\bno ?claim|\bnc[db]\b|prior|previous|\bprev\b|\bpast\b|histor|free|\blast\b|since"
_OUTCOME = r"claim|\bclm|incurred|\bpaid\b|\bloss|severity|reserve|premium"
_PREDICTION = r"incumbent|predict|\bpred\b|\bglm|\bgbm|expected|fitted|true ?(rate|freq)"
_IDENTIFIER = (
    r"\b(id|key|ref|reference|uuid|vin|registration)\b|^id ?pol|"
    r"(pol\w*|quote|customer|contract) ?(id|no|nb|num\w*)$|^column \d|^unnamed"
)
_NAMES = {
    "claims": r"^(n|no|nb|num|number)? ?(of )?(claims?|clms?) ?(n|no|nb|num|number|count|cnt)?s?$",
    "exposure": r"^(earned )?expo|^(policy|vehicle|car|earned) ?(years|months|days)$|"
    r"^(days|months|years) ?on ?(cover|risk)$",
    "start": r"start|begin|incept|effective|\bfrom\b",
    "end": r"\bend|end ?date|expir|\bto\b",
    "policy": r"^(id ?pol\w*|(pol|policy|contract) ?(id|no|nb|num|number|ref|reference|key)?|id)$",
    "time": r"^((underwriting|uw|policy|accident|calendar|cover) ?)?(year|period|quarter|month|date)$",
    "loss_date": r"(loss|accident|incident|occurrence|claim) ?date|date ?of ?(loss|accident|incident)",
    "claim_id": r"^claim ?(id|no|number|ref|reference|key)$",
    "amount": r"amount|incurred|charge|cost|paid",
}
_HOLDOUT_WORDS = {"test", "holdout", "hold-out", "hold out"}
_LEARNING_WORDS = {"train", "training", "learn", "learning", "valid", "validation"}


def protection(name: str) -> str | None:
    """Why a column may not be a rating factor, if its name says so."""
    # Essex and Sussex are places.
    text = re.sub(r"\w+sex\b(?<!driversex)(?<!holdersex)(?<!insuredsex)", "", words(name))
    return next((reason for pattern, reason in _PROTECTED.items() if re.search(pattern, text)), None)


def suggest(policies: Parser, claims: Parser | None, given: Mapping) -> Mapping:
    """`given`, with its gaps filled and its column names spelt as the files spell them. An empty name means none."""
    found: dict[str, Any] = given.model_dump()
    # A remembered mapping can do without these; the import names the columns that have gone.
    gone = {name for name in given.columns if not policies.has(name)}
    found["audit_only"] = [name for name in given.audit_only or [] if name not in gone]
    if given.incumbent in gone:
        found["incumbent"] = None
    if given.holdout_column in gone:
        found |= {"holdout": None, "holdout_column": None, "holdout_value": None}
    for source, roles in (
        (policies, ["claims", "exposure", "start", "end", "policy", "time", "incumbent", "holdout_column"]),
        (claims, ["loss_date", "claim_id", "amount", "peril_column"]),
    ):
        found |= {role: source.title(found[role]) for role in roles if source and found[role]}
    for role in ("factors", "categorical", "continuous", "audit_only"):
        if found[role] is not None:
            found[role] = list(dict.fromkeys(map(policies.title, found[role])))

    def fill(role: str, source: Parser, *, dated: bool = False) -> None:
        if found[role] is None:
            names = [
                name
                for name in source.frame.columns
                if re.search(_NAMES[role], words(name)) or (re.search(_NAMES[role], folded(name)) and role == "policy")
            ]
            names = [name for name in names if name not in (found["factors"] or [])]
            names = [n for n in names if not dated or source.looks_like_dates(n) or _day_numbers(source, n)]
            if role == "claims" and len(names) > 1:
                # Beside a count there may be a flag, which has fewer values, or an amount, which has far more.
                names = sorted(
                    names,
                    key=lambda name: -(source.column(name).nunique() if source.column(name).nunique() < 50 else 0),
                )
            found[role] = names[0] if names else ""

    for role in ("start", "end"):
        fill(role, policies, dated=True)
    if not (found["start"] and found["end"]):
        fill("exposure", policies)
    fill("policy", policies)
    fill("time", policies)
    if given.time is None and not (
        found["time"] and (policies.looks_like_dates(found["time"]) or policies.numeric_share(found["time"]) > 0.9)
    ):
        found["time"] = found["start"]
    if claims:
        fill("loss_date", claims, dated=True)
        fill("claim_id", claims)
        fill("amount", claims)
        found["join"] = found["join"] or _keys(policies, claims, found)
    else:
        fill("claims", policies)
    if found["exposure"] and not found["exposure_unit"]:
        found["exposure_unit"] = next(
            (u for u in ("days", "months", "years") if u[:-1] in words(found["exposure"])), None
        )
    _suggest_holdout(policies, found)
    _suggest_factors(policies, found)
    return Mapping.model_validate(found)


def why_not_a_factor(policies: Parser, name: str, claims_col: str | None) -> str | None:
    column, text = policies.column(name), words(name)
    distinct = column.nunique()
    if re.search(_PREDICTION, text):
        return "a prediction"
    if re.search(_OUTCOME, text) and not re.search(_HISTORY, text):
        return "an outcome"
    if claims_col and _gives_claims_away(column, policies.numbers(claims_col)):
        return "an outcome"
    if distinct < 2:
        return "constant"
    if policies.looks_like_dates(name):
        return "a date"
    if re.search(_NAMES["exposure"], text):
        return "exposure"
    named = re.search(_IDENTIFIER, text) or re.search(r"\b(no|nb|num|number)$", text)
    if named and distinct > max(50, len(column) / 20):
        return "an identifier"
    if policies.numeric_share(name) < 0.95:
        return "an identifier" if distinct > min(MOST_LEVELS, max(50, len(column) / 2)) else None
    values = policies.numbers(name).dropna()
    serial = distinct > 50 and distinct > 0.99 * len(values) and (values % 1 == 0).all()
    return (
        "an identifier"
        if serial and (values.is_monotonic_increasing or values.max() - values.min() < 2 * distinct)
        else None
    )


def _gives_claims_away(column: "pd.Series", claims: "pd.Series") -> bool:
    """One value on nearly every claim-free row and on few rows with a claim, as an amount or a claim flag has."""
    codes = pd.Series(pd.factorize(column)[0], column.index)
    free, claimed = codes[claims == 0], codes[claims > 0]
    if len(claimed) < 5 or len(free) < 5:
        return False
    usual = free.mode().iloc[0]
    return bool((free == usual).mean() > 0.995 and (claimed == usual).mean() < 0.7)


def _day_numbers(source: Parser, name: str) -> bool:
    return source.numeric_share(name) > 0.9 and bool(source.dates(name).dt.year.between(1985, 2060).mean() > 0.9)


def _keys(policies: Parser, claims: Parser, found: dict[str, Any]) -> list[str]:
    shared = [name for name in policies.frame.columns if claims.has(name)]
    return [
        name
        for name in shared
        if name in (found["policy"], found["start"], found["end"])
        or why_not_a_factor(policies, name, None) == "an identifier"
        or re.search(_IDENTIFIER, words(name))
    ]


def _suggest_holdout(policies: Parser, found: dict[str, Any]) -> None:
    if found["holdout"] is None and found["holdout_from"]:
        found["holdout"] = "time"
    if found["holdout"] in (None, "column") and not found["holdout_value"]:
        for name in [found["holdout_column"]] if found["holdout_column"] else policies.frame.columns:
            values = {str(value).lower() for value in policies.column(name).dropna().unique()[:5]}
            if len(values & _HOLDOUT_WORDS) == 1 and values & _LEARNING_WORDS:
                found["holdout_column"], found["holdout_value"] = name, (values & _HOLDOUT_WORDS).pop()
    found["holdout"] = found["holdout"] or ("column" if found["holdout_column"] else "random")


def _suggest_factors(policies: Parser, found: dict[str, Any]) -> None:
    columns = list(policies.frame.columns)
    typed = [*(found["categorical"] or []), *(found["continuous"] or [])]
    found["audit_only"] += [name for name in columns if protection(name) and name not in found["audit_only"]]
    taken = {found[role] for role in ("claims", "exposure", "start", "end", "policy", "incumbent", "holdout_column")}
    if found["factors"] is None:
        keys = {folded(key.partition("=")[0]) for key in found["join"] or []}
        free = [n for n in columns if n not in {*taken, found["time"], *found["audit_only"]} and folded(n) not in keys]
        usable = [name for name in free if not why_not_a_factor(policies, name, found["claims"])]
        found["factors"] = list(dict.fromkeys([*usable, *typed]))
    for name in found["factors"]:
        if name in found["audit_only"]:
            reason = protection(name) or "it is marked audit-only"
            raise InputError(
                f"{name!r} cannot be a rating factor: {reason}. It is kept for auditing outcomes by group."
            )
        if name in taken - {found["holdout_column"]}:
            raise InputError(f"{name!r} already has another role, so it cannot be a rating factor too.")
    if len(found["factors"]) > MOST_FACTORS:
        raise InputError(
            f"There are {len(found['factors'])} factors; the limit is {MOST_FACTORS}. Name the ones to use."
        )
    numeric = [
        name
        for name in found["factors"]
        if name in (found["continuous"] or [])
        or (
            name not in (found["categorical"] or [])
            and policies.numeric_share(name) > (0.95 if policies.column(name).nunique() > 30 else 0.9999)
            and not re.search(r"code$|\bzip|\bid$|\bregion|\bdistrict", words(name))
        )
    ]
    found["continuous"], found["categorical"] = numeric, [name for name in found["factors"] if name not in numeric]
