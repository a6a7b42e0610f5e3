"""What a proposal does, as result tables. The Rates page and the signed pack are both written from these."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis import impact, performance
from ctcore.analysis.evidence import Evidence
from ctcore.analysis.layout import Layout
from ctcore.arrays import Floats
from ctcore.pricing import grid
from ctcore.pricing.book import ROUNDING, Book, outside
from ctcore.pricing.changes import Experience, standing
from ctcore.pricing.proposed import Proposed, best_estimate
from ctcore.pricing.solving import baseline

MOST_TESTED = 150_000  # holdout rows, on which the accuracy given up is measured


def effects(
    book: Book, proposed: Proposed, rows: list[np.ndarray], layout: Layout, factors: list[str] | None = None
) -> Evidence:
    """`rows` are the policies' in the proposal's tables. `factors` are those whose tables are wanted, or all."""
    rate, years = proposed.rate(book["fitted"], rows), book.years
    price = prices(book, proposed, rate)
    renewing = book.scores.iloc[book.renewing].assign(price=price[book.renewing], exposure=years[book.renewing])
    tables = impact.dislocation(renewing, renewing["charged" if book.has_current else "fitted"], layout, rebase=False)
    cost = best_estimate(book, proposed.changes)
    tables["proposal"] = pd.DataFrame([_summary(book, proposed, rate, price, cost / book.level)])
    tables["proposal_changes"] = _changes(proposed, layout.response.words.currency)
    tables["proposal_accuracy"] = _accuracy(book, proposed, price, layout)
    tables["proposal_groups"] = _groups(book, renewing.assign(cost=cost[book.renewing]), layout)
    tables["rates"] = pd.concat(
        [
            _table(book, proposed, t, rows[t], price)
            for t, table in enumerate(proposed.tables)
            if factors is None or table.factor.name in factors
        ],
        ignore_index=True,
    )
    return tables


def prices(book: Book, proposed: Proposed, rate: Floats) -> Floats:
    """What each policy would be charged. Until a target sets the premium, the total is today's."""
    if book.is_premium and not proposed.is_premium:
        return np.asarray(rate * (baseline(book) @ book.years) / (rate @ book.years))
    charged = book["charged"] if book.has_current else baseline(book)
    return proposed.pricing.price(rate, charged) if proposed.pricing else rate


def _summary(book: Book, proposed: Proposed, rate: Floats, price: Floats, estimate: Floats) -> dict[str, float]:
    rows, pricing = book.renewing, proposed.pricing
    years, price, now = book.years[rows] / book.share, price[rows], baseline(book)[rows]
    charged, fitted = book["charged"][rows] if book.has_current else now, estimate[rows]
    technical = fitted + (pricing.fixed_expense if pricing else 0)

    def subsidy(prices: Floats) -> float:
        """What some pay above the fitted model's prices at the same total, and others below."""
        return float((prices - technical * (prices @ years) / (technical @ years)).clip(min=0) @ years)

    found: dict[str, Any] = {
        "policies": len(rows) / book.share,
        "sampled": book.share,
        "has_current": book.has_current,
        "in_premium": book.is_premium,
        "is_premium": proposed.is_premium,
        "tables_only": proposed.tables_only,
        "by_peril": bool(proposed.perils),
        "base": proposed.base,
        "explained": np.nan if proposed.explained is None else proposed.explained,
        "current": now @ years,
        "charged": charged @ years,
        "proposed": price @ years,
        "cost": book.level * fitted @ years,
        "subsidy": subsidy(price),
        "subsidy_now": subsidy(now),
    }
    if pricing:
        offered = pricing.new_business(rate[rows])
        above, below = price > offered * (1 + ROUNDING), price < offered * (1 - ROUNDING)
        counts = {
            "above_new_business": above,
            "capped": below,
            "under_minimum": price < pricing.minimum * (1 - ROUNDING),
        }
        found["new_business"] = offered @ years
        counts["at_minimum"] = (offered <= pricing.minimum) & ~above & ~below
        found |= {name: flags.sum() / book.share for name, flags in counts.items()}
        found |= {
            "above_by": (price - offered)[above] @ years[above],
            "capped_by": (offered - price)[below] @ years[below],
        }
    return {name: float(value) for name, value in found.items()}


