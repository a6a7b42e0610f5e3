"""Shows what each risk's own history adds, and the classical view: its experience, Z, prior and premium."""

import numpy as np
import pandas as pd

from ctcore.analysis.rivals import Rival
from ctcore.history.context import RiskContext
from ctcore.portfolio.summary import LEAST_POLICIES
from ctcore.responses.words import Words
from ctcore.review.exhibits import error_against
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.history.tables import NO_EXPOSURE, HistoryTables
from ctcore.wording import counted, shown, some_share

TITLE = "Each risk's own history"
MOST_CHARTED, MOST_PRINTED = 15, 50  # risks
_NEXT_PERIOD = (
    "A risk's prior is what its factors give in its latest year. Its credibility premium, for its next period, is Z x "
    "its own experience + (1 - Z) x that prior."
)


def finding(results: Results) -> str:
    """Say what history adds to the price, or would add. It is empty for a book whose risks do not come back."""
    if not (tables := results.find(HistoryTables)):
        return ""
    summary = tables.summary
    of_a_risk, is_used = f"each risk's own history (by {summary['risk']})", summary["in_price"]
    if not summary["counts"]:
        is_factor = summary["risk"] in results.factor_columns
        why = " It is a factor too, so its table already holds each risk's experience." if is_factor else ""
        return (
            f"{'No price is moved' if is_used else 'Nothing would be added'} by {of_a_risk}: given the factors, "
            f"earlier claims foretell later ones no better than chance.{why}"
        )
    unused = "" if is_used else f" It is not in this price. To use it, train with history by {summary['risk']}."
    if "gain" not in summary:
        return (
            f"On the learning data, {of_a_risk} foretells its claims, but the holdout has too little to test "
            f"that.{unused}"
        )
    if summary["gain_low"] > 0:
        verdict = f"Prices {'are' if is_used else 'would be'} more accurate with {of_a_risk}."
    elif summary["gain_high"] < 0:
        verdict = f"On the holdout, prices {'are' if is_used else 'would be'} less accurate with {of_a_risk}."
    else:
        verdict = f"The holdout cannot tell whether {of_a_risk} makes prices more accurate."
    return (
        f"{verdict} It takes the holdout's Gini from {shown(summary['gini_without'], '3')} to "
        f"{shown(summary['gini'], '3')}, and the error in predicting claims is "
        f"{error_against(summary, 'gain', summary['deviance_without'])}."
        f"{unused}"
    )


def advantage_over(results: Results, rival: Rival) -> str:
    """Say that a rival is not given history, and how the two compare without it, if history moves this price."""
    tables = results.find(HistoryTables)
    if rival.role == "underneath":
        return ""
    if results.layout.part and results.layout.history:
        return "This model also sees each risk's earlier claims, which this rival was not given."
    if not tables or tables.history_rivals is None:
        return ""
    row = tables.history_rivals.set_index("model").loc[rival.id]
    is_outside = rival.role == "in force" or rival.id == "outside"
    has = "has only whatever history its own rates use" if is_outside else "does not"
    outcome = (
        "wins" if row["deviance_lead_low"] > 0 else "loses" if row["deviance_lead_high"] < 0 else "is not shown to win"
    )
    return (
        f"This model sees each risk's earlier claims, and {rival.phrase} {has}. On its factors alone it {outcome}: "
        f"its error is {error_against(row, 'deviance_lead', row['deviance'])}."
    )


def for_the_committee(results: Results) -> Section:
    """Write the paper's section: the finding and, if history moves prices, how far."""
    if not (tables := results.find(HistoryTables)):
        return Section(TITLE, [])
    blocks: list[Block] = [finding(results)]
    if tables.moves_prices:
        blocks += [_for_a_customer(tables), *_scale(tables, 3), *_by_move(results, tables)]
    return Section(TITLE, blocks)


def history(results: Results) -> Section:
    """Write the section on history, which names a risk only if it is many policies."""
    if not (tables := results.find(HistoryTables)):
        return Section(TITLE, [])
    if tables.history_risks is None:
        return Section(TITLE, [finding(results)])
    blocks: list[Block] = [
        finding(results),
        _for_a_customer(tables),
        _how_far(results, tables),
        *_by_move(results, tables),
    ]
    blocks += [*_by_exposure(results.words, tables), *_scale(tables, 5)]
    if len(named := tables.history_risks[tables.history_risks["name"] != ""]):
        blocks += each_risk(results, named.head(MOST_PRINTED))
    if len(named) < len(tables.history_risks):
        blocks.append(f"No document lists a risk of under {LEAST_POLICIES} policies, since it could be a person.")
    caption = (
        "A holdout row's history is its risk's earlier rows, in the holdout or not. For the tests on it, how far "
        "history counts was estimated without the holdout."
    )
    return Section(TITLE, blocks, caption=caption)


