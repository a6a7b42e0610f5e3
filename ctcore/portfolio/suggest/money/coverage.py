"""Which policies have no cover for a peril: as the user says, or from its premiums, or from its claims."""

import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.claims.perils import NOT_GIVEN, place_of
from ctcore.portfolio.build.money.earning import PremiumEarner
from ctcore.portfolio.build.money.premiums import PremiumColumns, add_premiums, peril_premium
from ctcore.portfolio.columns import PREMIUM
from ctcore.portfolio.mapping import Mapping, pairs
from ctcore.portfolio.money import NotCovered, symbol
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.derived import cover_flag
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.money.premiums import claims_despite_no_premium, is_common
from ctcore.wording import counted, listed

# Of a factor that claims alone, or premiums, may show to be the kind of cover.
MOST_LEVELS_BY_CLAIMS, MOST_LEVELS_BY_PREMIUM = 12, 30
SURELY_SOME = 15  # expected claims


def settle_coverage(enquiry: Enquiry) -> None:
    """Settle who has no cover for each peril, and note whatever contradicts that."""
    rows, schema = enquiry.laid_out, enquiry.schema
    if rows.claims is None:
        return
    frame = rows.frame.copy(deep=False)
    premiums = {place: "+".join(names) for place, names in PremiumColumns.of(schema).by_place(rows.perils).items()}
    if premiums:
        add_premiums(frame, PremiumEarner(enquiry.covered, schema), rows.perils, schema, [])
    rules = _given_rules(frame, rows.perils, enquiry.mapping)
    if enquiry.mapping.not_covered is None:
        for place, peril in enumerate(rows.perils):
            pooling.begin(f"finding the cover for {peril}")
            if rule := _find_rule(enquiry, frame, rows.claims, place, premiums.get(place)):
                rules[place] = rule
        enquiry.settle(not_covered=[f"{rows.perils[k]}={r.factor}:{'|'.join(r.levels)}" for k, r in rules.items()])
    enquiry.not_covered = {rows.perils[place]: rule for place, rule in rules.items()}

    for place, rule in rules.items():
        pooling.begin(f"checking the cover for {rows.perils[place]}")
        uncovered = rule.holds(frame)
        against = rows.claims[(rows.claims["peril"] == place) & rows.claims["row"].isin(frame.index[uncovered])]
        entries, count, cost = pooling.total(
            "uncovered", (len(against), against["count"].sum(), against["amount"].sum())
        )
        if entries:
            amount = f"{symbol(schema.currency)}{cost:,.2f}"
            enquiry.cover_notes.append(
                f"{rows.perils[place]} has {counted(count, 'claim')}, for {amount}, on policies with "
                "no cover for it. The money is kept."
            )
        if place in premiums and (odd := pooling.count("at odds", (frame[peril_premium(place)] == 0) != uncovered)):
            enquiry.cover_notes.append(
                f"{premiums[place]} and {rule.factor} disagree on who is covered in {counted(odd, 'row')}."
            )


def _find_rule(
    enquiry: Enquiry, frame: pd.DataFrame, claims: pd.DataFrame, place: int, premium: str | None
) -> NotCovered | None:
    """Tell who has no cover for one peril from its column of premiums, or else from its claims."""
    perils, schema = enquiry.laid_out.perils, enquiry.schema
    if premium:
        nil = frame[peril_premium(place)] == 0
        if not 0 < pooling.share("no premium", nil) < 1:
            return None
        if claimed := claims_despite_no_premium(frame, claims[claims["peril"] == place], nil):
            enquiry.cover_notes.append(
                f"Every policy is taken to have cover for {perils[place]}, as those with no {premium} have nearly "
                f"their share of its claims ({claimed:,.0f})."
            )
            return None
        # A row with no premium at all says nothing about one peril, unless that is the only one.
        telling = nil.astype(float).where((frame[PREMIUM] > 0) | bool(schema.only_peril))
        rule = _rule_from_premium(frame, telling, schema.categorical)
        if rule is None and is_common(frame, telling == 1):
            rule = _add_flag(enquiry, frame, perils[place], premium)
        why = f"{premium} is blank or zero there"
    elif perils[place] == NOT_GIVEN or len(perils) == 1:
        return None
    else:
        of_peril = claims["count"] * (claims["peril"] == place)
        claimed = frame.loc[claims["row"], schema.categorical].reset_index(drop=True)
        rule = _rule_from_claims(claimed, of_peril, claims["count"] - of_peril)
        why = "they have no such claims where chance would give many"
    if rule:
        whose = f"whose {rule.factor} is {' or '.join(rule.levels)}"
        enquiry.cover_notes.append(f"Policies {whose} are taken to have no cover for {perils[place]}, as {why}.")
    return rule


