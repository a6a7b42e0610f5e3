"""The synthetic book that an empty workspace offers."""

from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.synthetic import FACTORS, motor_book
from ctcore.workflows import portfolios
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace

BOOK, LATER = "Synthetic motor 2022-24", "Synthetic motor 2025"


def import_demo(workspace: Workspace) -> Portfolio:
    """Three years to review, with the last held out, and a later year to monitor."""
    mapping = Mapping(exposure="exposure", factors=FACTORS, incumbent="incumbent_rate", incumbent_is="rate")
    records = []
    with workspace.scratch() as folder:
        for name, book, first in ((BOOK, motor_book(135_000), "2024"), (LATER, motor_book(60_000, 2025, 2025), None)):
            book.to_parquet(path := folder / "synthetic.parquet")
            totals = {
                "control_rows": len(book),
                "control_exposure": book["exposure"].sum(),
                "control_claims": book["claims"].sum(),
            }
            records.append(
                portfolios.import_files(workspace, path, None, mapping.with_(holdout_from=first, **totals), name)
            )
    return records[0]
