"""A factor's current, observed, indicated and proposed relativities."""

import numpy as np
import pandas as pd
from natsort import natsort_keygen

from ctcore.analysis.evidence import Evidence
from ctcore.pricing.grid import span
from ctcore.review import disclosure
from ctcore.review.exhibits import MOST_BARS
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import listed

_RELATIVITIES = ["current", "indicated", "lower", "upper", "proposed"]
_SUMS = ["policies", "exposure", "claims", "expected", "scatter", "before", "after", "changed", "outside"]


def of_factor(results: Results, tables: Evidence, name: str) -> pd.DataFrame:
    """Every row, for the screen."""
    table = tables["rates"][tables["rates"]["factor"] == name]
    if table["lowest"].isna().all():
        special = table["level"].str.startswith(("(missing)", "(any other"))
        table = pd.concat([table[~special].sort_values("level", key=natsort_keygen()), table[special]])
    return _observed(results, table)


def _observed(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """The indicated relativity times A/E, so that the other factors are allowed for."""
    family = results.layout.family
    low, high = family.interval(table["claims"], family.dispersion_within(table, results.dispersion))
    scale = table["indicated"] / table["expected"].where(table["expected"] > 0)
    return table.assign(
        observed=scale * table["claims"],
        observed_low=scale * low,
        observed_high=scale * high,
        change=table["after"] / table["before"].where(table["before"] > 0) - 1,
    )


def _merged(results: Results, table: pd.DataFrame, groups: np.ndarray, names: list[str] | None = None) -> pd.DataFrame:
    """A merged row's relativities are its rows' means by exposure."""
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
    """Levels that few policies hold are pooled, unless a person has set them."""
    j = next(j for j in results.layout.in_role("factor") if results.name(j) == name)
    small = table["level"].isin(results.small_levels(j, table["level"])) & (table["changed"] == 0)
    if not small.any():
        return table
    pooled = _merged(results, table[small], np.zeros(small.sum()), [disclosure.pooled_name(small.sum())])
    return pd.concat([table[~small], pooled], ignore_index=True)


def chart(results: Results, table: pd.DataFrame, name: str) -> Chart:
    held = table[table["exposure"] > 0]
    is_number = held["lowest"].notna().any()
    if is_number:
        held = _in_few_bands(results, held)
    elif len(held) > MOST_BARS:
        held = held.loc[held.index.isin(held.sort_values(["outside", "changed", "exposure"]).tail(MOST_BARS).index)]
    indicated = Series("Indicated", "price", "line", list(held["indicated"]))
    if held["lower"].notna().any():
        indicated = Series(
            "Indicated, with 95% interval", "price", "line", *(list(held[c]) for c in ("indicated", "lower", "upper"))
        )
    observed = Series("Observed", "actual", "point", *(list(held[f"observed{end}"]) for end in ("", "_low", "_high")))
    series = [observed, indicated, Series("Proposed", "gbm", "line", list(held["proposed"]))]
    if held["current"].notna().any():
        series.insert(1, Series("Current, estimated", "premium", "line", list(held["current"])))
    some = "" if is_number or len(held) == (table["exposure"] > 0).sum() else f": {len(held)} of its levels"
    return Chart(
        f"Relativities by {name}{some}",
        list(held["level"]),
        name,
        "Relativity",
        "2",
        series,
        list(held["exposure"]),
        exposure_title=results.words.exposure_heading,
        ordered=is_number,
    )


def _in_few_bands(results: Results, table: pd.DataFrame) -> pd.DataFrame:
    """Cut both by exposure and by distance, so that thin ends show, and wherever a person's change starts or stops."""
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
    found: Columns = {"level": (name, "text"), "exposure": (results.words.exposure_heading, "count")}
    found |= {"current": ("Current, estimated", "3"), "observed": ("Observed", "2"), "indicated": ("Indicated", "3")}
    found |= {"lower": ("95% from", "3"), "upper": ("95% to", "3"), "proposed": ("Proposed", "3")}
    found["change"] = ("Price change, all factors", "change")
    return {column: heading for column, heading in found.items() if table[column].notna().any()}


def against_the_evidence(table: pd.DataFrame) -> list[str]:
    """Names the rows of one factor that a person has set outside the interval. Neighbouring bands make one range."""
    runs = ((table["outside"] != table["outside"].shift()) | table["lowest"].isna()).cumsum()
    ends = table[table["outside"] > 0].groupby(runs).agg({"lowest": "min", "highest": "max", "level": "first"})
    names = [level if np.isnan(low) else span(low, high) for low, high, level in ends.to_numpy()]
    return [f"The proposed relativity is outside the model's 95% interval for {listed(names, 6)}."] if names else []


def how_current_is_known(tables: Evidence) -> list[str]:
    row = tables["proposal"].iloc[0]
    if not row["has_current"]:
        return ["The current rates are not known, since the portfolio has no premium and no incumbent."]
    return [
        f"The current relativities are estimated from the {'premium' if row['in_premium'] else 'incumbent'} column, of "
        f"whose variation they explain {row['explained']:.0%}."
    ]


def every_factor(results: Results, tables: Evidence) -> Section:
    if "rates" not in tables:
        return Section("Rates", [])
    form = "The price is a base rate times one relativity from each table."
    if not tables["proposal"].iloc[0]["tables_only"]:
        form = "The fitted model's price is multiplied by proposed over indicated, for each factor."
    elif tables["proposal"].iloc[0].get("by_peril"):
        form = (
            "Each peril that a policy covers costs a base rate times one relativity from each of its own tables, which "
            "are in the export. Those here are for all perils together."
        )
    blocks: list[Block] = [" ".join([form, *how_current_is_known(tables)])]
    for name in tables["rates"]["factor"].unique():
        table = for_documents(results, of_factor(results, tables, name), name)
        blocks += [
            chart(results, table, name),
            Table.of(f"Relativities by {name}", table, columns(results, name, table), detail=True),
        ]
    return Section("Rates", blocks, basis="All rows.")
