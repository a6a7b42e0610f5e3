"""From a later portfolio's experience to a draft of changes. The signed model stays as it is."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ctcore.errors import InputError
from ctcore.indication.development import maturity
from ctcore.models.manual.updating import Update, UpdatePrior, update
from ctcore.portfolio.columns import EXPOSURE, ROW, START, STOP
from ctcore.predictors.predictor import Tabulated
from ctcore.pricing import grid
from ctcore.pricing.changes import AnyTarget, EarnedChange, Lapses, Limits
from ctcore.pricing.proposed import at_the_length_chosen
from ctcore.recipes import Stage
from ctcore.responses.response import ITSELF
from ctcore.wording import counted, day, listed
from ctcore.workflows.data import aligning
from ctcore.workflows.data.outcomes import as_known
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import assessing, bases, plans
from ctcore.workflows.pricing import proposing
from ctcore.workspace import reviews
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

LEAST_MOVE = 0.001  # for a factor's table to be changed at all
MOST_UNSEEN = 0.25  # in logarithms, of claims that may be still to come
NAMED = 3  # of each factor's moves


def check(workspace: Workspace, review: Review, portfolio: Portfolio) -> None:
    """Refuse a review that cannot be updated, or a portfolio whose claims may be far from whole."""
    model, money = assessing.subjects(workspace, review)[1], portfolio.summary.money
    plans.require_prices(model)
    if not plans.can(model, Tabulated):
        raise InputError(Tabulated.lacking)
    monitoring.check(workspace, review, portfolio)
    basis = bases.current(workspace, model) if model.basis else None
    if not money.as_at or (basis and maturity.is_measured(basis, money)):
        return
    rows = workspace.dataset(portfolio).scan([EXPOSURE, START, STOP if money.has_terms else None])
    doubt = maturity.as_reported(rows, money, always=bool(model.basis))["above"]
    if np.average(doubt, weights=rows[EXPOSURE]) > MOST_UNSEEN:
        why = (
            "no booking dates show how much is still to come"
            if model.basis
            else "this model allows for none that are still to come"
        )
        with_dates = ", or both extracts with the dates of their movements" if model.basis else ""
        raise InputError(
            f"The claims of {portfolio.name} are taken as they stood on {day(money.as_at)}. That is too recent to "
            f"update the model from, as {why}. If the files were drawn later, import them again with that day as the "
            f"valuation date. If not, import a later extract{with_dates}."
        )


def draft(workspace: Workspace, review: Review, portfolio: Portfolio, stage: Stage) -> str:
    """Review the fitted model on the later portfolio, and return that review, with the changes in its draft.

    A proposal's changes to tables follow them, with what it assumed of lapses. Its target and limits were for their own
    day, and are left out. If the portfolio has no prices of its own, the signed model's are the current ones.
    """
    check(workspace, review, portfolio)
    signed = assessing.subjects(workspace, review)[1]
    model = workspace.get(Model, signed.fitted)
    assessment = assessing.assess(workspace, model, portfolio, lambda done: stage("Scoring", 0.9 * done, []))
    if assessment.layout.has_refit:
        raise InputError(f"The model has already learned from every row of {portfolio.name}.")
    stage("Updating the tables", 1, [])
    thresholds, book = review.opening.thresholds, review.opening.book
    measured_from = None if assessment.layout.in_force else signed.id
    opened = reviews.load(
        workspace, assessing.open_review(workspace, assessment, thresholds, book, measured_from=measured_from)
    )
    proposing.carry_over(workspace, review, opened.id, ())
    learned = proposing.authored(workspace, _earned(workspace, opened, model, portfolio))
    # What earlier experience had earned is learned afresh.
    kept = [change for change in signed.changes if not isinstance(change, EarnedChange | AnyTarget | Limits)]
    kept = [change for change in kept if portfolio.summary.money.has_premium or not isinstance(change, Lapses)]
    proposed = plans.load(workspace, signed).changes
    proposing.start_from(workspace, opened, learned)
    for change in at_the_length_chosen(tuple(kept), proposed.choice if proposed else None):
        try:
            proposing.start_from(workspace, opened, (*proposing.draft(workspace, opened.id).changes, change))
        except InputError as error:
            raise InputError(
                f"The update is drafted on the Rates page of {opened.name}, but without the signed changes from "
                f"“{change.described('')}” on. {error}"
            ) from error
    return opened.id


def _earned(workspace: Workspace, review: Review, model: Model, portfolio: Portfolio) -> list[EarnedChange]:
    scored, align = assessing.scored_of(workspace, review), aligning.alignment(workspace, model, portfolio)
    counts = scored.layout.response.count_column
    scores = scored.rows(['"row"', "claims", "exposure * price AS expected", f'"{counts}" AS counted'])
    dataset, response = workspace.dataset(portfolio), scored.layout.response
    known = as_known(dataset, response, response.outcomes(dataset, align), align)[ITSELF]
    known = known.loc[scores["row"]].set_axis(scores.index)
    scores = scores.assign(claims=known["claims"], expected=scores["expected"] * known["known"])
    rows = workspace.dataset(portfolio).scan([*align.columns, ROW]).set_index(ROW)
    scores = scores[~scores["row"].isin(rows.index[aligning.held_back(workspace, portfolio)])]
    policies, predictor = align(rows.loc[scores["row"]]), plans.load(workspace, model).model_as(Tabulated)
    factors = [factor for factor in predictor.grid() if factor.name not in predictor.cover_flags]
    prior = UpdatePrior.of(predictor.manuals(), factors, policies)
    places, dispersion = prior.rows(policies), assessing.results_of(workspace, review).dispersion
    with threadpool_limits(1, "blas"):
        updated = update(prior, places, scores["claims"].to_numpy(), scores["expected"].to_numpy(), dispersion)

    source = {"portfolio": portfolio.id, "reason": f"The experience of {portfolio.name}, weighted by its credibility"}
    level, changes = updated.level, []
    for t, factor in enumerate(prior.factors):
        # A table moves only its shape, and its average goes to the level.
        mean = float(np.log(np.average(np.exp(updated.table(t)), weights=updated.expected[t])))
        level, moves = level + mean, (updated.table(t) - mean)[: len(factor.levels) + len(factor.points)]
        if len(moves) and np.abs(moves).max() > LEAST_MOVE:
            claims = np.bincount(places[t], scores["counted"], factor.n_rows)
            finding = _what_moved(updated, t, moves, claims, policies[factor.name])
            shape = {"factor": factor.name, "levels": factor.levels, "cuts": factor.cuts}
            changes.append(EarnedChange(**source, **shape, multipliers=tuple(np.exp(moves)), finding=finding))
    learned = counted(scores["counted"].sum(), "new claim")
    overall = f"Move the overall level by {np.expm1(level):+.1%}, on {learned} (the rest are held back, to test it)"
    return [EarnedChange(**source, multipliers=(np.exp(level),), finding=overall), *changes]


def _what_moved(updated: Update, t: int, moves: np.ndarray, claims: np.ndarray, column: "pd.Series") -> str:
    """Describe the moves that matter most in money or claims. A number is told in quarters of its exposure."""
    factor, size = updated.prior.factors[t], len(moves)
    table = pd.DataFrame({"expected": updated.expected[t][:size], "claims": claims[:size]})
    table["after"] = table["expected"] * np.exp(moves)
    if factor.levels:
        table["name"] = factor.levels
    else:
        names = grid.names(factor, np.unique(column.dropna())).head(size)
        middle = (table["expected"].cumsum() - table["expected"] / 2) / table["expected"].sum()
        quarter = (4 * middle).astype(int).clip(upper=3)
        ends = names.groupby(quarter).agg({"lowest": "min", "highest": "max"})
        table = table.groupby(quarter).sum().assign(name=[grid.span(*pair) for pair in ends.to_numpy()])
    most = table.loc[(table["after"] - table["expected"]).abs()[table["expected"] > 0].nlargest(NAMED).index]
    most = most[np.abs(np.log(most["after"] / most["expected"])) >= 0.0005]
    if most.empty:
        return f"Move {factor.name}, by under 0.1% wherever there is much business"
    phrases = (
        f"{r['name']} by {r['after'] / r['expected'] - 1:+.1%} (on {counted(r['claims'], 'claim')})"
        for r in most.to_dict("records")
    )
    return f"Move {factor.name}, most of all {listed(phrases)}"
