"""Several models or proposals, side by side on the same rows."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from ctcore.analysis import performance
from ctcore.analysis.evidence import Evidence
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.pricing.book import main_effects
from ctcore.review.comparison import Compared
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import assessing
from ctcore.workspace import reviews
from ctcore.workspace.records import Assessment
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

LEAST, MOST = 2, 4
MOST_ROWS = 400_000


def candidates(workspace: Workspace, review: Review) -> list[Review]:
    """The reviews of the same portfolio and response, this one first."""
    own = assessing.subjects(workspace, review)[0]
    alike = {
        a.id
        for a in workspace.records(Assessment, portfolio=own.portfolio)
        if a.layout.response_id == own.layout.response_id
    }
    others = [other for other in reversed(reviews.every(workspace)) if other.opening.assessment in alike]
    return sorted(others, key=lambda other: other.id != review.id)


@dataclass(frozen=True)
class InForce:
    review: Review
    here: Review | None  # a review of its model on the portfolio in hand
    scoring: tasks.ReviewTask  # which would make one


def in_force(workspace: Workspace, review: Review) -> InForce | None:
    if not (approved := reviews.in_force(workspace).get(review.opening.book)):
        return None
    (_, model, _), (_, own, portfolio) = (assessing.subjects(workspace, each) for each in (approved, review))
    if model.response != own.response:
        return None
    same = [other for other in candidates(workspace, review) if assessing.subjects(workspace, other)[1].id == model.id]
    here = next((other for other in same if other.id == approved.id), next(iter(same), None))
    return InForce(approved, here, tasks.ReviewTask(portfolio=portfolio.id, model=model.id, book=review.opening.book))


def compare(workspace: Workspace, chosen: list[Review]) -> Compared:
    """On the first one's claims and segments, and on the rows that none of them learned from."""
    if not LEAST <= len(chosen) <= MOST:
        raise InputError(f"Choose from {LEAST} to {MOST} reviews.")
    findings = [Findings(workspace, review) for review in chosen]
    scored = [each.scored for each in findings]
    tables = _tables(scored)
    approved = in_force(workspace, chosen[0])
    place = next(
        (k for k, review in enumerate(chosen) if approved and approved.here and review.id == approved.here.id), None
    )
    return Compared(
        [review.name for review in chosen], findings[0].results, [each.verdicts for each in findings], tables, place
    )


@cached(LRUCache(8), key=lambda scored: tuple(each.source for each in scored), lock=Lock())
def _tables(scored: list[Scored]) -> Evidence:
    first, names = scored[0].within("all"), [f"model_{k}" for k in range(len(scored))]
    factors, step = first.layout.in_role("factor"), 1 + int(first.totals()["rows"].iloc[0]) // MOST_ROWS
    more = [name for name in ("renewing", "current") if name in first.columns]
    rows = first.rows(['"row"', "policy", "claims", "exposure", *more, *(f"band_{j}" for j in factors)], one_in=step)
    rows["held"] = True
    for name, each in zip(names, scored, strict=True):
        own = each.within("all").rows(['"row"', "holdout", f"{each.shipped} AS {name}"], one_in=step)
        rows = rows.merge(own, on="row")
        rows["held"] &= rows.pop("holdout")
    if not rows["held"].any():
        raise InputError("Every row was learned from by one of these models, so there is none to compare them on.")

    years = rows.get("renewing", rows["exposure"])
    prices = pd.DataFrame({"mean": rows[names].mul(years, axis=0).sum() / years.sum()})
    prices["is_premium"] = ["proposed" in each.columns for each in scored]
    prices["current"] = rows["current"] @ years / years.sum() if "current" in rows else np.nan
    held = rows[rows["held"]]
    # Premiums and costs, or costs on different bases, can be compared only in shape.
    held = held.assign(
        **{name: held[name] * max(held["claims"].sum(), 1) / (held[name] @ held["exposure"]) for name in names}
    )
    held = held.assign(price=held[names[0]])
    bands, sizes = (
        [rows[f"band_{j}"].to_numpy() for j in factors],
        [len(first.layout.bandings[j].labels) for j in factors],
    )
    exposure, relativities = rows["exposure"].to_numpy(), []
    if factors:
        found = {
            name: main_effects(bands, [np.ones(size) for size in sizes], rows[name].to_numpy(), exposure)[0]
            for name in names
        }
        for t, j in enumerate(factors):
            table = {name: found[name][t] for name in names} | {
                "exposure": step * np.bincount(bands[t], exposure, sizes[t])
            }
            table |= {f"total_{name}": np.bincount(bands[t], rows[name] * years, sizes[t]) for name in names}
            table["years"] = np.bincount(bands[t], years, sizes[t])
            relativities.append(pd.DataFrame(table).reset_index(names="band").assign(column=j).query("exposure > 0"))
    level = rows[names].div(prices["mean"])
    moves = {
        name: [np.average((level[other] / level[name] - 1).abs() > 0.1, weights=years) for other in names]
        for name in names
    }
    return {
        "scores": performance.overall(held, ["price", *names[1:]], first.layout.family),
        "double_lift": performance.double_lift(held, names[1:]),
        "prices": prices.reset_index(drop=True),
        "apart": pd.DataFrame(moves),
        "relativities": pd.concat(relativities or [pd.DataFrame(columns=["column"])], ignore_index=True),
    }
