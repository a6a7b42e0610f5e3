"""A scored portfolio, laid out for trying rate changes on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.analysis import covers
from ctcore.analysis.scored import Scored
from ctcore.arrays import Floats
from ctcore.models.manual.factors import Factor
from ctcore.outside.blending import exposure_by_row, overall_tables
from ctcore.outside.reconciling import multipliers
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.suggest.protected import is_tenure
from ctcore.predictors.predictor import Quoting
from ctcore.pricing.book import RenewalBook
from ctcore.workflows.data import aligning, rerating
from ctcore.workflows.modelling import plans
from ctcore.workflows.pricing import retention
from ctcore.workspace.records import Adopted, Model, Portfolio
from ctcore.workspace.store import Workspace

MOST_SOLVED = 2_000_000  # rows of a partitioned portfolio


def for_a_proposal(workspace: Workspace, model: Model, portfolio: Portfolio, scored: Scored) -> RenewalBook:
    """Lay out the rows on which a proposal is worked out: all or, of a very large portfolio, a sample of policies."""
    return of(workspace, model, portfolio, scored, MOST_SOLVED if scored.layout.partitions else None)


def of(
    workspace: Workspace, model: Model, portfolio: Portfolio, scored: Scored, most_rows: int | None = None
) -> RenewalBook:
    """Lay out a scored portfolio for trying changes on. With `most_rows`, a larger portfolio is sampled."""
    book = _of_one_fit(workspace, model, portfolio, scored, plans.load_prices(workspace, model).quoting, most_rows)
    if not scored.tested:
        return book
    tested = plans.load_tested(workspace, model).quoting
    return replace(book, tested=_of_one_fit(workspace, model, portfolio, scored.tested, tested, most_rows, book))


def _of_one_fit(
    workspace: Workspace,
    model: Model,
    portfolio: Portfolio,
    scored: Scored,
    fitted: Quoting,
    most_rows: int | None,
    alike: RenewalBook | None = None,
) -> RenewalBook:
    """Lay out one fit's scores. `alike` is the other fit's book, if this is the tested fit."""
    layout, present, every = scored.layout, scored.columns, scored.within("all")
    whole = every.totals().iloc[0]
    columns = ['"row"', "policy", "holdout", "claims", "exposure", f"{layout.estimate} AS fitted"]
    columns.append("renewing" if "renewing" in present else "exposure AS renewing")
    if "current" in present:
        columns += ["current", "charged"]
    elif "incumbent" in present:
        columns += ["incumbent AS current", "incumbent AS charged"]
    columns += [name for name in present if name in ("add_ons", "history") or name.startswith(("cost_", "current_"))]
    columns += [f"band_{j}" for j in range(len(layout.bandings))]
    if layout.partitions:
        scores = (every.sampled(most_rows) if most_rows else every).rows(columns)
    else:
        scores = every.rows(columns, one_in=1 + (int(whole["rows"]) - 1) // most_rows if most_rows else 1)

    whole_model = aligning.alignment(workspace, model, portfolio, tested=alike is not None)
    align = replace(whole_model.only(model.training.factors), tariff=whole_model.tariff, history=whole_model.history)
    if alike and whole_model.history is None:
        policies = alike.policies
    else:
        policies = align(workspace.dataset(portfolio).take(scores["row"], align.columns)).reset_index(drop=True)
    live = _live_tables(workspace, portfolio, model, scores, fitted.grid()) if "current" in scores else {}
    signed = workspace.get(Model, model.measured_from) if model.measured_from and "current" not in scores else None
    if signed:
        scores["current"] = scores["charged"] = plans.load(workspace, signed).rates(policies)
    level = float(whole["claims"] / whole[layout.estimate])
    if layout.basis:
        renewing = every.sums({"cost": f"sum(renewing * {layout.estimate})"})["cost"].item()
        level = layout.basis.level(None, level, renewing)
    peril_levels = []
    if layout.basis and (count := len(covers.covers_in(layout, present))) > 1:
        totals = every.sums(covers.cover_sums(layout, present)).iloc[0]
        peril_levels = covers.cover_levels(layout.basis, level, totals, count).tolist()
    channels = covers.channel_levels(layout)
    return RenewalBook(
        policies=policies,
        scores=scores,
        factors=fitted.grid(),
        own_tables=fitted.one_way_tables(),
        described=fitted.is_described_by_tables,
        perils=fitted.perils(),
        cover_flags=fitted.cover_flags,
        directed=[*model.recipe.increasing, *model.recipe.decreasing],
        family=layout.family,
        is_premium="current" in present,
        live=live,
        is_against_signed=signed is not None,
        level=level,
        peril_levels=peril_levels,
        channels={name: (j, channels[name]) for name, j in covers.channel_columns(layout).items()},
        share=len(scores) / whole["rows"],
        rows_are_cells=portfolio.summary.rows_are_cells,
        retention=alike.retention if alike else retention.matcher(workspace, portfolio, scores),
        tenure_inputs=_tenure_inputs(workspace, model),
    )


def _tenure_inputs(workspace: Workspace, model: Model) -> list[str]:
    """Name the columns behind a model's prices whose headings speak of tenure, however they come into them."""
    inputs = list(model.training.factors)
    if prior := aligning.adopted_prior(workspace, model):
        inputs += workspace.get(Adopted, prior.adopted).inputs
    inputs += [
        name for each in aligning.trained_on(workspace, model).derived if each.name in inputs for name in each.columns
    ]
    return list(filter(is_tenure, dict.fromkeys(inputs)))


