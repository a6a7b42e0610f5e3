"""The `ctcore` command. A command's module is loaded only when it is run, so that help is quick."""

from importlib import import_module

import click

import ctcore
from ctcore import processes

# Each command's module, and its line in the help.
COMMANDS = {
    "app": ("serving", "Open the dashboard."),
    "import": ("importing", "Import and reconcile a portfolio."),
    "adopt": ("adopting", "Take in a tariff or a model that was made elsewhere."),
    "review": ("reviewing", "Import, train, and write the draft committee paper."),
    "propose": ("pricing", "Propose changes to a review's model."),
    "price": ("pricing", "Price a file of quotes."),
    "report": ("reviewing", "Write a review's committee paper or model documentation."),
    "monitor": ("reviewing", "Test later experience against the model in force."),
    "export": ("shipping", "Export a model's tariff for a rating engine."),
    "check-prices": ("shipping", "Check a rating engine's prices against a model's."),
    "check-offers": ("offer_testing", "Test renewal offers against new business prices."),
    "list": ("amending", "List portfolios, models and reviews."),
    "rename": ("amending", "Rename a portfolio, model, review or monitoring run."),
    "withdraw": ("amending", "Withdraw one, with all that was made from it."),
    "verify": ("auditing", "Check the audit log and every stored record."),
    "bundle": ("auditing", "Export a review's evidence, for an auditor."),
    "recompute": ("auditing", "Rescore a bundle, and confirm its figures and verdicts."),
    "backup": ("auditing", "Copy the whole workspace into one file."),
    "restore": ("auditing", "Restore a backup into an empty workspace."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            processes.settle()
            import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")  # which adds its commands to this group
        return super().get_command(ctx, cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"max_content_width": 120})
@click.version_option(ctcore.__version__)
def main() -> None:
    """Credibility Transformers for claim frequency and cost, from a raw extract to a signed rate change."""
