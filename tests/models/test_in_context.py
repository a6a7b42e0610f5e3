import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CATEGORICAL, CONTINUOUS

from ctcore import CredibilityTransformer, ICLCredibilityTransformer, load_model
from ctcore.models.in_context.search import nearest
from ctcore.portfolio.synthetic import motor_book


@pytest.fixture(scope="module")
def pool(book):
    """Three rows a policy, in three years."""
    rows = book.head(4500)
    return rows.assign(policy=np.arange(len(rows)) // 3, year=2020 + np.arange(len(rows)) % 3)


@pytest.fixture(scope="module")
def base(pool):
    return CredibilityTransformer(n_runs=2, epochs=4).fit(pool, "claims", "exposure", CATEGORICAL, CONTINUOUS)


def stirred(model):
    """Early stopping may leave the identity, under which every invariance would hold for no good reason."""
    generator = torch.Generator().manual_seed(0)
    for weight in model.network_.layers.output.parameters():
        weight += 0.02 * torch.randn(weight.shape, generator=generator)
    model.network_.trust.fill_(0.05)
    return model


@pytest.fixture(scope="module")
def plain(base, pool):
    return stirred(ICLCredibilityTransformer(base, context_k=16).fit_icl(pool))


@pytest.fixture(scope="module")
def keyed(base, pool):
    return stirred(ICLCredibilityTransformer(base, context_k=16).fit_icl(pool, policy_col="policy", time_col="year"))


def test_fitting_leaves_the_base_alone_and_is_never_worse_on_validation(base, pool):
    before = base.predict(pool)
    model = ICLCredibilityTransformer(base, context_k=8).fit_icl(pool, fine_tune=True)
    assert np.array_equal(base.predict(pool), before)
    second, third = model.fit_.learning_curves.values()
    assert min(second) <= second[0]
    assert third[0] == pytest.approx(min(second))
    assert model.predict(pool) @ pool["exposure"] == pytest.approx(pool["claims"].sum(), rel=1e-6)


def test_a_price_is_the_same_alone_in_any_batch_and_for_any_order_of_the_pool(plain, base, pool, fresh):
    quotes, larger = fresh.head(300), pd.concat([pool, fresh.tail(500)])
    together = plain.predict(quotes, larger)
    assert not np.allclose(together, base.predict(quotes), rtol=1e-3)
    assert plain.predict(quotes.iloc[[17]], larger)[0] == together[17]
    assert np.array_equal(plain.predict(quotes.iloc[::-1], larger)[::-1], together)
    assert np.array_equal(plain.predict(quotes, larger.sample(frac=1, random_state=0)), together)
    assert plain.pool_hash(larger.iloc[::-1]) == plain.pool_hash(larger) != plain.pool_hash()


@pytest.mark.parametrize("new", [False, True])
@pytest.mark.slow
def test_a_policy_ignores_its_own_outcome_on_all_of_its_rows(keyed, plain, pool, new):
    pool = pool.assign(make=pool["make"].astype(str).mask(new & (pool["policy"] < 50), "New make"))
    for model, own in ((keyed, pool["policy"] == 7), (plain, pool.index == 21)):
        changed = pool.assign(claims=pool["claims"].mask(own, 40))
        assert np.allclose(model.predict(pool[own], changed), model.predict(pool[own], pool), rtol=1e-6)
        assert not np.allclose(model.predict(pool[~own], changed), model.predict(pool[~own], pool), rtol=1e-3)


def test_no_later_outcome_reaches_a_price(keyed, pool, fresh):
    pool = pd.concat([pool, fresh.head(900).assign(policy=-1, year=np.arange(900) % 3 + 2020)])
    quotes = pool[pool["year"] == 2021].head(200)
    changed = pool.assign(claims=pool["claims"].mask(pool["year"] >= 2021, 9))
    assert np.allclose(keyed.predict(quotes, changed), keyed.predict(quotes, pool), rtol=1e-6)
    context = keyed.comparables(quotes.head(1), pool)
    assert list(context["context_time"]) == [2020] * 16
    assert 0 < context["context_attention"].sum() < 1


@pytest.mark.parametrize(("claims", "least", "most"), [(200, 0.7, 1.0), (5, 0.0, 0.5)])
def test_new_experience_moves_a_price_as_far_as_it_deserves(base, pool, fresh, claims, least, most):
    model = ICLCredibilityTransformer(base, context_k=8).fit_icl(pool)
    launched = fresh.assign(make="New make")
    expected = (base.predict(launched) * launched["exposure"] * 1.5).cumsum()
    arrived = launched.assign(claims=np.diff(np.floor(expected), prepend=0))[expected <= claims]
    quotes, others = launched.tail(500), fresh.tail(500)
    larger = pd.concat([pool, arrived])
    closed = (model.predict(quotes, larger).sum() / model.predict(quotes).sum() - 1) / 0.5
    assert least < closed < most
    steps = model.explain(quotes, larger)
    assert (steps["experience_level"] == "New make").mean() > (0.99 if claims > 100 else 0.5)
    assert np.allclose(steps["with_context"] * steps["experience_multiplier"], steps["individual"])
    # The new make's claims are not charged again to the regions and covers that its policies happen to have. The
    # overall level, which rests on about 300 claims, takes a little.
    assert model.predict(others, larger).sum() == pytest.approx(model.predict(others).sum(), rel=0.04)


def test_new_experience_finds_a_drift_in_several_factors_and_narrows_the_intervals(fitted, book, fresh):
    signed = fitted()
    model = ICLCredibilityTransformer(signed, context_k=4).fit_icl(book.head(500))
    new = motor_book(40_000, 2021, 2022, seed=2)

    def drift(rows):
        return 1.15 * np.where(rows["use"] == "Business", 1.5, 1) * np.exp(-0.01 * (rows["driver_age"] - 46))

    def error(prices, truth):
        return np.average(np.log(prices / truth) ** 2, weights=truth)

    drifted = new.assign(claims=np.random.default_rng(0).poisson(drift(new) * new["true_rate"] * new["exposure"]))
    refit = CredibilityTransformer(interactions="none").fit(drifted, "claims", "exposure", CATEGORICAL, CONTINUOUS)
    truth = fresh["true_rate"] * drift(fresh)
    before, after, best = (
        error(p, truth) for p in (signed.predict(fresh), model.predict(fresh, drifted), refit.predict(fresh))
    )
    assert before - after > 0.8 * (before - best) > 0

    was, now = signed.explain(fresh), model.explain(fresh, new)
    assert error(now["individual"], fresh["true_rate"]) < error(was["individual"], fresh["true_rate"])
    assert (now["upper"] / now["lower"] < was["upper"] / was["lower"]).all()
    assert now["prior_weight"].mean() < 0.85 * was["prior_weight"].mean()
    assert fresh["true_rate"].between(now["lower"], now["upper"]).mean() > 0.9
    assert np.allclose(now.filter(regex="^attention_").sum(axis=1) + now["prior_weight"], 1)


def test_an_unseen_level_borrows_from_the_levels_whose_policies_it_resembles():
    random = np.random.default_rng(0)
    model_number = random.integers(12, size=12_000)
    rows = pd.DataFrame({"model": [f"{chr(65 + n)}x" for n in model_number], "exposure": 1.0})
    rows["weight"] = model_number + random.normal(0, 1.5, len(rows))
    rows["claims"] = random.poisson(0.2 * np.exp(0.12 * model_number))
    signed = CredibilityTransformer(interactions="none").fit(rows, "claims", "exposure", ["model"], ["weight"])
    quotes = pd.DataFrame({"model": "New", "weight": [1.0, 10.0]})
    model = ICLCredibilityTransformer(signed, context_k=4).fit_icl(rows)
    assert np.divide(*signed.predict(quotes)[::-1]) < 1.4 and np.divide(*model.predict(quotes)[::-1]) > 1.8
    assert model.predict(quotes.tail(1))[0] == model.predict(quotes)[1]


def test_experience_already_learned_is_not_counted_again(plain, pool, fresh):
    late_claims = pool.assign(claims=pool["claims"] + (pool.index % 50 == 0))
    assert (plain.explain(fresh.head(50), late_claims)["experience_multiplier"] == 1).all()


def test_saving_round_trips_and_a_tiny_pool_is_enough(keyed, pool, fresh, tmp_path):
    keyed.save(tmp_path / "model")
    quotes = fresh.head(50)
    assert np.array_equal(load_model(tmp_path / "model").predict(quotes), keyed.predict(quotes))
    assert len(keyed.comparables(quotes.head(1), pool.head(3))) == 3
    assert np.isfinite(keyed.predict(quotes, pool.head(3))).all()


def test_the_index_finds_nearly_all_true_neighbours(fitted, book, fresh):
    plain = ICLCredibilityTransformer(fitted("base"))
    keys, queries = plain.search_keys(book), plain.search_keys(fresh.head(200))
    true = np.argsort(-queries.astype(float) @ keys.T.astype(float), axis=1)[:, :64]
    assert np.mean([np.isin(a, b).mean() for a, b in zip(nearest(keys, queries, 64), true, strict=True)]) > 0.97
