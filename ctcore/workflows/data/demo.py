"""Stores the demo's synthetic extracts in a workspace."""

from ctcore.demo.extracts import EXTRACTS, write_extract
from ctcore.demo.synthetic_cost import TARGET_RATIO
from ctcore.review.paper import Target
from ctcore.workflows.data import portfolios
from ctcore.workspace.records import Portfolio
from ctcore.workspace.store import Workspace

TARGET = Target(ratio=TARGET_RATIO)


def import_demo(workspace: Workspace) -> Portfolio:
    """Store three years to review, and a later year to monitor."""
    records = []
    with workspace.scratch() as folder:
        for name, extract in EXTRACTS.items():
            mapping = write_extract(folder, *extract)
            files = folder / "policies.parquet", folder / "claims.parquet"
            records.append(portfolios.import_files(workspace, *files, mapping, name))
    return records[0]
