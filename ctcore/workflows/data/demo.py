"""Stores the demo's synthetic extracts in a workspace."""

from ctcore.demo import live_tariff
from ctcore.demo.extracts import EXTRACTS, OFFERS, OFFERS_MAPPING, offers_extract, write_extract
from ctcore.demo.synthetic_cost import TARGET_RATIO
from ctcore.recipes import Recipe
from ctcore.review.paper import Target
from ctcore.workflows.data import portfolios
from ctcore.workflows.modelling import adopting
from ctcore.workspace.records import Adopted, Portfolio
from ctcore.workspace.store import Workspace

TARGET = Target(ratio=TARGET_RATIO)
RETENTION = Recipe(response="retention", price_differences="randomised")


def import_demo(workspace: Workspace) -> Portfolio:
    """Store three years to review, and a later year to monitor."""
    records = []
    with workspace.scratch() as folder:
        for name, extract in EXTRACTS.items():
            mapping = write_extract(folder, *extract)
            files = folder / "policies.parquet", folder / "claims.parquet"
            records.append(portfolios.import_files(workspace, *files, mapping, name))
    return records[0]


def import_offers(workspace: Workspace) -> Portfolio:
    """Store the renewal offers that the same book made on the live tariff."""
    with workspace.scratch() as folder:
        offers, path = offers_extract(), folder / "offers.parquet"
        offers.to_parquet(path)
        return portfolios.import_files(workspace, path, None, OFFERS_MAPPING.with_(control_rows=len(offers)), OFFERS)


def adopt_live_tariff(workspace: Workspace, portfolio: Portfolio) -> Adopted:
    """Store the tariff that the demo's premiums were charged on."""
    options = adopting.AdoptionOptions(gives="premium", learned_from="other-data")
    with workspace.scratch() as folder:
        path = folder / f"{live_tariff.NAME}.xlsx"
        path.write_bytes(live_tariff.workbook())
        return adopting.store(workspace, adopting.examine(workspace, path, portfolio, options))
