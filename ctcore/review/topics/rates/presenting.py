"""Shows what a proposal does. `tables` are a review's own, or those of a draft that is being tried."""

import pandas as pd

from ctcore.analysis.covers import combined_ratio
from ctcore.review.paper import OutsideRenewalRule
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, KeyFigure, Section, Table
from ctcore.review.topics.adequacy.build_up import uses_table
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.impact.presenting import movement, renewal_caption
from ctcore.review.topics.lapses import presenting as lapses
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.rates import short_tariffs
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.wording import counted, listed, rounded_money, shown, some_share, with_interval

TITLE = "The proposal"
AGAINST = "Against the evidence"
LEAST_GINI = 0.005  # a smaller difference is not worth a place on the first page


def _amount(results: Results, total: float) -> str:
    words = results.words
    return rounded_money(total, words.currency) if results.response.is_money else words.claims(total)


def _a_year(results: Results) -> str:
    return " a year" if results.layout.basis and results.portfolio.money.as_at else ""


def headline(
    results: Results, tried: ProposalTables | None = None, tried_lapses: LapseTables | None = None
) -> list[str]:
    """Say what a draft that was `tried`, or else the review's proposal, does overall. Any other review says nothing."""
    if not (tables := tried or results.find(ProposalTables)):
        return []
    lapsed = tried_lapses or results.find(LapseTables)
    after_lapses = [lapses.headline(results, lapsed)] if lapsed else []
    row = tables.summary
    change, gap = tables.overall_change, abs(row["proposed"] - row["current"])
    assumed = "if every policy renews" if lapsed else "if the same policies renew"
    if row["in_premium"] and not row["is_premium"]:
        return [
            "The proposal sets a burning cost and no premium, since its changes include no target. Its effects are "
            f"shown at today's total premium, {assumed}.",
            *after_lapses,
        ]
    what = "premium" if row["is_premium"] else f"predicted {results.words.measure}"
    against = "" if row["in_premium"] else f" against {tables.measured_from}"
    change_in_total = (
        f"The proposal changes {what} by {shown(change, 'change')}{against}: {_amount(results, gap)}"
        f"{_a_year(results)}, from {_amount(results, row['current'])} to {_amount(results, row['proposed'])}, "
        f"{assumed}."
    )
    if row["is_premium"]:
        change_in_total += (
            f" The expected loss ratio goes from {row['cost'] / row['current']:.1%} to "
            f"{row['cost'] / row['proposed']:.1%}."
        )
    if ratios := combined_ratios(results, tables):
        change_in_total += (
            f" The combined ratio goes from {ratios['current']['combined_ratio']:.1%} to "
            f"{with_interval(ratios['proposed'], 'combined_ratio', 'percent', 'range')}."
        )
    if row.get("add_ons"):
        change_in_total += f" Add-ons of {_amount(results, row['add_ons'])} pass through, outside these figures."
    sentences = [change_in_total, held_by_limits(tables)]
    if abs(tables.new_business_change or 0) > abs(change):  # the limits make a large change look small
        sentences.reverse()
    return [" ".join(filter(None, [*sentences, _below_today(tables)])), *after_lapses]


def _below_today(tables: ProposalTables) -> str:
    """Say if the proposed prices rank the holdout's risks less well than the current ones do."""
    accuracy = tables.proposal_accuracy.set_index("model")
    if "current" not in accuracy.index or (lead := accuracy.loc["current"])["gini_lead"] > -LEAST_GINI:
        return ""
    proposed, today = (shown(accuracy.loc[name, "gini"], "3") for name in ("price", "current"))
    return (
        f"It ranks the holdout's risks {'worse' if lead['gini_lead_high'] < 0 else 'no better'} than today's prices "
        f"do: a Gini of {proposed}, against {today}."
    )


def combined_ratios(results: Results, tables: ProposalTables) -> dict[str, dict[str, float]]:
    """Return the `current` and `proposed` combined ratios, with their ranges, or nothing without a build-up."""
    if tables.proposal_uses is None:
        return {}
    uses, indication = tables.proposal_uses.set_index("use"), Indication(results)
    return {name: combined_ratio(uses[name], indication.ratio_range(name)) for name in ("current", "proposed")}


