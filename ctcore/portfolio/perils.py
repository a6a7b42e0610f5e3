"""The perils of a claims file, and the policies that have no cover for each."""

import re

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.cover import key_text
from ctcore.portfolio.mapping import EXPOSURE, Mapping, pairs
from ctcore.portfolio.money import NotCovered
from ctcore.portfolio.parsing import Parser, words
from ctcore.portfolio.tidying import folded, is_text, one_spelling
from ctcore.wording import counted, listed

MOST_PERILS = 30  # a column with more values is a description, which may name people
NOT_GIVEN = "Not given"
FEW_LEVELS = 12  # kinds of cover
SURELY_SOME = 15  # expected claims
SMALL_SHARE = 0.01  # of the exposure
_PERIL = (
    r"\b(p[eé]rils?|cause|garantie|guarantee|schadenart|oorzaak|causa)\b|"
    r"^(claim|loss|damage|incident) ?(type|kind|category)$|^type( of (claim|loss)| (de )?sinistre)?$"
)


def find_peril_column(claims: Parser) -> str:
    named = [name for name in claims.frame.columns if re.search(_PERIL, words(name))]
    return next((name for name in named if claims.column(name).nunique() <= MOST_PERILS), "")


def read_perils(claims: Parser, name: str, known: list[str]) -> "pd.Series":
    column = claims.column(name)
    return one_spelling(column, known) if is_text(column) else key_text(column)


def place_of(name: str, names: list[str]) -> int | None:
    return next((place for place, known in enumerate(names) if folded(known) == folded(name)), None)


def cover_flag(premium: "pd.Series") -> "pd.Series":
    return pd.Series(pd.Categorical(np.where(premium.fillna(0) != 0, "Yes", "No")), premium.index)


def add_cover_flags(source: Parser, mapping: Mapping) -> None:
    """The factors that an earlier import worked out from premiums, unless this file has them."""
    for factor, premium in mapping.cover_flags.items():
        if not source.has(factor) and source.has(premium):
            source.frame = source.frame.assign(**{factor: cover_flag(source.numbers(premium))})


def written_rule(peril: str, rule: NotCovered) -> str:
    return f"{peril}={rule.factor}:{'|'.join(rule.levels)}"


def given_rules(frame: pd.DataFrame, perils: list[str], mapping: Mapping) -> dict[int, NotCovered]:
    """By the peril's place. A remembered rule may name a peril or a level that this extract happens to lack."""
    rules = {}
    for peril, rule in pairs(mapping.not_covered):
        factor = next((f for f in mapping.categorical or [] if folded(rule).startswith(f"{folded(f)}:")), None)
        if factor is None:
            raise InputError(
                f"{rule.partition(':')[0]!r} must be a categorical factor to say who has no cover for {peril}. Write "
                "PERIL=FACTOR:LEVEL|LEVEL."
            )
        known = list(frame[factor].cat.categories)
        levels = [level.strip() for level in rule.split(":", 1 + factor.count(":"))[-1].split("|")]
        spelt = {level: level if (at := place_of(level, known)) is None else known[at] for level in levels}
        if unknown := [level for level in spelt.values() if level not in (*known, *mapping.levels.get(factor, []))]:
            raise InputError(f"{factor} has no level {unknown[0]!r}. Its levels are: {listed(known, 20)}.")
        if (place := place_of(peril, perils)) in rules:
            raise InputError(f"Give one rule for who has no cover for {peril}, with | between its levels.")
        if place is not None:
            rules[place] = NotCovered(factor=factor, levels=list(spelt.values()))
            if rules[place].holds(frame).all():
                raise InputError(f"No policy is left with cover for {peril}. Check who is said not to be covered.")
        elif place_of(peril, mapping.perils) is None:
            raise InputError(f"No claim has the peril {peril!r}. The perils are: {listed(perils, 20)}.")
    return rules


def rule_from_premium(frame: pd.DataFrame, nil: "pd.Series", factors: list[str]) -> NotCovered | None:
    """The factor with fewest levels that parts the rows with no premium for a peril exactly from the rest.

    `nil` is missing where a row says nothing either way.
    """
    for factor in sorted(factors, key=lambda name: len(frame[name].cat.categories)):
        if len(frame[factor].cat.categories) <= MOST_PERILS:
            shares = nil.groupby(frame[factor], observed=True).mean()
            rule = NotCovered(factor=factor, levels=sorted(shares.index[shares == 1]))
            if rule.levels and (rule.holds(frame) == nil)[nil.notna()].all():
                return rule
    return None


def is_common(frame: pd.DataFrame, rows: "pd.Series") -> bool:
    return bool(frame.loc[rows, EXPOSURE].sum() > SMALL_SHARE * frame[EXPOSURE].sum())


def rule_from_claims(claimed: pd.DataFrame, own: "pd.Series", others: "pd.Series") -> NotCovered | None:
    """The levels with none of a peril's claims, though their other claims would lead one to expect many.

    `claimed` has the categorical factors of each claim's policy; `own` and `others` count the claims.
    """
    best, most = None, 0.0
    for factor, column in claimed.items():
        if len(column.cat.categories) > FEW_LEVELS:
            continue
        ours, theirs = (counts.groupby(column, observed=True).sum() for counts in (own, others))
        # The book's own mix, with these levels in it, is the cautious guess at what they would have had.
        expected = theirs[ours == 0] * ours.sum() / max(theirs.sum(), 1)
        expected = expected[expected >= SURELY_SOME]
        if expected.sum() > most:
            best, most = NotCovered(factor=str(factor), levels=sorted(expected.index)), expected.sum()
    return best


def described(peril: str, rule: NotCovered, why: str) -> str:
    return f"Policies whose {rule.factor} is {' or '.join(rule.levels)} are taken to have no cover for {peril}, {why}."


def contradiction(peril: str, claims: float, amount: str) -> str:
    return f"{peril} has {counted(claims, 'claim')}, for {amount}, on policies with no cover for it. The money is kept."
