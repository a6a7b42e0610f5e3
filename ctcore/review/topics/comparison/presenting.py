"""Shows several models or proposals side by side. Each is known by a letter, since names are long."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.indication.judgements import Judgements
from ctcore.review.exhibits import MOST_BARS, error_against, observed
from ctcore.review.results import Results
from ctcore.review.sections import STATUS_WORDS, Block, Chart, Columns, Section, Series, Table, Verdict
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import AdequacyTables
from ctcore.review.topics.comparison.tables import ComparisonTables
from ctcore.review.topics.lapses import presenting as lapses
from ctcore.review.topics.lapses import ranges
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.lapses.words import MoneyUnit
from ctcore.wording import capitalised, listed, shown, with_interval

LETTERS = "ABCD"
ESTIMATED = (
    "These relativities are estimated from each one's prices, after any limits, on the same bands. They can differ "
    "from its own tables on the Rates page, most of all where factors overlap."
)


@dataclass(frozen=True)
class Compared:
    """Some reviews of one portfolio, and the tables that compare them."""

    names: list[str]
    each: list[Results]
    judgements: list[Judgements]
    verdicts: list[list[Verdict]]
    tables: ComparisonTables
    in_force: int | None  # its place among them

    @property
    def results(self) -> Results:
        """The first one's results, on whose claims and segments they are compared."""
        return self.each[0]

    @property
    def letters(self) -> list[str]:
        return list(LETTERS[: len(self.names)])


@dataclass(frozen=True)
class ComparedAfterLapses:
    """Some reviews' premiums, all on the lapses and costs of one of them. Each is known by its place."""

    source: int
    outcomes: dict[int, pd.DataFrame]  # as `LapseTables.lapse_outcomes`
    beyond_seen: list[int]


def after_lapses(compared: Compared, lapsed: ComparedAfterLapses) -> Section:
    """Write the section that sets each premium's figures after lapses beside today's, and an unchanged book's."""
    results, source = compared.each[lapsed.source], LETTERS[lapsed.source]
    tables = results.tables(LapseTables)
    figures = {LETTERS[k]: ranges.estimates(results, outcomes) for k, outcomes in lapsed.outcomes.items()}
    first, expenses = next(iter(figures.values())), tables.basis["expenses"]
    most, kept = (max(figures, key=lambda letter: figures[letter]["proposed"][name]) for name in ("profit", "policies"))
    finding = f"All are put through {source}'s lapses, claims costs and expenses, whatever they assume themselves."
    if len(figures) > 1:
        finding = (
            f"Of the proposals, {most} is expected to leave the most {'profit' if expenses == 'all' else 'margin'} "
            f"after lapses, and {kept} to keep the most policies. {finding}"
        )
    if lapsed.beyond_seen and not tables.is_judgement:
        finding += f" The prices of {listed(LETTERS[k] for k in lapsed.beyond_seen)} lie beyond the changes seen."
    if left_out := [letter for letter in compared.letters if letter not in figures]:
        finding += f" Left out, for want of a premium on these policies: {listed(left_out)}."

    def columns(today: str, proposed: str) -> dict[str, dict[str, float]]:
        return {"Today's rates": first[today]} | {letter: each[proposed] for letter, each in figures.items()}

    unit = MoneyUnit.for_sum(results, first["today"]["premium"])
    differences = {f"{letter} less today": each["difference"] for letter, each in figures.items()}
    blocks: list[Block] = [
        finding,
        lapses.table_of("After lapses, with 95% ranges", unit, expenses, columns("today", "proposed")),
        lapses.table_of("Against today's rates", unit, expenses, differences, differences),
        lapses.table_of("If all renew", unit, expenses, columns("today_all_renew", "proposed_all_renew")),
        f"{lapses.assumption(tables)} {lapses.what_profit_is(tables)} {lapses.what_ranges_allow_for(tables)}",
    ]
    return Section(lapses.TITLE, blocks, caption=lapses.CAPTION)


