"""A stored portfolio's outcomes, as a response has them."""

from dataclasses import replace

import pandas as pd

from ctcore.indication import exhibits
from ctcore.indication.development import chain_ladder
from ctcore.indication.restating import restated, whole_claims
from ctcore.portfolio.columns import EXPOSURE, HOLDOUT, INCUMBENT, ROW, START, STOP
from ctcore.portfolio.periods import days
from ctcore.predictors.predictor import Experience
from ctcore.responses.cost import Cost
from ctcore.responses.response import Response
from ctcore.workflows.data import portfolios
from ctcore.workflows.data.aligning import Alignment
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace


def _rows(workspace: Workspace, portfolio: Portfolio, response: Response, align: Alignment) -> pd.DataFrame:
    """All that restating needs to know of the rows."""
    columns = [ROW, EXPOSURE, *response.columns(portfolio.summary)]
    if portfolio.summary.money.as_at:
        columns += [START, *([STOP] if portfolio.summary.money.has_terms else [])]
    return align.only(response.basis.factors if response.basis else []).read(workspace, portfolio, columns)


def with_claims(workspace: Workspace, portfolio: Portfolio, response: Response, align: Alignment) -> Response:
    """Ready to give this portfolio's outcomes."""
    if not (isinstance(response, Cost) and response.basis):
        return response
    basis, money, rows = response.basis, portfolio.summary.money, _rows(workspace, portfolio, response, align)
    claims = whole_claims(portfolios.movements(workspace, portfolio), money, basis.perils, rows)
    return replace(response, money=money, restated=restated(claims, basis, money))


def as_known(
    workspace: Workspace, portfolio: Portfolio, response: Response, align: Alignment
) -> dict[str, pd.DataFrame]:
    """For the whole and each part, by row: the `claims` known so far, with the columns of `indication.maturity`.

    `response` is from `with_claims`.
    """
    rows, money = _rows(workspace, portfolio, response, align), portfolio.summary.money
    return {
        part: own.as_known(rows, money).set_axis(rows[ROW]) for part, own in ({"": response} | response.parts).items()
    }


def in_time(
    workspace: Workspace, portfolio: Portfolio, response: Response, align: Alignment
) -> dict[str, pd.DataFrame]:
    """The result tables that an actuary checks development and trend by. `response` is from `with_claims`."""
    money = portfolio.summary.money
    if not (isinstance(response, Cost) and response.basis and response.restated is not None and money.as_at):
        return {}
    claims, end = response.restated, days(money.as_at) + 1
    tables = {
        "by_period": exhibits.by_period(claims, _rows(workspace, portfolio, response, align), response.basis, end)
    }
    if money.has_booking_dates and money.has_loss_dates and len(claims):
        tables["triangle"] = chain_ladder.triangles(portfolios.movements(workspace, portfolio), claims["peril"], end)
    return tables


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