def where_premium_goes(tables: ProposalTables) -> list[Block]:
    """Tabulate the uses of today's premium and the proposed one, if there is a build-up."""
    return [] if tables.proposal_uses is None else [uses_table(tables.proposal_uses.set_index("use"))]


def held_by_limits(tables: ProposalTables) -> str:
    """Say what the limits hold back."""
    if (change := tables.new_business_change) is None:
        return ""
    row, limits = tables.summary, {"capped": "cap", "above_new_business": "floor"}
    shares = [f"{row[name] / row['policies']:.1%} at the {limit}" for name, limit in limits.items() if row[name] >= 1]
    return f"New business prices change by {change:+.1%}. Of renewals, limits hold {' and '.join(shares)}."


def figures(results: Results, tables: ProposalTables, lapsed: LapseTables | None = None) -> list[KeyFigure]:
    """Return the few figures that a member looks at first."""
    row, accuracy = tables.summary, tables.proposal_accuracy.set_index("model")
    change = tables.overall_change
    shown_first = [
        (
            "Overall change",
            shown(change, "change"),
            f"{_amount(results, row['proposed'] - row['current'])}{_a_year(results)}",
        )
    ]
    if (for_new := tables.new_business_change) is not None:
        shown_first.insert(
            0, ("New business", shown(for_new, "change"), f"{tables.share_at_a_limit:.1%} of renewals at a limit")
        )
    if combined := combined_ratios(results, tables):
        now, proposed = (combined[name]["combined_ratio"] for name in ("current", "proposed"))
        shown_first.append(("Combined ratio", f"{proposed:.1%}", f"{now:.1%} at today's rates"))
    elif row["in_premium"]:
        ratios = row["cost"] / row["proposed"], row["cost"] / row["current"]
        shown_first.append(("Expected loss ratio", f"{ratios[0]:.1%}", f"{ratios[1]:.1%} at today's rates"))
    shown_first += lapses.key_figures(results, lapsed) if lapsed else []
    tenth = tables.over_a_tenth
    shown_first.append(
        ("Move by over 10%", f"{tables.share_moved:.1%}", f"{tenth['up']:.1%} up, {tenth['down']:.1%} down")
    )
    if lapsed:  # the figures stay on screen, so they keep to one row
        return shown_first
    others = {"current": "today", "fitted": "as fitted"}
    ginis = [
        f"{shown(accuracy.loc[name, 'gini'], '3')} {when}" for name, when in others.items() if name in accuracy.index
    ]
    shown_first.append(("Gini, as charged", shown(accuracy.loc["price", "gini"], "3"), ", ".join(ginis)))
    today = f"{_amount(results, row['subsidy_now'])} today" if row["has_current"] else "None as fitted"
    return [*shown_first, ("Cross-subsidy", _amount(results, row["subsidy"]), today)]


def for_scripts(tables: ProposalTables) -> dict[str, object]:
    """Return the proposal's figures for `--json`."""
    row = tables.summary
    figures = {"change": tables.overall_change, "cross_subsidy": row["subsidy"]}
    if row["is_premium"]:
        figures |= {"premium": row["proposed"], "loss_ratio": row["cost"] / row["proposed"]}
    counts = "capped", "above_new_business", "at_minimum", "tariff_rows", "beyond_floor"
    figures |= {name: round(row[name]) for name in counts if name in row}
    if tables.proposal_uses is not None:
        uses = tables.proposal_uses.set_index("use")["proposed"]
        figures |= {"combined_ratio": 1 - uses["profit"] / uses.sum(), "uses": uses.to_dict()}
    return figures | {"changes": tables.proposal_changes.to_dict("records")}


def what_it_does(results: Results) -> Section:
    """Write the section on a review's proposal: its changes, and their consequences."""
    if not (tables := results.find(ProposalTables)):
        return Section(TITLE, [])
    blocks: list[Block] = [*headline(results), *change_list(tables), *consequences(results, tables)]
    if record := results.paper.outside_renewal_rule:
        blocks.append(recorded_as_outside(record))
    return Section(
        TITLE, [*blocks, *short_tariffs.length_of(tables), *groups(results, tables)], caption=renewal_caption(results)
    )


