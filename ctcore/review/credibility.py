"""Where does the model stand on little evidence?"""

import numpy as np
import pandas as pd

from ctcore.review.case import FREQUENCY, MOST_BARS, VOLUME, WEIGHT, Case, one_way_chart, per_hundred, segment_table
from ctcore.review.sections import Block, Chart, Section, Series, Style, Table, Verdict, shown
from ctcore.wording import listed

RISES_WHEN_THIN = -0.5  # rank correlation of P with a segment's exposure
MEMBERS_AGREE = 0.7  # mean rank correlation of P between members
LEAST_ROWS = 10
NO_NETWORK = "This model is a column of predictions, with no credibility weights or members."
_BEHAVIOUR, _SPREAD = "P as a measure of thin data", "Agreement between members"
_WEIGHTS: dict[str, tuple[str, Style]] = {
    "prior_weight": ("P (weight on the prior)", "3"),
    "z": ("Classical Z (weight on own data)", "3"),
}


def weights(case: Case, columns: list[int] | None = None) -> Section:
    """`columns` are the segments to show; by default the factor across which P varies most, and policy exposure."""
    if case.layout.prior is None:
        return Section("Credibility", [], [Verdict(_BEHAVIOUR, "not tested", NO_NETWORK)])
    behaviour, histogram, volume = (case.evidence[f"weight_{name}"] for name in ("behaviour", "histogram", "by_volume"))
    summary = behaviour.iloc[0]
    volume = volume.assign(
        segment=[f"{10.0**p:,g} to {10.0 ** (p + 1):,.0f}" if p >= 0 else "Under 1" for p in volume["power"]]
    )
    sizes: dict[str, tuple[str, Style]] = {
        "segment": ("Policy-years in segment", "text"),
        "segments": ("Segments", "count"),
    }
    blocks: list[Block] = [
        "P is the weight on the prior: the share of attention that the model pays to the portfolio as a whole, and "
        f"not to a policy's own factors. It averages {summary['mean']:.3f} by exposure. It does not depend on a "
        "policy's own exposure, and the price is not a P-weighted blend of two estimates.",
        Chart(
            "How P is spread over the holdout",
            list(histogram["middle"]),
            WEIGHT,
            "Share of exposure",
            "percent",
            [Series("Share of exposure", "prior_weight", "bar", list(histogram["share"]))],
            x_style="2",
        ),
        _weight_chart(f"P by size of segment ({summary['crossed']})", "Policy-years in the segment", volume),
        Table.of("P by size of segment", volume, sizes | {"claims": VOLUME["claims"]} | _WEIGHTS),
        "Classical Z (Bühlmann-Straub) treats each segment alone, whereas the model borrows from similar policies. So "
        "1 - Z and P should move the same way, but need not be equal.",
    ]
    for j in [_most_varied(case), case.layout.segments[-1]] if columns is None else columns:
        blocks += weights_by(case, j)
    return Section("Credibility", blocks, [_behaviour(summary)], _basis(case))


def weights_by_factor(case: Case) -> Section:
    if case.layout.prior is None:
        return Section("P by factor", [])
    return Section("P by factor", [block for j in _factors(case) for block in weights_by(case, j)], basis=_basis(case))


def weights_by(case: Case, j: int) -> list[Block]:
    name = case.name(j)
    few, every = (case.segments("weight_by_segment", j, most).eval("z = z / exposure") for most in (MOST_BARS, None))
    columns: dict[str, tuple[str, Style]] = {"segment": (name, "text"), **VOLUME, **_WEIGHTS}
    return [_weight_chart(f"P by {name}", name, few), Table.of(f"P by {name}", every, columns, detail=True)]


def prior_and_individual(case: Case, columns: list[int] | None = None) -> Section:
    prior = case.layout.prior
    if prior is None:
        return Section("Prior and individual estimates", [], [Verdict(_SPREAD, "not tested", NO_NETWORK)])
    histogram = case.evidence["price_histogram"]
    low, high = np.interp([0.05, 0.95], histogram["share"].cumsum() - histogram["share"] / 2, histogram["middle"])
    blocks: list[Block] = [
        f"The prior estimate is {100 * prior:.2f} claims per 100 policy-years: the price before any factor is known. "
        f"The individual estimate is the price. For nine-tenths of exposure it lies between about {100 * low:.1f} and "
        f"{100 * high:.1f}.",
        Chart(
            f"Individual estimates, around a prior of {100 * prior:.2f}",
            per_hundred(histogram["middle"]),
            FREQUENCY,
            "Share of exposure",
            "percent",
            [Series("Share of exposure", "price", "bar", list(histogram["share"]))],
            x_style="1",
        ),
    ]
    factors = _factors(case)
    attention = mean_attention(case, case.segments("one_way", factors[0], 1))
    leading = max(factors, key=lambda j: attention[case.name(j)])
    blocks.append(attention_chart("Where the model's attention goes", attention))
    for j in [leading] if columns is None else columns:
        blocks += estimates_by(case, j)
    return Section("Prior and individual estimates", blocks, [_spread(case, factors)], case.basis)


