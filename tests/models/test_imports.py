"""What a model of tables loads, seen from a process that starts with nothing. Every book is synthetic."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import CATEGORICAL, CONTINUOUS, ROOT, ctcore

from ctcore import BurningCost, CredibilityTransformer, ICLCredibilityTransformer, load_model
from ctcore.models.loading import load_fitted
from ctcore.predictors.buhlmann import BuhlmannPredictor
from ctcore.workflows import tasks
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import plans
from ctcore.workspace import reviews
from ctcore.workspace.records import Portfolio

FACTORS = {"categorical_cols": ["area"], "continuous_cols": ["age"]}


def modules_after(script, folder):
    """Run a script in a new process, and return every module that it loaded."""
    script += "\nimport json, sys; print(json.dumps(list(sys.modules)))"
    start = f"import sys; sys.path.insert(0, {str(ROOT)!r})\n"
    done = subprocess.run([sys.executable, "-c", start + script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout.splitlines()[-1]))


@pytest.fixture(scope="module")
def plain_book():
    """A book with no interactions."""
    random, rows = np.random.default_rng(0), 2000
    age, area = random.integers(20, 40, rows), random.choice(["north", "east", "south"], rows)
    claims = random.poisson(np.where(area == "east", 0.5, 0.2) * np.exp((30 - age) / 20))
    amount = random.gamma(2 * claims, 500).round(2)
    return pd.DataFrame({"age": age, "area": area, "exposure": 1.0, "claims": claims, "amount": amount})


def test_tables_are_fitted_and_explained_without_torch(plain_book, tmp_path):
    plain_book.to_parquet(tmp_path / "book.parquet")
    script = f"""
import pandas as pd, ctcore
from ctcore.models import shapley
book = pd.read_parquet("book.parquet")
ctcore.BurningCost(interactions="none").fit(book, **{FACTORS}).save("cost")
ctcore.CredibilityTransformer(interactions="tables").fit(book, **{FACTORS}).save("frequency")
for name in ("cost", "frequency"):
    model = ctcore.load_model(name)
    model.explain(book).assign(price=model.predict(book)).to_parquet(name + ".parquet")
model.waterfall(book), model.relativities(), model.segments(book, "area")
shapley.shapley_values(shapley.from_codes(model.price_of, model.fit_.factors, book.head(2)), 2, 2)
"""
    assert not modules_after(script, tmp_path) & {"torch", "ctcore.legacy"}
    for name, estimator in (
        ("cost", BurningCost(interactions="none")),
        ("frequency", load_model(tmp_path / "frequency")),
    ):
        prices = pd.read_parquet(tmp_path / f"{name}.parquet")["price"]
        np.testing.assert_array_equal(prices, estimator.fit(plain_book, **FACTORS).predict(plain_book))


def test_a_stored_model_needs_neither_scikit_learn_nor_a_network_that_does_not_count(
    plain_book, fitted, book, tmp_path
):
    idle = CredibilityTransformer(n_runs=2, epochs=1).fit(plain_book, **FACTORS)
    assert idle.interaction_credibility_ == 0 < fitted().interaction_credibility_
    idle.save(tmp_path / "idle"), fitted().save(tmp_path / "network")
    plain_book.to_parquet(tmp_path / "plain.parquet"), book.head(100).to_parquet(tmp_path / "book.parquet")
    script = f"""
import pandas as pd
from ctcore.models.loading import load_fitted
from ctcore.predictors.tables.tariffs import tariff_of
idle = load_fitted("idle")
idle.explain(pd.read_parquet("plain.parquet")), tariff_of(idle)
load_fitted("network").without_network().explain(pd.read_parquet("book.parquet")).to_parquet("manual.parquet")
released = {str(ROOT / "tests/fixtures/format-2")!r}
load_fitted(released + "/cost.safetensors").without_networks().prices(pd.read_csv(released + "/quotes.csv"))
"""
    assert not modules_after(script, tmp_path) & {"torch", "sklearn"}
    manual, whole = pd.read_parquet(tmp_path / "manual.parquet"), fitted().explain(book.head(100))
    np.testing.assert_allclose(manual["individual"], whole["manual"], rtol=1e-12)
    np.testing.assert_allclose(manual["upper"] / manual["individual"], whole["upper"] / whole["individual"], rtol=1e-12)


def test_an_in_context_model_stores_the_untrained_network_that_finds_its_neighbours(book, tmp_path, monkeypatch):
    rows = book.head(1500)
    base = CredibilityTransformer(interactions="none").fit(rows, "claims", "exposure", CATEGORICAL, CONTINUOUS)
    base.save(tmp_path / "base")
    model = ICLCredibilityTransformer(load_model(tmp_path / "base"), context_k=4).fit_icl(rows)
    model.save(tmp_path / "in-context")
    keys = model.search_keys(rows)
    np.testing.assert_array_equal(ICLCredibilityTransformer(base).search_keys(rows), keys)
    # As if another version of torch drew other starting weights.
    monkeypatch.setattr("ctcore.models.buhlmann.training.Members", None)
    np.testing.assert_array_equal(load_model(tmp_path / "in-context").search_keys(rows), keys)
    np.testing.assert_array_equal(load_fitted(tmp_path / "in-context").predict(rows), model.predict(rows))


@pytest.mark.slow
def test_the_commands_price_and_export_tables_without_torch(
    plain_book, book, fitted, workspace, tmp_path, no_charts, monkeypatch
):
    plain_book.to_csv(tmp_path / "book.csv", index=False)
    plain_book[["age", "area"]].head(20).to_csv(tmp_path / "quotes.csv", index=False)
    models = {}
    for response in ("frequency", "cost"):
        options = ["--response", response, "--interactions", "tables", "--factors", "age,area", "--json"]
        options += ["--out", tmp_path / "paper.html", "--workspace", tmp_path / "workspace"]
        result = ctcore("review", tmp_path / "book.csv", *options)
        assert result.exit_code == 0, result.output
        models[response] = json.loads(result.stdout)["model"]
    monkeypatch.setattr(BuhlmannPredictor, "fit", lambda *_: BuhlmannPredictor(fitted().model_))
    task = tasks.ReviewTask(portfolio=workspace.get(Portfolio, "motor").id)
    network = reviews.load(workspace, task.run(workspace, lambda *_: None))
    assert plans.load(workspace, Findings(workspace, network).model).model.model.uses_network
    proposed = ctcore("propose", network.id, "--tables-only", "--name", "Tables", "--workspace", workspace.folder)
    assert proposed.exit_code == 0, proposed.output
    book.head(20).to_csv(tmp_path / "motor.csv", index=False)
    script = f"""
from ctcore.cli import main
for name, model in {models}.items():
    main(["price", model, "quotes.csv", "--out", name + ".csv", "--workspace", "workspace"], standalone_mode=False)
    main(["export", model, "--out", name + ".zip", "--workspace", "workspace"], standalone_mode=False)
main(["price", "Tables", "motor.csv", "--out", "tables.csv", "--workspace", "workspace"], standalone_mode=False)
main(["export", "Tables", "--out", "tables.zip", "--workspace", "workspace"], standalone_mode=False)
"""
    assert "torch" not in modules_after(script, tmp_path)
    for response in models:
        assert pd.read_csv(tmp_path / f"{response}.csv")["price"].nunique() > 1
        assert (tmp_path / f"{response}.zip").stat().st_size


def test_judgements_load_no_pandas_or_numpy(tmp_path):
    script = "from ctcore.indication.judgements import Judgements; Judgements(trend=0.05).described()"
    assert not modules_after(script, tmp_path) & {"pandas", "numpy"}
