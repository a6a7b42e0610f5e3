import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from helpers import CATEGORICAL, CONTINUOUS, ROOT
from scipy.stats import spearmanr
from torch.nn import functional

from ctcore import CredibilityTransformer, InputError, load_model
from ctcore.legacy.gated_network import GAIN, GatedNetwork
from ctcore.models.networks.steps import run
from ctcore.predictors.buhlmann import BuhlmannPredictor

ARCHITECTURES = ["buhlmann", "base", "deep"]


def fit(frame, categorical=CATEGORICAL, continuous=CONTINUOUS, smooth=(), **settings):
    model = CredibilityTransformer(**{"n_runs": 2, "epochs": 2} | settings)
    return model.fit(frame, "claims", "exposure", categorical, continuous, smooth_cols=smooth)


def full_attention(network, codes):
    """Every token attends to every other, policy by policy, as the paper writes it."""
    members, heads = len(network.cls), network.heads
    table = network.input_norm(torch.cat([network.cls, network.tokens()], 1))
    query, key, value = functional.gelu(network.query_key_value(table)).chunk(3, 2)
    if isinstance(network, GatedNetwork):
        # A score is linear in its key, so gating the keys gates the scores.
        z, mean = network.credibility, network.tokens.factor_mean
        key = torch.cat([key[:, :1], z * key[:, 1:] + (1 - z) * mean(key[:, 1:])], 1)
        value = torch.cat(
            [value[:, :1], z * network.own_values(value[:, 1:], value[:, :1]) + (1 - z) * value[:, :1]], 1
        )
        value = GAIN * (value - value[:, :1])
    rows = functional.pad(codes.long() + 1, (1, 0))
    query, key, value = (x[:, rows].view(members, *rows.shape, heads, -1).transpose(2, 3) for x in (query, key, value))
    attended = functional.scaled_dot_product_attention(query, key, value)[:, :, :, 0].flatten(2)
    return network.decoder(run(network.after_attention(network.table()), attended))


@pytest.mark.parametrize("architecture", ["buhlmann", "base"])
def test_lookup_tables_equal_full_attention_in_output_and_gradient(architecture):
    model = load_model(ROOT / f"tests/fixtures/format-1/{architecture}.safetensors")
    network = model.network_.requires_grad_(True)
    codes = torch.from_numpy(model.encode(pd.read_csv(ROOT / "tests/fixtures/format-1/quotes.csv").head(64)))
    fast, plain = network.log_frequency(network.table(), codes), full_attention(network, codes)
    torch.testing.assert_close(fast, plain, atol=1e-5, rtol=0)
    gradients = [torch.autograd.grad(output.exp().sum(), network.parameters()) for output in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=2e-3)


def test_architectures_have_the_published_sizes():
    random = np.random.default_rng(0)
    levels = {f"c{n}": np.arange(660) % n for n in (6, 2, 11, 22)}
    numbers = {f"x{n}": np.arange(660) % n for n in (12, 78, 83, 115, 150)}
    frame = pd.DataFrame(levels | numbers | {"claims": random.poisson(0.1, 660), "exposure": 1.0})
    sizes = [
        fit(frame, list(levels), list(numbers), architecture=a, n_runs=1, epochs=1).n_parameters_
        for a in ("base", "deep")
    ]
    assert sizes[0] == 1746
    assert 310_000 < sizes[1] < 340_000


