"""Suggests the columns of amounts, perils and premiums. Where the headings leave a doubt, it suggests none."""

import re
import shlex

import pandas as pd

from ctcore.errors import InputError, Question
from ctcore.portfolio.build.claims.perils import MOST_PERILS, read_perils
from ctcore.portfolio.schema import ClaimsFileSchema
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.day_numbers import could_be_dates
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded, words
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.money.peril_premiums import match_premiums
from ctcore.portfolio.suggest.names import known_afterwards
from ctcore.portfolio.suggest.values.shapes import (
    ClaimShapes,
    is_long_tailed,
    numeric_columns,
    sampled,
    shared_letters,
    togetherness,
)
from ctcore.wording import listed

_INCURRED = r"incurred|\bcharge\b|aufwand|schadelast"
_PAID = r"\bpaid\b|payments?\b|payout|\bregle|\bpaye|zahlung|betaald|pagato|pagado"
_OUTSTANDING = r"outstanding|\bo ?s\b|reserve|estimate|provision"
_AMOUNT = (
    r"amount|\bamt\b|\bcosts?\b|montant|\bcout\b|betrag|bedrag|import[eo]\b|kwota|movement$|"
    r"^(claims?|loss(es)?) (total|value|size)$|^(total )?loss(es)?$|^total claims?$"
)
_NOT_AN_AMOUNT = (
    r"\b(av(era)?ge?|mean|moyen\w*|per|severity|insured|si|limit|excess|deductible|recover\w*|salvage|reinsur\w*|ceded|"
    r"capped|largest|max\w*|initial|ultimate|ibnr|burn\w*|date|year|month|count|number|no|nb|flag|code|type|cent(re|er)|"
    rf"band|ratio)\b|{headings.PREDICTION}|{headings.HISTORY}|\bprem"
)
_PREMIUM = r"\b(prem|premiums?|primes?|prima|premio|prae?mie|premie|beitrag|cotisation|skladka|[gn][we]p)\b"
# Any other word may make it a part of the premium, or another premium than the one charged.
_OF_THE_WHOLE = (
    r"\b(total|tot|gross|net|written|earned|annual(i[sz]ed)?|policy|current|charged|actual|amount|amt|of|in|"
    r"(ex|excl\w*|net of) (ipt|tax)|gbp|eur|usd|acquise|emise|annuelle|totale)\b"
)
_COST = (
    r"\bburn(ing)? cost|\b(risk|pure) prem|\bloss cost|"
    r"\b(incumbent|predicted|pred|expected|modell?ed|glm|gbm|technical) (claims? )?(cost|loss)"
)
_TAX = r"\b(ipt|tax(es?)?|gst|levy|impuesto|imposta)\b|steuer|belasting"
_WITHOUT_TAX = r"\b(ex|excl\w*|net of|before|pre|hors) (ipt|tax)"
_PERIL = (
    r"\b(p[eé]rils?|cause|garantie|guarantee|schadenart|oorzaak|causa)\b|"
    r"^(claim|loss|damage|incident) ?(type|kind|category)$|^type( of (claim|loss)| (de )?sinistre)?$"
)
_ROLES = ["amount", "premium", "peril_premiums", "tax", "incumbent_cost"]
_REPORTED = r"report|notif|advi[sc]ed|book|\btrans|movement|posted|posting|payment|declar|melde|\bas at\b|valuation"


def suggest_money(enquiry: Enquiry) -> None:
    """Fill the roles of money that the user left open, afresh, and record which of them were suggested."""
    asked, mapping, claims = enquiry.asked, enquiry.mapping, enquiry.files.claims
    enquiry.not_taken, enquiry.asides = [], []
    if claims and mapping.peril_column is None:
        enquiry.suggest("peril_column", find_peril_column(claims))
    roles = [*_ROLES, "report_date"] if claims else _ROLES
    suggested = {role: names for role, names in enquiry.mapping.suggested.items() if role not in roles}
    suggested |= {role: names for role, names in asked.suggested.items() if role in roles}
    enquiry.settle(**asked.model_dump(include=set(roles)), suggested=suggested)

    policies, schema = enquiry.files.policies, enquiry.schema
    taken = [schema.cover.exposure, schema.cover.start, schema.cover.end, schema.cover.vehicles, schema.policy]
    taken += [schema.time, schema.incumbent, schema.incumbent_cost, *known_afterwards(enquiry)]
    for names in (asked.factors, asked.categorical, asked.continuous, asked.audit_only):
        taken += names or []
    free = [name for name in policies.frame.columns if name not in taken]
    if asked.amount is None:
        amounts = _amounts_of_claims(claims) if claims else _amounts_of_policies(policies, free, mapping.claims)
        enquiry.suggest("amount", _whole_amount(claims or policies, amounts, enquiry.not_taken))
        if not amounts:
            _suggest_unheaded_amount(enquiry, free)
    if not (enquiry.mapping.amount or enquiry.schema.amounts):
        return
    if claims and asked.report_date is None:
        dated = [name for name in claims.frame.columns if name != mapping.loss_date and says(name, _REPORTED)]
        dated = [name for name in dated if _holds_dates(claims, name)]
        # A movement's own date differs between a claim's rows, and so has more values than the date of the report.
        enquiry.suggest("report_date", max(dated, key=lambda name: claims.column(name).nunique(), default=""))
    if asked.incumbent_cost is None:
        costs = [name for name in free if says(name, _COST) and policies.numeric_share(name) > 0.9]
        enquiry.suggest("incumbent_cost", costs[0] if len(costs) == 1 else "")
    _suggest_premiums(enquiry, free)


