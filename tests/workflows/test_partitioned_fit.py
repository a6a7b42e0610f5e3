"""A fit to a book that is never held, set against the fit to the same rows in memory."""

import pickle
from concurrent.futures import Executor, Future
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ctcore.demo.extracts import write_extract
from ctcore.demo.synthetic_cost import PERILS
from ctcore.demo.synthetic_renewals import renewal_book
from ctcore.errors import InputError
from ctcore.indication.estimating import estimate_basis
from ctcore.indication.judgements import Judgements
from ctcore.models.by_partition.encoding import exposure_by_value, together
from ctcore.portfolio.alignment import Alignment
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, HOLDOUT
from ctcore.portfolio.dataset import Dataset
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.partitions.hashing import partition_of, policy_hashes
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.predictors.registry import kind_for
from ctcore.predictors.thinning import ChallengersSample
from ctcore.recipes import Recipe
from ctcore.responses.cost import Cost
from ctcore.responses.registry import RESPONSES
from ctcore.responses.restated_claims import RestatedClaims
from ctcore.responses.units import Units
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.data.outcomes import TrainingReader
from ctcore.workflows.modelling import bases, plans, training
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Workspace

PARTITIONS = 10


class Pickling(Executor):
    """Does each piece of work on a copy, as a cluster would."""

    def submit(self, work, /, *arguments):
        work, arguments = pickle.loads(pickle.dumps((work, arguments)))
        (future := Future()).set_result(work(*arguments))
        return future


@pytest.fixture(scope="module", autouse=True)
def small_samples():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ctcore.portfolio.dataset.PARTITION", 3000)
        patch.setattr("ctcore.workflows.data.outcomes.SAMPLED_CLAIMS", 700)
        patch.setattr("ctcore.models.by_partition.fitting.LEAST_FREE", 100)
        yield


@pytest.fixture(scope="module")
def space(tmp_path_factory, small_samples):
    return Workspace(tmp_path_factory.mktemp("by-partition") / "workspace", Actor(name="Preparer"))


def imported(space, book, name, **mapping):
    book.to_parquet(path := space.folder.with_name(f"{name}.parquet"))
    return portfolios.import_files(space, path, None, Mapping(**mapping))


@pytest.fixture(scope="module")
def motor(space):
    """A book with a code of many levels, and a make of many claims that only the last partition has."""
    book, random = motor_book(3000 * PARTITIONS), np.random.default_rng(0)
    book["code"] = random.integers(200, size=len(book)).astype(str)
    in_last = partition_of(policy_hashes(book["policy_id"], book.index), PARTITIONS) == PARTITIONS - 1
    is_rare = in_last & (random.random(len(book)) < 0.15)
    book["make"] = book["make"].astype(str).mask(is_rare, "Rare")
    book.loc[is_rare, "claims"] = random.poisson(4 * (book["true_rate"] * book["exposure"])[is_rare])
    mapping = {"exposure": "exposure", "incumbent": "incumbent_rate", "categorical": [*FACTORS[4:], "code"]}
    return imported(space, book, "motor", continuous=FACTORS[:4], **mapping)


@pytest.fixture(scope="module")
def costs(space):
    busy = [replace(peril, share=5 * peril.share) for peril in PERILS[:2]]
    folder = space.folder.parent
    mapping = write_extract(folder, 21_000, 2022, 2024, perils=busy).with_(factors=["driver_age", "make", "cover"])
    return portfolios.import_files(space, folder / "policies.parquet", folder / "claims.parquet", mapping)


def both_fits(space, portfolio, recipe, basis=None):
    """Return every row as a training set, the fit to it in memory, and the fit by partitions."""
    dataset, response = space.dataset(portfolio), RESPONSES[recipe.response].of(Units.of(portfolio.summary), basis)
    reader = TrainingReader.of(dataset, response, None if recipe.prior == "portfolio" else recipe.prior, "all")
    with space.scratch() as folder:
        whole, partitions = reader.whole(dataset), reader.by_partition(dataset, Pickling(), folder)
        assert partitions.sampled < len(partitions.readers)
        sets = whole, replace(partitions.head(), partitions=partitions)
        fits = [kind_for(recipe).fit(rows, recipe, lambda *_: None, None) for rows in sets]
        assert not list(folder.iterdir())
    return whole, *fits


