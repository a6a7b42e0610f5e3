"""Which models are in force, which reviews wait for whom, and what is overdue."""

from datetime import date

from ctcore.review.paper import Action
from ctcore.review.sections import Block, Section, Table
from ctcore.wording import Style, day, listed
from ctcore.workflows import assessing, monitoring
from ctcore.workspace import reviews
from ctcore.workspace.records import Assessment, Model
from ctcore.workspace.store import Workspace


def inventory(workspace: Workspace, today: date) -> list[Section]:
    in_force, overdue, waiting = [], [], []
    for book, review in reviews.in_force(workspace).items():
        assert review.approval
        signed, found = review.approval, monitoring.finding(workspace, review)
        latest = found.advice.capitalize() if found else "Not yet monitored"
        if found and found.breached:
            latest += "; a condition is breached"
        due = day(signed.next_review) if signed.next_review else "None set"
        in_force.append(
            [book, review.name, f"{signed.outcome.capitalize()} by {signed.signer} on {day(signed.at)}", due, latest]
        )
        if signed.next_review and signed.next_review < today:
            overdue.append([review.name, "The next review", review.paper.fields.get("owner", ""), due])
    for review in reviews.every(workspace):
        if review.status in ("draft", "deferred", "submitted"):
            whom = (review.approver or "Any approver") if review.status == "submitted" else listed(review.preparers)
            waiting.append([review.name, f"{review.status.capitalize()}, version {review.version}", whom])
        for key, action in review.paper.of_kind(Action).items():
            if key not in review.done and action.due < today:
                overdue.append([review.name, action.text, action.owner, day(action.due)])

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
        section("Waiting", ["Review", "Status", "Waiting for"], waiting, "No review is waiting."),
        section("Overdue", ["Review", "What", "Owner", "Due"], overdue, "Nothing is overdue."),
    ]


def model_scores(workspace: Workspace) -> Section:
    rows = []
    for assessment in reversed(workspace.records(Assessment)):
        kind = workspace.get(Model, assessment.model).method.title
        scores = assessing.read_evidence(workspace.path(assessment, "evidence"))["overall"].set_index("model")
        challengers = [scores["deviance"].get(name) for name in ("glm", "gbm")]
        rows.append([assessment.name, kind, *scores.loc["price", ["ae", "gini", "deviance"]], *challengers])
    columns: list[tuple[str, Style]] = [
        ("Model", "text"),
        ("Kind", "text"),
        ("A/E", "3"),
        ("Gini", "3"),
        ("Deviance", "3"),
    ]
    columns += [("GLM's deviance", "3"), ("GBM's deviance", "3")]
    return Section(
        "Holdout scores", [Table("", columns, rows)], basis="Scores can be compared only on the same portfolio."
    )