def each_risk(results: Results, risks: pd.DataFrame) -> list[Block]:
    """Chart and tabulate some rows of `history_risks`, under their `name`."""
    words, column = results.words, str(results.tables(HistoryTables).summary["risk"])
    few = risks.head(MOST_CHARTED)
    premium, lower, upper = (words.scaled(few[name]) for name in ("premium", "lower", "upper"))
    series = [
        Series("Prior", "flat", "point", words.scaled(few["prior"])),
        Series("Own experience", "incumbent", "point", words.scaled(few["own_experience"])),
        Series("Credibility premium, and its 95% interval", "price", "point", premium, lower, upper),
    ]
    columns: Columns = {"name": (column, "text"), "exposure": (words.exposure_heading, "1")}
    columns |= {"own_experience": words.rate_column("Own experience"), "credibility": ("Z", "2")}
    titles = {"prior": "Prior", "premium": "Credibility premium"}
    columns |= {name: words.rate_column(title) for name, title in titles.items()}
    columns |= {"lower": ("95% from", words.rate_style), "upper": ("95% to", words.rate_style)}
    return [
        _NEXT_PERIOD,
        Chart(
            "The largest risks (of those of one size, the most moved)",
            list(few["name"]),
            column,
            words.axis,
            "2",
            series,
            ordered=False,
        ),
        Table.of(f"{counted(len(risks), 'risk')}, largest first", risks, columns),
    ]


def _for_a_customer(tables: HistoryTables) -> str:
    """Say how far history moves a customer's price."""
    summary, sentences = tables.summary, []
    if (scale := tables.history_scale) is not None and len(scale):
        none, one = scale[scale["years"] == 1].sort_values("claims")["multiplier"].head(2) - 1
        sentences.append(
            f"For a typical risk, a first year with no claim moves the price by {none:+.0%}, and one with a claim by "
            f"{one:+,.0%}."
        )
    verb = "multiplies" if summary["in_price"] else "would multiply"
    sentences.append(
        f"At their next renewal, history {verb} these risks' prices by {summary['lowest']:.2f} to "
        f"{summary['highest']:,.2f}, and the rule has no limit of its own."
    )
    if summary["doubled"]:
        sentences.append(f"That at least doubles the price of {some_share(summary['doubled'])} of them.")
    return " ".join([*sentences, _booking(tables)])


def _booking(tables: HistoryTables) -> str:
    if tables.summary["as_booked"]:
        return "A claim counts only as it stood when the later cover began."
    return "The files do not say when claims were booked, so any that came in after renewal flatter history."


def _how_far(results: Results, tables: HistoryTables) -> str:
    assert tables.history_stages is not None
    sentences = []
    for stage in tables.history_stages.to_dict("records"):
        if stage["measure"] == "claims":
            half = f"A risk's own claims get half the weight once {stage['kappa']:,.3g} were expected of it (kappa)"
        else:
            half = f"Its capped cost gets half the weight once {results.words.total(stage['kappa'])} was expected of it"
        if stage["decay"] < 1:
            fading = f"each year of age multiplies a period's weight by {stage['decay']:g}"
        elif tables.summary["shows_decay"]:
            fading = "older years are not shown to matter less"
        else:
            fading = "the data is too short to show whether older years matter less, so all count alike"
        sentences.append(f"{half}, and {fading}.")
    if "share" in tables.summary:
        sentences.append(f"{tables.summary['share']:.0%} of the holdout's exposure has a history.")
    return " ".join(sentences)


def _by_move(results: Results, tables: HistoryTables) -> list[Block]:
    if (table := tables.history_by_move) is None:
        return []
    words = results.words
    # A band of very few rows would give away their claims.
    table = table[table["rows"] >= results.layout.least_policies]
    names = [
        _move(row["lowest"], row["highest"]) if row["has_history"] else "No history" for _, row in table.iterrows()
    ]
    columns: Columns = {
        "name": ("History moves the price", "text"),
        "exposure": (words.exposure_heading, "count"),
        "claims": (words.claims_heading, "count"),
        "ae_without": ("A/E without history", "2"),
        "ae": ("A/E with history", "2"),
        "low": ("95% from", "2"),
        "high": ("95% to", "2"),
    }
    low, high = results.layout.family.interval_within(table, results.dispersion)
    expected = table["with_history"]
    table = table.assign(name=names, ae_without=table["claims"] / table["without"], ae=table["claims"] / expected)
    model = "The fitted model" if results.layout.is_proposal else "The model"
    title = f"{model} on the holdout, by how far history moves the price, with each year at its own level"
    return [Table.of(title, table.assign(low=low / expected, high=high / expected), columns)]


