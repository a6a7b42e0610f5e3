"""The commands that propose rates, and price with them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ctcore.cli.commands import FILE, JSON, READING, Output, command, stages, tell
from ctcore.cli.reviewing import as_data
from ctcore.errors import InputError, option_name
from ctcore.pricing import changes as kinds
from ctcore.pricing.build_up_file import read_build_up
from ctcore.pricing.reading import read_changes
from ctcore.review.paper import OutsideRenewalRule
from ctcore.review.topics.lapses import leavers
from ctcore.review.topics.lapses import presenting as lapses
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.rates import presenting as proposal
from ctcore.review.topics.rates import short_tariffs
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.workflows.data import aligning
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.governance import amending, writing
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import proposing, quoting, retention
from ctcore.workspace import reviews
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace

_SHARES: dict[str, tuple[Callable[[float], bool], str]] = {
    "target_ratio": (lambda share: 0.05 <= share <= 1.5, "from 0.05 to 1.5, such as 0.7 for 70%"),
    "target_change": (lambda share: -0.9 <= share <= 3, "from -0.9 to 3, such as 0.05 for a rise of 5%"),
    "target_retention": (lambda share: 0 < share < 1, "between 0 and 1, such as 0.8 for 80%"),
    "retention": (lambda share: 0.05 <= share <= 0.995, "from 0.05 to 0.995, such as 0.85 for 85%"),
    "cap": (lambda share: 0 <= share <= 10, "from 0 to 10, such as 0.15 for a rise of at most 15%"),
    "floor": (lambda share: -1 < share <= 0, "above -1 and at most 0, such as -0.1 for a fall of at most 10%"),
}
_SHARES |= {"table_floor": _SHARES["floor"], "target_loss_ratio": _SHARES["target_ratio"]}
_AFTER_LAPSES = {"target_profit": "profit", "target_loss_ratio": "loss ratio", "target_retention": "retention"}


@command("propose", "write")
@click.argument("review")
@click.option("--changes", "file", type=FILE, help="A table of factor, level, multiplier and reason; or a JSON list.")
@click.option("--name", required=True, help="The proposal's name.")
@click.option("--tables-only", is_flag=True, help="Keep only a base rate and tables, as short as accuracy allows.")
@click.option("--rows", metavar="N|every", help="Tables only, with at most so many rows in all, or with every row.")
@click.option("--two-way", is_flag=True, help="Tables only, with any two-way tables that earn their place.")
@click.option(
    "--refit", is_flag=True, help="Refit the other factors around those that the file changes, to the fitted total."
)
@click.option("--rebase", is_flag=True, help="Bring the total back to the fitted model's.")
@click.option("--target-ratio", type=float, help="Claims and fixed expenses over premium, such as 0.7.")
@click.option("--target-change", type=float, help="Or the overall change, such as 0.05.")
@click.option("--build-up", type=FILE, help="Or the premium's build-up, which --target-change may then scale.")
@click.option("--target-profit", type=float, help="Or a year's profit after lapses; with no build-up, the margin.")
@click.option("--target-loss-ratio", type=float, help="Or claims over premium after lapses, such as 0.65.")
@click.option("--target-retention", type=float, help="Or the highest level that keeps this retention, such as 0.8.")
@click.option("--retention-model", metavar="REVIEW", help="Assume the lapses of this reviewed retention model.")
@click.option("--retention", type=float, help="Or your own view of the share that renews at today's rates: 0.85.")
@click.option("--sensitivity", type=float, help="With it, the % off the odds of renewing for 1% on price, such as 3.")
@click.option("--sensitivity-range", type=(float, float), metavar="LOW HIGH", help="And your 95% range for that.")
@click.option("--fixed-expense", type=float, default=0.0, help="For each unit of exposure, such as a policy-year.")
@click.option("--cap", type=float, help="The largest rise at renewal, such as 0.15.")
@click.option("--floor", type=float, help="The largest fall at renewal, such as -0.1.")
@click.option("--table-floor", type=float, help="Or limit falls in the tables, for new business too, such as -0.1.")
@click.option("--outside-renewal-rule", metavar="REASON", help="Record why the book is outside FCA ICOBS 6B.")
@click.option("--minimum", type=float, default=0.0, help="The minimum premium.")
@click.option("--reason", default="", help="For those options, and for rows that give none.")
@JSON
@READING
def propose(workspace: Workspace, review: str, file: Path | None, name: str, as_json: bool, **options: Any) -> None:
    """Make a model of a review's model with changes, and open a review of it. It rebases only when asked."""
    reviewed = reviews.load(workspace, review)
    model = assessing.subjects(workspace, reviewed)[1]
    answers = {key: options[key] for key in ("sheet", "encoding", "decimal")}
    numbers = aligning.trained_on(workspace, model).continuous or []
    new = [*(read_changes(file, numbers, options["reason"], **answers) if file else ()), *_from_options(options, model)]
    if not new:
        raise InputError("There are no changes to propose.")
    if (why := options["outside_renewal_rule"]) is not None and not 0 < len(why.strip()) <= 2000:
        raise InputError("--outside-renewal-rule needs a reason, of at most 2,000 characters.")
    with stages() as stage:
        opened = proposing.propose(
            workspace, reviewed, (*model.changes, *proposing.authored(workspace, new)), name, stage
        )
    if why:
        writing.add(workspace, opened, OutsideRenewalRule(reason=why))
    findings = Findings(workspace, reviews.load(workspace, opened))
    results, tables = findings.results, findings.results.tables(ProposalTables)
    lapsed = results.find(LapseTables)
    if as_json:
        after_lapses = lapses.for_scripts(results, lapsed) if lapsed else None
        figures = proposal.for_scripts(tables) | {"lapses": after_lapses}
        click.echo(json.dumps(as_data(findings) | {"proposal": figures}, indent=2))
        return
    tell(findings.verdicts)
    sentences = [*proposal.headline(results, tables), *proposal.consequences(results, tables)]
    if lapsed:
        sentences += [lapses.assumption(lapsed), lapses.matching(lapsed), lapses.prices_against_those_seen(lapsed)]
        sentences += [leavers.finding(lapsed), lapses.CAPTION]
    elif tables.summary["in_premium"]:
        models = retention.candidates(workspace, reviewed)
        option = f"--retention-model {models[0].id[:12]}, which is {models[0].name}" if models else "--retention"
        sentences.append(f"For the figures after lapses, add {option}.")
    click.echo("\n".join(filter(None, [*sentences, short_tariffs.finding(tables)])))
    click.echo(f"Made model {findings.model.id[:12]} and review {opened[:12]}.")


