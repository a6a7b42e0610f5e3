"""Bringing portfolios in, and reading them back."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path, PurePath

import pandas as pd

from ctcore.portfolio.importing import ImportedPortfolio
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.partitions.importing import PartitionedPortfolio, import_paths
from ctcore.portfolio.sources.formats import SUFFIXES, parquet
from ctcore.portfolio.sources.formats.databases import Database
from ctcore.portfolio.sources.wide.year_columns import ROW_NUMBER, YearColumns
from ctcore.portfolio.spelling import folded
from ctcore.render.escaping import escaped
from ctcore.workspace import jobs
from ctcore.workspace.log import canonical, digest, file_digest
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace


def import_files(
    workspace: Workspace,
    path: Path,
    claims_path: Path | None,
    mapping: Mapping,
    name: str | None = None,
    executor: Executor | None = None,
) -> Portfolio:
    """Import a policy file, and any claims file, as a stored portfolio. Open questions raise `AmbiguityError`.

    Either may be a folder of Parquet files. A large book is read and built by the `executor`'s workers, if it has one.
    """
    workspace.actor.require("preparer")
    jobs.sweep(workspace)
    files = [file.resolve() if file.is_dir() else file for file in (path, claims_path) if file]  # "." has no name
    with workspace.scratch() as folder:
        portfolio = import_paths(files[0], files[1] if claims_path else None, mapping, folder, executor)
        sources = {file.name: _digest_of(file) for file in files}
        return store(workspace, portfolio, sources, name or name_of(files[0].name))


def import_query(
    workspace: Workspace,
    database: Database,
    query: str,
    claims: str | Path | None,
    mapping: Mapping,
    name: str | None = None,
    executor: Executor | None = None,
) -> Portfolio:
    """Import the rows of a query, with the claims of a second query or of a file. Neither query is recorded."""
    workspace.actor.require("preparer")
    with workspace.scratch() as folder:
        policies = database.export(query, folder / "query")
        claims_path = database.export(claims, folder / "claims query") if isinstance(claims, str) else claims
        return import_files(workspace, policies, claims_path, mapping, name or database.name, executor)


def _digest_of(path: Path) -> str:
    if not path.is_dir():
        return file_digest(path)
    files = parquet.files_in(path, [])
    return digest(canonical([(file.relative_to(path).as_posix(), file_digest(file)) for file in files]))


def name_of(file_name: str) -> str:
    """Return a file's name without the endings that say what kind of file it is, such as .csv.gz."""
    name = PurePath(file_name)
    while name.suffix.lower() in SUFFIXES:
        name = name.with_suffix("")
    return name.name


def store(
    workspace: Workspace, portfolio: ImportedPortfolio | PartitionedPortfolio, sources: dict[str, str], name: str
) -> Portfolio:
    """Store an imported portfolio. `sources` gives the hash of each file that it was built from."""
    workspace.actor.require("preparer")
    jobs.sweep(workspace)
    with workspace.scratch() as folder:
        record, files = Portfolio(name=name, sources=sources, summary=portfolio.summary), portfolio.written(folder)
        with workspace.changing() as change:
            return change.add(record, f"Imported portfolio {record.name}", files)


def remembered_mapping(workspace: Workspace, columns: Sequence[str], *, has_claims_file: bool) -> Portfolio | None:
    """Return the latest portfolio whose file had nearly these columns, among them all that its mapping needs."""
    layout = YearColumns.among(columns, one_will_do=True)
    for portfolio in reversed(workspace.records(Portfolio)):
        schema, given = portfolio.summary.schema, set(map(folded, columns))
        if layout and portfolio.summary.years_in_columns:
            added = [schema.time, *([ROW_NUMBER] if schema.policy == ROW_NUMBER else [])]
            given = {folded(name) for name in (*map(layout.name_of, columns), *added) if name}
        had, needed = _columns_had_and_needed(portfolio)
        is_alike = len(given & had) >= 0.8 * len(given | had)
        if is_alike and needed <= given and (schema.claims_file or not has_claims_file):
            return portfolio
    return None


def _columns_had_and_needed(portfolio: Portfolio) -> tuple[set[str], set[str]]:
    """Return the folded names of the columns that a portfolio's file had, and of those that its mapping needs."""
    schema = portfolio.summary.schema
    offered = [schema.offers.outcome, *schema.offers.prices] if schema.offers else []
    from_prices = [name for name in portfolio.summary.mapping.price_factors if name not in offered]
    worked_out = set(map(folded, [*schema.cover_flags, *(each.name for each in schema.derived), *from_prices]))
    behind_flags = {name for premium in schema.cover_flags.values() for name in (premium, *premium.split("+"))}
    needed = [schema.cover.exposure, schema.cover.start, schema.cover.end, schema.policy, schema.time]
    needed += [*schema.counts, *schema.factors, *offered, *behind_flags.intersection(schema.premium.columns)]
    needed += [name for each in schema.derived for name in each.columns]
    return set(map(folded, schema.columns)) - worked_out, {folded(name) for name in needed if name} - worked_out


def mapping_json(portfolio: Portfolio) -> bytes:
    """Return the file that `--mapping` takes, to import the next extract as this portfolio was."""
    return portfolio.summary.mapping.for_next_file().model_dump_json(indent=2).encode()


def excluded_csv(workspace: Workspace, portfolio: Portfolio) -> bytes:
    return as_csv(workspace.dataset(portfolio).excluded())


def as_csv(frame: pd.DataFrame, *, is_continued: bool = False) -> bytes:
    """Return a frame as a CSV file that is safe to open in a spreadsheet.

    Text that would be taken for a formula gets a leading apostrophe, and control characters are written out. Rows that
    continue a file have no header.
    """

    def guarded(text: "pd.Series") -> "pd.Series":
        if (unusual := text.str.contains("[^ -~]")).any():
            text = text.mask(unusual, text[unusual].map(escaped))
        risky = text.str.match(r"\s*[=+\-@]|[\t\r]") & ~text.str.fullmatch(r"[+-]?[\d.,]+")
        return text.mask(risky, "'" + text)

    # By place, since two columns may share a name.
    columns = [column if column.dtype.kind in "fiubM" else guarded(column.astype("str")) for _, column in frame.items()]
    safe = pd.DataFrame(dict(enumerate(columns)))
    if is_continued:
        return str(safe.to_csv(index=False, header=False)).encode()
    header = guarded(pd.Series([str(name).lstrip("_") for name in frame.columns], dtype="str"))
    return str(safe.to_csv(index=False, header=list(header))).encode("utf-8-sig")