def _holds_dates(claims: TypedTable, name: str) -> bool:
    """Return whether a column holds dates. Numbers must be headed as such, since payments could pass for days."""
    return claims.looks_like_dates(name) or (says(name, r"date\b|\bdt\b|datum") and could_be_dates(claims, name))


def _suggest_unheaded_amount(enquiry: Enquiry, free: list[str]) -> None:
    """Find the amount from the values. It is taken only if it is named like its count, and otherwise offered."""
    claims, mapping = enquiry.files.claims, enquiry.mapping
    source, count = sampled(claims or enquiry.files.policies), "" if claims else mapping.claims or ""
    if claims:
        keys = (mapping.claim_id, mapping.loss_date, *(theirs for _, theirs in ClaimsFileSchema.of(mapping).keys))
        columns = numeric_columns(source, [name for name in source.frame.columns if name not in keys])
        names = [
            name for name, values in columns.items() if is_long_tailed(values) and not says(name, headings.IDENTIFIER)
        ]
    else:
        names = ClaimShapes.of(numeric_columns(source, [*free, *enquiry.schema.counts])).amounts_of(count)
    names = [name for name in names if not says(name, _NOT_AN_AMOUNT)]
    if len(names) == 1 and shared_letters(folded(names[0])[::-1], folded(count)[::-1]) >= 4:
        enquiry.suggest("amount", names[0])
    elif names:
        wording = f"Which column of {source.table.name} holds the cost of the claims?"
        enquiry.asides.append(Question("amount", wording, {name: name for name in names} | {"": "None of them"}))
        enquiry.not_taken.append(
            f"No claim amounts were taken. If {names[0]} holds them, say so (--amount {shlex.quote(names[0])})."
        )


def _suggest_premiums(enquiry: Enquiry, free: list[str]) -> None:
    policies, asked = enquiry.files.policies, enquiry.asked
    priced = [name for name in free if says(name, _PREMIUM) and not says(name, f"{_COST}|{headings.NOT_A_PRICE}")]
    priced = [name for name in priced if policies.numeric_share(name) > 0.9]
    totals = [name for name in priced if not _other_words(name)]
    parts = [name for name in priced if name not in totals and name != asked.premium]
    if asked.premium is None:
        enquiry.suggest("premium", _whole_premium(totals))
    if asked.peril_premiums is None:
        perils = _peril_names(enquiry)
        taxes = [name for name in policies.frame.columns if re.search(_TAX, words(name)) and name not in priced]
        matched = match_premiums(
            policies, perils, {name: _other_words(name) for name in parts}, enquiry.mapping.premium, taxes
        )
        # With no total they are added up, so none may be missing.
        whole = enquiry.mapping.premium or asked.peril or len(matched) == len(perils) == len(parts)
        enquiry.suggest("peril_premiums", matched if whole else [])
    premium = enquiry.schema.premium.whole
    if asked.tax is None and premium and not says(premium[0], _WITHOUT_TAX):
        taxes = [name for name in free if name not in premium and _is_tax(policies, name, premium)]
        enquiry.suggest("tax", taxes[0] if taxes else "")
    if priced and not premium and ("amount" in enquiry.mapping.suggested or asked.perils):
        enquiry.not_taken.append(
            f"No premium was taken from {listed(priced, 8)}. For loss ratios, say which holds it (--premium)."
        )


def find_peril_column(claims: TypedTable) -> str:
    """Return a claims file's column of perils, or "" if it has none."""
    named = [name for name in claims.frame.columns if re.search(_PERIL, words(name))]
    return next((name for name in named if claims.column(name).nunique() <= MOST_PERILS), "")


def _peril_names(enquiry: Enquiry) -> list[str]:
    claims, column, schema = enquiry.files.claims, enquiry.mapping.peril_column, enquiry.schema
    if claims and column:
        return list(read_perils(claims, column, []).cat.categories)
    return [peril.name for peril in schema.perils] if schema.has_named_perils else []


def seems_paid(amount: str) -> bool:
    """Return whether the heading speaks of payments, and of nothing outstanding."""
    return says(amount, _PAID) and not says(amount, f"{_INCURRED}|{_OUTSTANDING}")


