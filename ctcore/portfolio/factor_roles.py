"""Which columns may be rating factors: not protected characteristics, identifiers, outcomes or predictions."""

import re
from typing import Any

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.parsing import Parser, words
from ctcore.portfolio.tidying import folded, is_text

MOST_LEVELS = 20_000
MOST_FACTORS = 100

_EQUALITY_ACT = "a protected characteristic under the Equality Act 2010"
_PROTECTED = {
    r"sex|gender|\b(is ?)?(fe)?male\b|\bsalutation\b|^(\w*(driver|holder|insured|customer|ph) )?title$": (
        f"sex is {_EQUALITY_ACT}, and the exception for insurance ended on 21 December 2012"
    ),
    r"ethnic|\brace\b|racial|nationality|country ?of ?birth": f"race is {_EQUALITY_ACT}",
    r"religio|\bfaith\b": f"religion or belief is {_EQUALITY_ACT}",
    r"disab|pregnan|maternity": f"it records {_EQUALITY_ACT}",
    r"vulnerab": "vulnerability is kept to monitor customers' outcomes, not to price them",
    r"tenure|years ?with ?(us|insurer)|loyalty": "tenure is kept to check that long-standing customers fare no worse",
}
_HISTORY = r"\bno ?claim|\bnc[db]\b|prior|previous|\bprev\b|\bpast\b|histor|free|\blast\b|since"
_OUTCOME = r"claim|\bclm|incurred|\bpaid\b|\bloss|severity|reserve|premium|^cost$"
_PREDICTION = r"incumbent|predict|\bpred\b|\bglm|\bgbm|expected|fitted|true ?(rate|freq)"
IDENTIFIER_NAME = (
    r"\b(id|key|ref|reference|uuid|vin|registration)\b|^id ?pol|"
    r"(pol\w*|quote|customer|contract) ?(id|no|nb|num\w*)$|^column \d|^unnamed"
)
EXPOSURE_NAME = (
    r"^(earned )?expo|^(policy|vehicle|car|earned) ?(years|months|days)$|"
    r"^(days|months|years) ?on ?(cover|risk)$"
)
_SEXES = {"male", "female", "man", "woman", "mr", "mrs", "ms", "miss"}


def protection(name: str) -> str | None:
    """Why a column may not be a rating factor, if its name says so."""
    text = re.sub(r"\b(es|sus|middle|wes)sex", "", words(name))
    return next((reason for pattern, reason in _PROTECTED.items() if re.search(pattern, text)), None)


def _tells_sex(column: "pd.Series") -> bool:
    if not is_text(column) or len(column.cat.categories) > 12:
        return False
    levels = {level.lower().rstrip(".") for level in column.cat.categories}
    return len(levels & _SEXES) > 1 or {"m", "f"} <= levels <= {"m", "f", "u", "x", "unknown"}


def why_not_a_factor(policies: Parser, name: str, claims: "pd.Series | None") -> str | None:
    column, text = policies.column(name), words(name)
    distinct = column.nunique()
    if re.search(_PREDICTION, text):
        return "a prediction"
    if re.search(_OUTCOME, text) and not re.search(_HISTORY, text):
        return "an outcome"
    if claims is not None and gives_claims_away(column, claims):
        return "an outcome"
    if distinct < 2:
        return "constant"
    if policies.looks_like_dates(name):
        return "a date"
    if re.search(EXPOSURE_NAME, text):
        return "exposure"
    named = re.search(IDENTIFIER_NAME, text) or re.search(r"\b(no|nb|num|number)$", text)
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


def gives_claims_away(column: "pd.Series", claims: "pd.Series") -> bool:
    """One value on nearly every claim-free row and on few rows with a claim, as an amount or a claim flag has."""
    codes = pd.Series(pd.factorize(column)[0], column.index)
    free, claimed = codes[claims == 0], codes[claims > 0]
    if len(claimed) < 5 or len(free) < 5:
        return False
    usual = free.mode().iloc[0]
    return bool((free == usual).mean() > 0.995 and (claimed == usual).mean() < 0.7)


def suggest_factors(policies: Parser, found: dict[str, Any]) -> None:
    columns = list(policies.frame.columns)
    typed = [*(found["categorical"] or []), *(found["continuous"] or [])]
    found["audit_only"] += [name for name in columns if protection(name) and name not in found["audit_only"]]
    # M and F may mean something else, so a column that is suspected only for its values can still be named as a factor.
    named = {*typed, *(found["factors"] or []), *found["audit_only"]}
    found["audit_only"] += [name for name in columns if name not in named and _tells_sex(policies.column(name))]
    taken = {found[role] for role in ("claims", "exposure", "start", "end", "policy", "incumbent", "holdout_column")}
    if found["factors"] is None:
        keys = {folded(key.partition("=")[0]) for key in found["join"] or []}
        free = [n for n in columns if n not in {*taken, found["time"], *found["audit_only"]} and folded(n) not in keys]
        claims = policies.numbers(found["claims"]) if found["claims"] else None
        usable = [name for name in free if not why_not_a_factor(policies, name, claims)]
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