def change_list(tables: ProposalTables) -> list[Block]:
    """Tabulate the changes, with who made each and why."""
    rows = [
        [str(place), row["change"], row["reason"], row["author"], note_on(row)]
        for place, row in enumerate(tables.proposal_changes.to_dict("records"), 1)
    ]
    return [Table.of_text("", ["", "Change", "Reason", "By", "Note"], rows)] if rows else []


def note_on(change: dict[str, object]) -> str:
    """Say if a row of `proposal_changes` was replaced or overridden, or is against the evidence."""
    if change["replaced"]:
        return "Replaced by a later one"
    notes = {"outside": AGAINST, "overridden": "Overridden by the limit on falls"}
    return ". ".join(note for name, note in notes.items() if change.get(name))


def consequences(results: Results, tables: ProposalTables) -> list[str]:
    """Say what the changes do to renewals, to accuracy and to cross-subsidy."""
    row, moved = tables.summary, movement(tables)
    if abs(row["charged"] / row["current"] - 1) > 0.002:
        moved += (
            f" On average a renewal moves by {row['proposed'] / row['charged'] - 1:+.1%}, since some rate changes "
            "have yet to reach it."
        )
    sentences = [moved, *effects_of_limits(results, tables), *price_of_the_changes(results, tables)]
    if row["sampled"] < 1:
        sentences.append(f"These figures are from a sample of {some_share(row['sampled'])} of the rows, scaled up.")
    return sentences


def effects_of_limits(results: Results, tables: ProposalTables) -> list[str]:
    """Say how many renewals the cap, the floor and the minimum each hold, and at what cost."""
    row, year, sentences = tables.summary, _a_year(results), []
    if row.get("capped", 0) >= 1:
        sentences.append(
            f"The cap on rises holds {counted(row['capped'], 'renewal')} below the new business price, which forgoes "
            f"{_amount(results, row['capped_by'])}{year}."
        )
    if tables.has_renewals_above_new_business:
        sentences.append(f"{above_new_business(results, tables)} For home and motor, that bears on FCA ICOBS 6B.")
    sentences += effects_of_table_floor(results, tables)
    if row.get("at_minimum", 0) >= 1:
        sentences.append(f"The minimum premium sets the price of {counted(row['at_minimum'], 'renewal')}.")
    if row.get("under_minimum", 0) >= 1:
        sentences.append(
            f"The cap on rises keeps {counted(row['under_minimum'], 'renewal')} under the minimum premium."
        )
    return sentences


def above_new_business(results: Results, tables: ProposalTables) -> str:
    """Say how many renewals the floor leaves above the new business price, by how much, and the money."""
    row = tables.summary
    shares = f"{row['above_mean']:.1%} on average and {row['above_most']:.1%} at most: " if "above_mean" in row else ""
    return (
        f"The floor leaves {counted(row['above_new_business'], 'renewal')} above the new business price, by "
        f"{shares}{_amount(results, row['above_by'])}{_a_year(results)} in all."
    )


def priced_on_tenure(tables: ProposalTables) -> str:
    """Say which of the columns that prices depend on seem to be tenure, if any do."""
    if tables.tenure_inputs is None:
        return ""
    return (
        f"Prices depend on {listed(tables.tenure_inputs['column'], 6)}, which seems to be how long a customer has "
        "stayed. So a renewal can cost more than the same risk as new business."
    )


def recorded_as_outside(record: OutsideRenewalRule) -> str:
    return f"{record.author} has recorded the book as outside FCA ICOBS 6B: {record.reason}"


