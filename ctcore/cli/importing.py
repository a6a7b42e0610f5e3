"""`ctcore import`, and the options that other commands share with it."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ctcore import outputs
from ctcore.cli.commands import (
    JSON,
    FileOrName,
    Output,
    command,
    in_columns,
    is_list,
    names_in,
    options_for,
    tell,
    with_options,
)
from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping, Remembered
from ctcore.portfolio.profiling import role_in_words
from ctcore.portfolio.sources.formats.databases import Database, is_url
from ctcore.portfolio.summary import Summary
from ctcore.review.sections import Table
from ctcore.review.topics.data.judging import on_import
from ctcore.review.topics.data.presenting import (
    money_totals,
    mostly_missing,
    other_columns,
    sources,
    steps_table,
    what_was_counted,
)
from ctcore.wording import Style, capitalised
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


_SETTINGS = {
    name: field for name, field in Mapping.model_fields.items() if name not in (*Remembered.model_fields, "derived")
}
import_options = with_options(
    click.option("--name", help="The portfolio's name."),
    click.option(
        "--claims-file",
        type=click.Path(exists=True, path_type=Path),
        help="A second file, or folder of Parquet files, with a row for each claim.",
    ),
    click.option("--query", metavar="SQL", help="If FILE is a database's URL: the policies' query."),
    click.option("--claims-query", metavar="SQL", help="A second query, with a row for each claim."),
    click.option("--scheduler", help="Address of a Dask scheduler, whose workers share this storage."),
    click.option(
        "--mapping", type=FileOrName(), help="A saved mapping: a JSON file, or the name of an imported portfolio."
    ),
    options_for(_SETTINGS, **_BY_PERIL),
)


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
    mapping = mapping.with_(**_laid_over(mapping, options), holds_offers=holds_offers or mapping.holds_offers)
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


def _laid_over(mapping: Mapping, options: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that the options change in a saved mapping, with those that they make out of date."""
    given = {name: options[name] for name in Mapping.model_fields if options.get(name) is not None}
    for name in given.keys() - _BY_PERIL.keys():
        if is_list(Mapping.model_fields[name]):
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
    return given


@command("import", "create")
@click.argument("file", type=BookSource())
@import_options
@JSON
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


def _reconciliation(summary: Summary) -> Table:
    """Tabulate the reconciliation, with exposure in the file's own units."""
    in_file_units = summary.reconciliation.with_exposure_times(summary.unit.size)
    table = steps_table(summary.model_copy(update={"reconciliation": in_file_units}), "")
    columns: list[tuple[str, Style]] = [("", "text"), *table.columns[1:]]
    if not summary.unit.is_offer:  # each of which is a row
        is_sum_insured = summary.unit.measure == "sum-insured"
        columns[2] = "Sum insured x years" if is_sum_insured else capitalised(summary.unit.noun), "2"
    return Table("", columns, table.rows)


def describe(portfolio: Portfolio) -> None:
    """Print a portfolio's reconciliation, and what became of each column."""
    summary = portfolio.summary
    schema = summary.schema
    click.echo(f"Imported {portfolio.name} ({portfolio.id[:12]}).")
    click.echo("\n".join(in_columns(_reconciliation(summary))))
    click.echo("\n".join([sources(summary), *money_totals(summary), *what_was_counted(summary)]))
    for role, names in {"Categorical factors": schema.categorical, "Continuous factors": schema.continuous}.items():
        if names:
            click.echo(f"{role}: {', '.join(names)}")
    click.echo("Not factors:" if schema.factors else "There are no factors:")
    for role, columns in other_columns(summary).items():
        click.echo(f"  {', '.join(columns)} - {role}")
    click.echo("\n".join([*mostly_missing(summary), f"Holdout: {summary.holdout}", *summary.notes]))
    if schema.claims_file and schema.claims_file.amount and not schema.claims_file.peril_column:
        click.echo("To price each peril or cover apart, name its column in the claims file with --peril-column.")
