"""Shows a factor's current, observed, indicated and proposed relativities."""

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from ctcore.pricing.grid import span
from ctcore.review import disclosure
from ctcore.review.exhibits import MOST_BARS
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.history.tables import HistoryTables
from ctcore.review.topics.rates import short_tariffs
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.tariff.bands import ALL_VALUES
from ctcore.wording import listed

MOST_SHORT_BANDS = 60  # of a short tariff, that a chart shows one by one
_RELATIVITIES = ["current", "indicated", "lower", "upper", "proposed"]
_SUMS = ["policies", "exposure", "claims", "expected", "scatter", "before", "after", "changed", "outside"]


def _rows_of(tables: ProposalTables, name: str) -> pd.DataFrame:
    """Return a factor's rows, with what is expected at the claims' own level, since a relativity is only a shape.

    As stored it is at the indicated level, which on a later portfolio may be years of trend away.
    """
    table = tables.rates[tables.rates["factor"] == name]
    return table.assign(expected=table["expected"] * (table["claims"].sum() / table["expected"].sum() or 1))


def of_factor(results: Results, tables: ProposalTables, name: str) -> pd.DataFrame:
    """Return every row of a factor's table, for the screen. Levels are in natural order, with the special rows last."""
    table = _rows_of(tables, name)
    if table["lowest"].isna().all():
        special = disclosure.row_kinds(table) != "value"
        table = pd.concat([table[~special].sort_values("level", key=natsort_keygen()), table[special]])
    return _by_group(results, table) if "group" in table else _observed(results, table)


def as_they_move(results: Results, tables: ProposalTables, name: str) -> pd.DataFrame:
    """Return a factor's table for documents, with a short tariff's rows split wherever the earlier rates differ.

    Those are today's or, if they are not known, the indicated ones. A group's mean would hide the largest moves, and
    all those of a factor that has dropped out.
    """
    table = _rows_of(tables, name)
    if "group" not in table:
        return for_documents(results, of_factor(results, tables, name), name)
    if table["lowest"].isna().all():
        return for_documents(results, _observed(results, table), name)
    table = table[table["exposure"] > 0]
    earlier = "indicated" if table["current"].isna().all() else "current"
    keys = table[["group", earlier]].round(9).assign(is_missing=table["lowest"].isna())
    return _merged(results, table, (keys != keys.shift()).any(axis=1).cumsum().to_numpy())


