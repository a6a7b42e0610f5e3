"""A model that a released version stored says the same for ever. See fixtures/README.md."""

from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from ctcore import load_model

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
        ("legacy.gated_network.GAIN", 4.1, "buhlmann", "individual"),
        ("models.networks.piecewise.OWN_EFFECT_YEARS", 21.0, "buhlmann", "individual"),
        ("models.networks.piecewise.OWN_EFFECT_YEARS", 40.0, "deep", "individual"),
        ("models.in_context.pool.LEVEL_KAPPA", 26.0, "in-context-base", "individual"),
        ("models.in_context.pool.LEVEL_KAPPA", 26.0, "in-context-base", "with_later"),
        ("models.in_context.phases.TRUST_SCALE", 11.0, "in-context-base", "individual"),
        ("models.networks.layers.NORM_EPSILON", 1e-3, "base", "individual"),
    ],
)
def test_a_changed_constant_is_noticed(monkeypatch, constant, value, name, column):
    monkeypatch.setattr(f"ctcore.{constant}", value)
    assert column in changed_columns(name)


@pytest.mark.parametrize(
    ("constant", "name"),
    [
        ("legacy.gated_network.GATED_PIECES", "buhlmann"),
        ("models.networks.deep.DEEP_PIECES", "deep"),
        ("models.networks.deep.DEEP_LAYERS", "deep"),
        ("models.networks.network.DECODER_WIDTH", "base"),
        ("models.in_context.layers.CONTEXT_LAYERS", "in-context-base"),
        ("models.in_context.layers.OUTCOME_WIDTH", "in-context-base"),
    ],
)
def test_a_changed_size_is_noticed(monkeypatch, constant, name):
    monkeypatch.setattr(f"ctcore.{constant}", resolve_name(f"ctcore.{constant}") + 1)
    with pytest.raises(RuntimeError, match="state_dict"):
        load_model(FORMAT_1 / f"{name}.safetensors")
