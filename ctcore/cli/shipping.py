"""The commands that put a model into a rating engine, and check it there."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from ctcore.cli.commands import FILE, JSON, READING, Output, command
from ctcore.wording import counted
from ctcore.workflows.governance import amending, standing
from ctcore.workflows.pricing import go_live, tariffs
from ctcore.workspace.store import Workspace

MISMATCH = 3


@command("export", "write")
@click.argument("model")
@click.option("--out", required=True, type=Output("zip"))
def export(workspace: Workspace, model: str, out: Path) -> None:
    """Export a model's tariff as tables, a workbook, SQL and ONNX, marked as signed or as a draft."""
    stored = amending.finished_model(workspace, model)
    tariffs.export(workspace, stored, out)
    click.echo(f"Wrote {out}. {standing.of(workspace, stored).heading}")


@command("check-prices", "write")
@click.argument("model")
@click.argument("file", type=FILE)
@click.option("--price", metavar="COL", help="The column of the engine's prices, if it is not named price.")
@READING
@JSON
def check_prices(workspace: Workspace, model: str, file: Path, as_json: bool, **answers: Any) -> None:
    """Check a rating engine's prices against a model's, and explain any that differ. Exits 3 if any do."""
    stored = amending.finished_model(workspace, model)
    check, signed = go_live.check_prices(workspace, stored, file, **answers), standing.of(workspace, stored)
    figures = check.figures
    if as_json:
        click.echo(json.dumps({"model": stored.id, "status": signed.status} | figures, indent=2))
    else:
        causes = [f"{fault['finding']} ({counted(fault['quotes'], 'quote')})" for fault in figures["faults"]]
        click.echo("\n".join([check.finding, *causes, *check.notes, signed.heading]))
    if not figures["matches"]:
        sys.exit(MISMATCH)
