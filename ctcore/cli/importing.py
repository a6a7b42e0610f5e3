"""`ctcore import`, and the options that other commands share with it."""

import json
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from ctcore import outputs
from ctcore.cli.commands import Command, FileOrName, Output, command, names_in, tell
from ctcore.errors import InputError, option_name
from ctcore.portfolio.mapping import Mapping, Remembered
from ctcore.portfolio.profiling import role_in_words
from ctcore.portfolio.sources.formats.databases import Database, is_url
from ctcore.portfolio.summary import Summary
from ctcore.review.topics.data.judging import on_import
from ctcore.review.topics.data.presenting import (
    in_money,
    money_headings,
    mostly_missing,
    other_columns,
    sources,
    what_was_counted,
)
from ctcore.wording import capitalised
from ctcore.workflows.data import portfolios
from ctcore.workflows.modelling import cluster
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace

_BY_PERIL = {
    "perils": "NAME=COUNT[:AMOUNT],...",
    "peril_premiums": "PERIL=COLUMN,...",
    "not_covered": "PERIL=FACTOR:LEVEL,...",
}


class BookSource(click.Path):
    """A file, a folder of Parquet files, or the URL of a database."""

    def __init__(self) -> None:
        super().__init__(exists=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not (isinstance(value, str) and is_url(value)):
            return super().convert(value, param, ctx)
        try:
            return Database(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


def _is_list(field: FieldInfo) -> bool:
    return list in map(get_origin, [field.annotation, *get_args(field.annotation)])


def option_for(name: str, field: FieldInfo) -> Callable[[Command], Command]:
    """Return the option that sets one field of some settings."""
    if bool in get_args(field.annotation):
        return click.option(option_name(name), is_flag=True, default=None, help=field.description)
    kinds = [field.annotation, *get_args(field.annotation)]
    choices = [value for kind in kinds for value in get_args(kind) if isinstance(value, str)]
    shown = _BY_PERIL.get(name, "A,B") if _is_list(field) else None if choices else "VALUE"
    kind = click.Choice(choices) if choices else str
    return click.option(option_name(name), type=kind, metavar=shown, help=field.description)


def import_options(function: Command) -> Command:
    """Give a command an option for each field of a mapping that a user may set."""
    for name, field in reversed(Mapping.model_fields.items()):
        if name not in (*Remembered.model_fields, "derived"):
            function = option_for(name, field)(function)
    saved = "A saved mapping: a JSON file, or the name of an imported portfolio."
    function = click.option("--mapping", type=FileOrName(), help=saved)(function)
    function = click.option("--scheduler", help="Address of a Dask scheduler, whose workers share this storage.")(
        function
    )
    function = click.option("--claims-query", metavar="SQL", help="A second query, with a row for each claim.")(
        function
    )
    function = click.option("--query", metavar="SQL", help="If FILE is a database's URL: the policies' query.")(
        function
    )
    claims = "A second file, or folder of Parquet files, with a row for each claim."
    function = click.option("--claims-file", type=click.Path(exists=True, path_type=Path), help=claims)(function)
    return click.option("--name", help="The portfolio's name.")(function)


def imported(
    workspace: Workspace,
    file: Path | Database,
    options: dict[str, Any],
    like: Portfolio | None = None,
    *,
    holds_offers: bool = False,
) -> Portfolio:
    """Import a file with the options, laid over the mapping that was named, or else that of `like`."""
    if isinstance(saved := options["mapping"], Path):
        mapping = Mapping.model_validate_json(saved.read_bytes())
    else:
        like = workspace.get(Portfolio, saved) if saved else like
        mapping = like.summary.mapping.for_next_file() if like else Mapping()
    given = {name: options[name] for name in Mapping.model_fields if options.get(name) is not None}
    for name in given.keys() - _BY_PERIL.keys():
        if _is_list(Mapping.model_fields[name]):
            given[name] = names_in(given[name])
    for name in given.keys() & _BY_PERIL.keys():
        # A level may hold a comma, so only one before the next PERIL= parts two entries.
        given[name] = [entry.strip() for entry in re.split(r",(?=[^,|]*=)", given[name]) if entry.strip()]
    if given.get("perils"):  # they replace a saved mapping's one column of claims
        given = {"claims": "", "amount": ""} | given
    given["suggested"] = {role: names for role, names in mapping.suggested.items() if role not in given}
    if "premium" in given and given["premium"] != mapping.premium:
        given.setdefault("premium_is", None)
    if given.get("exposure") == "":  # the dates have no unit
        given.setdefault("exposure_unit", None)
    if mapping.columns and "exposure_unit" in given:
        given.setdefault("extract_unit", given["exposure_unit"])
    if given.keys() & {"renewed", "lapsed"}:  # either replaces a saved mapping's outcome
        given = {"renewed": None, "lapsed": None, "renewed_value": None} | given
    mapping = mapping.with_(**given, holds_offers=holds_offers or mapping.holds_offers)
    query, claims_query, claims_file = options["query"], options["claims_query"], options["claims_file"]
    if isinstance(file, Database) != bool(query) or (claims_query and not query):
        raise InputError("To read a database, give its URL in place of the file, and the policies' query (--query).")
    if claims_query and claims_file:
        raise InputError("Give the claims once: as --claims-query, or as --claims-file.")
    with cluster.connected(options["scheduler"]) as executor:
        if isinstance(file, Database):
            claims = claims_query or claims_file
            return portfolios.import_query(workspace, file, query, claims, mapping, options["name"], executor)
        return portfolios.import_files(workspace, file, claims_file, mapping, options["name"], executor)


@command("import", "create")
@click.argument("file", type=BookSource())
@import_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--save-mapping", type=Output("json"), help="Write the mapping to a file.")
@click.option("--excluded", type=Output("csv"), help="Write the excluded rows to a file.")
def import_(
    workspace: Workspace,
    file: Path | Database,
    as_json: bool,
    save_mapping: Path | None,
    excluded: Path | None,
    **options: Any,
) -> None:
    """Import and reconcile a portfolio. Roles that are not given are suggested.

    FILE is a file, a folder of Parquet files, or a database's URL with --query.
    """
    portfolio = imported(workspace, file, options)
    if save_mapping:
        outputs.write(save_mapping, portfolios.mapping_json(portfolio))
    if excluded:
        outputs.write(excluded, portfolios.excluded_csv(workspace, portfolio))
    if as_json:
        click.echo(json.dumps(described(portfolio), indent=2))
    else:
        describe(portfolio)
        tell(on_import(portfolio.summary))


def described(portfolio: Portfolio) -> dict[str, Any]:
    """Return what `import --json` prints."""
    summary, used = portfolio.summary, portfolio.summary.reconciliation.used
    result = used.model_dump(exclude={"reason"}) | {
        "exposure": used.exposure * summary.unit.size,
        "unit": summary.unit.model_dump(),
        "claims": round(used.claims),
        "amount": round(used.amount, 2),
        "premium": round(used.premium, 2),
        "id": portfolio.id,
        "name": portfolio.name,
    }
    result |= summary.mapping.model_dump(include={"factors", "categorical", "continuous", "audit_only", "levels"})
    if offers := summary.schema.offers:
        result |= {"claims": None, f"{offers.counts}s": round(used.claims), "offers": asdict(offers)}
        result |= {"factors": summary.schema.factors, "continuous": summary.schema.continuous}
    result["columns"] = {column.column: role_in_words(column) for column in summary.profile}
    result |= summary.model_dump(include={"holdout", "holdout_rows", "notes"})
    result["reconciliation"] = summary.reconciliation.with_exposure_times(summary.unit.size).model_dump()
    result["money"] = summary.money.model_dump(mode="json")
    if not summary.money.has_counts:
        _blank_counts(result)
    result["claims_counted"] = summary.claims and summary.claims.model_dump()
    return result | {verdict.id: verdict.status for verdict in on_import(summary)}


def _blank_counts(result: dict[str, Any]) -> None:
    """Take out every number of claims. In a book with no counts it is only the number of rows with a cost."""
    steps = result["reconciliation"]
    for line in (result, steps["raw"], *steps["excluded"], steps["used"], *result["money"]["perils"]):
        line["claims"] = None


def _reconciliation_lines(summary: Summary) -> list[str]:
    """Return the reconciliation as a table of text, with exposure in the file's own units."""
    steps, money = summary.reconciliation.with_exposure_times(summary.unit.size), money_headings(summary)
    exposure = "Sum insured x years" if summary.unit.measure == "sum-insured" else capitalised(summary.unit.noun)
    table = [["", "Rows", exposure, f"{summary.counts.capitalize()}s", *money.values()]]
    for step in (steps.raw, *steps.excluded, steps.used):
        reason = f"Less: {step.reason}" if step in steps.excluded else step.reason
        sums = [f"{getattr(step, measure):z,.2f}" for measure in money]
        table.append([reason, f"{step.rows:,}", f"{step.exposure:,.2f}", f"{step.claims:,.0f}", *sums])
    if not summary.money.has_counts:
        table = [[*row[:3], *row[4:]] for row in table]
    if summary.unit.is_offer:  # each of which is a row
        table = [[*row[:2], *row[3:]] for row in table]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return [
        "    ".join([reason.ljust(first), *(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))])
        for reason, *cells in table
    ]


def describe(portfolio: Portfolio) -> None:
    """Print a portfolio's reconciliation, and what became of each column."""
    summary = portfolio.summary
    schema = summary.schema
    click.echo(f"Imported {portfolio.name} ({portfolio.id[:12]}).")
    click.echo("\n".join(_reconciliation_lines(summary)))
    click.echo("\n".join([sources(summary), *in_money(summary), *what_was_counted(summary)]))
    for role, names in {"Categorical factors": schema.categorical, "Continuous factors": schema.continuous}.items():
        if names:
            click.echo(f"{role}: {', '.join(names)}")
    click.echo("Not factors:" if schema.factors else "There are no factors:")
    for role, columns in other_columns(summary).items():
        click.echo(f"  {', '.join(columns)} - {role}")
    click.echo("\n".join([*mostly_missing(summary), f"Holdout: {summary.holdout}", *summary.notes]))
    if schema.claims_file and schema.claims_file.amount and not schema.claims_file.peril_column:
        click.echo("To price each peril or cover apart, name its column in the claims file with --peril-column.")