def _by_group(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """Make one row of each group of a short tariff. `members` holds its own rows. Levels are cheapest first."""
    members = [rows for _, rows in table.groupby("group", sort=False)]
    names = [", ".join(rows["name"].unique()) for rows in members] if len(members) > 1 else [ALL_VALUES]
    merged = _merged(results, table, table["group"].to_numpy(), names).reset_index(drop=True)
    firsts = table.drop_duplicates("group").reset_index(drop=True)
    merged = merged.assign(
        **firsts[["proposed", "at_least", "below"]],
        highest=[rows["highest"].max() for rows in members],
        members=[list(zip(rows["level"], rows["row_kind"], strict=True)) for rows in members],
        outside=merged["outside"].clip(upper=1),
    )
    if table["lowest"].notna().any():
        return merged
    is_last = firsts["group"] == firsts["group"].max()
    return merged.loc[merged.assign(is_last=is_last).sort_values(["is_last", "proposed"]).index]


def _observed(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """Add the observed relativity: the indicated one times A/E, so that the other factors are allowed for."""
    family = results.layout.family
    low, high = family.interval_within(table, results.dispersion)
    scale = table["indicated"] / table["expected"].where(table["expected"] > 0)
    return table.assign(
        observed=scale * table["claims"],
        observed_low=scale * low,
        observed_high=scale * high,
        change=table["after"] / table["before"].where(table["before"] > 0) - 1,
    )


def _merged(results: Results, table: pd.DataFrame, groups: np.ndarray, names: list[str] | None = None) -> pd.DataFrame:
    """Merge rows in `groups`. A merged row's relativities are its rows' means by exposure."""
    weight = table["exposure"] + 1e-12
    grouped = (
        table[_RELATIVITIES].mul(weight, axis=0).assign(weight=weight).join(table[_SUMS]).groupby(groups, sort=False)
    )
    sums = grouped.sum(min_count=1)
    sums[_RELATIVITIES] = sums[_RELATIVITIES].div(sums["weight"], axis=0)
    ends = table.groupby(groups, sort=False).agg(
        low=("lowest", "min"), high=("highest", "max"), level=("level", "first")
    )
    levels = [level if np.isnan(low) else span(low, high) for low, high, level in ends.to_numpy()]
    return _observed(results, sums.assign(level=names or levels, lowest=ends["low"]))


def for_documents(results: Results, table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Pool the levels that few policies hold, unless a person has set them."""
    if "members" in table:
        if len(table) == 1 or table["lowest"].notna().any():
            return table
        groups = (pd.DataFrame(members, columns=["level", "row_kind"]) for members in table["members"])
        return table.assign(level=[short_tariffs.group_name(results, name, group) for group in groups])
    small = results.is_small_row(results.factor_columns[name], table) & (table["changed"] == 0)
    if not small.any():
        return table
    pooled = _merged(results, table[small], np.zeros(small.sum()), [disclosure.pooled_name(small.sum())])
    return pd.concat([table[~small], pooled], ignore_index=True)


def _current_heading(results: Results) -> str:
    live = results.portfolio.in_force
    is_known = live and live.has_tables and live.gives == "premium" and live.serves(results.response.id)
    return "Current" if is_known else "Current, estimated"


def chart(results: Results, table: pd.DataFrame, name: str) -> Chart:
    """Chart a factor's table, in few enough bands or levels to read."""
    drawn = table[table["exposure"] > 0]
    is_number = drawn["lowest"].notna().any()
    if is_number:
        drawn = drawn if "members" in drawn and len(drawn) <= MOST_SHORT_BANDS else _in_few_bands(results, drawn)
    elif len(drawn) > MOST_BARS:
        drawn = drawn.loc[drawn.index.isin(drawn.sort_values(["outside", "changed", "exposure"]).tail(MOST_BARS).index)]
    indicated = Series("Indicated", "price", "line", list(drawn["indicated"]))
    if drawn["lower"].notna().any():
        indicated = Series(
            "Indicated, with 95% interval", "price", "line", *(list(drawn[c]) for c in ("indicated", "lower", "upper"))
        )
    observed = Series("Observed", "actual", "point", *(list(drawn[f"observed{end}"]) for end in ("", "_low", "_high")))
    series = [observed, indicated, Series("Proposed", "gbm", "line", list(drawn["proposed"]))]
    if drawn["current"].notna().any():
        series.insert(1, Series(_current_heading(results), "premium", "line", list(drawn["current"])))
    some = "" if is_number or len(drawn) == (table["exposure"] > 0).sum() else f": {len(drawn)} of its levels"
    return Chart(
        f"Relativities by {name}{some}",
        list(drawn["level"]),
        name,
        "Relativity",
        "2",
        series,
        list(drawn["exposure"]),
        exposure_title=results.words.exposure_heading,
        ordered=is_number,
    )


def _in_few_bands(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """Merge a number's bands.

    They are cut both by exposure and by distance, so that thin ends show, and wherever a person's change starts or
    stops.
    """
    if len(table) <= MOST_BARS:
        return table
    share = (table["exposure"].cumsum() - table["exposure"] / 2) / table["exposure"].sum()
    place = (share + np.linspace(0, 1, len(table))) / 2
    is_banded = table["proposed"].nunique() <= MOST_BARS // 2
    keys = pd.DataFrame(
        {
            "band": (place * (MOST_BARS - 4)).astype(int),
            "changed": table["changed"],
            "step": table["proposed"] if is_banded else 0,
            "special": table["lowest"].isna().cumsum(),
        }
    )
    return _merged(results, table, (keys != keys.shift()).any(axis=1).cumsum().to_numpy())


def columns(results: Results, name: str, table: pd.DataFrame) -> Columns:
    """Return the columns in which a factor's table has any figures."""
    every: Columns = {"level": (name, "text"), "exposure": (results.words.exposure_heading, "count")}
    every |= {
        "current": (_current_heading(results), "3"),
        "observed": ("Observed", "2"),
        "indicated": ("Indicated", "3"),
    }
    every |= {"lower": ("95% from", "3"), "upper": ("95% to", "3"), "proposed": ("Proposed", "3")}
    every["change"] = ("Price change, all factors", "change")
    return {column: heading for column, heading in every.items() if table[column].notna().any()}


def against_the_evidence(table: pd.DataFrame) -> list[str]:
    """Name the rows of one factor that a person has set outside the interval. Neighbouring bands make one range."""
    runs = ((table["outside"] != table["outside"].shift()) | table["lowest"].isna()).cumsum()
    ends = table[table["outside"] > 0].groupby(runs).agg({"lowest": "min", "highest": "max", "level": "first"})
    names = [level if np.isnan(low) else span(low, high) for low, high, level in ends.to_numpy()]
    return [f"The proposed relativity is outside the model's 95% interval for {listed(names, 6)}."] if names else []


def how_current_is_known(tables: ProposalTables) -> list[str]:
    """Say where the current relativities come from."""
    row = tables.summary
    if not row["has_current"]:
        return ["The current rates are not known, since the portfolio has no premium and no incumbent."]
    if np.isnan(row["explained"]):
        return [
            "The current relativities are the live tariff's tables, each over its mean, with any discount that was "
            "found for a category, but not for a number. Several covers, and two-way tables, count as they do for an "
            "average policy."
        ]
    source = f"the {'premium' if row['in_premium'] else 'incumbent'} column"
    source = "the signed model's rates" if row.get("against_signed") else source
    return [
        f"The current relativities are estimated from {source}, of whose variation they explain {row['explained']:.0%}."
    ]


def _form_of_the_price(results: Results, tables: ProposalTables) -> list[str]:
    """Say how the tables make a price, with every other step that it has."""
    row = tables.summary
    if not row["tables_only"]:
        rebasing = "" if np.isclose(row["base"], 1) else f", and by {row['base']:.4f}"
        sentences = [f"The fitted model's rate is multiplied by proposed over indicated for each factor{rebasing}."]
    elif row.get("by_peril"):
        sentences = [
            "Each peril that a policy covers costs a base rate times one relativity from each of its own tables, which "
            "are in the export. Those here are for all perils together."
        ]
    else:
        sentences = [f"The rate is a base of {results.words.rate(row['base'])}, times one relativity from each table."]
    if tables.rate_pairs is not None:
        sentences.append("Each two-way table multiplies it too, and gives 1 for a value that it does not have.")
    if row["tables_only"] and (history := results.find(HistoryTables)) and history.moves_prices:
        sentences.append("Each risk's own history then multiplies it.")
    if row.get("peril_changes"):
        sentences.append("The changes to single perils follow, and are not in these tables.")
    if "scale" in row:
        loaded = "The built-up premium" if tables.proposal_uses is not None else "That, with any fixed expense,"
        sentences.append(f"{loaded if row['is_premium'] else 'That'} is multiplied by a scale of {row['scale']:.4f}.")
    return sentences


def every_factor(results: Results) -> Section:
    """Write the section of a proposal's relativities, factor by factor."""
    if not (tables := results.find(ProposalTables)):
        return Section("Rates", [])
    blocks: list[Block] = [" ".join([*_form_of_the_price(results, tables), *how_current_is_known(tables)])]
    if dropped := tables.dropped_out:
        sentences = short_tariffs.dropping_out(tables, len(dropped))
        if results.layout.history:
            sentences.append("What is expected of a risk's past still rests on every factor.")
        blocks.append(" ".join(sentences))
    for name in (name for name in tables.rates["factor"].unique() if name not in dropped):
        table = for_documents(results, of_factor(results, tables, name), name)
        blocks += [
            chart(results, table, name),
            Table.of(f"Relativities by {name}", table, columns(results, name, table), detail=True),
        ]
    return Section("Rates", [*blocks, *short_tariffs.two_way_tables(results, tables)], caption="All rows.")
