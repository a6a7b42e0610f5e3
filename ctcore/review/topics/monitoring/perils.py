"""Sets each peril's later cost against the fitted model's, since one can go far wrong while the whole holds."""

from collections.abc import Mapping

import pandas as pd

from ctcore.analysis.layout import Layout
from ctcore.responses.parts import Part
from ctcore.review import exhibits
from ctcore.review.sections import Columns, Table, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.monitoring.judging import LEVEL_IN_ONE
from ctcore.review.topics.monitoring.measuring import ae_interval
from ctcore.wording import listed, with_interval


def by_peril(
    later: pd.DataFrame, known: Mapping[str, pd.DataFrame], claims: pd.DataFrame, layout: Layout, dispersion: float
) -> pd.DataFrame:
    """Return `MonitoringTables.perils`.

    `later` has each row's `row`, `policy`, `exposure` and `cost_<k>`. `known` is `Outcomes.as_known` for each part,
    and `claims` are restated. A peril with hardly a claim shows no scatter, so the whole's `dispersion` is its least.
    """
    assert layout.basis
    policy, claims, rows = pd.factorize(later["policy"])[0], claims[claims["row"].isin(later["row"])], []
    for k in range(len(layout.basis.perils)):
        so_far, reported = known[Part("cost", k).id].loc[later["row"]], claims[claims["peril"] == k]
        actual, expected = so_far["claims"].to_numpy(), (later[f"cost_{k}"] * later["exposure"]).to_numpy()
        expected = expected * so_far["known"].to_numpy()
        if expected.any():
            sums = {"peril": k, "exposure": later["exposure"].sum(), "claims": actual.sum(), "expected": expected.sum()}
            sums |= {side: expected @ so_far[side].to_numpy() for side in ("below", "above")}
            sums["dispersion"] = max(dispersion, layout.family.dispersion(actual, expected, policy))
            sums |= {"count": reported["count"].sum(), "capped": reported["capped"].sum()}
            rows.append(sums | {"without_cover": reported.loc[~reported["covered"], "kept"].sum()})
    return pd.DataFrame(rows)


def _with_ae(perils: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    assert layout.basis
    low, high = zip(*(ae_interval(row, layout.family) for _, row in perils.iterrows()), strict=True)
    names = [layout.basis.perils[k].name for k in perils["peril"]]
    return perils.assign(name=names, ae=perils["claims"] / perils["expected"], ae_low=low, ae_high=high)


def verdicts(perils: pd.DataFrame, extract: str, layout: Layout, thresholds: Thresholds) -> list[Verdict]:
    """Give an amber for any perils that are off, and another if far more is claimed without cover than was allowed."""
    assert layout.basis
    off, ambers = [], []
    for _, row in _with_ae(perils, layout).iterrows():
        low, high = ae_interval(row, layout.family, LEVEL_IN_ONE)
        if abs(row["ae"] - 1) > thresholds.ae_red and not low <= 1 <= high:
            off.append(f"{row['name']}, with an A/E of {with_interval(row, 'ae', '2')}")
    if off:
        finding = f"Cost is beyond chance from the fitted model's for {listed(off, 3)}."
        ambers.append(Verdict("by_peril", f"A/E by peril in {extract}", "amber", finding))

    capped, without_cover = perils["capped"].sum(), perils["without_cover"].sum()
    allowed = perils["capped"] @ [layout.basis.perils[k].uncovered for k in perils["peril"]]
    if capped and without_cover - allowed > thresholds.ae_green * capped:
        finding = (
            f"{layout.words.total(without_cover)} was claimed on policies without that cover. That adds "
            f"{without_cover / capped:.1%} to capped cost, where the rates allow {allowed / capped:.1%}, and A/E has "
            "only the allowance. Check the files' covers."
        )
        ambers.append(Verdict("without_cover", f"Claims without cover in {extract}", "amber", finding))
    return ambers


def table(perils: pd.DataFrame, extract: str, layout: Layout) -> Table:
    """Tabulate each peril's cost in one extract."""
    assert layout.basis
    columns: Columns = {"name": ("Peril", "text")}
    columns |= {"count": ("Claims", "count")} if layout.basis.has_counts else {}
    columns |= exhibits.claims(layout.words) | exhibits.expected(layout.words)
    return Table.of(f"Each peril in {extract}, against the fitted model", _with_ae(perils, layout), columns)
