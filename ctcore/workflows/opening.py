"""Opens a workspace, and brings one from an earlier release up to date."""

from pathlib import Path

from ctcore.workspace import people, reviews
from ctcore.workspace.identity import Actor
from ctcore.workspace.records import SignedEdition
from ctcore.workspace.store import Access, AlteredError, Workspace


def open_workspace(folder: Path, actor: Actor, access: Access = "create") -> Workspace:
    """Open a workspace, and migrate it unless it is only to be read."""
    workspace = Workspace(folder, actor, access)
    if access != "read":
        migrate(workspace)
    return workspace


def migrate(workspace: Workspace) -> None:
    """Store an edition for each signed version that has none. A run that is cut short is finished by the next.

    An altered record is passed over here, and reported wherever it is used, so that the rest can still be read.
    """
    system = Workspace(workspace.folder, Actor(name=people.SYSTEM))
    try:
        stored = {record.pack_hash for record in system.records(SignedEdition)}
        waiting = [d for d in reviews.decisions(system) if not d.edition and d.signature.pack_hash not in stored]
    except AlteredError:
        return
    if waiting:
        from ctcore.legacy.editions import store_editions

        store_editions(system, waiting)