def _from_options(options: dict[str, Any], model: Model) -> list[kinds.AnyChange]:
    for option, (holds, rule) in _SHARES.items():
        if (share := options[option]) is not None and not holds(share):
            raise InputError(f"{option_name(option)} must be {rule}. It was given {share:g}.")
    changes: list[dict[str, Any]] = []
    if options["tables_only"] or options["rows"] is not None or options["two_way"]:
        changes.append({"kind": "tables only", "rows": _rows(options["rows"]), "two_way": options["two_way"]})
    changes += [{"kind": kind} for kind in ("refit", "rebase") if options[kind]]
    changes += [*_lapses(options), *_target(options, model)]
    given = {name: options[name] for name in ("cap", "floor", "table_floor")} | {"minimum": options["minimum"] or None}
    if any(value is not None for value in given.values()):
        # A limit that is not named stays as the proposal has it, but either kind of floor replaces the other.
        kept = set(given) if given["floor"] is None and given["table_floor"] is None else {"cap", "minimum"}
        limits = kinds.standing(model.changes)[1]
        earlier = limits.model_dump(include=kept) if limits else {}
        named = {name: value for name, value in given.items() if value is not None}
        changes.append({"kind": "limits"} | earlier | named)
    reason = options["reason"].strip() or "Asked for on the command line; no reason was given."
    return list(kinds.validated([fields | {"reason": reason} for fields in changes]))


