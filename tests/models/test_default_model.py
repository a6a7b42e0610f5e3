"""What the default model promises, on synthetic books whose true rates are known."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import CATEGORICAL, CONTINUOUS

from ctcore import CredibilityTransformer, ICLCredibilityTransformer, InputError, load_model
from ctcore.portfolio.synthetic import motor_book

NAMES = ["group", "fuel"], ["age", "score", "noise"]


def drawn(rows, seed=0, interaction=0.7):
    """`score` has a long thin tail along which the rate goes on rising."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"group": random.integers(6, size=rows), "fuel": random.integers(2, size=rows)})
    frame = frame.assign(age=random.integers(18, 80, rows), score=(50 + random.exponential(12, rows)).round())
    frame = frame.assign(noise=random.random(rows), exposure=random.uniform(0.3, 1, rows))
    log = 0.1 * frame["group"] + 0.015 * (frame["score"] - 50) + np.exp(-(frame["age"] - 18) / 8)
    frame["true_rate"] = 0.1 * np.exp(log + interaction * (frame["fuel"] - 0.5) * (frame["age"] - 49) / 18)
    return frame.assign(claims=random.poisson(frame["true_rate"] * frame["exposure"]))


def fit(frame, interactions="network", names=NAMES, **options):
    return CredibilityTransformer(interactions=interactions).fit(frame, "claims", "exposure", *names, **options)


def error(model, frame):
    return np.sqrt((np.log(model.predict(frame) / frame["true_rate"]) ** 2).mean())


@pytest.fixture(scope="module")
def learn():
    return drawn(60_000)


@pytest.fixture(scope="module")
def quotes():
    return drawn(5000, seed=1)


@pytest.fixture(scope="module")
def models(learn):
    return {kind: fit(learn, kind) for kind in ("network", "tables", "none")}


def test_interactions_are_learned_from_a_small_table_of_cells_that_each_hold_many_claims():
    random = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product(map(range, (6, 2, 12, 6)), names=["group", "fuel", "age", "score"]).to_frame(
        False
    )
    interactions = 0.05 * (cells["fuel"] - 0.5) * (cells["age"] - 5.5) + 0.02 * (cells["group"] - 2.5) * (
        cells["score"] - 2.5
    )
    cells["true_rate"] = 0.1 * np.exp(0.1 * cells["group"] - 0.05 * cells["age"] + interactions)
    cells["exposure"] = random.lognormal(6, 1.5, len(cells))
    cells["claims"] = random.poisson(cells["true_rate"] * cells["exposure"])
    network, manual = (fit(cells, kind, (["group", "fuel"], ["age", "score"])) for kind in ("network", "none"))
    assert network.interaction_credibility_ > 0.8
    assert error(network, cells) < 0.4 * error(manual, cells)


def test_real_interactions_are_learned_and_imagined_ones_are_not(models, quotes):
    assert models["network"].interaction_credibility_ > 0.7
    assert error(models["network"], quotes) < 0.4 * error(models["none"], quotes) > error(models["tables"], quotes)
    assert list(models["tables"].relativities())[5:] == ["fuel x age"]
    plain = drawn(60_000, interaction=0)
    assert len(fit(plain, "tables").relativities()) == 5
    found = fit(plain).explain(quotes)
    assert np.log(found["individual"] / found["manual"]).std() < 0.02


def test_the_seed_decides_the_network_whatever_the_row_order_or_cores(learn):
    rows, threads = learn.head(15_000), torch.get_num_threads()

    def prices(frame, seed=0):
        model = CredibilityTransformer(epochs=3, random_state=seed)
        return model.fit(frame, "claims", "exposure", *NAMES).predict(rows)

    first = prices(rows)
    torch.set_num_threads(1)
    try:
        assert np.array_equal(prices(rows), first)
    finally:
        torch.set_num_threads(threads)
    assert np.allclose(prices(rows.iloc[::-1]), first, rtol=1e-3)
    assert not np.allclose(prices(rows, seed=1), first, rtol=1e-3)


def test_the_network_does_not_undo_the_shrinkage_of_thin_levels():
    random, frame = np.random.default_rng(0), drawn(40_000, interaction=0)
    frame["code"] = random.integers(800, size=len(frame))
    frame["true_rate"] *= random.lognormal(0, 0.2, 800)[frame["code"]]
    frame["claims"], names = random.poisson(frame["true_rate"] * frame["exposure"]), (["code", "group"], NAMES[1])
    assert error(fit(frame, names=names), frame) < 1.03 * error(fit(frame, "none", names), frame)


