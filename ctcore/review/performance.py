"""Is the model right on data that it has not seen, and does it beat what we run?"""

from typing import Any

import pandas as pd

from ctcore.analysis.banding import EXPOSURE_BANDS
from ctcore.analysis.scored import estimates
from ctcore.review.case import (
    AE,
    FREQUENCY,
    MOST_BARS,
    VOLUME,
    Case,
    observed,
    one_way_chart,
    per_hundred,
    segment_table,
)
from ctcore.review.sections import (
    MODEL_NAMES,
    Block,
    Chart,
    Section,
    Series,
    Status,
    Style,
    Table,
    Verdict,
    with_interval,
)
from ctcore.review.thresholds import Thresholds

ENOUGH_CLAIMS = 300  # below this, even a 30% error in half the book would usually be missed
_RIVALS = {"incumbent": "the incumbent", "gbm": "the GBM", "glm": "the GLM", "flat": "one flat rate"}


def ae_status(row: Any, thresholds: Thresholds) -> Status:
    gap, could_be_right = abs(row["ae"] - 1), row["ae_low"] <= 1 <= row["ae_high"]
    if could_be_right and (row["ae_high"] - row["ae_low"]) / 2 > thresholds.ae_red:
        return "grey"
    if gap > thresholds.ae_red and not could_be_right:
        return "red"
    return "green" if gap <= thresholds.ae_green else "amber"


def accuracy(case: Case) -> Section:
    row, status = case.overall, ae_status(case.overall, case.thresholds)
    finding = (
        f"{row['claims']:,.0f} claims against {row['expected']:,.0f} expected: A/E {with_interval(row, 'ae', '2')}."
    )
    bands = estimates(case.evidence["calibration"], case.dispersion)
    bands["segment"] = [str(place + 1) for place in range(len(bands))]
    off = int(((bands["ae_low"] > 1) | (bands["ae_high"] < 1)).sum())
    blocks: list[Block] = [
        f"In {len(bands) - off} of {len(bands)} bands of predicted frequency, the prediction lies within the "
        f"interval of the actual frequency. Intervals allow for claim counts that vary {case.dispersion:.2f} times as "
        "much as Poisson counts.",
        one_way_chart("Actual against predicted", "Band of predicted frequency, lowest first", bands, ["price"]),
        segment_table("Calibration by band", "Band", bands),
    ]
    verdict = Verdict("Overall A/E", status, finding + " That is too few claims to tell." * (status == "grey"))
    return Section("Actual against expected", blocks, [verdict], case.basis)


def challengers(case: Case) -> Section:
    overall = case.evidence["overall"].set_index("model", drop=False)
    verdicts = [
        _against(rival, overall.loc[rival]) if rival in overall.index else _no_rival(rival) for rival in _RIVALS
    ]
    overall["name"] = overall["model"].map(MODEL_NAMES)
    scores: dict[str, tuple[str, Style]] = {
        "name": ("Model", "text"),
        "deviance": ("Deviance", "3"),
        "ae": ("A/E", "3"),
    }
    scores |= {"gini": ("Gini", "3"), "gini_low": ("95% from", "3"), "gini_high": ("95% to", "3")}
    leads: dict[str, tuple[str, Style]] = {"name": ("Against", "text")}
    for measure, title in (("deviance_lead", "Deviance lead"), ("gini_lead", "Gini lead")):
        leads |= {
            measure: (title, "signed"),
            f"{measure}_low": ("95% from", "signed"),
            f"{measure}_high": ("95% to", "signed"),
        }
    lorenz = case.evidence["lorenz"]
    curves = [
        Series(MODEL_NAMES[name], name, "line", list(lorenz[name]))
        for name in reversed(case.layout.models)
        if name in lorenz
    ]
    shares = list(lorenz["exposure_share"])
    blocks: list[Block] = [
        "Deviance is 100 times the mean Poisson deviance per row; lower is better. Gini measures how well a model "
        "ranks risks, weighted by exposure; higher is better. A lead above zero favours this model.",
        Table.of("Scores", overall, scores),
        Table.of("This model's lead, paired policy by policy", overall.iloc[1:], leads),
        Chart(
            "Lorenz curves: the lower, the better",
            shares,
            "Share of exposure, lowest predicted frequency first",
            "Share of claims",
            "percent",
            [Series("No ranking", "flat", "line", shares), *curves],
            x_style="percent",
        ),
    ]
    if len(lifts := case.evidence["double_lift"]):
        blocks += [
            _double_lift(str(rival), table, case.dispersion) for rival, table in lifts.groupby("rival", sort=False)
        ]
    return Section("Against challengers", blocks, verdicts, case.basis)


def one_way(case: Case, j: int) -> list[Block]:
    name = case.name(j)
    title = f"By {name}" + (" (not a factor)" if case.layout.bandings[j].role == "other" else "")
    return [
        one_way_chart(title, name, case.segments("one_way", j, MOST_BARS), case.layout.models),
        segment_table(title, name, case.segments("one_way", j)),
    ]


def one_ways(case: Case) -> Section:
    return Section(
        "One-way results", [block for j in case.layout.segments for block in one_way(case, j)], basis=case.basis
    )