def test_recovers_known_rates(fitted, fresh):
    error = np.log(fitted().predict(fresh) / fresh["true_rate"])
    assert error.std() < 0.6 * np.log(fresh["true_rate"]).std()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_expected_equals_actual_on_the_training_data(fitted, book, architecture):
    model = fitted(architecture)
    rows = book.head(model.fit_.rows)
    assert model.predict(rows) @ rows["exposure"] == pytest.approx(rows["claims"].sum(), rel=1e-6)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_price_ignores_the_other_rows(fitted, fresh, architecture):
    model, rows = fitted(architecture), fresh.head(5000)
    together = model.predict(rows)
    # Single-precision rounding can depend on where a row lies in memory.
    assert model.predict(rows.iloc[::-1])[::-1] == pytest.approx(together, rel=1e-6)
    assert [model.predict(rows.iloc[[i]])[0] for i in (0, 4097)] == pytest.approx(together[[0, 4097]], rel=1e-6)
    assert len(model.explain(rows.head(0))) == 0


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_p_and_attention_sum_to_one_and_survive_saving(fitted, fresh, tmp_path, architecture):
    model, rows = fitted(architecture), fresh.head(300)
    explained = model.explain(rows)
    assert np.allclose(explained.filter(like="attention_").sum(axis=1) + explained["prior_weight"], 1, atol=1e-5)
    assert np.array_equal(explained["individual"], model.predict(rows))
    assert np.array_equal(explained["prior_weight"], model.credibility_weights(rows))
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(load_model(tmp_path / "model").explain(rows), explained, check_exact=True)


def test_the_seed_decides_the_model_whatever_the_row_order_or_cores(book):
    rows, state, base = book.head(3000), torch.get_rng_state(), partial(fit, architecture="base")
    first, threads = base(rows).predict(rows), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        assert np.array_equal(base(rows).predict(rows), first)
    finally:
        torch.set_num_threads(threads)
    assert np.allclose(base(rows.iloc[::-1]).predict(rows), first, rtol=1e-3)
    assert not np.allclose(base(rows, random_state=1).predict(rows), first, rtol=1e-3)
    assert torch.equal(state, torch.get_rng_state())


def test_with_nothing_known_the_price_is_the_prior(fitted, book):
    model = fitted()
    unknown = book.head(1).assign(**dict.fromkeys(CATEGORICAL, "new"), **dict.fromkeys(CONTINUOUS, np.nan))
    assert model.credibility_weights(unknown)[0] == pytest.approx(1)
    assert model.predict(unknown)[0] == pytest.approx(model.prior_, rel=1e-5)
    assert model.prior_ == pytest.approx(book["claims"].sum() / book["exposure"].sum(), rel=0.03)


@pytest.mark.parametrize("factor", CATEGORICAL)
def test_an_unseen_level_is_priced_as_the_average_level(fitted, fresh, factor):
    model, unseen = fitted(), fresh.assign(**{factor: "new"})
    assert model.predict(unseen).mean() == pytest.approx(model.predict(fresh).mean(), rel=0.05)
    assert (model.explain(unseen)[f"attention_{factor}"] == 0).all()


def test_p_rises_where_data_is_thin(fitted, book):
    cells = book.assign(p=fitted().credibility_weights(book)).groupby(["region", "make"], observed=True)
    assert spearmanr(cells["p"].mean(), cells["exposure"].sum()).statistic < -0.8


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_shapley_values_add_up_to_the_price(fitted, fresh, architecture):
    model, rows = fitted(architecture), fresh.head(2).assign(make="new")
    start, effects = BuhlmannPredictor(model.model_).shapley_values(rows)
    assert np.allclose(start + effects.sum(axis=1), model.predict(rows), rtol=1e-9)
    assert effects["make"].abs().max() < 1e-7  # single precision
    assert architecture != "buhlmann" or start == pytest.approx(model.prior_, rel=1e-5)


def test_takes_ordinary_untidy_frames():
    random, n = np.random.default_rng(0), 20_000
    frame = pd.DataFrame(
        {
            "code": random.integers(3000, size=n),
            "text": pd.array(random.choice(["a", "b", None], n), dtype="string"),
            "flag": random.random(n) < 0.5,
            "skewed": np.where(random.random(n) < 0.2, np.nan, random.lognormal(8, 3, n)),
            "constant": 1.0,
            "empty": np.nan,
            "exposure": random.choice([0, 0.5, 1], n),
        },
        index=np.zeros(n, dtype=int),
    )
    frame["claims"] = random.poisson(frame["exposure"] * np.where(frame["skewed"].isna(), 0.4, 0.1))
    model = fit(frame, ["code", "text", "flag"], ["skewed", "constant", "empty"], epochs=None)
    prices = model.predict(frame)
    assert prices[frame["skewed"].isna()].mean() == pytest.approx(0.4, rel=0.15)
    assert np.array_equal(model.predict(frame.astype({"code": float})), prices)
    assert np.array_equal(model.predict(frame.astype({"code": str})), prices)


