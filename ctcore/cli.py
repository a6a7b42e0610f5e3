"""The `ctcore` command."""

import getpass
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click
from tqdm import tqdm

import ctcore
from ctcore.errors import AmbiguityError
from ctcore.portfolio.mapping import Mapping
from ctcore.review.data import control_totals, sources
from ctcore.review.pack import FORMAT_NAMES
from ctcore.review.scorecard import verdicts
from ctcore.review.sections import STATUS_WORDS, Verdict
from ctcore.review.thresholds import Thresholds
from ctcore.workflows import assessing, bundles, monitoring, portfolios, reports, tariffs, tasks, training
from ctcore.workflows.failures import explain
from ctcore.workspace import backups, reviews, verifying
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import Record, Workspace, default_folder

ALTERED, MISTAKE = 1, 2
MONITORING_EXITS = {"keep": 0, "rebase": 3, "refit": 4, "breached": 5}
Command = Callable[..., Any]
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _Output(click.Path):
    """Checked before the work, not after it."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self.suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path: Any = super().convert(value, param, ctx)
        if not path.parent.is_dir():
            self.fail(f"There is no folder {path.parent}.", param, ctx)
        if path.suffix.lower()[1:] not in self.suffixes:
            self.fail(f"The name must end in .{' or .'.join(self.suffixes)}.", param, ctx)
        return path


@click.group(context_settings={"max_content_width": 120})
@click.version_option(ctcore.__version__)
def main() -> None:
    """Credibility Transformers for claim frequency, from a raw extract to a signed pack."""


def command(name: str, *, opens: bool = True) -> Callable[[Command], Command]:
    """Adds --workspace and --user, and turns a user's mistake into one message and exit code 2."""

    def decorate(function: Command) -> Command:
        @main.command(name)
        @click.option(
            "--workspace",
            type=click.Path(file_okay=False, path_type=Path),
            default=default_folder,
            envvar="CTCORE_WORKSPACE",
            help="Workspace folder.",
        )
        @click.option("--user", default=getpass.getuser, help="Your name, for the audit log.")
        @wraps(function)
        def guarded(workspace: Path, user: str, **options: Any) -> None:
            try:
                place = (Workspace(workspace, Actor(name=user)),) if opens else (workspace, Actor(name=user))
                function(*place, **options)
            except Exception as error:
                if (message := explain(error)) is None:
                    raise
                if isinstance(error, AmbiguityError):
                    message += (
                        f" Say so with --{error.setting.replace('_', '-')} {' or '.join(map(repr, error.choices))}."
                    )
                click.echo(f"Error: {message}", err=True)
                sys.exit(MISTAKE)

        return guarded

    return decorate


def importing(function: Command) -> Command:
    """An option for each field of a mapping."""
    for name, field in reversed(Mapping.model_fields.items()):
        kinds = [field.annotation, *get_args(field.annotation)]
        choices = [value for kind in kinds for value in get_args(kind) if isinstance(value, str)]
        if name not in ("levels", "columns", "needs_valuation_date"):
            shown = "A,B" if list[str] in kinds else None if choices else "VALUE"
            function = click.option(
                f"--{name.replace('_', '-')}",
                type=click.Choice(choices) if choices else str,
                metavar=shown,
                help=field.description,
            )(function)
    function = click.option("--mapping", help="A saved mapping: a JSON file, or the name of an imported portfolio.")(
        function
    )
    function = click.option("--claims-file", type=_FILE, help="A second file, with a row for each claim.")(function)
    return click.option("--name", help="The portfolio's name.")(function)


def _import(workspace: Workspace, file: Path, options: dict[str, Any], like: Record | None = None) -> Record:
    if saved := options["mapping"]:
        like = None if Path(saved).is_file() else workspace.get("portfolio", saved)
    mapping = (
        portfolios.summary(like).mapping.for_next_file()
        if like
        else Mapping.model_validate_json(Path(saved).read_bytes() if saved else "{}")
    )
    given = {name: options[name] for name in Mapping.model_fields if options.get(name) is not None}
    for name in given.keys() & {"factors", "categorical", "continuous", "audit_only", "join"}:
        given[name] = [part.strip() for part in given[name].split(",") if part.strip()]
    return portfolios.import_files(workspace, file, options["claims_file"], mapping.with_(**given), options["name"])


def _tell(found: list[Verdict]) -> None:
    for verdict in found:
        click.echo(f"{STATUS_WORDS[verdict.status]:<11}{verdict.check}: {verdict.finding}")


def _conclude(confirmed: list[str], faults: list[str]) -> None:
    click.echo("\n".join(["The record was altered or does not recompute:", *faults] if faults else confirmed))
    sys.exit(ALTERED if faults else 0)


