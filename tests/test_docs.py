import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pandas as pd
import pytest
from helpers import ROOT, ctcore

import ctcore as package
from ctcore.cli import COMMANDS
from ctcore.review.thresholds import Thresholds
from ctcore.ui.server import SETTINGS


def code(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.slow
def test_the_readmes_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(code("README.md", "python")), names)
    assert len(names["prices"]) == len(names["later"]) and names["prices"].min() > 0


@pytest.mark.slow
def test_the_walk_throughs_commands_run(tmp_path, monkeypatch, no_charts):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    for line in code("docs/walk-through.md", "sh")[0].splitlines():
        done = ctcore(*shlex.split(line)[1:])
        assert done.exit_code == (3 if "check-offers" in line else 0), line
    assert (tmp_path / "pack.pdf").read_bytes().startswith(b"%PDF")
    breaches = pd.read_csv(tmp_path / "breaches.csv")
    assert set(breaches["channel"]) == {"Broker"} and breaches["years_insured"].min() == 4
    assert f"{len(breaches)} of its" in (ROOT / "docs/walk-through.md").read_text(encoding="utf-8")


def test_the_reference_names_every_command_threshold_and_public_name():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert not [
        name
        for name in [*(f"ctcore {c}" for c in COMMANDS), *Thresholds.model_fields, *package.__all__]
        if name not in reference
    ]


def test_a_checkout_runs_with_the_same_settings_as_the_command():
    config = tomllib.loads((ROOT / ".streamlit/config.toml").read_text())
    for name, value in (SETTINGS | {"server.address": "127.0.0.1"}).items():
        found = config
        for part in name.split("."):
            found = found[part]
        assert found == value


def test_no_page_imports_torch_on_its_way():
    lines = [
        line
        for page in (ROOT / "pages").glob("*.py")
        for line in page.read_text().splitlines()
        if re.fullmatch(r"from ctcore.* import [\w, ]+", line)
    ]
    script = "\n".join([*lines, "import sys, ctcore.cli", "print({'torch', 'shap', 'lightgbm'} & set(sys.modules))"])
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
