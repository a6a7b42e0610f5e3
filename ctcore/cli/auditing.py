"""The commands that check a workspace, copy it and bring it back."""

import sys
from pathlib import Path
from typing import NoReturn

import click

from ctcore.cli.commands import ALTERED, FILE, Output, command
from ctcore.errors import InputError
from ctcore.review.documents.edition import FORMAT_NAMES
from ctcore.workflows.opening import open_workspace
from ctcore.workspace import backups, verifying
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import AlteredError, Workspace


def _conclude(confirmed: list[str], faults: list[str]) -> NoReturn:
    click.echo("\n".join(["The record was altered or does not recompute:", *faults] if faults else confirmed))
    sys.exit(ALTERED if faults else 0)


@command("verify", None)
@click.argument("document", type=FILE, required=False)
@click.option("--head", help="The audit log head printed in a pack.")
def verify(folder: Path, actor: Actor, document: Path | None, head: str | None) -> None:
    """Check the audit log and every stored record. Given a signed DOCUMENT, also confirm that the workspace holds that
    very file and its signature. Exits 1 if anything was altered, and changes nothing.
    """
    if document and document.suffix.lower()[1:] not in FORMAT_NAMES:
        raise InputError(f"{document.name} is not a document. Give the signed pack; a bundle is for ctcore recompute.")
    try:
        workspace = Workspace(folder, actor, "read")
    except AlteredError as error:
        _conclude([], [str(error)])
    _conclude(*verifying.audit(workspace, head, document.read_bytes() if document else None))


@command("bundle", "write")
@click.argument("review")
@click.option("--out", required=True, type=Output("zip", kind="bundle"))
def bundle(workspace: Workspace, review: str, out: Path) -> None:
    """Export a review with its data, model and signatures, for an auditor."""
    from ctcore.workflows.documents import bundles

    bundles.export(workspace, review, out)
    click.echo(f"Wrote {out}. It holds the policy data.")


@command("recompute", "create")
@click.argument("bundle", type=FILE)
def recompute(workspace: Workspace, bundle: Path) -> None:
    """Rescore a bundle in an empty workspace, and confirm its figures and verdicts. Exits 1 if any differs."""
    from ctcore.workflows.documents import bundles

    try:
        _conclude(*bundles.recompute(workspace, bundle))
    except AlteredError as error:
        _conclude([], [str(error)])


@command("backup", "read")
@click.argument("out", type=Output("zip", kind="backup"))
def backup(workspace: Workspace, out: Path) -> None:
    """Copy the whole workspace into one zip file, and verify the copy. An older workspace is copied as it is."""
    backups.back_up(workspace, out)
    click.echo(f"Wrote {out}, and verified it.")


@command("restore", None)
@click.argument("backup", type=FILE)
def restore(folder: Path, actor: Actor, backup: Path) -> None:
    """Verify a backup, and restore it into an empty workspace."""
    backups.restore(backup, folder, actor)
    open_workspace(folder, actor)
    click.echo(f"Restored into {folder}.")