@contextmanager
def _stages() -> Iterator[training.Stage]:
    with tqdm(
        total=100, delay=2, leave=False, disable=None, bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    ) as bar:

        def stage(name: str, share: float, _: list[float]) -> None:
            bar.set_description_str(name, refresh=False)
            bar.update(int(100 * share) - bar.n)

        yield stage


@command("app")
@click.option("--port", default=8501, type=click.IntRange(1, 65535), show_default=True)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Address to listen on. Beyond loopback it needs --login."
)
@click.option("--login", type=_FILE, help="A TOML file of OIDC settings and roles.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def app(workspace: Workspace, port: int, host: str, login: Path | None, no_browser: bool) -> None:
    """Open the dashboard."""
    from ctcore.ui.server import serve

    serve(workspace.folder, workspace.actor.name, host, port, login, browser=not no_browser)


@command("import")
@click.argument("file", type=_FILE)
@importing
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--save-mapping", type=_Output("json"), help="Write the mapping to a file.")
@click.option("--excluded", type=_Output("csv"), help="Write the excluded rows to a file.")
def import_(
    workspace: Workspace, file: Path, as_json: bool, save_mapping: Path | None, excluded: Path | None, **options: Any
) -> None:
    """Import and reconcile a portfolio. Roles that are not given are suggested."""
    portfolio = _import(workspace, file, options)
    summary = portfolios.summary(portfolio)
    mapping, steps, control = summary.mapping, summary.reconciliation, control_totals(summary, Thresholds())
    if save_mapping:
        save_mapping.write_text(mapping.for_next_file().model_dump_json(indent=2), encoding="utf-8")
    if excluded:
        excluded.write_bytes(portfolios.excluded_csv(workspace, portfolio))
    if as_json:
        result = steps.used.model_dump(exclude={"reason"}) | {
            "claims": round(steps.used.claims),
            "id": portfolio.id,
            "name": portfolio.name,
        }
        result |= mapping.model_dump(include={"factors", "categorical", "continuous", "audit_only", "levels"})
        result |= summary.model_dump(include={"reconciliation", "holdout", "holdout_rows", "notes"}) | {
            "control_totals": control.status
        }
        click.echo(json.dumps(result, indent=2))
        return
    click.echo(
        f"Imported {portfolio.name} ({portfolio.id[:12]}).\n{'':48}{'Rows':>12}{'Policy-years':>16}{'Claims':>10}"
    )
    for step in (steps.raw, *steps.excluded, steps.used):
        reason = "Less: " * (step in steps.excluded) + step.reason
        click.echo(f"{reason:48}{step.rows:12,}{step.exposure:16,.2f}{step.claims:10,.0f}")
    roles = {
        "Categorical factors": mapping.categorical,
        "Continuous factors": mapping.continuous,
        "Audit only": mapping.audit_only,
    }
    click.echo(
        "\n".join(
            [
                sources(summary),
                *(f"{role}: {', '.join(names)}" for role, names in roles.items() if names),
                f"Holdout: {summary.holdout}",
                *summary.notes,
            ]
        )
    )
    _tell([control])


@command("review")
@click.argument("file", type=_FILE)
@importing
@click.option("--out", required=True, type=_Output(*FORMAT_NAMES), help="The pack: .pdf, .html, .docx or .xlsx.")
@click.option(
    "--architecture",
    type=click.Choice(["buhlmann", "base", "deep", "column"]),
    default="buhlmann",
    help="'column' reviews --incumbent, and trains no network.",
)
@click.option("--members", type=int, help="Members of the ensemble.")
@click.option("--seed", type=int, default=0)
@click.option("--smooth", default="", metavar="A,B", help="Continuous factors to keep smooth.")
@click.option("--in-context", is_flag=True, help="Add in-context learning.")
@click.option("--fine-tune", is_flag=True, help="With --in-context, also run phase 3.")
@click.option("--model", help="Score with this stored model, and train none.")
@click.option("--book", help="The book of business that the review is for.")
@click.option("--thresholds", type=_FILE, help="A JSON file of thresholds to change.")
@click.option("--scheduler", help="Address of a Dask scheduler.")
def review(workspace: Workspace, file: Path, out: Path, thresholds: Path | None, **options: Any) -> None:
    """Import a portfolio, train a model and its challengers, and write the draft committee pack."""
    options["smooth"] = [name.strip() for name in options["smooth"].split(",") if name.strip()]
    recipe = training.Recipe(**{name: options[name] for name in training.Recipe.model_fields})
    limits = Thresholds.model_validate_json(thresholds.read_bytes() if thresholds else "{}")
    portfolio = _import(workspace, file, options)
    mapping = portfolios.summary(portfolio).mapping
    if mapping.incumbent and not mapping.factors:
        recipe = recipe.model_copy(update={"architecture": "column"})
    if recipe.architecture == "deep" and not options["model"]:
        click.echo(
            f"Training should take about {training.estimate_seconds(workspace, portfolio, recipe) / 60:.1f} minutes.",
            err=True,
        )
    task = tasks.Task(
        portfolio=portfolio.id,
        recipe=recipe,
        thresholds=limits,
        **{name: options[name] for name in ("model", "book", "scheduler")},
    )
    with _stages() as stage:
        opened = reviews.load(workspace, tasks.run(workspace, task, stage))
    _tell(verdicts(assessing.case_of(workspace, opened), opened.paper))
    _write_report(workspace, opened.id, "pack", out)


def _write_report(workspace: Workspace, review: str, kind: Any, out: Path) -> None:
    form: Any = out.suffix.lower()[1:]
    stored = reports.generate(workspace, review, kind, form)
    out.write_bytes(workspace.document(stored["document"]))
    click.echo(f"Wrote {out}, from review {stored['review'][:12]}.")


@command("list")
def list_(workspace: Workspace) -> None:
    """List portfolios, models and reviews. Other commands take an id or a name."""
    for record in (*workspace.records("portfolio"), *workspace.records("model")):
        click.echo(f"{record['kind']:<11}{record.id[:12]}  {record.name}")
    for found in reviews.every(workspace):
        click.echo(f"{'review':<11}{found.id[:12]}  {found.name} ({found.status}, version {found.version})")


@command("report")
@click.argument("review")
@click.option("--kind", type=click.Choice(["pack", "documentation"]), default="pack")
@click.option("--out", required=True, type=_Output(*FORMAT_NAMES))
def report(workspace: Workspace, review: str, kind: str, out: Path) -> None:
    """Write a review's committee pack or model documentation."""
    _write_report(workspace, review, kind, out)


@command("verify", opens=False)
@click.option("--head", help="The audit log head printed in a pack.")
def verify(folder: Path, actor: Actor, head: str | None) -> None:
    """Check the audit log and every stored record. Exits 1 if anything was altered."""
    workspace = Workspace(folder, actor)
    if faults := verifying.verify(workspace, head):
        _conclude([], faults)
    count = len(workspace.entries())
    found = (
        f"All {count:,} log entries and their records are intact. Head: {workspace.head()}"
        if count
        else f"{folder} holds no records."
    )
    click.echo(found)


@command("bundle")
@click.argument("review")
@click.option("--out", required=True, type=_Output("zip"))
def bundle(workspace: Workspace, review: str, out: Path) -> None:
    """Export a review with its data, model and signatures, for an auditor."""
    bundles.export(workspace, review, out)
    click.echo(f"Wrote {out}. It holds the policy data.")


@command("recompute")
@click.argument("bundle", type=_FILE)
def recompute(workspace: Workspace, bundle: Path) -> None:
    """Rescore a bundle in an empty workspace, and confirm its figures and verdicts. Exits 1 if any differs."""
    confirmed, faults = bundles.recompute(workspace, bundle)
    _conclude(["Everything recomputes.", *confirmed], faults)


@command("monitor")
@click.argument("file", type=_FILE)
@importing
@click.option("--book", help="Needed if more than one book has a model in force.")
def monitor(workspace: Workspace, file: Path, book: str | None, **options: Any) -> None:
    """Test a later portfolio against the model in force. Exits 0 keep, 3 rebase, 4 refit, 5 condition breached."""
    approved = monitoring.model_in_force(workspace, book)
    monitoring.monitor(
        workspace, approved, _import(workspace, file, options, like=assessing.subjects(workspace, approved)[2])
    )
    found = monitoring.finding(workspace, approved)
    assert found
    _tell(found.section.verdicts)
    sys.exit(MONITORING_EXITS["breached" if found.breached else found.advice])


@command("export")
@click.argument("model")
@click.option("--out", required=True, type=_Output("zip"))
def export(workspace: Workspace, model: str, out: Path) -> None:
    """Export a model's tariff: exact tables with SQL and ONNX, test quotes, and multiplicative relativities."""
    out.write_bytes(workspace.document(tariffs.export(workspace, workspace.get("model", model))["document"]))
    click.echo(f"Wrote {out}.")


@command("backup")
@click.argument("out", type=_Output("zip"))
def backup(workspace: Workspace, out: Path) -> None:
    """Copy the whole workspace into one zip file."""
    backups.back_up(workspace, out)
    click.echo(f"Wrote {out}.")


@command("restore", opens=False)
@click.argument("backup", type=_FILE)
def restore(folder: Path, actor: Actor, backup: Path) -> None:
    """Verify a backup, and restore it into an empty workspace."""
    backups.restore(backup, folder, actor)
    click.echo(f"Restored into {folder}.")
