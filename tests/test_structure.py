"""The structure that docs/architecture.md describes: what loads when, and where things are."""

import ast
import subprocess
import sys
from collections import Counter

import pytest
from helpers import ROOT

from ctcore.cli import COMMANDS, main

SOURCES = sorted((ROOT / "ctcore").rglob("*.py"))


def loaded_by(*arguments):
    """The modules that a command leaves loaded, in a process of its own."""
    script = "import sys; from ctcore.cli import main; main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_numerical_library():
    loaded = loaded_by("--help")
    assert "click" in loaded and not loaded & {"numpy", "pandas", "scipy", "torch"}


def test_opening_records_loads_no_model_code_and_nothing_for_old_formats(workspace):
    loaded = loaded_by("list", "--workspace", workspace.folder)
    assert "ctcore.workspace.records" in loaded
    assert not loaded & {"ctcore.models", "ctcore.predictors", "ctcore.legacy", "torch", "sklearn"}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_in_the_help_exists(name):
    assert main.get_command(None, name).name == name
    assert set(main.commands) <= set(COMMANDS)


def test_no_folder_is_a_long_flat_list():
    sizes = Counter(path.parent for path in SOURCES if path.name != "__init__.py")
    assert not [folder for folder, size in sizes.items() if size > 15]


def test_no_two_classes_share_a_name():
    bodies = (ast.parse(path.read_text(encoding="utf-8")).body for path in SOURCES)
    names = Counter(node.name.lstrip("_") for body in bodies for node in body if isinstance(node, ast.ClassDef))
    assert not [name for name, count in names.items() if count > 1]
