"""The shortcuts that wide books take, against the same sums worked out in full."""

import numpy as np
import pandas as pd
import pytest

from ctcore import CredibilityTransformer, load_model
from ctcore.families import BINOMIAL, GAMMA, LOG, LOGIT, POISSON, TWEEDIE
from ctcore.models.manual import terms
from ctcore.models.manual.cells import encoded, merge_rows
from ctcore.models.manual.factors import encode, learn_factors
from ctcore.models.manual.gaussian import covariance, posterior
from ctcore.models.rivals import glm
from ctcore.review.exhibits import MOST_BARS, largest_factors


@pytest.fixture(scope="module")
def wide_book():
    """Some numbers follow the first one closely, one category repeats another, and one is nested in another."""
    random, n = np.random.default_rng(0), 8_000
    first = random.normal(size=n)
    numbers = {f"x{k}": (first * (k < 5) + random.normal(0, min(0.2 * k, 1), n)).round(1) for k in range(14)}
    levels = {f"c{k}": random.integers(3 + 2 * k, size=n) for k in range(10)}
    frame = pd.DataFrame(numbers | levels | {"c10": levels["c3"], "c11": levels["c9"] // 5, "exposure": 1.0})
    logs = 0.3 * first + 0.4 * (frame["x7"] > 1) + random.normal(0, 0.2, 21)[frame["c9"]]
    return frame.assign(claims=random.poisson(0.2 * np.exp(logs)))


def fitted(book):
    categories, numbers = (list(book.filter(regex=rf"^{letter}\d")) for letter in "cx")
    return CredibilityTransformer(interactions="none").fit(book, "claims", "exposure", categories, numbers)


def widths(table):
    return np.log(table["upper"] / table["lower"]).to_numpy()


def test_a_wide_manual_has_the_prices_and_intervals_of_the_full_solve_in_a_small_file(wide_book, monkeypatch, tmp_path):
    quick = fitted(wide_book)
    assert len(quick.manual_.covariance) > covariance.MOST_EXACT_CELLS
    for module in (covariance, posterior):
        monkeypatch.setattr(module, "MOST_EXACT_CELLS", 10_000)
    full = fitted(wide_book)

    assert quick.predict(wide_book) == pytest.approx(full.predict(wide_book), rel=0.005)
    assert widths(quick.explain(wide_book)) == pytest.approx(widths(full.explain(wide_book)), rel=0.02)
    for by in ("exposure", "x0", "c3", "c11", ["c1", "c9"]):
        assert widths(quick.segments(wide_book, by)) == pytest.approx(widths(full.segments(wide_book, by)), rel=0.02)

    quick.save(tmp_path / "quick")
    full.save(tmp_path / "full")
    assert (tmp_path / "quick").stat().st_size < (tmp_path / "full").stat().st_size / 4
    pd.testing.assert_frame_equal(
        load_model(tmp_path / "quick").explain(wide_book), quick.explain(wide_book), rtol=1e-12
    )


@pytest.mark.parametrize("pair", [("x0", "x7"), ("c2", "x1"), ("c0", "c9")])
def test_a_two_way_tables_root_gives_back_its_kernels(wide_book, pair):
    gapped = wide_book.assign(x1=wide_book["x1"].mask(wide_book["c0"] == 0))
    names = ([name for name in pair if name[0] == letter] for letter in "cx")
    axes = [terms.Axis.of(f, terms.COARSE_CUTS) for f in learn_factors(gapped, np.ones(len(gapped)), *names, ())]
    root = terms.two_way_root(*axes)
    assert root @ root.T == pytest.approx(np.mean(terms.two_way((0, 1), *axes).kernels, axis=0), abs=1e-9)


@pytest.mark.parametrize(("family", "link"), [(POISSON, LOG), (GAMMA, LOG), (TWEEDIE, LOG), (BINOMIAL, LOGIT)])
def test_the_wide_glms_solver_finds_what_glum_does(wide_book, monkeypatch, family, link):
    book = wide_book.head(3000).assign(constant=1, code=np.arange(3000) % 250)
    claims, exposure = book["claims"].to_numpy(float), np.ones(len(book))
    outcome = {GAMMA: 500 + 900 * claims, BINOMIAL: claims.clip(max=1)}.get(family, claims)
    names = ["c3", "c9", "c10", "constant", "code"], ["x0", "x1", "x7"]
    factors, codes, fold = encoded(book, outcome, exposure, names, None, 0)
    cells, unseen = merge_rows(codes, outcome, exposure, fold), book.assign(c9=99, x7=np.nan)
    by_glum = glm.GLM.fit(factors, cells, [8.0], family, link)
    monkeypatch.setattr(glm, "MOST_NEWTON_FACTORS", 0)
    as_wide = glm.GLM.fit(factors, cells, [8.0], family, link)
    assert as_wide.effects != by_glum.effects
    for rows in (book, unseen):
        assert as_wide.predict(rows, link) == pytest.approx(by_glum.predict(rows, link), rel=1e-3)


def test_training_on_only_the_levels_in_a_batch_gives_the_same_network(monkeypatch):
    random = np.random.default_rng(0)
    book = pd.DataFrame(
        {name: random.integers(size, size=3000) for name, size in {"code": 900, "use": 3, "age": 9}.items()}
    )
    book = book.assign(exposure=1.0, claims=random.poisson(0.2, len(book)))
    values = []
    for most in (10_000, 0):
        monkeypatch.setattr("ctcore.models.buhlmann.training.MOST_WHOLE_ROWS", most)
        model = CredibilityTransformer(epochs=1, n_runs=1).fit(book, "claims", "exposure", ["code", "use"], ["age"])
        assert len(model.manual_.effects) > 3 * model.fit_.settings.batch
        values.append(model.model_.network_arrays["values"])
    assert values[1] == pytest.approx(values[0], abs=1e-4)


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint8", "Int32", "float32", "category", "str", object])
@pytest.mark.parametrize("names", [(["x"], []), ([], ["x"])])
def test_a_value_has_one_row_however_many_are_encoded_with_it(monkeypatch, dtype, names):
    values = np.random.default_rng(0).integers(0 if dtype == "uint8" else -120, 120, 3000)
    (factor,) = learn_factors(pd.DataFrame({"x": values[values % 7 > 0]}), np.ones((values % 7 > 0).sum()), *names, ())
    frame = pd.DataFrame({"x": values}).astype(dtype)
    if factor.levels:
        expected = [factor.levels.index(str(v)) if v % 7 else factor.unseen_row for v in values]
    else:
        expected = np.searchsorted(factor.cuts, values, side="right").tolist()
    assert encode([factor], frame[:40])[:, 0].tolist() == expected[:40]
    monkeypatch.setattr("ctcore.models.manual.factors.LEAST_ON_THREADS", 0)
    columns = {}
    for _ in range(2):
        assert encode([factor], frame, "F", columns)[:, 0].tolist() == expected


def test_a_chart_of_many_factors_keeps_the_largest_and_the_total():
    amounts = pd.Series(np.random.default_rng(0).normal(size=100)).add_prefix("x")
    charted = largest_factors(amounts)
    assert len(charted) == MOST_BARS and charted.index[-1] == "All 77 others"
    assert charted.sum() == pytest.approx(amounts.sum())
    assert charted.iloc[:-1].equals(amounts[amounts.index.isin(amounts.abs().nlargest(MOST_BARS - 1).index)])
    assert largest_factors(amounts.head(MOST_BARS)).equals(amounts.head(MOST_BARS))