def _live_tables(
    workspace: Workspace, portfolio: Portfolio, model: Model, scores: pd.DataFrame, grid: list[Factor]
) -> dict[str, tuple[Factor, Floats]]:
    """Return the tables of the tariff that the portfolio was re-rated on, if that gives the current prices.

    They have any discount or loading that the premiums charged show for the levels of one of the model's factors.
    """
    in_force, supplied = portfolio.summary.in_force, model.modelled.supplied(portfolio.summary)
    if not in_force or not in_force.serves(model.response) or in_force.as_rival != next(iter(supplied)):
        return {}
    if not isinstance(tariff := rerating.rates_of(workspace, in_force.adopted), OutsideTariff):
        return {}
    lasting = in_force.reconciliation.lasting(portfolio.summary.schema.audit_only) if in_force.reconciliation else []
    discounted = [factor.name for factor in grid if factor.name in {each.column for each in lasting}]
    policies = workspace.dataset(portfolio).take(scores["row"], list(dict.fromkeys([*tariff.inputs, *discounted])))
    exposure = scores["exposure"].to_numpy()
    tables = overall_tables(tariff, exposure_by_row(tariff, policies, exposure), in_force.add_on_covers)
    live = {factor.name: (factor, tables[factor.name]) for factor in tariff.factors}
    for name in discounted:
        factor = Factor(name=name, kind="categorical", levels=sorted(policies[name].dropna().unique().astype(str)))
        table = multipliers(lasting, factor.examples().to_frame(name))
        if name in live:
            table *= live[name][1][live[name][0].rows_for(factor)]
        live[name] = factor, table / np.average(table[factor.rows_of(policies[name])], weights=exposure)
    return live | _carried_to_derived(workspace, portfolio, scores, live, grid)


def _carried_to_derived(
    workspace: Workspace,
    portfolio: Portfolio,
    scores: pd.DataFrame,
    live: dict[str, tuple[Factor, Floats]],
    grid: list[Factor],
) -> dict[str, tuple[Factor, Floats]]:
    """Give each derived factor that has taken the place of a tariff's column the mean of that column's relativities."""
    factors, exposure, carried = {factor.name: factor for factor in grid}, scores["exposure"].to_numpy(), {}
    for derived in portfolio.summary.schema.derived:
        replaced = [name for name in derived.columns if name in live and name not in factors]
        if not replaced or derived.name in live or not (factor := factors.get(derived.name)):
            continue
        policies = workspace.dataset(portfolio).take(scores["row"], [derived.name, *replaced])
        relativities = np.prod([live[name][1][live[name][0].rows_of(policies[name])] for name in replaced], axis=0)
        rows = factor.rows_of(policies[derived.name])
        total, weight = (np.bincount(rows, each, factor.n_rows) for each in (exposure * relativities, exposure))
        carried[derived.name] = factor, np.divide(total, weight, out=np.ones(factor.n_rows), where=weight > 0)
    return carried
