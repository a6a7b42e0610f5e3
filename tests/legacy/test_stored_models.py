"""A model that a released version stored says the same for ever. See fixtures/README.md."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from ctcore import load_model
from ctcore.models import constants

FORMAT_1 = ROOT / "tests/fixtures/format-1"
MODELS = sorted(path.stem for path in FORMAT_1.glob("*.safetensors"))


def changed_columns(name):
    model, quotes = load_model(FORMAT_1 / f"{name}.safetensors"), pd.read_csv(FORMAT_1 / "quotes.csv")
    found, stored = model.explain(quotes), pd.read_csv(FORMAT_1 / f"{name}.csv")
    if name.startswith("in-context"):
        found["with_later"] = model.predict(quotes, pd.concat([model.pool_, pd.read_csv(FORMAT_1 / "later.csv")]))
    else:
        found = found.join(model.factor_credibility(quotes).add_prefix("z_"))
        found = found.join(model.unseen(quotes).add_prefix("unseen_"))
    assert stored["individual"].max() > 5 * stored["individual"].min()
    return [c for c in stored if not np.allclose(found[c].astype(float), stored[c], rtol=1e-4, atol=2e-6)]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_says_what_it_said(name):
    assert changed_columns(name) == []


@pytest.mark.parametrize(
    ("constant", "value", "name", "column"),
    [
        ("GAIN", 4.1, "buhlmann", "individual"),
        ("OWN_EFFECT_YEARS", 21.0, "buhlmann", "individual"),
        ("OWN_EFFECT_YEARS", 40.0, "deep", "individual"),
        ("LEVEL_KAPPA", 26.0, "in-context-base", "individual"),
        ("LEVEL_KAPPA", 26.0, "in-context-base", "with_later"),
        ("TRUST_SCALE", 11.0, "in-context-base", "individual"),
        ("NORM_EPSILON", 1e-3, "base", "individual"),
    ],
)
def test_a_changed_constant_is_noticed(monkeypatch, constant, value, name, column):
    monkeypatch.setattr(constants, constant, value)
    assert column in changed_columns(name)


@pytest.mark.parametrize(
    ("constant", "name"),
    [
        ("GATED_PIECES", "buhlmann"),
        ("DEEP_PIECES", "deep"),
        ("DEEP_LAYERS", "deep"),
        ("DECODER_WIDTH", "base"),
        ("CONTEXT_LAYERS", "in-context-base"),
        ("OUTCOME_WIDTH", "in-context-base"),
    ],
)
def test_a_changed_size_is_noticed(monkeypatch, constant, name):
    monkeypatch.setattr(constants, constant, getattr(constants, constant) + 1)
    with pytest.raises(RuntimeError, match="state_dict"):
        load_model(FORMAT_1 / f"{name}.safetensors")
