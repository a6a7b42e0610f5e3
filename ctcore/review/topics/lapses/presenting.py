"""Shows what a proposal does after lapses. `tables` are a review's own, or those of a draft that is being tried."""

from collections.abc import Collection, Mapping

import pandas as pd

from ctcore.review.results import Results
from ctcore.review.sections import Block, KeyFigure, Section, Table
from ctcore.review.topics.lapses import curve, leavers, ranges
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.lapses.words import MoneyUnit, profit_name
from ctcore.wording import Style, listed, rounded_money, shown

TITLE = "After lapses"
NOT_ASSUMED = (
    "Nothing is assumed of lapses, so every figure assumes that the same policies renew, whatever their price."
)
CAPTION = (
    "A year of the latest policies, each offered renewal once. New business is left out, both the customers who would "
    "replace the leavers and any that a change in price would win or lose."
)
_COLUMNS = {
    "today_all_renew": "If all renew: today",
    "proposed_all_renew": "If all renew: proposed",
    "today": "After lapses: today",
    "proposed": "After lapses: proposed",
    "difference": "After lapses: difference",
}


def headline(results: Results, tables: LapseTables) -> str:
    """Say what the proposal does to the policies kept and to profit, against today's rates after their own lapses."""
    figures, sign = ranges.estimates(results, tables.lapse_outcomes), results.words.currency
    today, proposed, gap = (figures[name] for name in ("today", "proposed", "difference"))
    profit, low, high = (_signed_money(gap[f"profit{end}"], sign) for end in ("", "_low", "_high"))
    source = (
        f"on {tables.basis['author'] or 'a person'}'s judgement" if tables.is_judgement else "by the retention model"
    )
    sentences = [
        f"After lapses, {source}, {proposed['retention']:.1%} of policies renew, against {today['retention']:.1%} at "
        f"today's rates, and the loss ratio is {proposed['loss_ratio']:.1%}, against {today['loss_ratio']:.1%}.",
        f"{profit_name(tables.basis['expenses'])} changes by {profit} (95% range {low} to {high}), to "
        f"{rounded_money(proposed['profit'], sign)}.",
    ]
    if tables.basis["beyond_seen"] and not tables.is_judgement:
        sentences.append("These prices lie beyond the changes that the model has seen.")
    return " ".join(sentences)


def _signed_money(amount: float, sign: str) -> str:
    return f"{'+' * (amount > 0)}{rounded_money(amount, sign)}"


def key_figures(results: Results, tables: LapseTables) -> list[KeyFigure]:
    """Return the two figures that a member looks at first."""
    figures, sign = ranges.estimates(results, tables.lapse_outcomes), results.words.currency
    today, proposed = figures["today"], figures["proposed"]
    name = "Profit after lapses" if tables.basis["expenses"] == "all" else "Margin after lapses"
    return [
        ("Retention", f"{proposed['retention']:.1%}", f"{today['retention']:.1%} at today's rates"),
        (name, rounded_money(proposed["profit"], sign), f"{rounded_money(today['profit'], sign)} today"),
    ]


def table_of(
    title: str,
    unit: MoneyUnit,
    expenses: str,
    columns: Mapping[str, Mapping[str, float]],
    differences: Collection[str] = (),
) -> Table:
    """Tabulate some `ranges.estimates`, by their headings. Those headed as in `differences` have signs."""
    measures: dict[str, tuple[str, Style, float]] = {
        "policies": ("Policies kept", "count", 1),
        "retention": ("Retention (%)", "1", 0.01),
        "premium": (unit.heading("Premium"), unit.style, unit.size),
        "claims": (unit.heading("Claims"), unit.style, unit.size),
        "loss_ratio": ("Loss ratio (%)", "1", 0.01),
        "profit": (unit.heading(profit_name(expenses)), unit.style, unit.size),
    }

    def cell(figures: Mapping[str, float], measure: str, *, is_signed: bool) -> str:
        _, style, size = measures[measure]
        values = (figures.get(f"{measure}{end}", figures[measure]) / size for end in ("", "_low", "_high"))
        texts = [shown(value, style) for value in values]
        figure, low, high = (f"+{t}" if is_signed and t[0].isdigit() and t.strip("0.") else t for t in texts)
        return figure if low == high else f"{figure} ({low} to {high})"

    rows = [
        [name, *(cell(figures, measure, is_signed=heading in differences) for heading, figures in columns.items())]
        for measure, (name, _, _) in measures.items()
    ]
    return Table.of_text(title, ["", *columns], rows)


