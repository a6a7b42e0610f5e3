"""The command that opens the dashboard."""

from pathlib import Path

import click

from ctcore.cli.commands import FILE, command
from ctcore.workspace.store import Workspace


@command("app", "create")
@click.option("--port", default=8501, type=click.IntRange(1, 65535), show_default=True)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Address to listen on. Beyond loopback it needs --login."
)
@click.option("--login", type=FILE, help="A TOML file of OIDC settings and roles.")
@click.option(
    "--allow-account", "guests", multiple=True, metavar="NAME", help="Let in another account on this machine."
)
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def app(
    workspace: Workspace, port: int, host: str, login: Path | None, guests: tuple[str, ...], no_browser: bool
) -> None:
    """Open the dashboard."""
    from ctcore.ui.server import serve

    serve(workspace.folder, workspace.actor.name, host, port, login, browser=not no_browser, guests=guests)
