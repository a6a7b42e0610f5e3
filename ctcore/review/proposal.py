"""What a proposal does. `tables` are from `rates.effects`: a review's own, or those of a draft being tried."""

import pandas as pd

from ctcore.analysis.evidence import Evidence
from ctcore.review.outcomes import RENEWING, movement
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.wording import counted, rounded_money, shown, with_interval

TITLE = "The proposal"
AGAINST = "Against the evidence"


def _amount(results: Results, total: float) -> str:
    response = results.response
    return rounded_money(total, response.words.currency) if response.words.currency else response.words.claims(total)


def _a_year(results: Results) -> str:
    return " a year" if results.layout.basis and results.portfolio.money.as_at else ""


def headline(results: Results, tables: Evidence) -> list[str]:
    if "proposal" not in tables:
        return []
    row = tables["proposal"].iloc[0]
    change, gap = row["proposed"] / row["current"] - 1, abs(row["proposed"] - row["current"])
    if row["in_premium"] and not row["is_premium"]:
        return [
            "The proposal sets a burning cost and no premium, since its changes include no target. Its effects are "
            "shown at today's total premium."
        ]
    what = "premium" if row["is_premium"] else f"predicted {results.words.measure}"
    against = (
        "" if row["in_premium"] else " against the incumbent" if row["has_current"] else " against the fitted model"
    )
    said = (
        f"The proposal changes {what} by {shown(change, 'change')}{against}: {_amount(results, gap)}"
        f"{_a_year(results)}, from {_amount(results, row['current'])} to {_amount(results, row['proposed'])}."
    )
    if row["is_premium"]:
        said += (
            f" The expected loss ratio goes from {row['cost'] / row['current']:.1%} to "
            f"{row['cost'] / row['proposed']:.1%}."
        )
    return [" ".join(filter(None, [held_by_limits(tables), said, "That assumes that the same policies renew."]))]


def new_business_change(tables: Evidence) -> float | None:
    """None unless a cap or floor keeps some renewals from the new business price."""
    row = tables["proposal"].iloc[0]
    if row.get("capped", 0) + row.get("above_new_business", 0) < 1:
        return None
    return float(row["new_business"] / row["current"] - 1)


def share_held(tables: Evidence) -> float:
    """Of renewals, at the cap or the floor."""
    row = tables["proposal"].iloc[0]
    return float((row.get("capped", 0) + row.get("above_new_business", 0)) / row["policies"])


def held_by_limits(tables: Evidence) -> str:
    """Limits can make a large change look small, so this comes first."""
    if (change := new_business_change(tables)) is None:
        return ""
    row, limits = tables["proposal"].iloc[0], {"capped": "cap", "above_new_business": "floor"}
    held = [f"{row[name] / row['policies']:.1%} at the {limit}" for name, limit in limits.items() if row[name] >= 1]
    return f"New business prices change by {change:+.1%}. Of renewals, limits hold {' and '.join(held)}."


def figures(results: Results, tables: Evidence) -> list[tuple[str, str, str]]:
    """The few that a member looks at first: a title, the figure, and what to set it against."""
    row, accuracy = tables["proposal"].iloc[0], tables["proposal_accuracy"].set_index("model")
    change = row["proposed"] / row["current"] - 1
    found = [
        (
            "Overall change",
            shown(change, "change"),
            f"{_amount(results, row['proposed'] - row['current'])}{_a_year(results)}",
        )
    ]
    if (for_new := new_business_change(tables)) is not None:
        found.insert(0, ("New business", shown(for_new, "change"), f"{share_held(tables):.1%} of renewals at a limit"))
    if row["in_premium"]:
        ratios = row["cost"] / row["proposed"], row["cost"] / row["current"]
        found.append(("Expected loss ratio", f"{ratios[0]:.1%}", f"{ratios[1]:.1%} at today's rates"))
    tenth = tables["impact_shares"].set_index("move").loc[0.10]
    found.append(
        ("Move by over 10%", f"{tenth['up'] + tenth['down']:.1%}", f"{tenth['up']:.1%} up, {tenth['down']:.1%} down")
    )
    found.append(
        ("Gini", shown(accuracy.loc["price", "gini"], "3"), f"{shown(accuracy.loc['fitted', 'gini'], '3')} as fitted")
    )
    now = f"{_amount(results, row['subsidy_now'])} today" if row["has_current"] else "None as fitted"
    return [*found, ("Cross-subsidy", _amount(results, row["subsidy"]), now)]


