"""Measures what each risk's history adds on the holdout, and lays out the classical view of every risk."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.analysis import performance
from ctcore.analysis.rivals import FITTED
from ctcore.analysis.scored import Scored
from ctcore.history.classical import by_risk
from ctcore.history.context import RiskContext
from ctcore.history.periods import NO_RISK
from ctcore.review.topic import ModelUnderReview
from ctcore.review.topics.accuracy.measuring import decided_multiple
from ctcore.review.topics.history.tables import NO_EXPOSURE, HistoryTables

MOST_RISKS = 500  # that are listed
MOVES = (0.5, 0.8, 0.95, 1.05, 1.25, 2.0)  # edges of the bands of the multiplier


def measure_history(model: ModelUnderReview) -> HistoryTables | None:
    """Measure history, if any row has an earlier one of the same risk."""
    if not (context := model.history()):
        return None
    rule, rows, scored = context.rule, context.rows, model.scored
    has_history = context.past.latest(rows["risk"], rows["start"]) >= 0
    if not (context.is_in_price or has_history.any()):
        return None
    summary: dict[str, Any] = {"risk": rule.risk, "in_price": context.is_in_price, "counts": bool(rule.stages)}
    if not rule.stages:
        return HistoryTables(pd.DataFrame([summary]))
    summary["as_booked"] = bool(rule.stages[0].reported) and rows.movements is not None

    moves = pd.DataFrame({"row": rows["row"], "risk": rows["risk"], "has_history": has_history})
    moves["year"] = np.floor(rows["start"])
    of_tested = model.tested_history() or context
    moves["multiplier"] = of_tested.rule.multiplier(of_tested.inputs)
    columns = ["row", "policy", "claims", "exposure", *scored.layout.models]
    holdout = scored.rows_numbered(rows["row"], columns).sort_values("row").merge(moves, on="row")
    is_tested = holdout["has_history"].any() and holdout["claims"].any()
    tested = _with_and_without(holdout, scored, context)
    risks = _risks(context, scored if context.is_in_price else scored.as_tested())
    listed, multipliers = risks.head(MOST_RISKS), (risks["premium"] / risks["prior"]).dropna()
    summary |= {"lowest": multipliers.min(), "highest": multipliers.max(), "doubled": (multipliers >= 2).mean()}
    # A decay shows only in histories that have periods of different ages.
    summary["shows_decay"] = bool(np.nanmax(rows["start"]) - context.past.entries["start"].min() > 1.5)
    return HistoryTables(
        history_summary=pd.DataFrame([summary | (_gain(tested, scored) if is_tested else {})]),
        history_stages=pd.DataFrame(
            [s.model_dump(include={"measure", "kappa", "decay", "balance"}) for s in rule.stages]
        ),
        history_by_move=_by_move(tested) if is_tested else None,
        history_by_exposure=_by_exposure(context),
        history_risks=listed.assign(name=model.risk_names(rule.risk, listed["row"])).reset_index(drop=True),
        history_scale=rule.no_claims_scale(),
        history_rivals=_against_rivals(holdout, scored, decided_multiple(model)) if context.is_in_price else None,
    )


def _with_and_without(holdout: pd.DataFrame, scored: Scored, context: RiskContext) -> pd.DataFrame:
    """Give the fitted model's `price` with history, and `without`. A risk's rows share their errors."""
    fitted, multiplier = holdout[scored.layout.estimate], holdout["multiplier"]
    without = fitted / multiplier if context.is_in_price else fitted
    risk = pd.factorize(holdout["risk"])[0]
    policy = np.where(holdout["risk"] == NO_RISK, len(risk) + holdout["policy"], risk)
    return holdout.assign(price=without * multiplier, without=without, policy=policy)


def _gain(tested: pd.DataFrame, scored: Scored) -> dict[str, float]:
    with_history, without = performance.overall(tested, ["price", "without"], scored.layout.family).to_dict("records")
    figures = {"share": np.average(tested["has_history"], weights=tested["exposure"])}
    figures |= {name: with_history[name] for name in ("deviance", "gini")}
    figures |= {f"{name}_without": without[name] for name in ("deviance", "gini")}
    return figures | {f"gain{end}": without[f"deviance_lead{end}"] for end in ("", "_low", "_high")}


def _by_move(tested: pd.DataFrame) -> pd.DataFrame:
    """Sum the holdout by how far history moves it. Each year is rebased, so that no trend is put down to history."""
    expected = {"with_history": tested["price"] * tested["exposure"], "without": tested["without"] * tested["exposure"]}
    by_year = tested[["claims"]].assign(**expected).groupby(tested["year"], dropna=False).transform("sum")
    expected = {name: values * by_year["claims"] / by_year[name] for name, values in expected.items()}
    sums = tested[["has_history", "exposure", "claims"]].assign(
        band=np.where(tested["has_history"], np.searchsorted(MOVES, tested["multiplier"], side="right"), 0),
        rows=1,
        scatter=(tested["claims"] - expected["with_history"]) ** 2,
        **expected,
    )
    table = sums.groupby(["has_history", "band"], as_index=False).sum()
    edges, band = np.array([np.nan, *MOVES, np.nan]), table.pop("band")
    return table.assign(lowest=edges[band], highest=edges[band + 1])


def _risks(context: RiskContext, scored: Scored) -> pd.DataFrame:
    ends = ["lower_by_factors", "upper_by_factors"] if context.is_in_price else ["lower", "upper"]
    rows = context.rows
    if scored.layout.terms:
        interval = scored.within("all").rows_numbered(rows["row"], ["row", *ends])
        interval = interval.set_index("row").reindex(rows["row"], fill_value=0.0)
        return by_risk(context.rule, rows, context.past, *interval.to_numpy(float).T)
    rate = rows[f"expected_{rows.measures[-1]}"] / rows["exposure"]
    return by_risk(context.rule, rows, context.past, rate, rate)


def _by_exposure(context: RiskContext) -> pd.DataFrame:
    start = context.rows["start"]
    (earlier,) = context.past.sums(["exposure"], 1.0, context.past.latest(context.rows["risk"], start), start)
    power = np.where(earlier > 0, np.floor(np.log2(earlier.clip(min=0.125)) + 0.01), NO_EXPOSURE).astype(int)
    weight = pd.Series(1 - context.rule.estimate(context.inputs).credibility).groupby(power)
    table = {"rows": weight.size(), "mean": weight.mean(), "low": weight.quantile(0.05), "high": weight.quantile(0.95)}
    return pd.DataFrame(table).reset_index(names="power")


def _against_rivals(holdout: pd.DataFrame, scored: Scored, decided: float) -> pd.DataFrame:
    models = [name for name in scored.layout.models if name != FITTED.id]
    by_factors = holdout.assign(price=holdout["price"] / holdout["multiplier"] / decided)
    return performance.overall(by_factors, models, scored.layout.family)
