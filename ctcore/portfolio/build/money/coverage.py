"""Which policies have no cover for a peril: as the user says, or from its premiums, or from its claims."""

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.money.perils import NOT_GIVEN, cover_flag, is_common, place_of
from ctcore.portfolio.columns import PREMIUM
from ctcore.portfolio.mapping import Mapping, pairs
from ctcore.portfolio.money import NotCovered, symbol
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.spelling import folded
from ctcore.wording import counted, listed

FEW_LEVELS, MOST_LEVELS = 12, 30  # of a factor that claims alone, or premiums, may show to be the kind of cover
SURELY_SOME = 15  # expected claims


class Coverage:
    """`premiums` has the column of each peril that has one, by its place. A factor may be added to `frame`."""

    def __init__(
        self, frame: pd.DataFrame, claims: pd.DataFrame, perils: list[str], premiums: dict[int, str], mapping: Mapping
    ) -> None:
        self.frame, self.claims, self.perils, self.premiums, self.mapping = frame, claims, perils, premiums, mapping

    def rules(self, policies: Parser, notes: list[str]) -> dict[int, NotCovered]:
        rules = _given_rules(self.frame, self.perils, self.mapping)
        if self.mapping.not_covered is None:
            rules = {k: rule for k in range(len(self.perils)) if (rule := self._find(k, policies, notes))}
            written = [f"{self.perils[k]}={rule.factor}:{'|'.join(rule.levels)}" for k, rule in rules.items()]
            self.mapping = self.mapping.with_(not_covered=written)
        for place, rule in rules.items():
            notes += self._contradictions(place, rule)
        return rules

    def _find(self, place: int, policies: Parser, notes: list[str]) -> NotCovered | None:
        peril, factors = self.perils[place], self.mapping.categorical or []
        if column := self.premiums.get(place):
            nil = self.frame[f"{PREMIUM}_{place}"] == 0
            if nil.all() or not nil.any():
                return None
            # A row with no premium at all says nothing about one peril, unless that is the only one.
            telling = nil.astype(float).where((self.frame[PREMIUM] > 0) | bool(self.mapping.peril))
            rule = _rule_from_premium(self.frame, telling, factors)
            if rule is None and is_common(self.frame, telling == 1):
                rule = self._add_flag(peril, column, policies)
                notes.append(f"Added the factor {rule.factor}, worked out from {column}.")
            why = f"{column} is blank or zero there"
        elif peril == NOT_GIVEN or len(self.perils) == 1:
            return None
        else:
            own = self.claims["count"] * (self.claims["peril"] == place)
            claimed = self.frame.loc[self.claims["row"], factors].reset_index(drop=True)
            rule = _rule_from_claims(claimed, own, self.claims["count"] - own)
            why = "they have no such claims where chance would give many"
        if rule:
            whose = f"whose {rule.factor} is {' or '.join(rule.levels)}"
            notes.append(f"Policies {whose} are taken to have no cover for {peril}, as {why}.")
        return rule

    def _add_flag(self, peril: str, column: str, policies: Parser) -> NotCovered:
        mapping, factor = self.mapping, f"{peril} covered".lstrip("_")
        while policies.has(factor):
            factor += " (by premium)"
        self.frame[factor] = cover_flag(policies.numbers(column))
        self.mapping = mapping.with_(
            factors=[*(mapping.factors or []), factor],
            categorical=[*(mapping.categorical or []), factor],
            cover_flags=mapping.cover_flags | {factor: column},
        )
        return NotCovered(factor=factor, levels=["No"])

    def _contradictions(self, place: int, rule: NotCovered) -> list[str]:
        uncovered, claims, found = rule.holds(self.frame), self.claims, []
        against = claims[(claims["peril"] == place) & claims["row"].isin(self.frame.index[uncovered])]
        if len(against):
            amount = f"{symbol(self.mapping.currency or 'GBP')}{against['amount'].sum():,.2f}"
            found.append(
                f"{self.perils[place]} has {counted(against['count'].sum(), 'claim')}, for {amount}, on policies with "
                "no cover for it. The money is kept."
            )
        if place in self.premiums and (odd := ((self.frame[f"{PREMIUM}_{place}"] == 0) != uncovered).sum()):
            found.append(
                f"{self.premiums[place]} and {rule.factor} disagree on who is covered in {counted(odd, 'row')}."
            )
        return found


def _given_rules(frame: pd.DataFrame, perils: list[str], mapping: Mapping) -> dict[int, NotCovered]:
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


def _rule_from_premium(frame: pd.DataFrame, nil: "pd.Series", factors: list[str]) -> NotCovered | None:
    """The factor with fewest levels that parts the rows with no premium for a peril exactly from the rest.

    `nil` is missing where a row says nothing either way.
    """
    for factor in sorted(factors, key=lambda name: len(frame[name].cat.categories)):
        if len(frame[factor].cat.categories) <= MOST_LEVELS:
            shares = nil.groupby(frame[factor], observed=True).mean()
            rule = NotCovered(factor=factor, levels=sorted(shares.index[shares == 1]))
            if rule.levels and (rule.holds(frame) == nil)[nil.notna()].all():
                return rule
    return None


def _rule_from_claims(claimed: pd.DataFrame, own: "pd.Series", others: "pd.Series") -> NotCovered | None:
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