def _lapses(options: dict[str, Any]) -> list[dict[str, Any]]:
    judged = [options[name] for name in ("retention", "sensitivity", "sensitivity_range")]
    if judged == [None] * 3:
        return [] if options["retention_model"] is None else [{"kind": "lapses", "model": options["retention_model"]}]
    if None in judged or options["retention_model"]:
        raise InputError("Give --retention-model, or else all of --retention, --sensitivity and --sensitivity-range.")
    share, sensitivity, (low, high) = judged
    judgement = {"retention": share, "sensitivity": sensitivity, "sensitivity_low": low, "sensitivity_high": high}
    return [{"kind": "lapses", "judgement": judgement}]


def _target(options: dict[str, Any], model: Model) -> list[dict[str, Any]]:
    ratio, change, expense = options["target_ratio"], options["target_change"], options["fixed_expense"]
    given = [name for name in ("target_ratio", "target_change", *_AFTER_LAPSES) if options[name] is not None]
    if len(given) > 1 or (expense and not given):
        raise InputError("Give one target, such as --target-ratio or --target-change. A fixed expense needs one.")
    build_up = None
    if path := options["build_up"]:
        if ratio is not None or expense:
            raise InputError("A build-up has its own ratios and expenses, so give them in its file.")
        build_up = read_build_up(path, **{key: options[key] for key in ("encoding", "decimal")})
    if given and given[0] in _AFTER_LAPSES:
        if not (build_up or expense):
            build_up, expense = kinds.build_up_in(model.changes), kinds.fixed_expense_in(model.changes)
        aim = {"measure": _AFTER_LAPSES[given[0]], "value": options[given[0]]}
        return [{"kind": "target after lapses", "build_up": build_up, "fixed_expense": expense} | aim]
    if build_up:
        return [{"kind": "build-up", "build_up": build_up, "change": change}]
    if ratio is not None:
        return [{"kind": "target ratio", "ratio": ratio, "fixed_expense": expense}]
    return [] if change is None else [{"kind": "target change", "change": change, "fixed_expense": expense}]


def _rows(given: str | None) -> str | int:
    if given is None or given in ("every", "shortest"):
        return given or "shortest"
    if not (given.isdecimal() and 1 <= int(given) <= kinds.MOST_ROWS):
        raise InputError(
            f"--rows must be every, or a whole number from 1 to {kinds.MOST_ROWS:,}. It was given {given}."
        )
    return int(given)


@command("price", "write")
@click.argument("model")
@click.argument("quotes", type=click.Path(exists=True, path_type=Path))
@click.option("--out", required=True, type=Output("csv"), help="Your columns, then the price and its interval.")
@click.option("--history-from", metavar="PORTFOLIO", help="A later portfolio, whose claims add to each risk's history.")
@READING
def price(workspace: Workspace, model: str, quotes: Path, out: Path, history_from: str | None, **answers: Any) -> None:
    """Price a file of quotes. A price is for one unit of the model's exposure, such as a policy-year."""
    stored = amending.finished_model(workspace, model)
    later = workspace.get(Portfolio, history_from) if history_from else None
    priced = quoting.price_file(workspace, stored, quotes, out, later=later, **answers)
    for note in priced.notes:
        click.echo(note)
    if priced.with_history is not None:
        click.echo(f"{priced.with_history:,} of the quotes have a history. The rest are priced as new risks.")
    if priced.unpriced:
        click.echo(
            f"{priced.unpriced:,} of the quotes have no price, for a value too far beyond any that the model saw. "
            "The column unseen names it."
        )
    written = priced.quotes - priced.unpriced
    click.echo(f"Wrote {written:,} prices to {out}. {priced.unseen:,} of them have a value never seen in training.")