def assert_alike(whole, held, partitioned, price=0.01, doubt=0.05):
    first, second = (fit.scores(whole.rows) for fit in (held, partitioned))
    assert np.log(second["price"] / first["price"]).std() < price
    assert second["price"] @ whole.totals[1] == pytest.approx(first["price"] @ whole.totals[1], rel=1e-5)
    widths = [np.log(scores["upper"] / scores["lower"]).mean() for scores in (first, second)]
    assert widths[1] == pytest.approx(widths[0], rel=doubt)
    assert second["prior_weight"].mean() == pytest.approx(first["prior_weight"].mean(), rel=2 * doubt)


@pytest.mark.parametrize("options", [{}, {"prior": "incumbent", "decreasing": ["ncd_years"]}])
def test_the_tables_and_their_errors_are_those_of_the_whole_book(space, motor, options):
    makes = ["Rare" in set(part.read(["make"])["make"]) for part in space.dataset(motor).parts()]
    assert makes == [False] * (PARTITIONS - 1) + [True]
    whole, held, partitioned = both_fits(space, motor, Recipe(interactions="none", **options))
    assert_alike(whole, held, partitioned)
    for name, table in held.one_way_tables().items():
        pd.testing.assert_frame_equal(partitioned.one_way_tables()[name], table, rtol=0.04, atol=0.03)
    assert partitioned.one_way_tables()["make"].set_index("level").loc["Rare", "lower"] > 2


@pytest.mark.parametrize("interactions", ["network", "tables"])
def test_interactions_from_a_sample_are_balanced_on_every_row(space, interactions):
    book = motor_book(15_000, seed=4)
    is_dear = (book["use"] == "Social") ^ (book["driver_age"] > 45)
    book["claims"] = np.random.default_rng(0).poisson(book["exposure"] * np.where(is_dear, 0.3, 0.05))
    portfolio = imported(space, book, interactions, exposure="exposure", factors=["driver_age", "use", "region"])
    whole, _, partitioned = both_fits(space, portfolio, Recipe(interactions=interactions, members=2))
    rows, prices = whole.rows, partitioned.predict(whole.rows)
    assert prices @ rows[EXPOSURE] == pytest.approx(rows[CLAIMS].sum(), rel=1e-6)
    is_dear = ((rows["use"] == "Social") ^ (rows["driver_age"] > 45)).to_numpy()
    assert prices[is_dear].mean() > 2 * prices[~is_dear].mean()


def test_the_basis_and_a_model_of_cost_are_those_of_the_whole_book(space, costs):
    dataset, schema = space.dataset(costs), costs.summary.schema
    align, factors = Alignment.between(schema, schema), (schema.categorical, schema.continuous)
    rows = align.read(dataset, [HOLDOUT, *Cost.columns(costs.summary)])
    held = estimate_basis(rows, dataset.claims(), costs.summary.money, factors, Judgements())
    summed = bases.settled(space, costs, Judgements(), executor=Pickling())
    assert summed.basis.cap == held.basis.cap
    assert summed.basis.outlook.cost.value == pytest.approx(held.basis.outlook.cost.value, rel=0.01)
    assert summed.basis.mean_premium == pytest.approx(held.basis.mean_premium, rel=0.005)
    assert summed.history.premium.renewing == pytest.approx(held.history.premium.renewing)
    for ours, theirs in zip(summed.history.perils, held.history.perils, strict=True):
        assert ours.amounts == pytest.approx(theirs.amounts)
        assert ours.renewing_years == pytest.approx(theirs.renewing_years)

    assert_alike(*both_fits(space, costs, Recipe(response="cost", interactions="none", prior="premium"), summed.basis))

    outcomes, part = RestatedClaims.of(summed.basis, dataset, align), dataset.parts()[-1]
    assert outcomes.claims["incurred"].to_numpy() == pytest.approx(dataset.claims().groupby("claim")["amount"].sum())
    assert outcomes.within(part).totals(part.read())[0] == pytest.approx(outcomes.totals(rows)[0][part.first :])


def test_a_cost_without_counts_is_that_of_the_whole_book(space):
    book = motor_book(15_000, seed=2)
    book["amount"] = np.random.default_rng(0).gamma(2 * book.pop("claims"), 500).round()
    book = book[["policy_id", "exposure", "amount", "driver_age", "region"]]
    portfolio = imported(space, book, "amounts", exposure="exposure", claims="none", amount="amount")
    basis = bases.settled(space, portfolio, Judgements()).basis
    assert not basis.has_counts
    assert_alike(*both_fits(space, portfolio, Recipe(response="cost"), basis))