def _against(rival: str, row: Any) -> Verdict:
    name, lead = _RIVALS[rival], f"Deviance lead {with_interval(row, 'deviance_lead', 'signed')}."
    check = f"Against {name}"
    if row["claims"] == 0:
        return Verdict(check, "grey", "The holdout has no claims to compare on.")
    if row["deviance_lead_high"] < 0:
        status: Status = "red" if rival in ("incumbent", "flat") else "amber"
        return Verdict(check, status, f"{name[0].upper()}{name[1:]} wins. {lead}")
    if row["deviance_lead_low"] > 0:
        if row["shape_lead_high"] < 0:
            return Verdict(check, "amber", f"This model wins only on the overall level: rebased, {name} wins. {lead}")
        level_only = " Once both are rebased, no difference is shown." * bool(row["shape_lead_low"] <= 0)
        return Verdict(check, "green", f"This model wins. {lead}{level_only}")
    return Verdict(check, "grey", f"The holdout cannot tell the two apart. {lead}")


def _no_rival(rival: str) -> Verdict:
    why = (
        "No separate incumbent's predictions were given."
        if rival == "incumbent"
        else "There were no factors to fit it on."
    )
    return Verdict(f"Against {_RIVALS[rival]}", "not tested", why)


def _double_lift(rival: str, totals: pd.DataFrame, dispersion: float) -> Chart:
    table = estimates(totals, dispersion)
    series = [
        Series(MODEL_NAMES[rival], rival, "line", per_hundred(totals["other"] / totals["exposure"])),
        Series(MODEL_NAMES["price"], "price", "line", per_hundred(table["price"])),
        observed(table),
    ]
    bands = [f"{low:.2f} to {high:.2f}" for low, high in zip(table["lowest"], table["highest"], strict=True)]
    title = f"Double lift against {_RIVALS[rival]}: the better model follows the actual"
    return Chart(
        title, bands, f"This model's frequency over that of {_RIVALS[rival]}, both rebased", FREQUENCY, "1", series
    )


def segment_names(case: Case, table: pd.DataFrame) -> list[str]:
    return [
        " and ".join(case.label(j, band) for j, band in ((a, a_band), (b, b_band)) if j >= 0)
        for a, a_band, b, b_band in table[["first", "first_band", "second", "second_band"]].to_numpy()
    ]


def flagged_segments(case: Case) -> pd.DataFrame:
    errors = case.evidence["errors"]
    flagged = errors[errors["q"] <= case.thresholds.false_discovery]
    return flagged.assign(segment=segment_names(case, flagged))


def worth_a_look(case: Case) -> pd.DataFrame:
    """The flagged segments or, if there are none, those least likely under the model; then the bold prices."""
    flagged, bold = flagged_segments(case), case.evidence["departures"]
    wrong = flagged.head(8) if len(flagged) else case.evidence["errors"].sort_values("p").head(4)
    found = pd.concat(
        [
            wrong.assign(why="Flagged as mispriced" if len(flagged) else "Furthest from expected, but within chance"),
            bold.head(4).assign(why="Bold prices on few claims"),
        ]
    )
    return found.assign(segment=segment_names(case, found))


def where_to_look(case: Case) -> Section:
    errors, flagged, limit = case.evidence["errors"], flagged_segments(case), case.thresholds.ae_red
    rate = f"{case.thresholds.false_discovery:.0%} false-discovery rate"
    blocks: list[Block] = []
    if all(case.name(j) == EXPOSURE_BANDS for j in case.layout.segments):
        return Section(
            "Where to look",
            [],
            [Verdict("Segment A/E", "not tested", "The portfolio has no column to form segments from.")],
        )
    if errors.empty or (flagged.empty and case.overall["claims"] < ENOUGH_CLAIMS):
        verdict = Verdict("Segment A/E", "grey", "The holdout has too few claims to show an error in a segment.")
    elif flagged.empty:
        verdict = Verdict(
            "Segment A/E",
            "green",
            f"None of {errors['tested'].iloc[0]:,.0f} one- and two-way segments is flagged at a {rate}.",
        )
    else:
        worst, far = flagged.iloc[0], ((flagged["ae_low"] > 1 + limit) | (flagged["ae_high"] < 1 - limit)).any()
        finding = (
            f"{'At least ' * (len(flagged) == len(errors) < worst['tested'])}{len(flagged):,} of "
            f"{worst['tested']:,.0f} segments flagged at a {rate}. The largest is {worst['segment']}, with "
            f"{worst['claims']:,.0f} claims against {worst['expected']:,.0f} expected."
        )
        verdict = Verdict("Segment A/E", "red" if far else "amber", finding)
        columns: dict[str, tuple[str, Style]] = {
            "segment": ("Segment", "text"),
            "claims": VOLUME["claims"],
            **AE,
            "excess": ("Excess claims", "count"),
        }
        blocks += [
            "Expected claims are rebased to the actual total. Segments overlap, so one fault can be flagged several "
            "times.",
            Table.of("Segments that the model gets wrong, largest first", flagged.head(20), columns),
        ]
    bold = case.evidence["departures"]
    anchor = "the prior" if case.layout.prior else "the mean prediction"
    anchors = anchor + " and the incumbent" * ("incumbent" in case.layout.rivals)
    if bold.empty:
        blocks.append(f"No segment with under 30 holdout claims has a bold price: one far from {anchors}.")
    else:
        moves: dict[str, tuple[str, Style]] = {
            "segment": ("Segment", "text"),
            "exposure": VOLUME["exposure"],
            "claims": VOLUME["claims"],
        }
        moves |= {
            "price": ("Expected", "1"),
            "from_prior": (f"From {anchor}", "change"),
            "from_incumbent": ("From the incumbent", "change"),
        }
        blocks += [
            f"These segments are priced far from {anchors}, and have under 30 holdout claims to confirm it. Slices of "
            "a larger segment that is priced alike are left out.",
            Table.of("Bold prices on few claims", bold.assign(segment=segment_names(case, bold)), moves),
        ]
    return Section("Where to look", blocks, [verdict], case.basis)
