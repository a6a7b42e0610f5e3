"""What every kind of model must do, for every response that it can be fitted to: score, explain, save, export and
recompute. A kind that is added to the registry is tested here without a further line.
"""

import io
import json
import zipfile

import pandas as pd
import pytest
from engines import in_onnx
from helpers import ctcore

from ctcore import InputError
from ctcore.demo.synthetic_cost import cost_book
from ctcore.demo.synthetic_renewals import renewal_book
from ctcore.portfolio.columns import ROW
from ctcore.portfolio.mapping import Mapping
from ctcore.predictors.predictor import Exportable, Quoting
from ctcore.predictors.registry import offered, stored_kind
from ctcore.pricing.changes import validated
from ctcore.recipes import Recipe
from ctcore.responses.registry import RESPONSES
from ctcore.workflows import tasks
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import plans, training
from ctcore.workflows.pricing import proposing, tariffs
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

FACTORS = ["ncd_years", "region", "cover"]
LOADING = validated(
    [{"kind": "scale", "factor": "region", "levels": ["London"], "multiplier": 1.2, "reason": "A test"}]
)
CASES = {
    f"{response}-{kind}": ({"response": response, "architecture": kind}, ())
    for response in RESPONSES
    for kind in offered(response)
}
CASES["frequency-in-context"] = ({"in_context": True}, ())
CASES["cost-in-context"] = ({"response": "cost", "architecture": "base", "in_context": True}, ())
CASES |= {
    f"{response}-proposal": ({"response": response, "interactions": "none"}, LOADING)
    for response, kind in RESPONSES.items()
    if kind.sets_prices
}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    book, claims = cost_book(3000, 2023, 2023)
    counts = claims.groupby("policy_id").agg(claims=("claim_id", "nunique"), amount=("incurred", "sum"))
    book = book.join(counts, on="policy_id").fillna({"claims": 0, "amount": 0})
    book = book.assign(exposure=1.0, rate=book["true_cost"] / book["true_cost"].mean() * book["claims"].mean())
    book[[*FACTORS, "claims", "amount", "exposure", "rate", "true_cost"]].to_parquet(folder / "book.parquet")
    mapping = Mapping(
        factors=FACTORS,
        claims="claims",
        amount="amount",
        incumbent="rate",
        incumbent_cost="true_cost",
        incumbent_cost_is="annual",
    )
    workspace = Workspace(folder / "workspace", Actor(name="Preparer"))
    return workspace, portfolios.import_files(workspace, folder / "book.parquet", None, mapping)


@pytest.fixture(scope="module")
def offers(imported):
    workspace = imported[0]
    renewal_book(3000).drop(columns=["chance", "chance_after"]).to_parquet(
        path := workspace.folder.parent / "o.parquet"
    )
    return portfolios.import_files(workspace, path, None, Mapping())


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_model_scores_explains_saves_exports_and_recomputes(case, imported, offers, tmp_path, monkeypatch):
    monkeypatch.setattr("ctcore.predictors.tables.partial_dependence.PRICES", 2000)  # only for speed
    (workspace, portfolio), (settings, changes) = imported, CASES[case]
    recipe = Recipe(members=1, **settings)
    portfolio = offers if RESPONSES[recipe.response].refusal(portfolio.summary) else portfolio
    if offered(recipe.response)[recipe.architecture].refusal(portfolio.summary, RESPONSES[recipe.response]):
        with pytest.raises(InputError, match="cannot model"):
            training.check(portfolio, recipe)
        return
    review = reviews.load(workspace, tasks.ReviewTask(portfolio=portfolio.id, recipe=recipe).run(workspace, print))
    if changes:
        review = reviews.load(workspace, proposing.propose(workspace, review, changes, case, print))
    findings = Findings(workspace, review)
    model, plan = findings.model, plans.load(workspace, findings.model)
    align = aligning.alignment(workspace, model, portfolio)
    policies = align.read(workspace.dataset(portfolio), [ROW]).set_index(ROW)

    scores = findings.scored.within("all").rows(["row", "price", "claims", "exposure"]).set_index("row")
    if plans.can(model, Quoting):
        tested, holdout = plans.load_tested(workspace, model), findings.scored.rows(["row", "price"])
        assert tested.rates(policies.loc[holdout["row"]]) == pytest.approx(holdout["price"].to_numpy(), rel=1e-5)
        assert model.tested.rows + len(holdout) == model.training.rows == len(scores)
    else:
        assert not model.tested and not findings.scored.tested
    policies = policies.loc[scores.index]
    rates = plan.rates(policies)
    assert rates == pytest.approx(scores["price"].to_numpy(), rel=1e-5)
    assert 0.5 < scores["claims"].sum() / (rates @ scores["exposure"]) < 2

    plan.model.save(saved := tmp_path / "model")
    again = stored_kind(model.predictor).load(saved if saved.exists() else None, model.modelled)
    assert again.predict(policies) == pytest.approx(plan.model.predict(policies), rel=1e-9)

    if plans.can(model, Quoting):
        steps = plan.waterfall(policies.head(1))
        assert steps.start + steps.steps["effect"].sum() == pytest.approx(rates[0], rel=1e-4)
        start, values = plan.shapley_values(policies.head(5))
        explained = plan.member_rates(policies.head(5)).mean(1)
        assert list(values) == model.training.factors
        assert (start + values.sum(axis=1)).to_numpy() == pytest.approx(explained, rel=1e-4)
    else:
        with pytest.raises(InputError, match="needs a trained model"):
            plan.waterfall(policies.head(1))

    if plans.can(model, Exportable):
        with zipfile.ZipFile(io.BytesIO(workspace.document(tariffs.export(workspace, model)))) as archive:
            if plan.rating():
                quotes = pd.DataFrame(json.loads(archive.read("test_quotes.json")))
                assert in_onnx(archive.read("tariff.onnx"), quotes) == pytest.approx(
                    plan.quote(quotes)["price"].to_numpy(), rel=1e-4
                )
            else:
                assert "relativities.xlsx" in archive.namelist()
    else:
        with pytest.raises(InputError, match="no fixed tariff" if model.modelled.sets_prices else "never a price"):
            tariffs.export(workspace, model)

    assert ctcore("bundle", review.id, "--out", tmp_path / "b.zip", "--workspace", workspace.folder).exit_code == 0
    result = ctcore("recompute", tmp_path / "b.zip", "--workspace", tmp_path / "new")
    assert result.exit_code == 0 and "Everything recomputes" in result.output