def test_the_tables_of_retention_are_those_of_the_whole_book(space, monkeypatch):
    monkeypatch.setattr("ctcore.models.by_partition.encoding.MOST_VALUES", 10_000)  # so that both have the same bands
    offers = imported(
        space, renewal_book(18_000, seed=3, noise=0.06).drop(columns=["chance", "chance_after"]), "offers"
    )
    whole, held, partitioned = both_fits(
        space, offers, Recipe(response="retention", interactions="none", sensitivity=4)
    )
    assert_alike(whole, held, partitioned, price=0.015)
    assert partitioned.prior == pytest.approx(held.prior, rel=0.005)


def test_training_never_reads_the_whole_book_and_says_what_learned_from_what(space, motor, monkeypatch):
    monkeypatch.setattr("ctcore.predictors.thinning.LEAST_ROWS_DRAWN_FROM", 18_000)
    monkeypatch.setattr("ctcore.models.rivals.gbm.LARGE", 4000)
    monkeypatch.setattr(Dataset, "_read", lambda *_: pytest.fail("The whole book was read."))
    model = training.train(space, motor, Recipe(interactions="tables"), None, lambda *_: None)
    used, parts = motor.summary.reconciliation.used, space.dataset(motor).parts()
    assert (model.training.rows, model.training.claims) == (used.rows, used.claims)
    assert plans.load_tested(space, model).model.model.fit.rows == used.rows - motor.summary.holdout_rows
    assert f"chosen on a fair sample of {parts[4].first:,} rows" in " ".join(model.method.notes)
    drawn_from = sum((~part.read([HOLDOUT])[HOLDOUT]).sum() for part in parts[:6])
    assert all(f"a fair sample of {drawn_from:,} rows" in value for _, value in model.method.settings[-2:])


def test_the_challengers_get_every_claim_and_weights_that_stand_for_the_rest(space, motor, monkeypatch):
    monkeypatch.setattr("ctcore.models.rivals.gbm.LARGE", 4000)
    dataset = space.dataset(motor)
    reader = TrainingReader.of(dataset, RESPONSES["frequency"](), None)
    whole = replace(reader.whole(dataset), partitions=reader.by_partition(dataset, None, None))
    sample, unthinned = ChallengersSample.of(whole).drawn()
    (claims, exposure), (all_claims, all_exposure) = sample.totals, whole.totals
    assert claims.sum() == all_claims.sum() and len(claims) < len(all_claims) / 2
    assert exposure.sum() == pytest.approx(all_exposure.sum(), rel=0.04)
    assert unthinned >= 4000 and exposure[:unthinned] == pytest.approx(all_exposure[:unthinned])


def test_what_needs_every_row_is_refused_only_above_the_stated_size(motor, costs, monkeypatch):
    for recipe in (Recipe(architecture="base"), Recipe(architecture="glm"), Recipe(in_context=True)):
        training.check(motor, recipe)
        with monkeypatch.context() as patch, pytest.raises(InputError, match="may have 10,000 rows"):
            patch.setattr(aligning, "MOST_HELD", 10_000)
            training.check(motor, recipe)
    monkeypatch.setattr(bases, "MOST_CLAIMS", 100)
    training.check(costs, Recipe(response="cost"))
    monkeypatch.setattr(aligning, "MOST_HELD", 10_000)
    training.check(motor, Recipe())
    with pytest.raises(InputError, match="may have 100 claims"):
        training.check(costs, Recipe(response="cost"))


def test_a_number_of_many_values_is_summed_with_its_ends_and_its_gaps():
    values = pd.Series(np.append(np.random.default_rng(0).lognormal(size=30_000), [np.nan] * 7))
    halves = [exposure_by_value(half, np.ones(len(half)), is_number=True) for half in (values[::2], values[1::2])]
    column, exposure = together("size", halves)
    assert len(column) < 5000 and (column.min(), column.max()) == (values.min(), values.max())
    assert (exposure.sum(), exposure[column.isna()].sum()) == (len(values), 7)
    assert exposure[column < 1].sum() == pytest.approx((values < 1).sum(), abs=16)
