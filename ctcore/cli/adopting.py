"""`ctcore adopt`."""

import json
from pathlib import Path
from typing import Any

import click

from ctcore.cli.commands import FILE, JSON, command, given_for, options_for, tell
from ctcore.review.sections import Verdict
from ctcore.review.topics.data import live_tariff
from ctcore.workflows.modelling import adopting
from ctcore.workflows.modelling.adopting import AdoptionOptions
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace


@command("adopt", "write")
@click.argument("file", type=FILE)
@click.option("--portfolio", required=True, help="An imported portfolio, whose columns it prices from.")
@click.option("--name", help="What to call it. By default, the file's name.")
@options_for(AdoptionOptions.model_fields)
@JSON
def adopt(workspace: Workspace, file: Path, portfolio: str, name: str | None, as_json: bool, **options: Any) -> None:
    """Take in a tariff (a workbook, a table or ctcore's export) or a model (LightGBM, XGBoost or ONNX).

    Then name it to `ctcore review`, as --in-force, --rival or --adopted.
    """
    given = given_for(AdoptionOptions.model_fields, options)
    on = workspace.get(Portfolio, portfolio)
    examined = adopting.examine(workspace, file, on, AdoptionOptions(**given))
    record = adopting.store(workspace, examined, name)
    if as_json:
        described = examined.beside.model_dump(mode="json") | {"adopted": record.id}
        click.echo(json.dumps(described | {"inputs": record.inputs, "notes": record.notes}, indent=2))
        return
    click.echo("\n".join([f"Adopted {record.name} ({record.id[:12]}).", record.described, *record.notes]))
    if examined.beside.reconciliation or record.at_one:
        check = live_tariff.LIVE_TARIFF
        tell([Verdict(check.id, check.title, *live_tariff.ruling(examined.beside, on.summary.money.currency))])
