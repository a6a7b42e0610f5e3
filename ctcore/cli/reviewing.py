"""The commands that make a review, and use one."""

import json
import sys
from pathlib import Path
from typing import Any, get_args

import click

from ctcore.cli.commands import FILE, JSON, Output, command, names_in, stages, tell, with_options
from ctcore.cli.importing import BookSource, describe, described, import_options, imported
from ctcore.errors import option_name
from ctcore.indication.judgements import Judgements
from ctcore.models.rivals import gbm
from ctcore.portfolio.adopted import LearnedFrom
from ctcore.predictors.buhlmann import INTERACTIONS
from ctcore.predictors.column import Column
from ctcore.predictors.registry import PREDICTORS, as_applied, chosen_in
from ctcore.predictors.retention import PRICE_DIFFERENCES
from ctcore.pricing.build_up_file import read_build_up
from ctcore.recipes import Recipe
from ctcore.responses.registry import RESPONSES
from ctcore.responses.retention import TakeUp
from ctcore.review.documents.edition import FORMAT_NAMES, TITLES
from ctcore.review.paper import Target
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.adequacy import presenting as adequacy
from ctcore.review.topics.history import presenting as history
from ctcore.review.topics.retention import presenting as retention
from ctcore.workflows import tasks
from ctcore.workflows.documents import reports
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import assessing, training
from ctcore.workspace import reviews
from ctcore.workspace.records import Adopted, Model, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

MONITORING_EXITS = {"keep": 0, "rebase": 3, "refit": 4, "breached": 5}
_JUDGEMENTS = with_options(
    *(
        click.option(option_name(name), metavar="VALUE", help=f"For cost. {field.description}")
        for name, field in Judgements.model_fields.items()
    )
)


@command("review", "create")
@click.argument("file", type=BookSource())
@import_options
@click.option("--out", required=True, type=Output(*FORMAT_NAMES), help="The pack: .pdf, .html, .docx or .xlsx.")
@JSON
@click.option(
    "--response",
    type=click.Choice(list(RESPONSES)),
    help="What is modelled: by default frequency or, for offers, retention.",
)
@click.option(
    "--architecture",
    type=click.Choice(list(PREDICTORS)),
    default=Recipe().architecture,
    help="'column' reviews --incumbent, and trains no network.",
)
@click.option(
    "--interactions",
    type=click.Choice(list(INTERACTIONS)),
    default=Recipe().interactions,
    help="'tables' gives a purely multiplicative tariff, and 'none' the manual rate alone.",
)
@click.option(
    "--prior",
    type=click.Choice(get_args(Recipe.model_fields["prior"].annotation)),
    default=Recipe().prior,
    help="Start from the rates in force (--in-force, --incumbent or --premium): 'premium' if they are premiums.",
)
@click.option("--in-force", help="An adopted tariff or model that gives the rates now in use.")
@click.option("--rival", help="An adopted tariff or model to compare with.")
@click.option("--adopted", help="Review this adopted tariff or model, and train none.")
@click.option(
    "--learned-from",
    type=click.Choice(get_args(LearnedFrom)),
    default=Recipe().learned_from,
    help="For 'column': which rows the predictions were fitted to.",
)
@_JUDGEMENTS
@click.option("--target-ratio", type=float, help="For cost: claims and fixed expenses over premium, such as 0.7.")
@click.option(
    "--fixed-expense", type=float, default=0.0, help="With --target-ratio: expense for each unit of exposure."
)
@click.option("--build-up", type=FILE, help="Or the premium's build-up: a table of item and value, or JSON.")
@click.option("--sensitivity", type=float, help="For retention: fix the sensitivity to price, as your judgement.")
@click.option(
    "--prior-sensitivity", type=float, help="Or your judgement of it before the offers are seen. By default, 3."
)
@click.option("--prior-sd", type=float, help="The standard deviation of that prior. By default, the prior itself.")
@click.option(
    "--price-differences",
    type=click.Choice(list(PRICE_DIFFERENCES)),
    default=Recipe().price_differences,
    help="For retention: your word that prices were a randomised test, or were set from the factors alone.",
)
@click.option("--increasing", default="", type=names_in, metavar="A,B", help="Factors that must raise the price.")
@click.option("--decreasing", default="", type=names_in, metavar="A,B", help="Factors that must lower the price.")
@click.option("--members", type=int, help="Members of the ensemble.")
@click.option("--seed", type=int, default=0)
@click.option("--smooth", default="", type=names_in, metavar="A,B", help="Continuous factors to keep smooth.")
@click.option("--history", metavar="COL", help="The column of a policy, fleet or scheme whose past moves its price.")
@click.option("--in-context", is_flag=True, help="Add in-context learning.")
@click.option("--fine-tune", is_flag=True, help="With --in-context, also run phase 3.")
@click.option(
    "--ship",
    type=click.Choice(get_args(Recipe.model_fields["ship"].annotation)),
    default=Recipe().ship,
    help="What is signed: the same recipe refitted on all rows, or the fit that the holdout tested.",
)
@click.option("--model", help="Score with this stored model, and train none.")
@click.option("--book", help="The book of business that the review is for.")
@click.option("--thresholds", type=FILE, help="A JSON file of thresholds to change.")
def review(workspace: Workspace, file: Path, out: Path, as_json: bool, thresholds: Path | None, **options: Any) -> None:
    """Import a portfolio, train a model and its challengers, and write the draft committee paper."""
    options["judgements"] = {name: options[name] for name in Judgements.model_fields if options[name] is not None}
    for role in ("in_force", "rival", "adopted"):
        options[role] = options[role] and workspace.get(Adopted, options[role]).id
    recipe, target = Recipe(**{name: options[name] for name in Recipe.model_fields if options[name] is not None}), None
    build_up = options["build_up"] and read_build_up(options["build_up"], decimal=options["decimal"])
    if options["target_ratio"] is not None or options["fixed_expense"] or build_up:
        target = Target(ratio=options["target_ratio"], fixed_expense=options["fixed_expense"], build_up=build_up)
    limits = Thresholds.model_validate_json(thresholds.read_bytes() if thresholds else "{}")
    gbm.warm_up()
    portfolio = imported(workspace, file, options, holds_offers=recipe.response == TakeUp.id)
    if not options["response"] and portfolio.summary.schema.offers:
        recipe = recipe.model_copy(update={"response": TakeUp.id})
    if not as_json:
        describe(portfolio)
    if not portfolio.summary.schema.factors and not Column.refusal(portfolio.summary, RESPONSES[recipe.response]):
        recipe = recipe.model_copy(update={"architecture": Column.id})
    _say_what_to_expect(workspace, portfolio, recipe, options["model"])
    chosen = {name: options[name] for name in ("model", "book", "scheduler", "in_force", "rival")}
    task = tasks.ReviewTask(portfolio=portfolio.id, recipe=recipe, thresholds=limits, target=target, **chosen)
    with stages() as stage:
        findings = Findings(workspace, reviews.load(workspace, task.run(workspace, stage)))
    if not as_json:
        tell(findings.verdicts)
        results = findings.results
        sentences = [*adequacy.headline(results), *adequacy.provisos(results), *retention.headline(results)]
        for sentence in filter(None, [*sentences, history.finding(results)]):
            click.echo(sentence)
    _write_report(workspace, findings.review, "pack", out, quietly=as_json)
    if as_json:
        click.echo(json.dumps(as_data(findings) | {"portfolio": described(portfolio)}, indent=2))


