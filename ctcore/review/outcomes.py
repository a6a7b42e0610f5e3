"""Whose price moves, and is any group treated worse?"""

from ctcore.analysis.evidence import Evidence, impact_baseline
from ctcore.analysis.segments import LEAST_EXPECTED
from ctcore.review.case import AE, MOST_BARS, VOLUME, Case, one_way_chart
from ctcore.review.sections import Block, Chart, Section, Series, Style, Table, Verdict, with_interval
from ctcore.wording import counted, listed

STRONG_PROXY = 0.8  # area under the ROC curve


def impact(case: Case, tables: Evidence | None = None, against: str | None = None) -> Section:
    """Against the incumbent, or else the GLM, unless other `tables` and the name of their baseline are given."""
    tables = tables or case.evidence
    if "impact_shares" not in tables:
        return Section("Impact", [], [Verdict("Impact", "not tested", "There is no other model to compare with.")])
    in_force = against is not None or impact_baseline(case.layout.rivals) == "incumbent"
    against = against or ("the incumbent" if in_force else "the GLM challenger")
    shares, histogram, segments = tables["impact_shares"], tables["impact_histogram"], tables["impact_segments"]
    tenth = shares[shares["move"] == 0.10].iloc[0]
    moved, limit = tenth["up"] + tenth["down"], case.thresholds.dislocation
    finding = (
        f"Against {against}, {moved:.1%} of exposure moves by over 10% after rebasing: {tenth['up']:.1%} up and "
        f"{tenth['down']:.1%} down."
    )
    if not in_force:
        verdict = Verdict("Impact", "not tested", f"No incumbent was given. {finding}")
    else:
        verdict = Verdict(
            "Impact",
            "amber" if moved > limit else "green",
            finding + f" That is above {limit:.0%}, so refer it up." * bool(moved > limit),
        )
    middle, share = histogram["middle"], histogram["share"]
    bars = [
        Series("Falls", "down", "bar", list(share.where(middle < -0.01))),
        Series("Within 2.5%", "flat", "bar", list(share.where(middle.abs() < 0.01))),
        Series("Rises", "up", "bar", list(share.where(middle > 0.01))),
    ]
    named = segments.assign(segment=[case.label(j, band) for j, band in segments[["column", "band"]].to_numpy()])
    change: dict[str, tuple[str, Style]] = {"change": ("Change", "change")}
    blocks: list[Block] = [
        "These are changes in predicted claim frequency, not in premium. Before rebasing, this model's total is "
        f"{tenth['level']:+.1%} from that of {against}.",
        Chart(
            "Change in predicted frequency (the end bars hold all larger moves)",
            list(middle),
            "Change",
            "Share of exposure",
            "percent",
            bars,
            x_style="change",
        ),
        Table.of(
            "Share of exposure by size of move",
            shares,
            {"move": ("Moves by more than", "percent"), "up": ("Up", "percent"), "down": ("Down", "percent")},
        ),
        Table.of(
            "Segments that rise and fall most",
            named,
            {"segment": ("Segment", "text"), "share": ("Share of exposure", "percent"), **change},
        ),
        Table.of(
            "Largest movers",
            tables["impact_movers"],
            {"row": ("Row", "count"), "old": ("Before", "rate"), "new": ("After, rebased", "rate"), **change},
        ),
    ]
    return Section("Impact", blocks, [verdict], case.basis)


def group_outcomes(case: Case) -> Section:
    check, limits = "Group outcomes", case.thresholds
    if "groups" not in case.evidence:
        return Section(
            check, [], [Verdict(check, "not tested", "The portfolio has no audit-only column, such as sex or tenure.")]
        )
    blocks: list[Block] = [
        "No model trained here sees these columns. A gap is a group's A/E relative to everyone else's: above zero, "
        "the group claims more than it is charged for. These figures are evidence to weigh, not a finding in law, "
        "and a check by tenure on a risk model is no test of the rules on renewal prices."
    ]
    gaps, thin = [], []
    for j in (j for j, banding in enumerate(case.layout.bandings) if banding.role == "audit"):
        name, every = case.name(j), case.segments("groups", j)
        table = every[every["policies"] >= limits.least_group]
        wide = table[(table["gap"].abs() > limits.group_gap) & (table["expected"] >= LEAST_EXPECTED)]
        clear = wide[(wide["gap_low"] > 0) | (wide["gap_high"] < 0)]
        gaps += [
            f"{case.label(j, row['band'])} at {with_interval(row, 'gap', 'change')}" for _, row in clear.iterrows()
        ]
        sure = table["gap_high"] - table["gap_low"] <= 4 * limits.group_gap
        thin += [case.label(j, band) for band in table.loc[~sure, "band"]] if len(table) else [name]
        columns: dict[str, tuple[str, Style]] = {
            "segment": (name, "text"),
            "exposure": VOLUME["exposure"],
            "claims": VOLUME["claims"],
            "price": ("Model frequency", "rate"),
        }
        columns |= {key: AE[key] for key in ("ae", "ae_low", "ae_high")} | {
            "gap": ("Gap", "change"),
            "gap_low": ("Gap from", "change"),
            "gap_high": ("Gap to", "change"),
        }
        blocks += [
            one_way_chart(f"Outcomes by {name}", name, table.nlargest(MOST_BARS, "exposure").sort_index(), ["price"])
        ]
        blocks += [Table.of(f"Outcomes by {name}", table, columns)]
        if hidden := len(every) - len(table):
            blocks.append(f"Not shown: {counted(hidden, 'group')} of under {limits.least_group} policies.")
        blocks += _proxies(case, j)
    if gaps:
        verdict = Verdict(check, "amber", f"Look into the A/E gap for {listed(gaps, 3)}.")
    elif thin:
        verdict = Verdict(
            check,
            "grey",
            f"No clear gap, but there are too few claims to rule out one of {2 * limits.group_gap:.0%} for "
            f"{listed(thin)}.",
        )
    else:
        verdict = Verdict(
            check, "green", f"No group has an A/E gap above {limits.group_gap:.0%} whose interval excludes zero."
        )
    return Section(check, blocks, [verdict], case.basis)


def _proxies(case: Case, j: int) -> list[Block]:
    table, name = case.evidence["proxies"].query(f"column == {j}"), case.name(j)
    if table.empty:
        return [f"Whether the factors stand in for {name} was not tested: there are too few rows, or no factors."]
    together, single = (
        table.loc[table["factor"] < 0, "auc"].iloc[0],
        table[table["factor"] >= 0].sort_values("auc", ascending=False),
    )
    strength = (
        "largely reveal" if together >= STRONG_PROXY else "partly reveal" if together >= 0.6 else "reveal little of"
    )
    rows = [
        ["All factors together", together],
        *([case.name(k), auc] for k, auc in single[["factor", "auc"]].to_numpy()),
    ]
    return [
        f"Together the factors {strength} {name}, scoring {together:.2f} where 0.5 is chance and 1 is certainty. The "
        f"strongest single proxy is {rows[1][0]} ({rows[1][1]:.2f}).",
        Table(
            f"How well the factors stand in for {name}",
            [("Factor", "text"), ("Area under the ROC curve", "2")],
            rows,
            detail=True,
        ),
    ]