def _add_flag(enquiry: Enquiry, frame: pd.DataFrame, peril: str, premium: str) -> NotCovered:
    """Add a factor that says who pays a peril's premium, to the schema and to `frame`."""
    policies, schema, factor = enquiry.files.policies, enquiry.schema, f"{peril} covered".lstrip("_")
    while policies.has(factor):
        factor += " (by premium)"
    frame[factor] = cover_flag(policies, premium).reindex(frame.index)
    enquiry.settle(
        factors=[*schema.factors, factor],
        categorical=[*schema.categorical, factor],
        cover_flags=schema.cover_flags | {factor: premium},
    )
    enquiry.cover_notes.append(f"Added the factor {factor}, worked out from {premium}.")
    return NotCovered(factor=factor, levels=["No"])


def _given_rules(frame: pd.DataFrame, perils: list[str], mapping: Mapping) -> dict[int, NotCovered]:
    """Return the user's rules by their peril's place. A remembered one may name a peril or level that is now absent."""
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
            if pooling.everywhere("no cover", rules[place].holds(frame)):
                raise InputError(f"No policy is left with cover for {peril}. Check who is said not to be covered.")
        elif place_of(peril, mapping.known_perils) is None:
            raise InputError(f"No claim has the peril {peril!r}. The perils are: {listed(perils, 20)}.")
    return rules


def _rule_from_premium(frame: pd.DataFrame, nil: "pd.Series", factors: list[str]) -> NotCovered | None:
    """Return the factor with fewest levels that parts the rows with no premium for a peril exactly from the rest.

    `nil` is missing where a row says nothing either way.
    """
    for factor in sorted(factors, key=lambda name: len(frame[name].cat.categories)):
        if len(frame[factor].cat.categories) <= MOST_LEVELS_BY_PREMIUM:
            rows = nil.groupby(frame[factor], observed=True).agg(["sum", "count"])
            rows = pooling.total(f"nil by {factor}", rows.set_axis(rows.index.astype("str")))
            rule = NotCovered(factor=factor, levels=sorted(rows.index[rows["sum"] / rows["count"] == 1]))
            if rule.levels and pooling.everywhere(f"parted by {factor}", (rule.holds(frame) == nil)[nil.notna()]):
                return rule
    return None


def _rule_from_claims(claimed: pd.DataFrame, of_peril: "pd.Series", others: "pd.Series") -> NotCovered | None:
    """Return the levels with none of a peril's claims, though their other claims would lead one to expect many.

    `claimed` has the categorical factors of each claim's policy; `of_peril` and `others` count the claims.
    """
    best, most = None, 0.0
    for factor, column in claimed.items():
        if len(column.cat.categories) > MOST_LEVELS_BY_CLAIMS:
            continue
        counts = pd.DataFrame({"ours": of_peril, "theirs": others}).groupby(column, observed=True).sum()
        counts = pooling.total(f"claims by {factor}", counts.set_axis(counts.index.astype("str")))
        ours, theirs = counts["ours"], counts["theirs"]
        # The book's own mix, with these levels in it, is the cautious guess at what they would have had.
        expected = theirs[ours == 0] * ours.sum() / max(theirs.sum(), 1)
        expected = expected[expected >= SURELY_SOME]
        if expected.sum() > most:
            best, most = NotCovered(factor=str(factor), levels=sorted(expected.index)), expected.sum()
    return best