def effects_of_table_floor(results: Results, tables: ProposalTables) -> list[str]:
    """Say how many renewals still fall beyond a limit in the tables, and what accuracy that limit gives up."""
    row, accuracy = tables.summary, tables.proposal_accuracy.set_index("model")
    if "table_floor" not in row:
        return []
    has_failed = row["beyond_floor"] > row["beyond_floor_before"] / 2
    opening = "The tables cannot stop most of the large falls:" if has_failed else "With falls limited in the tables,"
    falls = (
        f"{opening} a fall of over {abs(100 * row['table_floor']):g}% remains for "
        f"{counted(row['beyond_floor'], 'renewal')}, against {row['beyond_floor_before']:,.0f} without that limit."
    )
    if row["beyond_floor"] >= 1:
        falls += (
            f" The largest is {row['largest_fall']:.1%}, and the falls beyond the limit come to "
            f"{_amount(results, row['beyond_floor_by'])}{_a_year(results)}."
        )
    if "before_table_floor" in accuracy.index:  # the tested fit may not have taken the limit
        lead = accuracy.loc["before_table_floor"]
        falls += f" It changes the holdout's Gini by {with_interval(lead, 'gini_lead', '3')}."
    changes = tables.proposal_changes
    if len(overridden := changes.loc[changes["overridden"] > 0, "change"]):
        falls += f" It overrides {listed((f'“{change}”' for change in overridden), 2)}."
    return [falls]


def price_of_the_changes(results: Results, tables: ProposalTables) -> list[str]:
    """Say what accuracy the changes give up, and what cross-subsidy they leave."""
    row, accuracy, year, sentences = tables.summary, tables.proposal_accuracy.set_index("model"), _a_year(results), []
    lead = accuracy.loc["fitted"]
    lost = {"lost": -lead["gini_lead"], "lost_low": -lead["gini_lead_high"], "lost_high": -lead["gini_lead_low"]}
    moved = f"give up {with_interval(lost, 'lost', '3')}"
    if lead["gini_lead"] > 0:
        moved = f"gain {with_interval(lead, 'gini_lead', '3')}"
    current = f", and today's have {shown(accuracy.loc['current', 'gini'], '3')}" if "current" in accuracy.index else ""
    prices = "these prices, as they would be charged,"
    if results.layout.has_refit:
        but = f", but for {left_out:,.0f} that it cannot take," if (left_out := lead["left_out"]) else ""
        prices = f"the tested fit's prices with the same changes{but or ','} as they would be charged,"
    sentences.append(
        f"On the holdout, {prices} rank risks with a Gini of {shown(accuracy.loc['price', 'gini'], '3')}{current}. "
        f"Against the fitted model they {moved}."
    )
    sentences += _unlike_the_tested(tables)
    today = f" Today it is {_amount(results, row['subsidy_now'])}." if row["has_current"] else ""
    meaning = "some pay that much more than the fitted model would charge them, and others that much less"
    if not results.response.is_money:
        meaning = "some are priced for that many more than the fitted model expects of them, and others for fewer"
    sentences.append(
        f"The cross-subsidy is {_amount(results, row['subsidy'])}{year}: at the same total, {meaning}.{today}"
    )
    return sentences


def _unlike_the_tested(tables: ProposalTables) -> list[str]:
    """Say which factors set a short tariff apart from the one that the holdout tested, if any do."""
    by_verb = {"lacks": tables.only_in_tariff, "also has": tables.only_in_tested}
    differences = [f"{verb} {listed(names, 5)}" for verb, names in by_verb.items() if names]
    if not differences:
        return []
    return [f"The tested tariff was merged afresh to the same length, and it {', and '.join(differences)}."]


def groups(results: Results, tables: ProposalTables) -> list[Block]:
    """Tabulate the effect on each audit-only group that is large enough to show."""
    table, row = tables.proposal_groups, tables.summary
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
    words = results.words
    columns: Columns = {
        "group": ("Group", "text"),
        "before": words.rate_column("Mean now"),
        "after": words.rate_column("Mean proposed"),
        "change": ("Change", "change"),
    }
    if row["in_premium"]:
        for name in ("current", "proposed"):
            shown_table[name] = (table["cost"] / table[name]).to_numpy()
        columns |= {"current": ("Loss ratio now", "percent"), "proposed": ("Loss ratio proposed", "percent")}
    return [Table.of("The effect on audited groups", shown_table, columns)]
