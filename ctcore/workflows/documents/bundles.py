"""A review as one file, from which an auditor can recompute every figure."""

import io
import json
import zipfile
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel

from ctcore import outputs
from ctcore.analysis import evidence
from ctcore.analysis.rivals import GBM
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.review.registry import verdicts
from ctcore.review.sections import Verdict
from ctcore.review.topics.renewal_offers.tables import OfferTestTables
from ctcore.wording import counted, listed
from ctcore.workflows.documents import editions
from ctcore.workflows.documents.recomputation import TOLERANCE, Recomputation
from ctcore.workflows.modelling import assessing
from ctcore.workflows.opening import migrate
from ctcore.workflows.pricing import offer_testing
from ctcore.workspace import reviews
from ctcore.workspace.backups import BUNDLE_INDEX, unpack
from ctcore.workspace.log import canonical
from ctcore.workspace.records import Amendment, Event, Model, OfferTest, Portfolio, Record, Report, SignedEdition
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import FILES, Workspace
from ctcore.workspace.verifying import files_in, record_faults

BUNDLE_FORMAT = 3


class BundleIndex(BaseModel):
    """A bundle's table of contents: its records and their log entries."""

    format: int
    review: str
    records: dict[str, dict[str, Any]]  # as stored
    log: list[dict[str, Any]]
    verdicts: list[Verdict]  # on the latest version


def export(workspace: Workspace, review_id: str, target: Path | IO[bytes]) -> None:
    """Write a review's bundle. It holds the policy data, so it is as confidential as the portfolio."""
    workspace.actor.require("preparer", "approver")
    review = reviews.load(workspace, review_id)
    assessment, model, portfolio = assessing.subjects(workspace, review)
    records: list[Record] = [workspace.get(Portfolio, model.portfolio), portfolio, model, assessment, review.opening]
    records.append(workspace.get(Model, model.fitted))
    for source in (model, portfolio, workspace.get(Portfolio, model.portfolio)):
        records += assessing.sources_of(workspace, source)
    for test in review.offer_tests:
        records += offer_testing.records_behind(workspace, workspace.get(OfferTest, test))
    for kind in (Report, SignedEdition, Event):
        records += workspace.records(kind, review=review.id)
    records += [a for a in workspace.records(Amendment) if a.subject in {record.id for record in records}]
    bodies = {record.id: json.loads(record.stored) for record in records}
    index = BundleIndex(
        format=BUNDLE_FORMAT,
        review=review.id,
        records=bodies,
        log=[entry for entry in workspace.entries() if entry["record"] in bodies],
        verdicts=editions.Findings(workspace, review).verdicts,
    )
    whole = outputs.replacing(target) if isinstance(target, Path) else nullcontext(target)
    with whole as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(BUNDLE_INDEX, json.dumps(index.model_dump()), zipfile.ZIP_DEFLATED)
        for path in {workspace.path(record, role) for record in records for role in record.files}:
            archive.write(path, f"{FILES}/{path.name}")
        for name, record in {record.document: record for record in records if record.document}.items():
            archive.writestr(f"{FILES}/{name}", workspace.document(record))
    with workspace.changing() as change:
        change.log(f"Exported the evidence bundle of {review.name}")


def as_bytes(workspace: Workspace, review_id: str) -> bytes:
    """Return a review's bundle, for a download."""
    export(workspace, review_id, content := io.BytesIO())
    return content.getvalue()


def recompute(workspace: Workspace, source: Path) -> tuple[list[str], list[str]]:
    """Load a bundle into an empty workspace and rescore it. Return what was confirmed, and what differs."""
    if workspace.entries():
        raise InputError("Recompute a bundle in an empty workspace: name a new folder (--workspace).")
    with workspace.scratch() as folder:
        unpack(source, folder, BUNDLE_INDEX)
        index, holds = _read_index(folder / BUNDLE_INDEX, source.name), files_in(folder / FILES)
        texts = {name: canonical(body) for name, body in index.records.items()}
        if faults := record_faults(index.log, texts, holds, holds):
            return [], faults
        _load(workspace, index, folder / FILES)
        review = reviews.load(workspace, index.review)
        compared = Recomputation()
        figures = _rescore(compared, workspace, review, folder)

    _, model, portfolio = assessing.subjects(workspace, review)
    stated = [(review, index.verdicts)]
    for signature in review.signatures:
        signed = review.at_version(signature.version)
        if (signature.data_hash, signature.model_hash) != (portfolio.id, model.id):
            compared.differences.append(f"The signature on version {signed.version} is not for this data and model.")
        stated.append((signed, editions.Findings(workspace, signed).verdicts))
    judged = {name for version, given in stated for name in _compare_verdicts(compared, workspace, version, given)}
    faults = list(dict.fromkeys(compared.differences))
    with workspace.changing() as change:
        change.log(f"Recomputed {review.name}: {counted(len(faults), 'difference')}")

    confirmed = [
        "All that can still be worked out recomputes." if compared.not_compared else "Everything recomputes.",
        f"Rescored {portfolio.summary.reconciliation.used.rows:,} rows, and compared {figures:,} figures (within "
        f"{TOLERANCE:.2%}), {counted(len(judged), 'verdict')} and {counted(len(review.signatures), 'signature')}.",
    ]
    if compared.not_compared:
        names = listed(dict.fromkeys(compared.not_compared), 100)
        confirmed.append(f"Intact as stored, but this ctcore no longer works them out in the same way: {names}.")
    confirmed.append(f"Compare with the pack: data {portfolio.id}, model {model.id}.")
    hashes = {version.version: version.pack_hash for version, _ in stated}
    return confirmed + [f"Pack hash of version {number}: {hashes[number]}." for number in sorted(hashes)], faults


