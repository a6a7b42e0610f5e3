"""A review as one file, from which an auditor can recompute every figure."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ctcore.analysis import evidence
from ctcore.analysis.scored import Scored
from ctcore.errors import InputError
from ctcore.review import scorecard
from ctcore.wording import counted
from ctcore.workflows import assessing
from ctcore.workspace import reviews
from ctcore.workspace.backups import unpack
from ctcore.workspace.store import FILES, Workspace, canonical, digest, entry_hash, file_digest

BUNDLE_FORMAT = 1
INDEX = "bundle.json"
TOLERANCE = 1e-4  # relative; single-precision arithmetic differs a little between processors


def export(workspace: Workspace, review_id: str, target: Path | IO[bytes]) -> None:
    """The bundle holds the policy data, so it is as confidential as the portfolio."""
    review = reviews.load(workspace, review_id)
    assessment, model, portfolio = assessing.subjects(workspace, review)
    records = [workspace.get("portfolio", model["portfolio"]), portfolio, model, assessment, review.record]
    records += [*workspace.records("report", review=review.id), *workspace.records("event", review=review.id)]
    named = {record.id: record for record in records}
    with workspace.changing() as change:
        change.log(f"Exported the evidence bundle of {review.name}")
    index = {
        "format": BUNDLE_FORMAT,
        "review": review.id,
        "records": {name: record.body for name, record in named.items()},
        "log": [entry for entry in workspace.entries() if entry["record"] in named],
        "verdicts": {v.check: v.status for v in scorecard.verdicts(assessing.case_of(workspace, review), review.paper)},
    }
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr(INDEX, json.dumps(index), zipfile.ZIP_DEFLATED)
        for path in {
            workspace.checked_path(record, role) for record in records for role in record.body.get("files", {})
        }:
            archive.write(path, f"{FILES}/{path.name}")
        for name in {record["document"] for record in records if "document" in record.body}:
            archive.writestr(f"{FILES}/{name}", workspace.document(name))


def recompute(workspace: Workspace, source: Path) -> tuple[list[str], list[str]]:
    """Load a bundle into an empty workspace and rescore it. Returns what was confirmed, and what differs."""
    if workspace.entries():
        raise InputError("Recompute a bundle in an empty workspace: name a new folder with --workspace.")
    with workspace.scratch() as folder:
        unpack(source, folder, INDEX)
        index = json.loads((folder / INDEX).read_bytes())
        if index["format"] > BUNDLE_FORMAT:
            raise InputError(
                f"This bundle has format {index['format']}; this ctcore reads up to {BUNDLE_FORMAT}. Upgrade ctcore."
            )
        if faults := _altered(index, folder / FILES):
            return [], faults
        with workspace.changing() as change:
            for path in (folder / FILES).iterdir():
                path.replace(workspace.folder / FILES / path.name)
            for body in index["records"].values():
                content = (workspace.folder / FILES / body["document"]).read_bytes() if "document" in body else None
                change.add(body["kind"], body, f"Loaded a {body['kind']} from an evidence bundle", document=content)
        review = reviews.load(workspace, index["review"])
        _, model, portfolio = assessing.subjects(workspace, review)
        case = assessing.case_of(workspace, review)
        layout, _, tables = assessing.gather(workspace, model, portfolio, folder / "scores", lambda _: None)
        again = replace(case, evidence=evidence.from_json(evidence.to_json(tables)))
        faults = evidence.differences(case.evidence, again.evidence, TOLERANCE)
        # Pinned views are drawn from the stored scores, so those must match too, policy by policy.
        stored, fresh = assessing.scored_of(workspace, review).within("all"), Scored(folder / "scores", layout, "all")
        faults += evidence.differences({"scores": stored.rows(["*"])}, {"scores": fresh.rows(["*"])}, TOLERANCE)
    faults += ["The segments differ."] * (layout.bandings != case.layout.bandings)
    faults += ["The prior differs."] * (abs((layout.prior or 1) / (case.layout.prior or 1) - 1) > TOLERANCE)
    found = {verdict.check: verdict.status for verdict in scorecard.verdicts(again, review.paper)}
    faults += [
        f"{check}: {status} became {found.get(check)}"
        for check, status in index["verdicts"].items()
        if found.get(check) != status
    ]
    for signature in review.signatures:
        signed = replace(review, version=signature.version, paper=review.signed_papers[signature.version])
        if (signature.data_hash, signature.model_hash, signature.pack_hash) != (
            portfolio.id,
            model.id,
            signed.pack_hash,
        ):
            faults.append(f"The signature on version {signature.version} is not for this data, model and pack.")
    with workspace.changing() as change:
        change.log(f"Recomputed {review.name}: {counted(len(faults), 'difference')}")
    figures = sum(table.select_dtypes("number").size for table in tables.values())
    return [
        f"Rescored {case.portfolio.reconciliation.used.rows:,} rows, and compared {figures:,} figures (within "
        f"{TOLERANCE:.2%}), {len(found)} verdicts and {counted(len(review.signatures), 'signature')}.",
        f"Compare with the pack: data {portfolio.id}, model {model.id}, pack {review.pack_hash}.",
    ], faults


def _altered(index: dict[str, Any], files: Path) -> list[str]:
    faults = [
        f"Record {name[:12]} was altered." for name, body in index["records"].items() if digest(canonical(body)) != name
    ]
    faults += [
        f"Log entry {entry['number']} was edited." for entry in index["log"] if entry_hash(entry) != entry["hash"]
    ]
    present = {path.name for path in files.glob("*") if file_digest(path) == path.name}
    needed = {
        name
        for body in index["records"].values()
        for name in (*body.get("files", {}).values(), body.get("document"))
        if name
    }
    return faults + [f"File {name[:12]} is altered or missing." for name in sorted(needed - present)]
