"""The meeting and its decision, as sections."""

from ctcore.review import paper as written
from ctcore.review.paper import Paper, Signature
from ctcore.review.sections import Block, Section, Table, Verdict
from ctcore.wording import day, listed, moment


def challenges(paper: Paper) -> Section:
    answers = paper.of_kind(written.Answer).values()
    rows = [
        [
            f"{c.text} ({c.author})",
            "\n".join(f"{a.text} ({a.author})" for a in answers if a.challenge == key) or "Not answered",
        ]
        for key, c in paper.of_kind(written.Challenge).items()
    ]
    return Section(
        "Challenge and answers",
        [Table.of_text("", ["Challenge", "Answer"], rows) if rows else "No challenge is recorded."],
    )


def minute(paper: Paper, verdicts: list[Verdict]) -> list[Block]:
    titles = {verdict.id: verdict.title for verdict in verdicts}
    accepted = paper.of_kind(written.AcceptedRed).values()
    attendees = [attendee.name for attendee in paper.of_kind(written.Attendee).values()]
    tables = [
        Table.of_text(
            "Red verdicts accepted",
            ["Check", "Reason", "By"],
            ([titles.get(red.check, red.check), red.reason, red.author] for red in accepted),
        ),
        Table.of_text(
            "Dissent", ["Dissent", "By"], ([d.text, d.author] for d in paper.of_kind(written.Dissent).values())
        ),
        Table.of_text(
            "Conditions",
            ["Condition", "Retested in monitoring"],
            ([c.text, c.test or "No"] for c in paper.of_kind(written.Condition).values()),
        ),
        Table.of_text(
            "Actions",
            ["Action", "Owner", "Due"],
            ([a.text, a.owner, day(a.due)] for a in paper.of_kind(written.Action).values()),
        ),
    ]
    return [f"Attendees: {listed(attendees, 50) or 'none recorded'}.", *(table for table in tables if table.rows)]


def signing(signatures: list[Signature], version: int) -> list[Block]:
    blocks: list[Block] = []
    for s in signatures:
        identity = "Confirmed by login" if s.verified else "Self-declared: the name was typed, and was not checked"
        rows = [
            ["Decision", s.outcome.capitalize()],
            ["Signed by", s.signer],
            ["Identity", identity],
            ["Time", moment(s.at)],
        ]
        rows += [
            ["Comment", s.comment or "None"],
            ["Next review", day(s.next_review) if s.next_review else "None set"],
        ]
        rows += [["Data hash", s.data_hash], ["Model hash", s.model_hash], ["Pack hash", s.pack_hash]]
        blocks.append(Table.of_text(f"Signature on version {s.version}", ["Item", "Record"], rows))
    if not any(s.version == version for s in signatures):
        blocks.append(f"Version {version} is not signed.")
    return blocks