@pytest.mark.parametrize("kind", ["network", "tables", "none"])
def test_intervals_cover_the_true_rate_of_policies_and_segments(models, quotes, kind):
    found = models[kind].explain(quotes)
    assert 0.9 < quotes["true_rate"].between(found["lower"], found["upper"]).mean() < 0.999
    segments = models[kind].segments(quotes, ["group", "fuel"])
    truth = quotes.eval("true_rate * exposure").groupby([quotes["group"], quotes["fuel"]]).sum() / segments["exposure"]
    assert truth.between(segments["lower"], segments["upper"]).mean() > 0.8
    assert (segments["upper"] / segments["lower"]).median() < (found["upper"] / found["lower"]).quantile(0.05)


def test_segment_and_relativity_intervals_cover_over_many_books(quotes):
    covered, plain = [], drawn(5000, seed=1, interaction=0)
    truth = plain.eval("true_rate * exposure").groupby(plain["group"]).sum() / plain.groupby("group")["exposure"].sum()
    for seed in range(25):
        model = fit(drawn(6000, seed + 2, interaction=0), "none")
        segments, table = model.segments(plain, "group"), model.relativities()["group"].head(6)
        relativity = np.exp(0.1 * np.arange(6))
        relativity *= np.average(table["relativity"], weights=table["exposure"]) / relativity.mean()
        covered.append(
            [
                truth.between(segments["lower"], segments["upper"]),
                pd.Series(relativity).between(table["lower"], table["upper"]),
            ]
        )
    assert np.mean(covered, axis=(0, 2)) == pytest.approx(0.93, abs=0.05)


def test_a_thin_tail_follows_its_trend_and_beyond_it_the_price_holds_while_the_doubt_grows(models, learn, quotes):
    model, top = models["network"], learn["score"].max()
    rows = quotes.iloc[[0] * 5].assign(score=[60, 130, top, top + 20, 1e6])
    found = model.explain(rows)
    price, weight, width = (
        found["individual"].to_numpy(),
        found["prior_weight"].to_numpy(),
        (found["upper"] / found["lower"]).to_numpy(),
    )
    assert price[1] / price[0] == pytest.approx(np.exp(0.015 * 70), rel=0.25) and price[2] > price[1]
    assert price[2:] == pytest.approx(price[2], rel=1e-6)
    assert (np.diff(weight[:4]) > 0).all() and (np.diff(width) > 0).all()
    assert list(model.unseen(rows)["score"]) == [False, False, False, True, True]


def test_attention_follows_what_a_factor_explains(models, quotes):
    attention = models["network"].explain(quotes)
    assert attention["attention_noise"].mean() < 0.03
    young = quotes["age"] < 22
    assert attention.loc[young, "attention_age"].mean() > 1.2 * attention.loc[~young, "attention_age"].mean()


def test_on_pure_noise_the_price_is_the_prior_and_p_says_so(learn, quotes):
    model = fit(learn.assign(claims=np.random.default_rng(5).poisson(0.1 * learn["exposure"])))
    assert np.log(model.predict(quotes) / model.prior_).std() < 0.04
    assert model.credibility_weights(quotes).mean() > 0.6


@pytest.mark.parametrize("kind", ["network", "tables", "none"])
def test_a_direction_holds_for_every_policy_even_against_the_data(learn, quotes, kind):
    model = fit(learn.head(20_000), kind, increasing_cols=["age", "score"], decreasing_cols=["noise"])
    for name, sign, values in (
        ("age", 1, np.arange(0, 120.0)),
        ("score", 1, np.arange(40, 300, 2.0)),
        ("noise", -1, np.linspace(-1, 2, 90)),
    ):
        varied = quotes.iloc[np.arange(200).repeat(len(values))].assign(**{name: np.tile(values, 200)})
        steps = np.diff(np.log(model.predict(varied)).reshape(200, -1))
        assert (sign * steps).min() > -1e-6
        assert name != "score" or steps.sum(1).min() > 0.8
    with pytest.raises(InputError, match="direction"):
        ICLCredibilityTransformer(model).fit_icl(learn)


