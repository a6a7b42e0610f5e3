"""The verdicts of workspace format 1, which did not store them. They are what was signed, so these rules never change,
and share nothing with today's checks but the result tables, which they read by their stored names.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ctcore.review.check import Ruling
from ctcore.review.results import Results
from ctcore.review.sections import Status, Verdict
from ctcore.wording import capitalised, listed, shown, with_interval

REVISION = 0
_NO_NETWORK = "This model is a column of predictions, with no credibility weights or members."


def verdicts(results: Results) -> list[Verdict]:
    """Give the verdicts that format 1 gave."""
    return [Verdict(name, title, *rule(results), topic, REVISION) for name, title, topic, rule in _RULES]


def _control_totals(results: Results) -> Ruling:
    given, raw, limits = results.portfolio.mapping, results.portfolio.reconciliation.raw, results.thresholds
    totals = [
        ("rows", raw.rows, given.control_rows),
        ("policy-years", raw.exposure, given.control_exposure),
        ("claims", raw.claims, given.control_claims),
    ]
    gaps = [(name, ours, theirs, ours / theirs - 1) for name, ours, theirs in totals if theirs]
    if not gaps:
        return "not tested", "No control totals were given to check the files against."
    worst = round(max(abs(gap) for *_, gap in gaps), 12)
    compared = "; ".join(
        f"{ours:,.0f} {name} against your {theirs:,.0f} ({gap:+.2%})" for name, ours, theirs, gap in gaps
    )
    status: Status = "red" if worst >= limits.control_red else "amber" if worst >= limits.control_amber else "green"
    return status, f"The files hold {compared}."


def _overall_ae(results: Results) -> Ruling:
    row, limits = results.overall, results.thresholds
    finding = (
        f"{row['claims']:,.0f} claims against {row['expected']:,.0f} expected: A/E {with_interval(row, 'ae', '2')}."
    )
    holds_one = row["ae_low"] <= 1 <= row["ae_high"]
    if holds_one and (row["ae_high"] - row["ae_low"]) / 2 > limits.ae_red:
        return "grey", f"{finding} That is too few claims to tell."
    if abs(row["ae"] - 1) > limits.ae_red and not holds_one:
        return "red", finding
    return "green" if abs(row["ae"] - 1) <= limits.ae_green else "amber", finding


def _against(rival: str, name: str, results: Results) -> Ruling:
    overall = results.evidence["overall"].set_index("model")
    if rival == "incumbent" and rival not in overall.index:
        return "not tested", "No separate incumbent's predictions were given."
    if rival not in overall.index:
        return "not tested", "There were no factors to fit it on."
    row = overall.loc[rival]
    lead = f"Deviance lead {with_interval(row, 'deviance_lead', 'signed')}."
    outcomes: list[tuple[Any, Status, str]] = [
        (row["claims"] == 0, "grey", "The holdout has no claims to compare on."),
        (
            row["deviance_lead_high"] < 0,
            "amber" if rival in ("gbm", "glm") else "red",
            f"{capitalised(name)} wins. {lead}",
        ),
        (not row["deviance_lead_low"] > 0, "grey", f"The holdout cannot tell the two apart. {lead}"),
        (
            row["shape_lead_high"] < 0,
            "amber",
            f"This model wins only on the overall level: rebased, {name} wins. {lead}",
        ),
        (
            row["shape_lead_low"] <= 0,
            "green",
            f"This model wins. {lead} Once both are rebased, no difference is shown.",
        ),
        (True, "green", f"This model wins. {lead}"),
    ]
    return next((status, finding) for holds, status, finding in outcomes if holds)


def _segment_ae(results: Results) -> Ruling:
    if all(results.name(j) == "Policy exposure" for j in results.layout.segments):
        return "not tested", "The portfolio has no column to form segments from."
    errors, limits = results.evidence["errors"], results.thresholds
    flagged, rate = errors[errors["q"] <= limits.false_discovery], f"{limits.false_discovery:.0%} false-discovery rate"
    if errors.empty or (flagged.empty and results.overall["claims"] < 300):
        return "grey", "The holdout has too few claims to show an error in a segment."
    tested = errors["tested"].iloc[0]
    if flagged.empty:
        return "green", f"None of {tested:,.0f} one- and two-way segments is flagged at a {rate}."
    worst = flagged.iloc[0]
    name = " and ".join(results.label(worst[c], worst[f"{c}_band"]) for c in ("first", "second") if worst[c] >= 0)
    count = f"At least {len(flagged):,}" if len(flagged) == len(errors) < tested else f"{len(flagged):,}"
    far = ((flagged["ae_low"] > 1 + limits.ae_red) | (flagged["ae_high"] < 1 - limits.ae_red)).any()
    return "red" if far else "amber", (
        f"{count} of {tested:,.0f} segments flagged at a {rate}. The largest is {name}, with {worst['claims']:,.0f} "
        f"claims against {worst['expected']:,.0f} expected."
    )


def _thin_data(results: Results) -> Ruling:
    if results.layout.prior is None:
        return "not tested", _NO_NETWORK
    row = results.evidence["weight_behaviour"].iloc[0]
    volume, members = row["with_volume"], row["between_members"]
    if np.isnan(volume):
        return "grey", "There are too few segments to tell whether P rises where data is thin."
    rises, agree = volume <= -0.5, members >= 0.7
    agreement = f"Members {'agree' if agree else 'disagree'} on it ({members:+.2f})."
    if np.isnan(members):
        agreement = "With one member, agreement cannot be tested."
    finding = (
        f"P {'rises' if rises else 'does not clearly rise'} where data is thin (rank correlation with exposure "
        f"{volume:+.2f} over {row['segments']:,.0f} segments of {row['crossed']}). {agreement}"
    )
    if rises and (agree or np.isnan(members)):
        return "green" if agree else "grey", finding
    return "amber", f"{finding} Do not read P as a measure of evidence."


def _members_agree(results: Results) -> Ruling:
    if results.layout.prior is None:
        return "not tested", _NO_NETWORK
    table, limit = results.evidence["one_way"], results.thresholds.spread
    table = table[table["column"].isin(results.layout.in_role("factor")) & (table["rows"] >= 10)]
    table = table.assign(spread=table["spread"] / table["exposure"])
    if table["spread"].isna().all():
        return "not tested", "The model has one member, or no segment has ten rows."
    wide = table[table["spread"] > limit].sort_values("exposure", ascending=False)
    if wide.empty:
        most = shown(table["spread"].max(), "percent")
        return "green", f"Members' prices differ by at most {most} on average in any segment."
    names = listed(
        (f"{results.label(row['column'], row['band'])} ({row['spread']:.0%})" for _, row in wide.iterrows()), 3
    )
    count = f"{len(wide):,} of {len(table):,}"
    return "amber", f"Members' prices differ by over {limit:.0%} on average in {count} segments: {names}."


def _directions(results: Results) -> Ruling:
    curves = results.evidence.get("relativities", pd.DataFrame(columns=["factor", "slope_low", "slope_high"]))
    slopes, tested, against = curves.groupby("factor")[["slope_low", "slope_high"]].first().dropna(), 0, []
    for factor in results.portfolio.schema.factors:
        entry = results.paper.register_entries.get(factor)
        if entry and entry.direction in ("Rising", "Falling") and factor in slopes.index:
            low, high = slopes.loc[factor]
            observed, tested = "Rising" if low >= 0.5 else "Falling" if high <= -0.5 else "Mixed", tested + 1
            if observed != entry.direction:
                against.append(f"{factor} (expected {entry.direction.lower()}, found {observed.lower()})")
    if not tested:
        return "not tested", "The factor register gives no expected direction that could be tested."
    if against:
        return "amber", f"Not as expected: {listed(against)}."
    return "green", f"All expected directions hold in every member ({tested} tested)."


def _impact(results: Results) -> Ruling:
    if "impact_shares" not in results.evidence:
        return "not tested", "There is no other model to compare with."
    up, down = results.evidence["impact_shares"].set_index("move").loc[0.10, ["up", "down"]]
    moves = f"{up + down:.1%} of exposure moves by over 10% after rebasing: {up:.1%} up and {down:.1%} down."
    if "incumbent" not in results.layout.rivals:
        return "not tested", f"No incumbent was given. Against the GLM challenger, {moves}"
    if up + down > (limit := results.thresholds.dislocation):
        return "amber", f"Against the incumbent, {moves} That is above {limit:.0%}, so refer it up."
    return "green", f"Against the incumbent, {moves}"


def _group_outcomes(results: Results) -> Ruling:
    if "groups" not in results.evidence:
        return "not tested", "The portfolio has no audit-only column, such as sex or tenure."
    every, limit, gaps, thin = results.evidence["groups"], results.thresholds.group_gap, [], []
    for j in results.layout.in_role("audit"):
        table = every[(every["column"] == j) & (every["policies"] >= results.thresholds.least_group)]
        if table.empty:
            thin.append(results.name(j))
        for row in table.to_dict("records"):
            if abs(row["gap"]) > limit and row["price"] >= 5 and (row["gap_low"] > 0 or row["gap_high"] < 0):
                gaps.append(f"{results.label(j, row['band'])} at {with_interval(row, 'gap', 'change')}")
            if not row["gap_high"] - row["gap_low"] <= 4 * limit:
                thin.append(results.label(j, row["band"]))
    if gaps:
        return "amber", f"Look into the A/E gap for {listed(gaps, 3)}."
    if thin:
        return (
            "grey",
            f"No clear gap, but there are too few claims to rule out one of {2 * limit:.0%} for {listed(thin)}.",
        )
    return "green", f"No group has an A/E gap above {limit:.0%} whose interval excludes zero."


_RIVALS = {"incumbent": "the incumbent", "gbm": "the GBM", "glm": "the GLM", "flat": "one flat rate"}
_RULES: list[tuple[str, str, str, Callable[[Results], Ruling]]] = [
    ("control_totals", "Control totals", "data", _control_totals),
    ("overall_ae", "Overall A/E", "accuracy", _overall_ae),
    *((f"against_{r}", f"Against {name}", "challengers", partial(_against, r, name)) for r, name in _RIVALS.items()),
    ("segment_ae", "Segment A/E", "segments", _segment_ae),
    ("thin_data", "P as a measure of thin data", "weights", _thin_data),
    ("members_agree", "Agreement between members", "estimates", _members_agree),
    ("directions", "Factors move as expected", "register", _directions),
    ("impact", "Impact", "impact", _impact),
    ("group_outcomes", "Group outcomes", "groups", _group_outcomes),
]
CHECK_IDS = {title: name for name, title, _, _ in _RULES}


def from_bundle(colours: dict[str, Status]) -> list[Verdict]:
    """Read a bundle's verdicts, which were colours by title."""
    return [Verdict(CHECK_IDS[title], title, status, "", revision=REVISION) for title, status in colours.items()]
