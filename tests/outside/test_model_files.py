"""Models that other tools trained price as those tools do, with missing and unseen values too."""

import importlib.util
import json
import pickle
import warnings

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from ctcore.errors import AmbiguityError, InputError
from ctcore.models import isolation
from ctcore.outside import opening
from ctcore.outside.options import FileOptions

REGIONS = ["West", "East Anglia", "North", "South"]


def policies(count, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "driver age": pd.Series(random.integers(18, 80, count)).mask(random.random(count) < 0.05),
            "group": random.choice([4, 7, 9], count),
            "size": pd.Categorical(random.choice(["S", "M", "L"], count)),
            "region": pd.Categorical(pd.Series(random.choice(REGIONS, count)).mask(random.random(count) < 0.05)),
        }
    )


LEARNED, BOOK = policies(1500, 0), policies(300, 1)
BOOK["region"] = BOOK["region"].cat.add_categories("Atlantis").mask(BOOK.index % 10 == 0, "Atlantis")
EXPOSURE = np.random.default_rng(2).uniform(0.2, 1, len(LEARNED))
_LOG = LEARNED["region"].cat.codes / 3 - LEARNED["driver age"].fillna(0) / 50 + LEARNED["size"].cat.codes / 2
CLAIMS = np.random.default_rng(3).poisson(EXPOSURE * np.exp(_LOG + (LEARNED["group"] == 7)))


def with_categories(frame):
    """An order that is not alphabetical, an ordered category, and a category of numbers."""
    kinds = {"region": (REGIONS, False), "size": (["S", "M", "L"], True), "group": ([4, 7, 9], False)}
    return frame.assign(
        **{
            name: pd.Categorical(frame[name].astype(object).where(frame[name].isin(levels)), levels, is_ordered)
            for name, (levels, is_ordered) in kinds.items()
        }
    )


def with_dummies(frame):
    return pd.get_dummies(frame, dummy_na=True, dtype=float).reindex(columns=DUMMIES, fill_value=0.0)


def with_codes(frame):
    codes = {name: {x: k for k, x in enumerate(LEARNED[name].cat.categories)} for name in ("size", "region")}
    return frame.assign(**{name: frame[name].astype(object).map(codes[name]).astype(float) for name in codes})


DUMMIES = list(pd.get_dummies(LEARNED, dummy_na=True).drop(columns=["size_L", "size_nan"]))
CODES = {"codes": ["size=sorted", "region=East Anglia|North|South|West"]}


def in_process(library, work, *arguments):
    """Their OpenMP runtimes are kept from torch's. A local function is sent whole, so this file is not imported."""
    return isolation.run(library, work, *arguments).result()


def lightgbm_file(path, learned, book, objective="poisson", categories="auto"):
    def train(claims, offset):
        import lightgbm

        rows = lightgbm.Dataset(learned, claims, init_score=offset, categorical_feature=categories)
        booster = lightgbm.train({"objective": objective, "verbose": -1, "num_threads": 1, "num_leaves": 8}, rows, 15)
        booster.save_model(path)
        path.with_suffix(".json").write_text(json.dumps(booster.dump_model()))
        return booster.predict(book)

    return in_process("lightgbm", train, CLAIMS if objective == "poisson" else CLAIMS > 0, np.log(EXPOSURE))


def xgboost_file(path, learned, book, *, has_offset=False, stops_early=False):
    def train(claims, exposure):
        import xgboost

        model = xgboost.XGBRegressor(objective="count:poisson", n_estimators=15, enable_categorical=True, n_jobs=1)
        if stops_early:
            model.set_params(early_stopping_rounds=3).fit(
                learned, claims, eval_set=[(learned, claims[::-1])], verbose=0
            )
            assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
        else:
            model.fit(learned, claims, base_margin=np.log(exposure) if has_offset else None)
        model.save_model(path)
        model.get_booster().dump_model(path.with_name("dump.json"), dump_format="json")
        return model.predict(book, base_margin=np.zeros(book.shape[0]) if has_offset else None)

    return in_process("xgboost", train, CLAIMS, EXPOSURE)


def assert_prices(path, expected, book=BOOK, **options):
    notes = []
    rates = opening.read(path, book, FileOptions(**options), notes)
    rates = pickle.loads(pickle.dumps(opening.load(rates.model_dump_json())))
    np.testing.assert_allclose(rates.predict(book), expected, rtol=1e-6)
    np.testing.assert_allclose(rates.predict(book[1:2]), expected[1:2], rtol=1e-6)
    assert np.nanstd(expected) > 0.01 and set(rates.inputs) <= set(book) and not len(rates.predict(book[:0]))
    return "\n".join(notes)


def guesses(path, book=BOOK, **options):
    with pytest.raises(AmbiguityError) as raised:
        opening.read(path, book, FileOptions(**options), [])
    return [question.settings(question.guess) for question in raised.value.questions]


@pytest.mark.parametrize(("prepared", "options"), [(with_categories, {}), (with_dummies, {}), (with_codes, CODES)])
def test_trees_price_as_their_libraries_do(prepared, options, tmp_path):
    learned, book = prepared(LEARNED), prepared(BOOK)
    categories = ["group", "region"] if options else "auto"
    expected = lightgbm_file(path := tmp_path / "model.txt", learned, book, categories=categories)
    assert "'Atlantis'" in assert_prices(path, expected, **options) or prepared is with_dummies
    expected = xgboost_file(path := tmp_path / "model.json", learned, book)
    assert_prices(path, expected, offset="no", **options)