def _read_index(path: Path, name: str) -> BundleIndex:
    try:
        index = json.loads(path.read_bytes())
        if index["format"] == 1:
            from ctcore.legacy.verdicts import from_bundle

            index["verdicts"] = from_bundle(index["verdicts"])
        if index["format"] <= BUNDLE_FORMAT:
            return BundleIndex.model_validate(index)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is damaged: its index cannot be read.") from error
    raise InputError(
        f"This bundle has format {index['format']}; this ctcore reads up to {BUNDLE_FORMAT}. Upgrade ctcore."
    )


def _load(workspace: Workspace, index: BundleIndex, files: Path) -> None:
    """Add a bundle's records in the order of the original log, which a review's events depend on."""
    with workspace.changing() as change:
        for name in {name for body in index.records.values() for name in body.get("files", {}).values()}:
            change.keep(files / name)
        for name in dict.fromkeys(entry["record"] for entry in sorted(index.log, key=lambda entry: entry["number"])):
            body = index.records[name]
            if body.get("document"):
                change.keep_document((files / body["document"]).read_bytes())
            change.add_as_stored(
                canonical(body), f"Loaded from an evidence bundle: {body['kind']} {body.get('name', '')}".strip()
            )
    migrate(workspace)


def _rescore(compared: Recomputation, workspace: Workspace, review: Review, folder: Path) -> int:
    """Score a review again into `folder`, compare its tables and scores, and return how many figures the tables had."""
    assessment, model, portfolio = assessing.subjects(workspace, review)
    # Formats 1 and 2 had one band for all cover of a year or more.
    lengths = next((b for b in assessment.layout.bandings if b.is_policy_exposure and not b.is_size), None)
    layout, _, tables = assessing.gather(
        workspace, model, portfolio, assessment.layout.basis, folder / "scores", lambda _: None, None, lengths
    )
    rescored = assessing.opened(workspace, model, layout, "", folder.joinpath)
    of_build_up = assessing.build_up_tables(review.paper, layout, portfolio, lambda: rescored)
    tables = evidence.rounded_as_stored(tables) | of_build_up
    stored_tables = assessing.results_of(workspace, review).evidence
    of_offers = {field.name for field in fields(OfferTestTables)}
    compared.add({name: table for name, table in stored_tables.items() if name not in of_offers}, tables)
    for test in (workspace.get(OfferTest, name) for name in review.offer_tests):
        again_measured = evidence.rounded_as_stored(offer_testing.measured(workspace, test).to_stored())
        compared.add(assessing.read_evidence(workspace.path(test, "evidence")), again_measured)
    figures = compared.figures
    for part in ("", *layout.parts):
        stored = assessing.scored_of(workspace, review, part)
        again = assessing.opened(workspace, model, layout, part, folder.joinpath)
        _compare_scores(compared, stored, again)
        if stored.tested and again.tested:
            _compare_scores(compared, stored.tested, again.tested)
        if GBM.id in stored.models:
            compared.add(*({"scores": scored.rows([GBM.id])} for scored in (stored, again)))
    return figures


def _compare_scores(compared: Recomputation, stored: Scored, again: Scored) -> None:
    """Compare the scores policy by policy, since pinned views are drawn from them."""
    for ours, theirs in zip(stored.within("all").chunks, again.within("all").chunks, strict=True):
        before = ours.rows(["*"]).drop(columns=GBM.id, errors="ignore")  # which is compared on the holdout alone
        compared.add({"scores": before}, {"scores": theirs.rows(["*"])})
    layout = again.layout
    if layout.bandings != stored.layout.bandings:
        compared.differences.append("The segments differ.")
    if abs((layout.prior or 1) / (stored.layout.prior or 1) - 1) > TOLERANCE:
        compared.differences.append("The prior differs.")


def _compare_verdicts(
    compared: Recomputation, workspace: Workspace, review: Review, stated: list[Verdict]
) -> list[str]:
    """Judge each verdict again by the rule that gave it, where that is still here, and return those verdicts' ids."""
    # The stored tables were compared already. Judging on them keeps rounding, or a newer table, from moving a colour.
    results = assessing.results_of(workspace, review)
    from ctcore.legacy import verdicts as format_1

    judge = format_1.verdicts if any(verdict.revision == format_1.REVISION for verdict in stated) else verdicts
    statuses, judged = {(verdict.id, verdict.revision): verdict.status for verdict in judge(results)}, []
    for verdict in stated:
        if (status := statuses.get((verdict.id, verdict.revision))) is None:
            compared.not_compared.append(f"the verdict on {verdict.title}")
            continue
        judged.append(verdict.id)
        if status != verdict.status:
            compared.differences.append(f"Version {review.version}, {verdict.title}: {verdict.status} became {status}")
    return judged