def estimates_by(case: Case, j: int) -> list[Block]:
    name, few, every = case.name(j), case.segments("one_way", j, MOST_BARS), case.segments("one_way", j)
    attention = mean_attention(case, case.segments("one_way", j, 1)).drop(WEIGHT)
    places = {factor: t for t, factor in enumerate(case.layout.factors)}
    lines = [
        Series(str(f), f"series {rank}", "line", list(few[f"attention_{places[str(f)]}"]))
        for rank, f in enumerate(attention.index[:5])
    ]
    columns: dict[str, tuple[str, Style]] = {"segment": (name, "text"), "prior_weight": _WEIGHTS["prior_weight"]}
    columns |= {f"attention_{t}": (factor, "3") for factor, t in places.items()}
    return [
        one_way_chart(f"Prior and individual estimates by {name}", name, few, ["price"], case.layout.prior),
        segment_table(f"Estimates by {name}", name, every),
        Chart(
            f"Attention to the leading factors, by {name}",
            list(few["segment"]),
            name,
            "Share of attention",
            "percent",
            lines,
        ),
        Table.of(f"Attention by {name}", every, columns, detail=True),
    ]


def mean_attention(case: Case, whole: pd.DataFrame) -> "pd.Series":
    """From a one-row table of estimates. With P, it sums to 1."""
    row = whole.iloc[0]
    shares = pd.Series({factor: row[f"attention_{t}"] for t, factor in enumerate(case.layout.factors)})
    return pd.concat([shares.sort_values(ascending=False), pd.Series({WEIGHT: row["prior_weight"]})])


def attention_chart(title: str, attention: "pd.Series") -> Chart:
    is_prior = attention.index == WEIGHT
    series = [
        Series("A factor", "price", "bar", list(attention.mask(is_prior))),
        Series(WEIGHT, "prior_weight", "bar", list(attention.where(is_prior))),
    ]
    return Chart(title, [*map(str, attention.index[:-1]), "Prior (P)"], "", "Share of attention", "percent", series)


def _factors(case: Case) -> list[int]:
    return [j for j, banding in enumerate(case.layout.bandings) if banding.role == "factor"]


def _most_varied(case: Case) -> int:
    return max(_factors(case), key=lambda j: np.ptp(case.segments("weight_by_segment", j, MOST_BARS)["prior_weight"]))


def _basis(case: Case) -> str:
    if case.evidence["weight_behaviour"]["sample"].iloc[0] == "learning":
        return "Learning data, because P reflects the evidence that the model learned from."
    return "Holdout data."


def _weight_chart(title: str, column: str, table: pd.DataFrame) -> Chart:
    series = [
        Series("1 - classical Z", "classical", "line", list(1 - table["z"])),
        Series(WEIGHT, "prior_weight", "line", list(table["prior_weight"])),
    ]
    return Chart(title, list(table["segment"]), column, "Weight on the prior", "2", series, list(table["exposure"]))


def _behaviour(summary: "pd.Series") -> Verdict:
    volume, members = summary["with_volume"], summary["between_members"]
    if np.isnan(volume):
        return Verdict(_BEHAVIOUR, "grey", "There are too few segments to tell whether P rises where data is thin.")
    rises, agree = volume <= RISES_WHEN_THIN, members >= MEMBERS_AGREE
    finding = (
        f"P {'rises' if rises else 'does not clearly rise'} where data is thin (rank correlation with exposure "
        f"{volume:+.2f} over {summary['segments']:,.0f} segments of {summary['crossed']}). "
    )
    finding += (
        "With one member, agreement cannot be tested."
        if np.isnan(members)
        else f"Members {'agree' if agree else 'disagree'} on it ({members:+.2f})."
    )
    if rises and np.isnan(members):
        return Verdict(_BEHAVIOUR, "grey", finding)
    return Verdict(
        _BEHAVIOUR,
        "green" if rises and agree else "amber",
        finding + " Do not read P as a measure of evidence." * (not (rises and agree)),
    )


def _spread(case: Case, factors: list[int]) -> Verdict:
    segments = pd.concat(case.segments("one_way", j) for j in factors).query(f"rows >= {LEAST_ROWS}")
    if segments["spread"].isna().all():
        return Verdict(_SPREAD, "not tested", "The model has one member, or no segment has ten rows.")
    limit = case.thresholds.spread
    wide = segments[segments["spread"] > limit].sort_values("exposure", ascending=False)
    if wide.empty:
        return Verdict(
            _SPREAD,
            "green",
            f"Members' prices differ by at most {shown(segments['spread'].max(), 'percent')} on average in any "
            "segment.",
        )
    names = listed((f"{case.label(row['column'], row['band'])} ({row['spread']:.0%})" for _, row in wide.iterrows()), 3)
    return Verdict(
        _SPREAD,
        "amber",
        f"Members' prices differ by over {limit:.0%} on average in {len(wide):,} of {len(segments):,} segments: "
        f"{names}.",
    )