@pytest.mark.parametrize("kind", ["network", "tables", "none"])
def test_the_waterfall_is_exact_and_its_steps_are_the_exported_tables(models, quotes, kind):
    model = models[kind]
    steps, tables = model.waterfall(quotes), model.relativities()
    assert steps.drop(columns="price").prod(axis=1).to_numpy() == pytest.approx(model.predict(quotes), rel=1e-9)
    assert (steps["prior"] == model.prior_).all() and np.allclose(steps["interactions"], 1) == (kind != "network")
    assert steps["group"].to_numpy() == pytest.approx(
        quotes["group"].astype(str).map(tables["group"].set_index("level")["relativity"])
    )
    age = tables["age"].query("level == ''").fillna({"at_least": -np.inf})
    assert steps["age"].to_numpy() == pytest.approx(
        age["relativity"].to_numpy()[np.searchsorted(age["at_least"], quotes["age"], "right") - 1]
    )


def test_from_a_tariff_only_what_is_wrong_with_it_moves(tmp_path):
    def stale(frame):
        return frame.assign(tariff=0.9 * frame["true_rate"] / np.where(frame["use"] == "Business", 1.6, 1))

    learn, later = stale(motor_book(30_000, 2021, 2022)), stale(motor_book(5000, 2021, 2022, seed=1))
    model, afresh = (
        fit(learn, names=(CATEGORICAL, CONTINUOUS), prior_col="tariff"),
        fit(learn, names=(CATEGORICAL, CONTINUOUS)),
    )
    tariff_error = np.sqrt((np.log(later["tariff"] / later["true_rate"]) ** 2).mean())
    assert error(model, later) < 0.6 * min(tariff_error, error(afresh, later))
    use = model.relativities()["use"].set_index("level")["relativity"]
    totals = learn.assign(expected=learn["tariff"] * learn["exposure"]).groupby("use")[["claims", "expected"]].sum()
    by_tariff = totals["claims"] / totals["expected"]
    assert use["Business"] / use["Social"] == pytest.approx(by_tariff["Business"] / by_tariff["Social"], rel=0.05)
    assert use["Business"] / use["Social"] > 1.3
    assert model.explain(later)["prior"].to_numpy() == pytest.approx(later["tariff"])
    assert model.predict(learn) @ learn["exposure"] == pytest.approx(learn["claims"].sum(), rel=1e-6)
    assert model.waterfall(later).drop(columns="price").prod(axis=1).to_numpy() == pytest.approx(model.predict(later))

    in_context = ICLCredibilityTransformer(model, context_k=8).fit_icl(learn.head(3000))
    in_context.save(tmp_path / "model")
    assert np.log(load_model(tmp_path / "model").predict(later.head(300)) / model.predict(later.head(300))).std() < 0.1
    for wrong, fault in (
        (later.drop(columns="tariff"), "no column 'tariff'"),
        (later.assign(tariff=0.0), "zero or negative"),
    ):
        with pytest.raises(InputError, match=fault):
            model.predict(wrong)
    with pytest.raises(InputError, match="not premiums"):
        fit(learn.assign(tariff=450.0), names=(CATEGORICAL, CONTINUOUS), prior_col="tariff")


def test_renewals_of_one_bad_risk_are_not_evidence_about_its_level():
    random = np.random.default_rng(0)
    policies = pd.DataFrame({"policy": range(3000), "level": random.choice(list("abcdefghijklmnopqrst"), 3000)})
    frame = policies.assign(rate=random.gamma(0.5, 0.6, 3000), exposure=1.0).loc[np.arange(3000).repeat(10)]
    frame["claims"] = random.poisson(frame["rate"])
    apart, together = (
        fit(frame, "none", (["level"], []), policy_col=column).predict(policies).std() for column in (None, "policy")
    )
    assert together < 0.6 * apart


@pytest.mark.parametrize(
    ("arguments", "options", "fault"),
    [
        ({"interactions": "all"}, {}, "interactions must be"),
        ({"architecture": "base", "interactions": "none"}, {}, "no choice of interactions"),
        ({"architecture": "base"}, {"increasing_cols": ["age"]}, "Only the default"),
        ({}, {"increasing_cols": ["group"]}, "not a continuous factor"),
        ({}, {"increasing_cols": ["age"], "decreasing_cols": ["age"]}, "both rise and fall"),
        ({}, {"increasing_cols": "age"}, "list of names"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(quotes, arguments, options, fault):
    with pytest.raises(InputError, match=fault):
        CredibilityTransformer(**arguments).fit(quotes, "claims", "exposure", *NAMES, **options)