def test_a_factor_of_many_levels_is_learned():
    random = np.random.default_rng(0)
    level, rates = random.integers(200, size=60_000), random.lognormal(-1.5, 0.5, 200)
    frame = pd.DataFrame({"district": level, "exposure": 1.0, "claims": random.poisson(rates[level])})
    prices = fit(frame, ["district"], [], epochs=None).predict(pd.DataFrame({"district": range(200)}))
    assert np.log(prices / rates).std() < 0.22


def test_a_smooth_factor_has_no_effect_for_a_single_value():
    random = np.random.default_rng(0)
    age = random.integers(20, 70, 30_000)
    frame = pd.DataFrame({"age": age, "exposure": 1.0, "claims": random.poisson(np.where(age == 45, 0.5, 0.1))})
    ages = pd.DataFrame({"age": [44, 45]})
    jagged, smooth = (fit(frame, [], ["age"], kept, epochs=None, n_runs=4).predict(ages) for kept in ((), ["age"]))
    assert jagged[1] / jagged[0] > 2.5
    assert smooth[1] / smooth[0] < 1.2


@pytest.mark.parametrize(
    ("column", "value", "fault"),
    [
        ("claims", -1, "negative"),
        ("claims", np.nan, "missing"),
        ("exposure", np.inf, "infinite"),
        ("exposure", -0.5, "negative"),
        ("driver_age", np.inf, "infinite"),
    ],
)
def test_bad_values_are_named_by_column_and_row(book, column, value, fault):
    rows = book.head(500).astype({column: float})
    rows.loc[[7, 9], column] = value
    with pytest.raises(InputError, match=f"'{column}' is {fault} in rows 7, 9"):
        fit(rows)


def test_progress_runs_to_the_end_and_can_stop_the_fit(book):
    reports = []
    model = CredibilityTransformer(n_runs=2, epochs=2)
    model.fit(book.head(2000), categorical_cols=["make"], progress=lambda share, curve: reports.append((share, curve)))
    assert reports[-1] == (pytest.approx(1), model.fit_.learning_curve)
    assert [share for share, _ in reports] == sorted(share for share, _ in reports)
    with pytest.raises(ZeroDivisionError):
        model.fit(book.head(2000), categorical_cols=["make"], progress=lambda *_: 1 / 0)
    assert model.estimate_seconds(book.head(2000), categorical_cols=["make"]) > 0


def test_other_files_and_newer_formats_are_refused(tmp_path):
    (tmp_path / "text").write_text("not a model")
    safetensors.numpy.save_file({}, tmp_path / "newer", {"ctcore": json.dumps({"format": 99})})
    with pytest.raises(InputError, match="not a ctcore model"):
        load_model(tmp_path / "text")
    with pytest.raises(InputError, match="Upgrade ctcore"):
        load_model(tmp_path / "newer")


def test_a_failed_save_leaves_the_earlier_file_intact(fitted, tmp_path, monkeypatch):
    def fill_the_disk(arrays, path, metadata):
        path.write_bytes(b"half a model")
        raise OSError("No space left on device")

    fitted().save(tmp_path / "model")
    earlier = (tmp_path / "model").read_bytes()
    monkeypatch.setattr(safetensors.numpy, "save_file", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        fitted().save(tmp_path / "model")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"model": earlier}


def test_a_missing_file_or_folder_is_named(fitted, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load_model(tmp_path / "absent")
    with pytest.raises(InputError, match="absent"):
        fitted().save(tmp_path / "absent" / "model")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_trained_on_a_gpu_scores_on_the_cpu(book):
    model = fit(book.head(3000), architecture="deep", device="cuda")
    assert {parameter.device.type for parameter in model.network_.parameters()} == {"cpu"}
    assert np.isfinite(model.predict(book.head(10))).all()