def test_names_codes_and_the_exposure_are_asked_about(tmp_path):
    learned, book = with_categories(LEARNED), with_categories(BOOK)
    learned["size"], book["size"] = with_codes(LEARNED)["size"], with_codes(BOOK)["size"]
    expected = lightgbm_file(path := tmp_path / "model.txt", learned.assign(Expo=EXPOSURE), book.assign(Expo=1.0))
    renamed = BOOK.rename(columns={"region": "area"})
    assert guesses(path, renamed) == [
        {"codes": ["size=sorted"]},
        {"columns": ["region=area"]},
        {"exposure_feature": ["Expo=1"]},
    ]
    assert_prices(path, expected, renamed, codes=["size=sorted"], columns=["region=area"], exposure_feature=["Expo=1"])


def test_xgboost_with_an_offset_drops_its_base_score(tmp_path):
    expected = xgboost_file(
        path := tmp_path / "m.ubj", with_categories(LEARNED), with_categories(BOOK), has_offset=True
    )
    assert guesses(path) == [{"offset": "yes"}]
    assert_prices(path, expected, offset="yes")
    assert not np.allclose(opening.read(path, BOOK, FileOptions(offset="no"), []).predict(BOOK), expected, rtol=0.01)
    with pytest.raises(InputError, match="dump of trees"):
        opening.read(tmp_path / "dump.json", BOOK, FileOptions(), [])


def test_xgboost_that_stopped_early_on_a_sparse_matrix(tmp_path):
    from scipy.sparse import csr_matrix

    learned, book = (csr_matrix(with_dummies(frame)) for frame in (LEARNED, BOOK))
    expected = xgboost_file(path := tmp_path / "model.json", learned, book, stops_early=True)
    with pytest.raises(InputError, match="does not name its 9 features"):
        opening.read(path, BOOK, FileOptions(), [])
    notes = assert_prices(path, expected, offset="no", features=DUMMIES, trees="best")
    assert "stopped early" in notes and "sparse" in notes


def test_xgboost_levels_with_accents_are_never_shifted(tmp_path):
    names = {"East Anglia": "Île", "North": "Rhône"}
    learned, book = (with_categories(frame) for frame in (LEARNED, BOOK))
    learned, book = (frame.assign(region=frame["region"].cat.rename_categories(names)) for frame in (learned, book))
    expected = xgboost_file(path := tmp_path / "model.json", learned, book)
    assert_prices(path, expected, book, offset="no", codes=["region=West|Île|Rhône|South"])


def onnx_file(path, model, types):
    with warnings.catch_warnings(action="ignore"):
        path.write_bytes(to_onnx(model, initial_types=types).SerializeToString())
    return onnxruntime.InferenceSession(path)


@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_a_pipeline_prices_as_scikit_learn_does(unknown, tmp_path):
    learned, book = (
        frame.rename(columns={"driver age": "driver_age"}).astype({"region": object}) for frame in (LEARNED, BOOK)
    )
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["driver_age", "group"]),
        (OneHotEncoder(handle_unknown=unknown), ["region"]),
    )
    columns = ["driver_age", "group", "region"]
    model = make_pipeline(steps, PoissonRegressor(alpha=0.01)).fit(learned[columns], CLAIMS)
    types = [(name, (StringTensorType if name == "region" else FloatTensorType)([None, 1])) for name in columns]
    onnx_file(path := tmp_path / "model.onnx", model, types)
    has_price = (book["region"] != "Atlantis") | (unknown == "ignore")
    expected = np.full(len(book), np.nan)
    expected[has_price] = model.predict(book.loc[has_price, columns])
    assert "'Atlantis'" in assert_prices(path, expected)


def test_one_matrix_takes_its_names_from_an_option(tmp_path):
    learned, book = (with_dummies(frame).iloc[:, 1:].to_numpy(np.float32) for frame in (LEARNED, BOOK))
    types = [("X", FloatTensorType([None, 8]))]
    session = onnx_file(path := tmp_path / "model.onnx", PoissonRegressor(alpha=0.01).fit(learned, CLAIMS), types)
    assert_prices(path, session.run(None, {"X": book})[0].ravel(), features=[",".join(DUMMIES[1:])])


def test_what_gives_no_rate_is_refused(tmp_path):
    def refused(path, message):
        with pytest.raises(InputError, match=message):
            opening.read(path, BOOK, FileOptions(), [])

    lightgbm_file(path := tmp_path / "model.txt", LEARNED, BOOK, "binary")
    refused(path, "objective 'binary'")
    refused(path.with_suffix(".json"), "dump of trees")
    path.write_text(path.read_text()[:2000])
    refused(path, "cut short")

    path, rows, types = tmp_path / "model.onnx", LEARNED[["group"]].to_numpy(), [("group", FloatTensorType([None, 1]))]
    onnx_file(path, LogisticRegression().fit(rows, CLAIMS > 0), types)
    refused(path, "classifier")
    onnx_file(path, LinearRegression().fit(rows, np.log(EXPOSURE)), types)
    refused(path, "negative for 100%")
    model = onnx.load(path)
    model.graph.node[0].domain = "com.example"
    path.write_bytes(model.SerializeToString())
    refused(path, "not standard ONNX: com.example")
    model.graph.initializer.add(name="weights", data_location=onnx.TensorProto.EXTERNAL)
    path.write_bytes(model.SerializeToString())
    refused(path, "other files")
    path.write_bytes(b"not a graph")
    refused(path, "not an ONNX model")

    for name in ("model.pkl", "model.joblib.gz", "pickled.txt"):
        (tmp_path / name).write_bytes(pickle.dumps({"a": 1}))
        refused(tmp_path / name, "never opened")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    (path := tmp_path / "model.json").write_text('{"learner": {}}')
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "ctcore\[xgboost\]"'):
        opening.read(path, BOOK, FileOptions(), [])
