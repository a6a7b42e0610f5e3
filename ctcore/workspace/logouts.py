"""Who has logged out. It is no part of the audit log, which a viewer cannot write to."""

from pathlib import Path

from ctcore import outputs
from ctcore.workspace.log import digest


def record(folder: Path, login: str, issued: float) -> None:
    """End each of a person's logins that was issued up to this time."""
    path = _file(folder, login)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    outputs.write(path, str(max(issued, ended(folder, login))).encode())


def ended(folder: Path, login: str) -> float:
    path = _file(folder, login)
    return float(path.read_bytes()) if path.exists() else 0


def _file(folder: Path, login: str) -> Path:
    return folder / "logouts" / digest(login)
