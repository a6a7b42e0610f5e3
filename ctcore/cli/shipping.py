"""The commands that put a model into a rating engine, and check it there."""

from pathlib import Path

import click

from ctcore import outputs
from ctcore.cli.commands import Output, command
from ctcore.workflows import standing, tariffs
from ctcore.workspace.records import Model
from ctcore.workspace.store import Workspace


@command("export", "write")
@click.argument("model")
@click.option("--out", required=True, type=Output("zip"))
def export(workspace: Workspace, model: str, out: Path) -> None:
    """Export a model's tariff as tables, a workbook, SQL and ONNX, marked as signed or as a draft."""
    found = workspace.get(Model, model)
    outputs.write(out, workspace.document(tariffs.export(workspace, found)))
    click.echo(f"Wrote {out}. {standing.of(workspace, found).heading}")