def overview(compared: Compared) -> Section:
    """Write the section that scores each review against the first."""
    scores, prices, words = compared.tables.scores, compared.tables.prices, compared.results.words
    others = scores.iloc[1:].set_axis(compared.letters[1:])
    ahead, behind = others["shape_lead_low"] > 0, others["shape_lead_high"] < 0
    outcomes = {
        "A is better than": ahead,
        "A is worse than": behind,
        "These rows cannot separate A from": ~ahead & ~behind,
    }
    finding = " ".join(
        f"{opening} {listed(others.index[which])}." for opening, which in outcomes.items() if which.any()
    )
    finding += " That is on what each would charge, with any difference in overall level taken out."
    table = pd.DataFrame(
        {"letter": compared.letters, "name": compared.names, "gini": scores["gini"], "mean": prices["mean"]}
    )
    table["lead"] = [
        "",
        *(capitalised(error_against(row, "shape_lead", row["deviance"])) for row in others.to_dict("records")),
    ]
    table["sets"] = np.where(prices["is_premium"], "Premium", words.measure.capitalize())
    table["change"] = (prices["mean"] / prices["current"] - 1).where(prices["is_premium"])
    table["apart"] = compared.tables.apart["model_0"]
    columns: Columns = {"letter": ("", "text"), "name": ("Review", "text"), "gini": ("Gini, as charged", "3")}
    columns |= {"lead": ("A's error against it", "text"), "sets": ("It sets", "text")}
    columns["mean"] = words.rate_column("Mean price")
    columns |= {"change": ("On today's premium", "change")} if prices["is_premium"].any() else {}
    columns["apart"] = ("Over 10% from A, rebased", "percent")
    first = scores.iloc[0]
    caption = (
        f"{first['rows']:,.0f} rows that none of them learned from, with {words.claims(first['claims'])}. "
        "A model that was refitted on these rows is scored by its tested fit, and priced by its refit. "
        "Each is rebased to that total, so only telling risks apart counts, and a proposal is judged on what it would "
        "charge."
    )
    return Section("Side by side", [finding, Table.of("", table, columns), *_since_in_force(compared)], caption=caption)


def _since_in_force(compared: Compared) -> list[Block]:
    if not (old := compared.in_force):  # there is none, or it is the first
        return []
    results, prices, table = compared.results, compared.tables.prices, compared.tables.relativities
    finding = (
        f"Since the version in force ({LETTERS[old]}): at the same total, "
        f"{compared.tables.apart[f'model_{old}'].iloc[0]:.1%} of exposure moves by over 10%."
    )
    if prices["is_premium"].iloc[0] == prices["is_premium"].iloc[old]:
        finding += f" The mean price moves by {shown(prices['mean'].iloc[0] / prices['mean'].iloc[old] - 1, 'change')}."
    if table.empty:
        return [finding]
    table = table.assign(
        before=table[f"model_{old}"], after=table["model_0"], change=table["model_0"] / table[f"model_{old}"] - 1
    )
    moved = table.loc[(table["change"].abs() * table["exposure"])[table["change"].abs() > 0.005].nlargest(10).index]
    moved = moved.assign(segment=[results.full_label(j, band) for j, band in moved[["column", "band"]].to_numpy()])
    columns: Columns = {"segment": ("Where", "text"), "exposure": (results.words.exposure_heading, "count")}
    columns |= {"before": ("In force", "3"), "after": ("A", "3"), "change": ("Change", "change")}
    return [finding, Table.of("The estimated relativities that move most", moved, columns)] if len(moved) else [finding]


def indications(compared: Compared) -> list[Block]:
    """Tabulate the judgements that each review of cost rests on, and the change in premium that it then indicates."""
    if not all(results.has(AdequacyTables) for results in compared.each):
        return []
    each, rows = [Indication(results) for results in compared.each], []
    for letter, indication, judgements in zip(compared.letters, each, compared.judgements, strict=True):
        row = {
            "letter": letter,
            "judgements": capitalised("; ".join(judgements.described().values())) or "None: all are estimated",
            "cost": indication.cost(indication.whole) / indication.whole["renewing"],
        }
        if indication.has_premium:
            row |= {
                "ratio": with_interval(indication.loss_ratio(), "ratio", "percent", "range"),
                "target": "None set",
                "change": "",
            }
        if indication.has_premium and indication.target:
            row |= {
                "target": _target(indication),
                "change": with_interval(indication.change(), "change", "change", "range"),
            }
        rows.append(row)
    table, words = pd.DataFrame(rows), compared.results.words
    columns: Columns = {"letter": ("", "text"), "judgements": ("Judgements set", "text")}
    columns["cost"] = words.rate_column("Indicated cost")
    columns |= {"ratio": ("Loss ratio at today's rates", "text"), "target": ("Target", "text")}
    columns["change"] = ("Indicated change", "text")
    if not each[0].has_premium:
        note = "This portfolio has no premium, so no change is indicated."
    elif not all(indication.target for indication in each):
        note = "A change is indicated only against a target. Set one for each on its Rate adequacy page."
    else:
        note = "Each is against its own target, on its own judgements. A proposal indicates what its model does."
    return [Table.of("What each indicates", table, columns), note]


