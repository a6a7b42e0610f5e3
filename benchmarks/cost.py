"""Burning cost: accuracy beside its rivals, how often its ranges and verdicts are wrong, and its speed."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
from books import belgian, french
from reporting import paired, row, run

from ctcore import BurningCost
from ctcore.analysis import performance
from ctcore.analysis.banding import Banding
from ctcore.analysis.evidence import stored_together
from ctcore.analysis.holdout import ScoredHoldout, measure_overall
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.demo import extracts
from ctcore.demo.synthetic_cost import PERILS, cost_book
from ctcore.families import GAMMA, TWEEDIE
from ctcore.indication import exhibits
from ctcore.indication.estimating import estimate_basis
from ctcore.indication.judgements import Judgements
from ctcore.indication.restating import restated, whole_claims
from ctcore.models.cost.fitting import CostSpecification
from ctcore.models.cost.inputs import as_portfolio
from ctcore.models.fit import ManualOptions
from ctcore.models.manual.cells import folds
from ctcore.models.manual.factors import encode, learn_factors
from ctcore.models.rivals.gbm import GBM
from ctcore.portfolio.columns import HOLDOUT, ROW
from ctcore.portfolio.importing import import_tables
from ctcore.portfolio.sources.reading import read_files
from ctcore.predictors.challengers import Challengers
from ctcore.predictors.predictor import TrainingSet
from ctcore.responses.cost import Cost
from ctcore.responses.parts import WHOLE, Part
from ctcore.responses.restated_claims import RestatedClaims, outcomes
from ctcore.review.paper import Paper
from ctcore.review.results import Results
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.accuracy.judging import OVERALL_AE, SEGMENT_AE, TAILS, true_ae_range
from ctcore.review.topics.accuracy.measuring import measure_tails, search_segments
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.measuring import measure_adequacy
from ctcore.workflows.data.demo import TARGET

FACTORS = ["make", "cover", "region"], ["driver_age", "ncd_years"]
HEAVIER = [replace(peril, shape=1.4) for peril in PERILS[:3]]
TRUTHS = {
    "Pareto 1.8": (60, 120_000, PERILS[:3]),
    "Pareto 1.4": (60, 120_000, HEAVIER),
    "Pareto 1.8, small": (60, 20_000, PERILS[:3]),
}


def _restated(frame, book, amount, basis):
    plan = CostSpecification(book.categorical, book.continuous, ManualOptions())
    rows, movements, money = as_portfolio(frame, "claims", amount, "exposure", None, {}, plan)
    return rows, restated(whole_claims(movements, money, basis.perils, rows), basis, money)


def accuracy(folder):
    """The cap and loading come from the learning set alone."""
    for name, book, amount in (("French", french(folder), "ClaimTotal"), ("Belgian", belgian(folder), "amount")):
        factors = book.categorical, book.continuous
        model = BurningCost().fit(book.learn, "claims", amount, "exposure", *factors)
        basis = model.basis_
        (learn, claims), (test, later) = (_restated(rows, book, amount, basis) for rows in (book.learn, book.test))
        response = Cost(basis)
        rivals = Challengers.start(TrainingSet(learn, response, RestatedClaims(basis, None, claims), factors))()
        by_rival = {
            kind: rival.predict_parts(test, ["severity"]) for kind, rival in rivals.predictors(response).items()
        }
        rates = {part: {kind: of[part] for kind, of in by_rival.items() if part in of} for part in ("", "severity")}
        row(name, f"cap {basis.cap:,.0f}", f"loading {basis.perils[0].loading:.3f}")

        totals, counts = outcomes(Part("severity"), basis, claims, learn)
        hit, totals, counts = learn[totals > 0], totals[totals > 0], counts[totals > 0]
        learned = learn_factors(hit, counts, *factors, ())
        held = folds(encode(learned, hit), totals, counts, None, 0) == 0
        severity = rates["severity"] | {
            "gbm": GBM.start(learned, hit, totals, counts, held, 0, family=GAMMA)().predict(test)
        }
        severity["ctcore"] = model.explain(test)["severity"].to_numpy()
        totals, counts = outcomes(Part("severity"), basis, later, test)
        hit = counts > 0
        scores = {kind: GAMMA.deviance(totals[hit], counts[hit], rate[hit]) for kind, rate in severity.items()}
        for kind, score in scores.items():
            row(name, "Capped severity", kind, score.mean(), paired(score - scores["ctcore"]))

        smoothed, exposure = outcomes(WHOLE, basis, later, test)
        for kind, cost in (("smoothed", smoothed), ("as it fell", book.test[amount].to_numpy(float))):
            table = pd.DataFrame(rates[""] | {"price": model.predict(test), "claims": cost, "exposure": exposure})
            found = performance.overall(table.assign(policy=table.index), ["price", "glm", "gbm", "flat"], TWEEDIE)
            for r in found.to_dict("records"):
                leads = (
                    f"{r[m]:+.3f} ({r[m + '_low']:+.3f} to {r[m + '_high']:+.3f})"
                    for m in ("deviance_lead", "gini_lead")
                )
                row(name, f"Cost, {kind}", r["model"], r["deviance"], r["gini"], *leads)


def one_book(rows, seed, perils):
    """Through the importer, the basis and the checks. The model is the true cost, scaled to the learning rows."""
    with tempfile.TemporaryDirectory() as scratch:
        mapping = extracts.write_extract(folder := Path(scratch), rows, 2022, 2024, seed=seed, perils=perils)
        mapping = mapping.with_(factors=[*FACTORS[0], *FACTORS[1]])
        portfolio = import_tables(read_files(folder / "policies.parquet", folder / "claims.parquet", mapping), mapping)
    frame, money = portfolio.frame, portfolio.summary.money
    truth = cost_book(rows, seed=seed, perils=perils)[0].iloc[frame[ROW] - 1]
    basis = estimate_basis(frame, portfolio.claims, money, FACTORS, Judgements()).basis
    response = RestatedClaims(
        basis, money, restated(whole_claims(portfolio.claims, money, basis.perils, frame), basis, money)
    )
    (claims, exposure), held, cost = response.totals(frame), frame[HOLDOUT].to_numpy(), truth["true_cost"].to_numpy()
    scale = claims[~held].sum() / (cost @ (exposure * ~held))
    bandings = [Banding.of(frame[name], exposure, "factor") for name in mapping.factors]
    table = {"row": frame[ROW], "policy": frame.index, "holdout": held, "claims": claims, "exposure": exposure}
    table |= {"price": scale * cost} | response.more_columns(frame)
    for j, banding in enumerate(bandings):
        table[f"band_{j}"] = banding.codes(frame[banding.name])
        table |= {f"value_{j}": frame[banding.name]} if banding.kind == "numbers" else {}
    layout = Layout(bandings=bandings, rivals=[], response_id="cost", basis=basis)
    scored = Scored(pd.DataFrame(table), layout)
    holdout, measures = ScoredHoldout(scored), (measure_overall, search_segments, measure_tails, measure_adequacy)
    tables = stored_together(measure(holdout) for measure in measures) | exhibits.tables(response.claims, basis)
    results = Results(tables, layout, portfolio.summary, "", Thresholds(), Paper(items={"1": TARGET}))

    change, weight = Indication(results).change(), table["renewing"].to_numpy()
    true_change = weight @ cost / (weight @ truth["true_premium"]) / TARGET.ratio - 1
    low, high = true_ae_range(results)
    statuses = {check.id: check.verdict(results).status for check in (OVERALL_AE, SEGMENT_AE, TAILS)}
    return {
        "error": change["change"] - true_change,
        "too_low": change["change_high"] < true_change,
        "too_high": change["change_low"] > true_change,
        "width": change["change_high"] - change["change_low"],
        "ae_covered": low <= 1 / scale <= high,
        "trend": basis.trend,
        "any_red": "red" in statuses.values(),
        "any_flag": statuses["segment_ae"] in ("red", "amber"),
    }


def simulated(_):
    for name, (books, rows, perils) in TRUTHS.items():
        found = pd.DataFrame([one_book(rows, seed, perils) for seed in range(books)])
        means = found.mean()
        row(name, f"bias {paired(100 * found['error'])} points", f"median {100 * found['error'].median():+.1f}")
        row("The range covers", f"{1 - means['too_low'] - means['too_high']:.1%}", f"too low {means['too_low']:.1%}")
        row("A/E's range covers", f"{means['ae_covered']:.1%}", f"median width {found['width'].median():.1%}")
        row("Any red; any segment flagged; mean trend", *(f"{means[n]:.1%}" for n in ("any_red", "any_flag", "trend")))


if __name__ == "__main__":
    run(__doc__, accuracy, simulated)