def against_the_evidence(proposed: Proposed) -> list[np.ndarray]:
    """For each table, the rows that a person has set outside the model's interval."""
    return [
        (np.array(table.set_by) >= 0) & outside(*map(table.array, ("proposed", "lower", "upper")))
        for table in proposed.tables
    ]


def _changes(proposed: Proposed, sign: str) -> pd.DataFrame:
    # A later change to the same row, such as a smoothing, does not clear the one that first took it outside.
    counts = Counter(
        place
        for table, flags in zip(proposed.tables, against_the_evidence(proposed), strict=True)
        for row in np.flatnonzero(flags)
        for place in {table.set_by[row], *(table.left_outside_by[row] if table.left_outside_by else ())}
    )
    last = standing(proposed.changes)
    rows = [
        {
            "change": change.described(sign),
            "author": change.author,
            "reason": change.reason,
            "outside": counts[place],
            "replaced": int(
                change.kind in ("target ratio", "target change", "limits") and not any(change is c for c in last)
            ),
        }
        for place, change in enumerate(proposed.changes)
    ]
    return pd.DataFrame(rows, columns=["change", "author", "reason", "outside", "replaced"])


def _accuracy(book: Book, proposed: Proposed, price: Floats, layout: Layout) -> pd.DataFrame:
    """Of the prices as they would be charged, each brought to the holdout's total."""
    held = np.flatnonzero(book["holdout"])
    if "held_back" in book.scores and any(isinstance(change, Experience) for change in proposed.changes):
        held = held[book["held_back"][held] > 0]  # an update has learned from the others
    held = held[:: 1 + len(held) // MOST_TESTED]
    rows = book.scores[["policy", "claims", "exposure", "fitted"]].iloc[held].assign(price=price[held])
    if book.has_current:
        rows["current"] = book["current"][held]
    models = [name for name in ("price", "fitted", "current") if name in rows]
    rows[models] = rows[models].where(rows[models] > 0, rows[models].mean(), axis=1)
    found = performance.overall(rows, models, layout.family)
    return found.filter(regex="^(model|gini|gini_lead.*|shape_lead.*)$")


def _groups(book: Book, renewing: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    years, tables = renewing["exposure"], []
    now = renewing["current" if book.has_current else "fitted"]
    sums = pd.DataFrame({"policies": 1, "years": years, "current": now * years, "proposed": renewing["price"] * years})
    sums["cost"] = renewing["cost"] * years
    for j in layout.in_role("audit"):
        tables.append(sums.groupby(renewing[f"band_{j}"].rename("band")).sum().reset_index().assign(column=j))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["column"])


def _table(book: Book, proposed: Proposed, t: int, rows: np.ndarray, price: Floats) -> pd.DataFrame:
    table, exposure, years = proposed.tables[t], book["exposure"], book.years
    expected = book.level * book["fitted"] * exposure
    sums = {
        "policies": None,
        "exposure": exposure,
        "claims": book["claims"],
        "expected": expected,
        "scatter": (book["claims"] - expected) ** 2,
        "before": baseline(book) * years,
        "after": price * years,
    }
    found = grid.names(table.factor, book.values[table.factor.name]).assign(
        factor=table.factor.name,
        **{name: np.bincount(rows, values, table.factor.n_rows) for name, values in sums.items()},
        **{name: table.array(name) for name in ("current", "indicated", "lower", "upper", "proposed")},
        changed=(np.array(table.set_by) >= 0).astype(int),
        outside=against_the_evidence(proposed)[t].astype(int),
    )
    found["exposure"] /= book.share
    return found[(found["policies"] > 0) | (found["changed"] > 0) | (found.index == table.factor.unseen_row)]