def for_scripts(tables: Evidence) -> dict[str, object]:
    row = tables["proposal"].iloc[0]
    found = {"change": row["proposed"] / row["current"] - 1, "cross_subsidy": row["subsidy"]}
    if row["is_premium"]:
        found |= {"premium": row["proposed"], "loss_ratio": row["cost"] / row["proposed"]}
    found |= {name: round(row[name]) for name in ("capped", "above_new_business", "at_minimum") if name in row}
    return found | {"changes": tables["proposal_changes"].to_dict("records")}


def what_it_does(results: Results, tables: Evidence) -> Section:
    if "proposal" not in tables:
        return Section(TITLE, [])
    blocks: list[Block] = [*headline(results, tables), *change_list(tables), *consequences(results, tables)]
    return Section(TITLE, [*blocks, *groups(results, tables)], basis=RENEWING)


def change_list(tables: Evidence) -> list[Block]:
    rows = [
        [str(place), row["change"], row["reason"], row["author"], note_on(row)]
        for place, row in enumerate(tables["proposal_changes"].to_dict("records"), 1)
    ]
    return [Table.of_text("", ["", "Change", "Reason", "By", "Note"], rows)] if rows else []


def note_on(change: dict[str, object]) -> str:
    return "Replaced by a later one" if change["replaced"] else AGAINST if change["outside"] else ""


def consequences(results: Results, tables: Evidence) -> list[str]:
    row, accuracy, year = tables["proposal"].iloc[0], tables["proposal_accuracy"].set_index("model"), _a_year(results)
    said = [movement(tables, "")[1]]
    if abs(row["charged"] / row["current"] - 1) > 0.002:
        said[0] += (
            f" On average a renewal moves by {row['proposed'] / row['charged'] - 1:+.1%}, since some rate changes "
            "have yet to reach it."
        )
    if row.get("capped", 0) >= 1:
        said.append(
            f"The cap holds {counted(row['capped'], 'renewal')} below the new business price, which forgoes "
            f"{_amount(results, row['capped_by'])}{year}."
        )
    if row.get("above_new_business", 0) >= 1:
        said.append(
            f"The floor leaves {counted(row['above_new_business'], 'renewal')} above the new business price, by "
            f"{_amount(results, row['above_by'])}{year} in all. For home and motor, that bears on FCA ICOBS 6B."
        )
    if row.get("at_minimum", 0) + row.get("under_minimum", 0) >= 1:
        held = f" The cap keeps {row['under_minimum']:,.0f} below it." if row["under_minimum"] >= 1 else ""
        said.append(f"The minimum sets the price of {counted(row['at_minimum'], 'renewal')}.{held}")
    lost = {name.replace("gini_lead", "lost"): -value for name, value in accuracy.loc["fitted"].items()}
    lost["lost_low"], lost["lost_high"] = lost["lost_high"], lost["lost_low"]
    current = f", and today's have {shown(accuracy.loc['current', 'gini'], '3')}" if "current" in accuracy.index else ""
    said.append(
        f"On the holdout, these prices rank risks with a Gini of {shown(accuracy.loc['price', 'gini'], '3')}{current}. "
        f"Against the fitted model they give up {with_interval(lost, 'lost', '3')}."
    )
    today = f" Today it is {_amount(results, row['subsidy_now'])}." if row["has_current"] else ""
    said.append(
        f"The cross-subsidy is {_amount(results, row['subsidy'])}{year}: some pay that much more than the fitted model "
        f"would charge them at the same total, and others that much less.{today}"
    )
    if row["sampled"] < 1:
        said.append(
            f"These figures are from {row['sampled']:.0%} of the rows. A proposal is worked out on all of them."
        )
    return said


def groups(results: Results, tables: Evidence) -> list[Block]:
    table, row = tables["proposal_groups"], tables["proposal"].iloc[0]
    if table.empty:
        return []
    table = table[table["policies"] >= results.thresholds.least_group]
    shown_table = pd.DataFrame(
        {
            "group": [results.full_label(j, band) for j, band in table[["column", "band"]].to_numpy()],
            "before": (table["current"] / table["years"]).to_numpy(),
            "after": (table["proposed"] / table["years"]).to_numpy(),
            "change": (table["proposed"] / table["current"] - 1).to_numpy(),
        }
    )
    response = results.response
    columns: Columns = {
        "group": ("Group", "text"),
        "before": (response.words.heading("Mean now"), response.words.rate_style),
    }
    columns |= {
        "after": (response.words.heading("Mean proposed"), response.words.rate_style),
        "change": ("Change", "change"),
    }
    if row["in_premium"]:
        for name in ("current", "proposed"):
            shown_table[name] = (table["cost"] / table[name]).to_numpy()
        columns |= {"current": ("Loss ratio now", "percent"), "proposed": ("Loss ratio proposed", "percent")}
    return [Table.of("The effect on audited groups", shown_table, columns)]