def outcomes_table(results: Results, tables: LapseTables) -> Table:
    """Tabulate the figures after lapses, beside those for an unchanged book."""
    figures = ranges.estimates(results, tables.lapse_outcomes)
    columns = {heading: figures[name] for name, heading in _COLUMNS.items()}
    title = "Today's rates and the proposal, with 95% ranges"
    unit = MoneyUnit.for_sum(results, figures["today"]["premium"])
    return table_of(title, unit, tables.basis["expenses"], columns, [_COLUMNS["difference"]])


def assumption(tables: LapseTables) -> str:
    """Say what is assumed of lapses, and on whose authority."""
    basis = tables.basis
    sensitivity = (
        f"sensitivity to price of {basis['sensitivity']:.2f} ({basis['sensitivity_low']:.2f} to "
        f"{basis['sensitivity_high']:.2f})"
    )
    meaning = f"each 1% on a price takes about {basis['sensitivity']:.1f}% off the odds of renewing"
    if tables.is_judgement:
        return (
            f"Lapses are {basis['author'] or 'a person'}'s judgement, and rest on no renewal data: the retention shown "
            f"at today's rates, and a {sensitivity} for every customer. So {meaning}."
        )
    weight = f"The offers have {basis['credibility']:.0%} of the weight in that."
    weight += " The range is for moves as large as those proposed, so it is wider than in that model's own review."
    if basis["verdict"] == "fixed":
        weight = "That was fixed as a person's judgement, so the ranges allow for no doubt in it."
    elif not basis["credibility"]:
        weight = "The offers could not show the sensitivity, so that is the model's prior."
    elif basis["verdict"] == "unconfirmed":
        weight += " It may be biased, if prices followed something that the factors lack."
    return (
        f"Lapses follow the retention model {basis['model']}, from {basis['offers']:,.0f} offers, of which "
        f"{basis['retention']:.1%} renew at a typical change of {shown(basis['usual_change'], 'change')}. It has a "
        f"{sensitivity}, so {meaning}. {weight}"
    )


def matching(tables: LapseTables) -> str:
    """Say which of a retention model's factors this portfolio has, and what is done about the rest."""
    if tables.is_judgement:
        return ""
    matched, absent, unlike = map(tables.factors, ("matched", "absent", "other values"))
    if not (absent or unlike):
        return f"This portfolio has all of its factors: {listed(matched, 8)}."
    sentences = [f"Of its factors, this portfolio has {listed(matched, 8) or 'none'}."]
    if unlike:
        sentences.append(f"Its values of {listed(unlike, 6)} are not those in the offers.")
    sentences.append(f"Retention is averaged over {listed([*absent, *unlike], 5)}, with the mix that the offers had.")
    sentences.append("So it takes these customers to be like those.")
    return " ".join(sentences)


