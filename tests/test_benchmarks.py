"""The benchmarks are too slow to run here, but they must keep up with the package."""

import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent.parent / "benchmarks"


@pytest.mark.slow
def test_every_benchmark_finds_what_it_imports():
    # The one for triangles needs a package that the project does not.
    names = [path.stem for path in sorted(FOLDER.glob("*.py")) if path.stem != "triangles"]
    command = [sys.executable, "-c", f"import {', '.join(names)}"]
    finished = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
