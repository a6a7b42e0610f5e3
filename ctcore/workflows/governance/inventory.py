"""Which models are in force, which reviews wait for whom, and what is overdue."""

from collections import Counter
from datetime import date

from ctcore.analysis.holdout import OverallTables
from ctcore.errors import InputError
from ctcore.review.sections import Block, Section, Table
from ctcore.review.topics.adequacy import tries
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.judgements import with_range
from ctcore.wording import Style, day, listed, moment
from ctcore.workflows.governance import monitoring
from ctcore.workflows.modelling import assessing, bases
from ctcore.workspace import people, reviews
from ctcore.workspace.jobs import Job
from ctcore.workspace.records import Assessment, Draft, Model, Portfolio, Report
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace


def standing(review: Review) -> str:
    """Say how a review that was approved now stands."""
    if signed := review.approval:
        return f"Version {signed.version}, {signed.outcome} by {signed.signer} on {day(signed.at)}"
    return f"Retired {review.how_retired}"


def signed_pack(workspace: Workspace, review: Review) -> Report:
    """Return the paper of the approved version."""
    return workspace.get(Report, next(d.report for d in review.decisions if d.signature == review.approval))


def waiting(workspace: Workspace) -> list[Review]:
    """List the reviews on which someone is to act, oldest first.

    One that was not submitted stops waiting when another of its book is approved, until it is next worked on.
    """
    every = {review.id: review for review in reviews.every(workspace)}
    approvals = [decision for decision in reviews.decisions(workspace) if decision.signature.is_approval]
    approved_at = {every[decision.review].opening.book: decision.entry["number"] for decision in approvals}
    drafted_at = {draft.review: draft.entry["number"] for draft in workspace.records(Draft)}

    def is_waiting(review: Review) -> bool:
        if review.status not in ("draft", "deferred"):
            return review.status == "submitted"
        latest = review.events[-1] if review.events else review.opening
        worked_at = max(latest.entry["number"], drafted_at.get(review.id, 0))
        return bool(worked_at > approved_at.get(review.opening.book, 0))

    return list(filter(is_waiting, every.values()))


def most_pressing(workspace: Workspace) -> Review:
    """Return the review that the actor should see first. There must be one.

    That is one that awaits a decision; or else the newest that is in force, or is a draft of their own.
    """
    newest, register = reviews.every(workspace)[::-1], people.register(workspace)
    submitted = [review for review in newest if review.status == "submitted"]
    ids = {review.id for review in reviews.in_force(workspace).values()}
    for review in waiting(workspace):
        if any(register.same(workspace.actor.name, preparer) for preparer in review.preparers):
            ids.add(review.id)
    return (submitted or [review for review in newest if review.id in ids] or newest)[0]


def position(workspace: Workspace, review: Review) -> tuple[Review, str]:
    """Return the version of a review that matters now, and a sentence on where it stands."""
    if review.status == "submitted":
        return review, f"Version {review.version} is waiting for {review.approver or 'any approver'} to decide."
    if review.status in ("draft", "deferred"):
        return review, f"Version {review.version} is {'a draft' if review.status == 'draft' else 'deferred'}."
    if review.approval and reviews.is_in_force(workspace, review):
        return review.at_version(review.approval.version), f"In force for {review.opening.book}."
    return review, f"Version {review.version} was {review.status}. It is not in force."


def concerns_the_actor(workspace: Workspace, job: Job) -> bool:
    """Say whether a job is the actor's own and, if it is done, whether its review is a draft that is still waiting."""
    if job.task.get("actor", {}).get("name") != workspace.actor.name:
        return False
    return job.state != "done" or any(r.id == job.result and r.status == "draft" for r in waiting(workspace))