def _move(lowest: float, highest: float) -> str:
    if np.isnan(lowest):
        return f"Down by over {1 - highest:.0%}"
    return f"Up by {lowest - 1:.0%} or more" if np.isnan(highest) else f"{lowest - 1:+.0%} to {highest - 1:+.0%}"


def _by_exposure(words: Words, tables: HistoryTables) -> list[Block]:
    assert tables.history_by_exposure is not None
    table = tables.history_by_exposure
    smallest = {NO_EXPOSURE: "None", NO_EXPOSURE + 1: "Under 0.25"}
    sizes = [smallest.get(power, f"{2.0**power:,.10g} to under {2.0 ** (power + 1):,.10g}") for power in table["power"]]
    ends, own = table[["low", "mean", "high"]], f"The risk's earlier {words.exposure_unit}"
    name = "Mean P, and the range of nine-tenths of rows"
    series = Series(name, "prior_weight", "point", list(table["mean"]), list(ends.min(axis=1)), list(ends.max(axis=1)))
    columns: Columns = {"size": (own, "text"), "rows": ("Rows", "count"), "mean": ("Mean P (1 - Z)", "3")}
    columns |= {"low": ("5th percentile", "3"), "high": ("95th percentile", "3")}
    title = "A risk's weight on its prior (P = 1 - Z), by its own exposure"
    return [
        Chart(title, sizes, own, "Weight on the prior", "2", [series]),
        Table.of(title, table.assign(size=sizes), columns, detail=True),
    ]


def _scale(tables: HistoryTables, years: int) -> list[Block]:
    if tables.history_scale is None or tables.history_scale.empty:
        return []
    scale = (tables.history_scale.pivot(index="years", columns="claims", values="multiplier") - 1).head(years)
    columns: Columns = {"years": ("Years of history", "count")}
    columns |= {str(claims): (counted(claims, "claim") if claims else "No claims", "change") for claims in scale}
    title = "As a no-claims scale: the change in the median risk's price, for claims spread over its years"
    return [Table.of(title, scale.rename(columns=str).reset_index(), columns)]


def behind_a_price(words: Words, context: RiskContext, row: int) -> Section:
    """Write the section on the earlier periods behind one row's price, as they stood when its cover began."""
    rule, title = context.rule, "The history behind its price"
    place = int(np.flatnonzero(context.rows["row"] == row)[0])
    start, estimate = context.rows["start"][place], rule.estimate(context.inputs.iloc[[place]])
    if (past := context.past.periods_known(context.rows["risk"][place], start)).empty:
        return Section(
            title, ["No earlier cover of this risk had ended when this began, so its factors set its price."]
        )
    columns: Columns = {"year": ("Cover began in", "text"), "rows": ("Rows", "count")}
    columns["exposure"] = (words.book_exposure_heading, "2")
    for stage in rule.stages:
        noun = "Claims" if stage.measure == "claims" else words.heading("Restated cost")
        for name, heading in zip(stage.inputs, (f"{noun} known", "Expected"), strict=True):
            columns[name] = (heading, "2")
            if stage.decay < 1:
                past[f"weighted_{name}"] = past[name] * stage.decay ** (start - past["start"])
                columns[f"weighted_{name}"] = ("Weighted by age", "2")
    years = past.assign(rows=1).groupby(np.floor(past["start"]).astype(int).astype("str")).sum()
    years.loc["In all"] = years.sum()
    sentence = (
        f"Its history multiplies the price by {estimate.multiplier[0]:.3f}. Its own experience is "
        f"{estimate.own_experience[0]:.2f} times what its factors expect, once balanced to the book, "
        f"and has a credibility (Z) of {estimate.credibility[0]:.2f}."
    )
    note = "What was expected allows for how each year went across the book, and any claims known to be still to come."
    return Section(title, [sentence, Table.of("", years.reset_index(names="year"), columns)], caption=note)
