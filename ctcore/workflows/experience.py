"""A stored portfolio's outcomes, as a response has them."""

from dataclasses import replace

import pandas as pd

from ctcore.costing.basis import Basis
from ctcore.costing.judgements import Judgements
from ctcore.costing.restating import restated, whole_claims
from ctcore.portfolio.mapping import HOLDOUT, INCUMBENT
from ctcore.predictors.predictor import Experience
from ctcore.responses.cost import Cost
from ctcore.responses.response import Response
from ctcore.workflows import portfolios
from ctcore.workflows.aligning import Alignment
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace


def settled(workspace: Workspace, portfolio: Portfolio, response: Response, judgements: Judgements) -> Basis | None:
    if not response.needs_basis:
        return None
    from ctcore.models.cost.settling import settle

    summary, mapping = portfolio.summary, portfolio.summary.mapping
    rows = portfolios.read(
        workspace, portfolio, [*(mapping.factors or []), mapping.time, HOLDOUT, *response.columns(summary)]
    )
    by_quarter = bool(mapping.start or (mapping.time and rows[mapping.time].dtype.kind == "M"))
    factors = mapping.categorical or [], mapping.continuous or []
    return settle(rows, _movements(workspace, portfolio), summary.money, factors, judgements, by_quarter=by_quarter)


def with_claims(workspace: Workspace, portfolio: Portfolio, response: Response, align: Alignment) -> Response:
    """Ready to give this portfolio's outcomes."""
    if not (isinstance(response, Cost) and response.basis):
        return response
    basis, money = response.basis, portfolio.summary.money
    cover = align.only([peril.not_covered.factor for peril in basis.perils if peril.not_covered])
    rows = cover.read(workspace, portfolio, response.columns(portfolio.summary))
    claims = whole_claims(_movements(workspace, portfolio), money, basis.perils, rows)
    return replace(response, money=money, restated=restated(claims, basis, money))


def of(
    workspace: Workspace, portfolio: Portfolio, response: Response, tariff: str | None, *, holdout: bool = False
) -> Experience:
    """A model's own portfolio. `tariff` is the rival in force whose rates it needs.

    Audit-only columns are never read, so they cannot reach a model.
    """
    summary, mapping = portfolio.summary, portfolio.summary.mapping
    response = with_claims(workspace, portfolio, response, Alignment.between(mapping, mapping))
    columns = [*(mapping.factors or []), mapping.policy, mapping.time, *response.columns(summary)]
    rows = portfolios.read(workspace, portfolio, columns, **{HOLDOUT: holdout})
    if tariff:
        rows[INCUMBENT] = response.supplied_rates(rows, response.supplied(summary)[tariff])
    exposed = response.outcomes(rows)[1] > 0
    return Experience(rows if exposed.all() else rows[exposed], mapping, response)


def _movements(workspace: Workspace, portfolio: Portfolio) -> pd.DataFrame:
    return pd.read_parquet(workspace.path(portfolio, "claims"))
