"""What format 2 stored must open, whole, for good. See fixtures/README.md."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, ctcore

from ctcore import load_model
from ctcore.review.topics.adequacy import presenting as adequacy
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import inventory, monitoring
from ctcore.workflows.modelling import bases
from ctcore.workflows.opening import open_workspace
from ctcore.workspace import reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.verifying import verify

FIXTURES = ROOT / "tests/fixtures/format-2"
THEN = json.loads((FIXTURES / "reviews.json").read_text(encoding="utf-8"))


@pytest.fixture
def migrated(tmp_path):
    with zipfile.ZipFile(FIXTURES / "backup.zip") as archive:
        archive.extractall(tmp_path / "old")
    return open_workspace(tmp_path / "old", Actor(name="Auditor"))


@pytest.mark.parametrize("name", ["cost", "buhlmann"])
def test_a_model_says_what_it_said(name):
    found = load_model(FIXTURES / f"{name}.safetensors").explain(pd.read_csv(FIXTURES / "quotes.csv"))
    then = pd.read_csv(FIXTURES / f"{name}.csv")
    assert np.allclose(found[then.columns], then, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("name", ["bundle", "bundle-undated"])
def test_a_bundle_recomputes(name, tmp_path):
    result = ctcore("recompute", FIXTURES / f"{name}.zip", "--workspace", tmp_path / "new")
    assert result.exit_code == 0 and "table" not in result.output and "recomputes" in result.output


def test_signed_reviews_stay_as_signed_and_drafts_must_be_reviewed_again(migrated):
    assert verify(migrated, THEN["head"]) == []
    for review in reviews.every(migrated):
        then, findings = THEN["reviews"][review.name], Findings(migrated, review)
        assert (review.pack_hash, review.status) == (then["pack_hash"], then["status"])
        money = adequacy.figures(findings.results)["money"]
        for name in ("indicated_change", "indicated_change_low", "indicated_change_high", "premium", "loadings"):
            assert money[name] == pytest.approx(then["money"][name])
        colours = {verdict.id: verdict.status for verdict in findings.verdicts}
        assert colours == then["verdicts"] if review.decision else colours["judgements"] == "red"
        assert findings.edition().sections["adequacy"].blocks


def test_home_names_the_signed_change_that_todays_method_contradicts(migrated):
    (warning,) = inventory.outdated_indications(migrated)
    assert warning.startswith("Year ends") and "+256.6%" in warning


def test_earlier_monitoring_is_kept_and_new_monitoring_uses_todays_method(migrated):
    review = reviews.load(migrated, "New rates")
    before = monitoring.finding(migrated, review)
    later = next(p for p in monitoring.later_portfolios(migrated, review) if p.name == "Motor 2025")
    assert "Motor 2025" in str(before.section.blocks)
    monitoring.monitor(migrated, review, later)
    assert "Set aside" in str(monitoring.finding(migrated, review).section.blocks)
    assert not bases.current(migrated, Findings(migrated, review).model).is_outdated
