"""What a version of a review says: worked out by today's code until it is signed, and as stored from then on."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from ctcore.analysis.scored import Scored
from ctcore.predictors.predictor import Quoting
from ctcore.predictors.registry import chosen_in
from ctcore.review import registry
from ctcore.review.documents import method, pack
from ctcore.review.documents.edition import Edition
from ctcore.review.documents.submission import Submission
from ctcore.review.paper import Pin
from ctcore.review.registry import verdicts
from ctcore.review.results import Results
from ctcore.review.sections import Block, Section, Verdict
from ctcore.review.topics.accuracy.level import model_scores
from ctcore.review.topics.drill_down.presenting import PinnedView, pinned_view
from ctcore.wording import day, listed
from ctcore.workflows.modelling import assessing, plans
from ctcore.workspace import reviews
from ctcore.workspace.log import now
from ctcore.workspace.records import Assessment, Model, SignedEdition
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Transaction, Workspace


@dataclass(frozen=True)
class Findings:
    """One version of a review, as pages and commands show it.

    A `part`, such as one peril's severity, is a breakdown of the stored scores, and is never an edition.
    """

    workspace: Workspace
    review: Review
    part: str = ""

    @cached_property
    def results(self) -> Results:
        return assessing.results_of(self.workspace, self.review, self.part)

    @property
    def scored(self) -> Scored:
        return assessing.scored_of(self.workspace, self.review, self.part)

    @cached_property
    def model(self) -> Model:
        return assessing.subjects(self.workspace, self.review)[1]

    @cached_property
    def signed(self) -> Edition | None:
        """Return the edition that was stored at signing, if this version is signed."""
        if self.part or not (decision := self.review.decision):
            return None
        if decision.edition:
            record = self.workspace.get(SignedEdition, decision.edition)
        elif stored := self.workspace.records(SignedEdition, pack_hash=decision.signature.pack_hash):
            record = stored[0]
        else:
            from ctcore.legacy.editions import edition_of_format_1

            return edition_of_format_1(self.workspace, self.review)
        return _read(self.workspace.path(record, "edition"))

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return self.signed.verdicts if self.signed else verdicts(self.results)

    def section(self, name: str) -> Section:
        """Return one section, by id: as it was signed, or else by today's code."""
        if self.signed:
            return self.signed.sections.get(name) or Section("", ["This was no part of the signed version."])
        results = self.results
        if self.part and name == "importance":
            results = assessing.results_of(self.workspace, self.review, self.part, with_drivers=True)
        return registry.section(name, results, self.verdicts)

    def edition(self) -> Edition:
        """Return the signed edition, or else a draft's or a part's."""
        if self.part:
            results = assessing.results_of(self.workspace, self.review, self.part, with_drivers=True)
            return pack.annex(self.review.name, self.review.version, results, self.verdicts, now())
        return self.signed or compose(self.workspace, self.review)


def compose(workspace: Workspace, review: Review) -> Edition:
    """Work a version's edition out by today's code."""
    results = assessing.results_of(workspace, review)
    given = verdicts(results)
    change, differences = _change(workspace, review, results, given)
    submission = submission_of(workspace, review, given, change)
    return pack.edition(replace(submission, differences=differences, audit_head=workspace.head()), now())


def store(change: Transaction, review: Review, edition: Edition, action: str) -> SignedEdition:
    """Store the edition of a version that has just been signed."""
    assert review.decision
    record = SignedEdition(review=review.id, version=review.version, pack_hash=review.decision.signature.pack_hash)
    with change.workspace.scratch() as folder:
        (folder / "edition").write_bytes(edition.to_bytes())
        return change.add(record, f"{action}: {review.name}, version {review.version}", {"edition": folder / "edition"})


def submission_of(workspace: Workspace, review: Review, given: list[Verdict], change: str) -> Submission:
    """Gather all that a version's documents are written from. `change` says what is new since the last approval."""
    assessment, model, portfolio = assessing.subjects(workspace, review)
    results = assessing.results_of(workspace, review)
    hashes = {f"Source file {name}": value for name, value in portfolio.sources.items()}
    hashes |= {"Data": portfolio.id, "Model": model.id, "Scores and evidence": assessment.id, "Pack": review.pack_hash}
    fitted = workspace.get(Model, model.fitted)
    if model.is_proposal:
        hashes["Fitted model"] = fitted.id
    return Submission(
        name=review.name,
        book=review.opening.book,
        version=review.version,
        status=review.status,
        preparers=review.preparers,
        results=results,
        fitted=_results_on(workspace, fitted) if model.is_proposal else None,
        verdicts=given,
        pinned=[_pinned(workspace, review, results, pin) for pin in review.paper.of_kind(Pin).values()],
        made=model.method,
        training=model.training,
        architecture=chosen_in(fitted.recipe).id if plans.can(model, Quoting) else "",
        change_kinds=[each.kind for each in model.changes],
        change=change,
        differences=[],
        signatures=review.signatures,
        done=review.done,
        earlier_actions=review.earlier_actions,
        hashes=hashes,
        versions=assessment.versions,
        thresholds=results.thresholds.model_dump(),
    )


def _results_on(workspace: Workspace, model: Model) -> Results | None:
    """Return the results of any review of a model, since its own tables are the same in all of them."""
    for review in reviews.every(workspace):
        if workspace.get(Assessment, review.opening.assessment).model == model.id:
            return assessing.results_of(workspace, review)
    return None


def _pinned(workspace: Workspace, review: Review, whole: Results, pin: Pin) -> PinnedView:
    part = pin.view.part
    results = assessing.results_of(workspace, review, part) if part else whole
    return pinned_view(whole, results, assessing.scored_of(workspace, review, part), pin)


def _change(workspace: Workspace, review: Review, results: Results, given: list[Verdict]) -> tuple[str, list[Block]]:
    """Say what has changed since the last version of the book that was approved before this review opened."""
    earlier = [
        (signature, other)
        for other in reviews.every(workspace)
        for signature in other.signatures
        if other.id != review.id and other.opening.book == review.opening.book
        if signature.is_approval and signature.at <= review.opening.opened
    ]
    if not earlier:
        return "Change since last time: this workspace holds no earlier approval for this book.", []
    signature, last = max(earlier, key=lambda pair: pair[0].at)
    approved = Findings(workspace, last.at_version(signature.version))
    was = {verdict.id: verdict.status for verdict in approved.verdicts}
    before, after = (model_scores(each).loc["price"] for each in (approved.results, results))
    moved = [f"{v.title} from {was[v.id]} to {v.status}" for v in given if was.get(v.id, v.status) != v.status]
    old, new = approved.model, assessing.subjects(workspace, review)[1]
    since = f"Change since {last.name}, approved on {day(signature.at)}"
    if old.response == new.response:
        since += (
            f", each on its own holdout: A/E from {before['ae']:.2f} to {after['ae']:.2f}, and Gini from "
            f"{before['gini']:.3f} to {after['gini']:.3f}."
        )
    else:
        since += f": that was a model of {old.modelled.words.name}, so its figures do not compare."
    differences = method.differences(
        *(method.facts(m.method, m.training, m.modelled.words, m.basis) for m in (old, new))
    )
    return f"{since} Verdicts changed: {listed(moved, 20) or 'none'}.", differences


@cached(LRUCache(8), lock=Lock())
def _read(path: Path) -> Edition:
    return Edition.from_bytes(path.read_bytes())
