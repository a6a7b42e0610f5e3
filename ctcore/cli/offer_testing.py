"""`ctcore check-offers`."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from ctcore import outputs
from ctcore.cli.commands import JSON, Output, command, given_for, in_columns, options_for, tell
from ctcore.errors import InputError
from ctcore.review.sections import Table, Verdict
from ctcore.review.topics.renewal_offers import judging, presenting
from ctcore.review.topics.renewal_offers.options import OfferTestOptions
from ctcore.workflows.governance import amending
from ctcore.workflows.modelling import assessing
from ctcore.workflows.pricing import offer_testing
from ctcore.workspace import reviews
from ctcore.workspace.records import Adopted, Model, Portfolio
from ctcore.workspace.store import Workspace

BREACHED, NOT_ALL_TESTED = 3, 4


@command("check-offers", "write")
@click.argument("offers")
@click.option("--tariff", required=True, help="The adopted tariff that new customers paid.")
@click.option("--cost-model", help="A model of cost, trained or adopted, for the expected claims ratio.")
@options_for(OfferTestOptions.model_fields, in_force_from="DATE|start|later|unknown")
@click.option(
    "--review", help="Put the result into this review: of the offers, or of a book with that tariff in force."
)
@click.option("--out", type=Output("csv"), help="The list of offers that are above new business, or were not tested.")
@JSON
def check_offers(
    workspace: Workspace, offers: str, tariff: str, out: Path | None, as_json: bool, **options: Any
) -> None:
    """Re-rate imported renewal offers as new business.

    Exits 3 if any is above that price, or else 4 if any is untested.
    """
    given = given_for(OfferTestOptions.model_fields, options)
    portfolio, adopted = workspace.get(Portfolio, offers), workspace.get(Adopted, tariff)
    review = reviews.load(workspace, options["review"]) if options["review"] else None
    if review:
        refusal = offer_testing.why_not_evidence(workspace, review, portfolio, adopted)
        if consequence := review.reopened_by(changes_paper=True):
            refusal = refusal or f"{consequence} To go ahead, add the test on the Impact page."
        if refusal:
            raise InputError(refusal)
    cost = _cost_source(workspace, options["cost_model"]) if options["cost_model"] else None
    if not cost and options["cost_column"] is None:
        given["cost_column"] = offer_testing.technical_price(portfolio)
    test = offer_testing.run(workspace, portfolio, adopted, OfferTestOptions(**given), cost)
    if review:
        offer_testing.add_to(workspace, review, test)
    if out:
        outputs.write(out, offer_testing.list_csv(workspace, test))

    tables, check = assessing.offer_test_tables(workspace, test), judging.RENEWAL_OFFERS
    verdict = Verdict(
        check.id, check.title, *judging.ruling(tables, review.paper.outside_renewal_rule if review else None)
    )
    if as_json:
        cells = json.loads(tables.offer_cells.to_json(orient="records"))
        result = {"test": test.id, "colour": verdict.status, "finding": verdict.finding, "terms": test.terms}
        click.echo(json.dumps(result | json.loads(tables.summary.to_json()) | {"cells": cells}, indent=2))
    else:
        tell([verdict])
        notes, table, *_ = presenting.by_tenure_and_channel(tables)
        assert isinstance(table, Table)
        click.echo("\n".join(["", *in_columns(table), "", str(notes), *test.terms, presenting.EVIDENCE_ONLY]))
        if out:
            click.echo(f"Wrote the list to {out}.")
        if review:
            click.echo(f"It is in the paper of {options['review']}.")
    if tables.summary["breaches"]:
        sys.exit(BREACHED)
    if tables.summary["tested"] < tables.summary["offers"]:
        sys.exit(NOT_ALL_TESTED)


def _cost_source(workspace: Workspace, reference: str) -> Adopted | Model:
    adopted = [
        record for record in workspace.records(Adopted) if reference in (record.name, record.id[: len(reference)])
    ]
    return workspace.get(Adopted, reference) if adopted else amending.finished_model(workspace, reference)
