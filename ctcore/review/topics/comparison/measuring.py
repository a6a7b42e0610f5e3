"""Measures several models or proposals on the same rows."""

import numpy as np
import pandas as pd

from ctcore.analysis import performance
from ctcore.analysis.evidence import stacked
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.pricing.book import main_effects
from ctcore.review.topics.comparison.tables import ComparisonTables

MOST_ROWS = 400_000


def compare(scored: list[Scored]) -> ComparisonTables:
    """Compare some scored tables of one portfolio, on the first one's claims and segments."""
    layout, names = scored[0].layout, [f"model_{k}" for k in range(len(scored))]
    step = 1 + int(scored[0].within("all").totals()["rows"].iloc[0]) // MOST_ROWS
    rows = _joined_rows(scored, names, step)
    if not rows["in_every_holdout"].any():
        raise InputError("Every row was learned from by one of these models, so there is none to compare them on.")

    years = rows.get("renewing", rows["exposure"])
    prices = pd.DataFrame({"mean": rows[names].mul(years, axis=0).sum() / years.sum()})
    prices["is_premium"] = ["proposed" in each.columns for each in scored]
    prices["current"] = rows["current"] @ years / years.sum() if "current" in rows else np.nan
    level = rows[names].div(prices["mean"])
    apart = {
        name: [np.average((level[other] / level[name] - 1).abs() > 0.1, weights=years) for other in names]
        for name in names
    }

    # Premiums and costs, or costs on different bases, can be compared only in shape.
    tested = rows[rows["in_every_holdout"]]
    tested = tested.assign(**{name: tested[f"tested_{name}"] for name in names})
    claims = max(tested["claims"].sum(), 1)
    tested = tested.assign(**{name: tested[name] * claims / (tested[name] @ tested["exposure"]) for name in names})
    tested = tested.assign(price=tested[names[0]])
    return ComparisonTables(
        scores=performance.overall(tested, ["price", *names[1:]], layout.family),
        double_lift=performance.double_lift(tested, names[1:]),
        prices=prices.reset_index(drop=True),
        apart=pd.DataFrame(apart),
        relativities=_relativities(rows, years, names, layout, step),
    )


def _joined_rows(scored: list[Scored], names: list[str], step: int) -> pd.DataFrame:
    """Return one in `step` of the first table's rows, with what each model would charge and was tested at."""
    first = scored[0].within("all")
    premium = [name for name in ("renewing", "current") if name in first.columns]
    bands = [f"band_{j}" for j in first.layout.in_role("factor")]
    rows = first.rows(['"row"', "policy", "claims", "exposure", *premium, *bands], one_in=step)
    for name, each in zip(names, scored, strict=True):
        prices = each.within("all").rows(['"row"', f"{each.shipped} AS {name}"], one_in=step)
        tested = each.within("holdout").rows(['"row"', f"{each.shipped} AS tested_{name}"], one_in=step)
        rows = rows.merge(prices, on="row").merge(tested, on="row", how="left")
    return rows.assign(in_every_holdout=rows[[f"tested_{name}" for name in names]].notna().all(axis=1))


def _relativities(rows: pd.DataFrame, years: "pd.Series", names: list[str], layout: Layout, step: int) -> pd.DataFrame:
    """Estimate each model's relativities from its prices, on the same bands."""
    if not (factors := layout.in_role("factor")):
        return stacked([])
    bands = [rows[f"band_{j}"].to_numpy() for j in factors]
    sizes, exposure = [len(layout.bandings[j].labels) for j in factors], rows["exposure"].to_numpy()
    effects = {
        name: main_effects(bands, [np.ones(size) for size in sizes], rows[name].to_numpy(), exposure)[0]
        for name in names
    }
    tables = []
    for t, j in enumerate(factors):
        table: dict[str, np.ndarray] = {name: effects[name][t] for name in names}
        table["exposure"] = step * np.bincount(bands[t], exposure, sizes[t])
        table |= {f"total_{name}": np.bincount(bands[t], rows[name] * years, sizes[t]) for name in names}
        table["years"] = np.bincount(bands[t], years, sizes[t])
        tables.append(pd.DataFrame(table).reset_index(names="band").assign(column=j).query("exposure > 0"))
    return stacked(tables)