def _target(indication: Indication) -> str:
    if indication.channels:
        return "A build-up"
    expense = indication.results.words.figure(indication.fixed_expense)
    return f"{indication.ratio:.1%}" + (f", with a fixed expense of {expense}" if indication.fixed_expense else "")


def scorecards(compared: Compared) -> Table:
    """Tabulate each review's colour on each check."""
    titles = {verdict.id: verdict.title for verdicts in compared.verdicts for verdict in verdicts}
    colours = [{verdict.id: STATUS_WORDS[verdict.status] for verdict in verdicts} for verdicts in compared.verdicts]
    rows = ([title, *(of_review.get(name, "") for of_review in colours)] for name, title in titles.items())
    return Table.of_text("Each review's own checks", ["Check", *compared.letters], rows)


def by_factor(compared: Compared, j: int) -> list[Block]:
    """Chart and tabulate each one's estimated relativities and mean price, by one factor."""
    results, table = compared.results, compared.tables.relativities.query(f"column == {int(j)}")
    banding, words = results.layout.bandings[j], results.words
    table = table.assign(segment=np.array(banding.labels, dtype=object)[table["band"]])
    table = table.assign(
        **{
            f"mean_{k}": table[f"total_model_{k}"] / table["years"].where(table["years"] > 0)
            for k in range(len(compared.names))
        }
    )
    few = table.nlargest(MOST_BARS, "exposure").sort_index()

    def chart(title: str, axis: str, column: str, scale: float) -> Chart:
        series = [
            Series(letter, f"series {k}", "line", list(scale * few[f"{column}_{k}"]))
            for k, letter in enumerate(compared.letters)
        ]
        return Chart(
            title,
            list(few["segment"]),
            banding.name,
            axis,
            "2",
            series,
            list(few["exposure"]),
            exposure_title=words.exposure_heading,
            ordered=banding.kind != "levels",
        )

    columns: Columns = {"segment": (banding.name, "text"), "exposure": (words.exposure_heading, "count")}
    columns |= {f"model_{k}": (f"Relativity, {letter}", "3") for k, letter in enumerate(compared.letters)}
    columns |= {f"mean_{k}": words.rate_column(f"Mean price, {letter}") for k, letter in enumerate(compared.letters)}
    return [
        ESTIMATED,
        chart(f"Relativities by {banding.name}", "Relativity", "model", 1),
        chart(f"Mean price by {banding.name}", words.axis, "mean", words.scale),
        Table.of(f"By {banding.name}", table, columns, detail=True),
    ]


def double_lifts(compared: Compared) -> list[Block]:
    """Chart the first against each of the others."""
    results, charts = compared.results, list[Block]()
    for k, letter in list(enumerate(compared.letters))[1:]:
        totals = compared.tables.double_lift.query(f"rival == 'model_{k}'")
        table, words = results.estimates(totals), results.words
        series = [
            Series(letter, f"series {k}", "line", words.scaled(totals["other"] / totals["exposure"])),
            Series("A", "series 0", "line", words.scaled(table["price"])),
            observed(words, table),
        ]
        bands = [f"{low:.2f} to {high:.2f}" for low, high in zip(table["lowest"], table["highest"], strict=True)]
        title = f"A against {letter}: the better one follows the actual"
        charts.append(Chart(title, bands, f"A's price over {letter}'s, both rebased", words.axis, "1", series))
    return charts