def inventory(workspace: Workspace, today: date) -> list[Section]:
    """Write the sections on what is in force, breached, waiting and overdue."""
    in_force, overdue, to_act_on = [], [], []
    breaches: list[list[str]] = []
    monitored: dict[str, monitoring.MonitoringReport | None] = {}
    for book, review in reviews.last_approved(workspace).items():
        if not (signed := review.approval):
            in_force.append([book, "None", f"{review.name}: {standing(review)}", "", ""])
            continue
        finding = monitored[review.id] = monitoring.finding(workspace, review)
        latest = finding.advice.capitalize() if finding else "Not yet monitored"
        if finding and finding.unanswered:
            latest += "; a condition is breached"
        due = day(signed.next_review) if signed.next_review else "None set"
        in_force.append([book, review.name, standing(review), due, latest])
        if signed.next_review and signed.next_review < today:
            overdue.append([review.name, "The next review", review.paper.fields.get("owner", ""), due])
    for review in reviews.every(workspace):
        finding = monitored.get(review.id)
        unanswered = finding.unanswered if finding else monitoring.unanswered(workspace, review)
        breaches += [[review.name, breach.finding] for breach in unanswered]
        for action in review.open_actions.values():
            if action.due < today:
                overdue.append([review.name, action.text, action.owner, day(action.due)])
    for review in waiting(workspace):
        whom = (review.approver or "Any approver") if review.status == "submitted" else listed(review.preparers)
        to_act_on.append([review.name, f"{review.status.capitalize()}, version {review.version}", whom])

    def section(title: str, headings: list[str], rows: list[list[str]], otherwise: str) -> Section:
        block: Block = Table.of_text("", headings, rows) if rows else otherwise
        return Section(title, [block])

    return [
        section(
            "In force",
            ["Book", "Review", "Decision", "Next review", "Monitoring"],
            in_force,
            "No model has been approved yet.",
        ),
        *([section("Breaches waiting for an answer", ["Review", "Breach"], breaches, "")] if breaches else []),
        section("Waiting", ["Review", "Status", "Waiting for"], to_act_on, "No review is waiting."),
        section("Overdue", ["Review", "What", "Owner", "Due"], overdue, "Nothing is overdue."),
    ]


def outdated_indications(workspace: Workspace) -> list[str]:
    """Return a warning for each signed review whose indicated change disagrees with that by today's method."""
    warnings = []
    for review in reviews.every(workspace):
        if not review.approval:
            continue
        assessment, model, portfolio = assessing.subjects(workspace, review)
        if not ((signed := assessment.layout.basis) and signed.is_outdated):
            continue
        results = assessing.results_of(workspace, review.at_version(review.approval.version))
        try:
            basis = bases.by_todays_method(workspace, model, portfolio).basis
        except InputError as error:
            warnings.append(f"{review.name} was signed on an earlier method, and today's cannot repeat it. {error}")
            continue
        (title, then, style), now = tries.headline(Indication(results)), tries.answer(results, basis)[1]
        if not (now.low <= then.value <= now.high and then.low <= now.value <= then.high):
            warnings.append(
                f"{review.name} was signed on an earlier method. {title}: {with_range(then, style)} as signed, and "
                f"{with_range(now, style)} by today's. It stays as signed. Import the extract and review it again."
            )
    return warnings


def model_scores(workspace: Workspace) -> Section:
    """Tabulate every model's scores on its holdout, newest first."""
    rows, names = [], Counter(model.name for model in workspace.records(Model))
    for assessment in reversed(workspace.records(Assessment)):
        model = workspace.get(Model, assessment.model)
        title = model.name  # the assessment's own name dates from before any renaming
        if names[model.name] > 1:
            title += f" ({model.id[:6]}, by {model.logged_by} on {moment(model.logged_at)})"
        if assessment.portfolio != model.portfolio:
            title += f", on {workspace.get(Portfolio, assessment.portfolio).name}"
        stored = OverallTables.from_stored(assessing.read_evidence(workspace.path(assessment, "evidence")))
        assert stored
        scores = stored.overall.set_index("model")
        challengers = [scores["deviance"].get(name) for name in ("glm", "gbm")]
        rows.append([title, model.method.title, *scores.loc["price", ["ae", "gini", "deviance"]], *challengers])
    columns: list[tuple[str, Style]] = [
        ("Model", "text"),
        ("Kind", "text"),
        ("A/E", "3"),
        ("Gini", "3"),
        ("Deviance", "3"),
    ]
    columns += [("GLM's deviance", "3"), ("GBM's deviance", "3")]
    return Section(
        "Holdout scores", [Table("", columns, rows)], caption="Scores can be compared only on the same portfolio."
    )