def _say_what_to_expect(workspace: Workspace, portfolio: Portfolio, recipe: Recipe, model: str | None) -> None:
    """Name the options that the model has no use for and, if it is slow to train, say how long that should take."""
    applied = workspace.get(Model, model).recipe if model else as_applied(recipe)
    ignored = [name for name, value in recipe if value not in (getattr(applied, name), getattr(Recipe(), name))]
    if ignored:
        click.echo(
            f"Not applied, since this model has no use for it: {', '.join(map(option_name, ignored))}.", err=True
        )
    if not model and chosen_in(recipe).is_slow and (seconds := training.estimate_seconds(workspace, portfolio, recipe)):
        click.echo(f"Training should take about {seconds / 60:.1f} minutes.", err=True)


def as_data(findings: Findings) -> dict[str, object]:
    """Return what `--json` prints of any review."""
    review: dict[str, object] = {
        "review": findings.review.id,
        "model": findings.model.id,
        "factors": findings.model.training.factors,
        "verdicts": [{"id": v.id, "colour": v.status, "finding": v.finding} for v in findings.verdicts],
    }
    return review | adequacy.figures(findings.results) | retention.figures(findings.results)


def _write_report(workspace: Workspace, review: Review, kind: Any, out: Path, *, quietly: bool = False) -> None:
    form: Any = out.suffix.lower()[1:]
    reports.generate(workspace, review, kind, form, out=out)
    if not quietly:
        click.echo(f"Wrote {out}, from review {review.id[:12]}.")


@command("report", "write")
@click.argument("review")
@click.option("--kind", type=click.Choice(list(TITLES)), default="pack")
@click.option("--version", type=int, help="An earlier, signed version.")
@click.option("--out", required=True, type=Output(*FORMAT_NAMES))
def report(workspace: Workspace, review: str, kind: str, version: int | None, out: Path) -> None:
    """Write a review's committee paper or model documentation."""
    reviewed = reviews.load(workspace, review)
    _write_report(workspace, reviewed if version is None else reviewed.at_version(version), kind, out)


@command("monitor", "write")
@click.argument("file", type=BookSource())
@import_options
@click.option("--book", help="Needed if more than one book has a model in force.")
def monitor(workspace: Workspace, file: Path, book: str | None, **options: Any) -> None:
    """Test a later portfolio against the model in force. Exits 0 keep, 3 rebase, 4 refit, 5 condition breached."""
    approved = monitoring.model_in_force(workspace, book)
    # Monitoring uses every row, so it needs no holdout.
    options["confirm"] = f"{options['confirm'] or ''},no-holdout"
    portfolio = imported(workspace, file, options, like=assessing.subjects(workspace, approved)[2])
    describe(portfolio)
    with stages() as stage:
        tasks.MonitoringTask(review=approved.id, portfolio=portfolio.id).run(workspace, stage)
    finding = monitoring.finding(workspace, approved)
    assert finding
    tell(finding.section.verdicts)
    sys.exit(MONITORING_EXITS["breached" if finding.breached else finding.advice])
