"""The commands that list what is stored, and put a mistake right."""

import click

from ctcore.cli.commands import command
from ctcore.workflows.governance import amending
from ctcore.workspace import reviews
from ctcore.workspace.records import Adopted, Assessment, Model, Portfolio
from ctcore.workspace.store import Workspace

KIND = click.argument("kind", type=click.Choice(list(amending.KINDS)))
REASON = click.option("--reason", required=True, help="For the log.")


@command("rename", "write")
@KIND
@click.argument("name")
@click.argument("new_name")
@REASON
def rename(workspace: Workspace, kind: str, name: str, new_name: str, reason: str) -> None:
    """Rename something on which no signed version rests."""
    amending.rename(workspace, workspace.get(amending.KINDS[kind], name), new_name, reason)
    click.echo(f"Renamed it to {new_name}.")


@command("withdraw", "write")
@KIND
@click.argument("name")
@REASON
def withdraw(workspace: Workspace, kind: str, name: str, reason: str) -> None:
    """Withdraw something on which no signed version rests, with all that was made from it."""
    for record in amending.withdraw(workspace, workspace.get(amending.KINDS[kind], name), reason):
        if not isinstance(record, Assessment):
            click.echo(f"Withdrew {record.kind} {record.name}.")


@command("list", "read")
def list_(workspace: Workspace) -> None:
    """List portfolios, models and reviews. Other commands take an id or a name."""
    named: list[Portfolio | Adopted | Model] = [
        *workspace.records(Portfolio),
        *workspace.records(Adopted),
        *amending.finished_models(workspace),
    ]
    for record in named:
        click.echo(f"{record.kind:<11}{record.id[:12]}  {record.name}")
    for review in reviews.every(workspace):
        click.echo(f"{'review':<11}{review.id[:12]}  {review.name} ({review.status}, version {review.version})")
