import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

# Stands in for another machine's Python. It reports an attempt to make the environment, and makes none.
PRETENDER = """#!{python} -S
import platform, sys, sysconfig
if sys.argv[1] == "-m":
    sys.exit(42)
sysconfig.get_config_vars()
sys.version_info = (3, {minor}, 0)
platform.system, platform.machine = lambda: "{system}", lambda: "{machine}"
platform.mac_ver, platform.libc_ver = lambda: ("{version}",), lambda: ("glibc" if "{version}" else "", "{version}")
exec(sys.stdin.read())
"""


@pytest.mark.skipif(os.name != "posix", reason="./run is a shell script")
@pytest.mark.parametrize(
    ("minor", "system", "machine", "version", "installs"),
    [
        (11, "Linux", "x86_64", "2.28", True),
        (14, "Linux", "aarch64", "2.41", True),
        (14, "Darwin", "arm64", "15.0", True),
        (10, "Linux", "x86_64", "2.36", False),
        (15, "Linux", "x86_64", "2.36", False),
        (12, "Linux", "x86_64", "2.9", False),
        (12, "Linux", "x86_64", "", False),
        (12, "Linux", "ppc64le", "2.36", False),
        (12, "Darwin", "x86_64", "15.1", False),
        (12, "Darwin", "arm64", "14.7", False),
    ],
)
def test_run_installs_only_where_there_are_wheels(tmp_path, minor, system, machine, version, installs):
    python = tmp_path / "python"
    python.write_text(
        PRETENDER.format(python=sys.executable, minor=minor, system=system, machine=machine, version=version)
    )
    python.chmod(0o700)
    script = shutil.copy(ROOT / "run", tmp_path)
    done = subprocess.run([script], env=os.environ | {"PYTHON": str(python)}, capture_output=True, text=True)
    assert (done.returncode, "Nothing was installed" in done.stderr) == ((42, False) if installs else (1, True))