def _is_tax(policies: TypedTable, name: str, premium: list[str]) -> bool:
    """Tell premium tax from a band of road tax or a rate: it is a small part of the premium, and moves with it."""
    if not says(name, _TAX) or policies.numeric_share(name) < 0.9:
        return False
    try:
        tax, whole = policies.numbers(name), added_up(policies, premium)
    except InputError:
        return False
    charged = (tax > 0) & (whole > 0)
    share, tax, whole = (tax / whole)[charged], tax[charged], whole[charged]
    in_step = share.std() < 0.02 * share.mean() or (tax.std() > 0 and whole.std() > 0 and tax.corr(whole) > 0.8)
    return bool(0.005 < share.median() < 0.35 and in_step)


def _amounts_of_claims(source: TypedTable) -> list[str]:
    named = [name for name in source.frame.columns if says(name, f"{_INCURRED}|{_PAID}|{_OUTSTANDING}|{_AMOUNT}")]
    return [name for name in named if not says(name, _NOT_AN_AMOUNT) and source.numeric_share(name) > 0.5]


def _amounts_of_policies(policies: TypedTable, free: list[str], counts: str | None) -> list[str]:
    """Return the columns that may be claim amounts. Unlike a loan's, those are nil on rows with no claims."""
    matches = []
    for name in _amounts_of_claims(policies) if counts else []:
        try:
            claimed, size = policies.numbers(str(counts)).fillna(0) != 0, policies.numbers(name).abs().fillna(0)
        except InputError:
            continue
        stray = (size[~claimed] > 0).sum()
        if (
            name in free
            and stray <= (size[claimed] > 0).sum() / 2
            and stray <= (~claimed).sum() / 5
            and size.max() > 50
        ):
            matches.append(name)
    if not matches:
        return []
    # An amount that fits another count better is the cost of that.
    shapes = ClaimShapes.of(numeric_columns(sampled(policies), [*free, str(counts)]))
    return [name for name in matches if not _has_another_count(shapes, name, str(counts))]


def _has_another_count(shapes: ClaimShapes, amount: str, count: str) -> bool:
    owner = shapes.owners.get(amount, count)
    if owner == count or count not in shapes.counts:
        return False
    ours, theirs = (togetherness(shapes.counts[name], shapes.amounts[amount]) for name in (count, owner))
    # A flag that only says whether there was a cost is no rival.
    is_flag = shapes.counts[owner].max() == 1 and (ours > 0.5 or says(owner, headings.CLAIMS))
    return theirs > ours and not is_flag


def _whole_amount(source: TypedTable, names: list[str], notes: list[str]) -> str:
    incurred = [name for name in names if says(name, _INCURRED)]
    outstanding = [name for name in names if says(name, _OUTSTANDING)]
    plain = [name for name in names if name not in outstanding and not says(name, _PAID)]
    best = incurred or plain or ([] if outstanding else names)
    if len(best) > 1:
        best = [name for name in best if says(name, r"\btot") or _is_the_sum(source, name, best)]
    # Beside paid and outstanding, a plain "cost" may be the cost of anything.
    if len(best) == 1 and (incurred or not outstanding or len(names) == 2 or _is_a_total(source, best[0], names)):
        return best[0]
    if names:
        parts = [name for name in names if says(name, _PAID)][:1] + outstanding[:1]
        example = "+".join(dict.fromkeys(parts)) if outstanding else names[0]
        notes.append(
            f"No claim amounts were taken, as none of {listed(names, 8)} is plainly the total incurred. Name the "
            f"column, or the columns to add up, such as {example} (--amount {shlex.quote(example)})."
        )
    return ""


def _is_a_total(source: TypedTable, name: str, names: list[str]) -> bool:
    return says(name, r"\btot|claim|loss") or _is_the_sum(source, name, names)


def _is_the_sum(source: TypedTable, name: str, names: list[str]) -> bool:
    try:
        gap: pd.Series = source.numbers(name) - added_up(source, [other for other in names if other != name])
    except InputError:
        return False
    return len(names) > 2 and bool((gap.dropna().abs() < 0.05).mean() > 0.99)


def _other_words(name: str) -> str:
    return " ".join(re.sub(f"{_PREMIUM}|{_OF_THE_WHOLE}", " ", words(name).replace("ä", "a")).split())


def _whole_premium(names: list[str]) -> str:
    """Return the whole premium, if it is plain. Written and earned come to the same, but gross and net do not."""
    if len({says(name, r"\bnet\b|\bn[we]p\b|\bex") for name in names}) > 1:
        return ""
    for kind in (r"earned|\b[gn]ep\b", r"written|\b[gn]wp\b", r"\btot", ""):
        if len(alike := [name for name in names if says(name, kind)]) == 1:
            return alike[0]
    return ""
