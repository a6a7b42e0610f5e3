"""Bringing portfolios in, and reading them back."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

import pandas as pd
import pyarrow.parquet

from ctcore.portfolio.build import building
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.reading import SUFFIXES, read_files
from ctcore.portfolio.spelling import folded
from ctcore.render.escaping import escaped
from ctcore.workspace import jobs
from ctcore.workspace.log import file_digest
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace

PARTITION = 250_000  # rows


def import_files(
    workspace: Workspace, path: Path, claims_path: Path | None, mapping: Mapping, name: str | None = None
) -> Portfolio:
    workspace.actor.require("preparer")
    portfolio = building.build_portfolio(read_files(path, claims_path, mapping), mapping)
    sources = {file.name: file_digest(file) for file in (path, claims_path) if file}
    return store(workspace, portfolio, sources, name or name_of(path.name))


def name_of(file_name: str) -> str:
    """Without the endings that say what kind of file it is, such as .csv.gz."""
    name = PurePath(file_name)
    while name.suffix.lower() in SUFFIXES:
        name = name.with_suffix("")
    return name.name


def store(workspace: Workspace, portfolio: building.Portfolio, sources: dict[str, str], name: str) -> Portfolio:
    """`sources` gives the hash of each file that it was built from."""
    workspace.actor.require("preparer")
    jobs.sweep(workspace)
    record = Portfolio(name=name, sources=sources, summary=portfolio.summary)
    with workspace.scratch() as folder:
        files = {"data": folder / "data", "excluded": folder / "excluded"}
        for role, frame in (("data", portfolio.frame), ("excluded", portfolio.excluded)):
            # As plain text: a dictionary of a million policy numbers would be written again with every partition.
            wide = [
                name
                for name, column in frame.items()
                if column.dtype == "category" and len(column.cat.categories) > 30_000
            ]
            frame.astype(dict.fromkeys(wide, "str")).to_parquet(files[role], index=False, row_group_size=PARTITION)
        if portfolio.claims is not None:
            files["claims"] = folder / "claims"
            portfolio.claims.to_parquet(files["claims"], index=False)
        with workspace.changing() as change:
            return change.add(record, f"Imported portfolio {record.name}", files)


def read(workspace: Workspace, portfolio: Portfolio, columns: Sequence[str | None], **equal: object) -> pd.DataFrame:
    filters = [(name, "==", value) for name, value in equal.items()] or None
    return pd.read_parquet(
        workspace.path(portfolio, "data"), columns=list(dict.fromkeys(filter(None, columns))), filters=filters
    )


def movements(workspace: Workspace, portfolio: Portfolio) -> pd.DataFrame:
    """Its table of claims, as `portfolio.money` describes it."""
    return pd.read_parquet(workspace.path(portfolio, "claims"))


def partitions(workspace: Workspace, portfolio: Portfolio, columns: Sequence[str | None]) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(workspace.path(portfolio, "data")) as file:
        for group in range(file.num_row_groups):
            yield file.read_row_group(group, list(dict.fromkeys(filter(None, columns)))).to_pandas()


def remembered_mapping(workspace: Workspace, columns: Sequence[str], *, has_claims_file: bool) -> Portfolio | None:
    """The latest portfolio whose file had nearly these columns, among them all that its mapping needs."""
    ours = set(map(folded, columns))
    for portfolio in reversed(workspace.records(Portfolio)):
        mapping = portfolio.summary.mapping
        flags = set(map(folded, mapping.cover_flags))
        theirs = set(map(folded, mapping.columns)) - flags
        roles = mapping.claims, mapping.exposure, mapping.start, mapping.end, mapping.policy, mapping.time
        needed = {folded(name) for name in (*roles, *(mapping.factors or []), *mapping.cover_flags.values()) if name}
        needed -= flags
        if len(ours & theirs) >= 0.8 * len(ours | theirs) and needed <= ours and (mapping.join or not has_claims_file):
            return portfolio
    return None


def mapping_json(portfolio: Portfolio) -> bytes:
    return portfolio.summary.mapping.for_next_file().model_dump_json(indent=2).encode()


def excluded_csv(workspace: Workspace, portfolio: Portfolio) -> bytes:
    return as_csv(pd.read_parquet(workspace.path(portfolio, "excluded")))


def as_csv(frame: pd.DataFrame) -> bytes:
    """For spreadsheets: text that would be taken for a formula gets a leading apostrophe.

    Control characters are written out, as in documents.
    """

    def guarded(text: "pd.Series") -> "pd.Series":
        if (unusual := text.str.contains("[^ -~]")).any():
            text = text.mask(unusual, text[unusual].map(escaped))
        risky = text.str.match(r"\s*[=+\-@]|[\t\r]") & ~text.str.fullmatch(r"[+-]?[\d.,]+")
        return text.mask(risky, "'" + text)

    safe = pd.DataFrame(
        {
            place: c if c.dtype.kind in "fiubM" else guarded(c.astype("str"))
            for place, (_, c) in enumerate(frame.items())
        }
    )
    header = guarded(pd.Series([str(name).lstrip("_") for name in frame.columns], dtype="str"))
    return str(safe.to_csv(index=False, header=list(header))).encode("utf-8-sig")