def prices_against_those_seen(tables: LapseTables) -> str:
    """Say how far offers move from what policies paid last, and whether such changes were seen."""
    basis = tables.basis
    sentences = [
        f"Against what each policy paid last, the typical offer changes by {shown(basis['change_today'], 'change')} at "
        f"today's rates, and by {shown(basis['change_proposed'], 'change')} as proposed."
    ]
    if basis["target"]:
        sentences.append(
            f"The target for {basis['target']} comes to an overall change of "
            f"{shown(basis['overall_change'], 'change')}. "
            "It sets that level, and no customer's own price."
        )
    if tables.is_judgement:
        return " ".join([*sentences, "No customer's response to such a change was seen."])
    seen = f"{shown(basis['seen_low'], 'change')} to {shown(basis['seen_high'], 'change')}"
    share = f"{basis['share_outside']:.0%}" if basis["share_outside"] >= 0.005 else "hardly any"
    outside = f"{share} of the proposed offers are outside the changes seen, of {seen}"
    if basis["beyond_seen"]:
        sentences.append(
            f"The proposal is beyond what was seen among like customers, so the figures extrapolate; {outside}."
        )
    else:
        sentences.append(f"The proposal is within what was seen among like customers; {outside}.")
    return " ".join(sentences)


def what_ranges_allow_for(tables: LapseTables) -> str:
    level = "" if tables.is_judgement else ", the level of retention"
    return (
        f"The ranges allow for the doubt in the sensitivity{level} and the level of claims cost. The last falls on "
        "today's rates too, so less of it is left in the difference. They do not allow for a year's luck, or for "
        "what competitors do."
    )


def what_profit_is(tables: LapseTables) -> str:
    return {
        "all": "Profit is after the build-up's reinsurance, commission and expenses, and without add-ons. A policy "
        "that lapses is taken to save its fixed expense.",
        "fixed": "The margin is premium less claims and fixed expenses, which a policy that lapses is taken to save. "
        "It is not profit: commission and other expenses need a build-up.",
        "none": "The margin is premium less claims. It is not profit: commission and expenses need a build-up.",
    }[tables.basis["expenses"]]


def section(results: Results, tables: LapseTables) -> Section:
    """Write the whole section, for a proposal or a draft."""
    blocks: list[Block] = [
        headline(results, tables),
        outcomes_table(results, tables),
        f"{what_profit_is(tables)} {what_ranges_allow_for(tables)}",
        f"{assumption(tables)} {matching(tables)}".strip(),
        prices_against_those_seen(tables),
        *curve.blocks(results, tables),
        *leavers.blocks(results, tables),
    ]
    return Section(TITLE, blocks, caption=CAPTION)


def after_lapses(results: Results) -> Section:
    """Write the section on a review's proposal, if it assumes anything of lapses."""
    return section(results, tables) if (tables := results.find(LapseTables)) else Section(TITLE, [])


def for_the_committee(results: Results) -> Section:
    """Write the paper's shorter section. Its first page has the headline."""
    if not (tables := results.find(LapseTables)):
        return Section(TITLE, [])
    blocks: list[Block] = [
        leavers.finding(tables),
        outcomes_table(results, tables),
        f"{what_profit_is(tables)} {what_ranges_allow_for(tables)}",
        assumption(tables),
        *filter(None, [matching(tables)]),
        prices_against_those_seen(tables),
    ]
    if drawn := curve.chart(results, tables):
        blocks += [curve.finding(results, tables), drawn]
    return Section(TITLE, blocks, caption=CAPTION)


def for_scripts(results: Results, tables: LapseTables) -> dict[str, object]:
    """Return the figures after lapses for `--json`."""
    basis, points = tables.basis.to_dict(), ranges.measures(tables.lapse_curve, tables.lapse_outcomes["policies"].max())
    points = points[["change", *ranges.MEASURES]].assign(beyond_seen=points["beyond_seen"] > 0)
    plain = pd.DataFrame([basis]).assign(beyond_seen=bool(basis["beyond_seen"]), is_judgement=tables.is_judgement)
    return {
        "basis": plain.to_dict("records")[0],
        "factors": dict(tables.lapse_factors[["factor", "use"]].to_numpy().tolist()),
        **ranges.estimates(results, tables.lapse_outcomes),
        "groups": tables.lapse_groups.set_index("group").to_dict("index"),
        "curve": points.to_dict("records"),
    }
