"""The meeting and its decision, as sections."""

from collections.abc import Collection, Sequence

from ctcore.review import paper as written
from ctcore.review.paper import Paper, Signature
from ctcore.review.sections import Block, Section, Table, Verdict
from ctcore.wording import day, listed, moment


def challenges(paper: Paper) -> Section:
    """Write the section of challenges and their answers, with any that were withdrawn."""
    every = Paper(items=dict(sorted((paper.items | paper.withdrawn).items(), key=lambda pair: int(pair[0]))))

    def quoted(key: str, item: written.Challenge | written.Answer) -> str:
        return f"{'Withdrawn: ' if key in paper.withdrawn else ''}{item.text} ({item.author})"

    answers = every.of_kind(written.Answer).items()
    rows = [
        [quoted(key, c), "\n".join(quoted(k, a) for k, a in answers if a.challenge == key) or "Not answered"]
        for key, c in every.of_kind(written.Challenge).items()
    ]
    return Section(
        "Challenge and answers",
        [Table.of_text("", ["Challenge", "Answer"], rows) if rows else "No challenge is recorded."],
    )


def has_challenges(paper: Paper) -> bool:
    """Say whether any challenge was made, even one since withdrawn."""
    return any(isinstance(item, written.Challenge) for item in (paper.items | paper.withdrawn).values())


def minute(
    paper: Paper, verdicts: list[Verdict], done: Collection[str], earlier: Sequence[written.Action] = ()
) -> list[Block]:
    """Set out the meeting's record. `earlier` are the actions that are still open from earlier versions."""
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
            "Conditions lifted",
            ["Condition", "Reason", "By"],
            ([lifting.condition.text, lifting.reason, lifting.author] for lifting in paper.lifted.values()),
        ),
        Table.of_text(
            "Actions",
            ["Action", "Owner", "Due", "Status"],
            (
                [a.text, a.owner, day(a.due), "Done" if key in done else "Open"]
                for key, a in paper.of_kind(written.Action).items()
            ),
        ),
        Table.of_text(
            "Actions still open from earlier versions",
            ["Action", "Owner", "Due"],
            ([action.text, action.owner, day(action.due)] for action in earlier),
        ),
        Table.of_text(
            "Withdrawn",
            ["Entry", "By"],
            (
                [item.described, item.author]
                for item in paper.withdrawn.values()
                if not isinstance(item, written.Challenge | written.Answer)
            ),
        ),
    ]
    return [f"Attendees: {listed(attendees, 50) or 'none recorded'}.", *(table for table in tables if table.rows)]


def signing(signatures: list[Signature], version: int) -> list[Block]:
    """Tabulate each signature, and say if this version has none."""
    blocks: list[Block] = []
    for s in signatures:
        identity = "Confirmed by login" if s.verified else "Self-declared: the name was typed, and was not checked"
        rows = [
            ["Decision", s.outcome.capitalize()],
            ["Signed by", s.signer],
            ["Identity", ". ".join([identity, *s.notes])],
            *([["Declaration", s.declaration]] if s.declaration else []),
            ["Time", moment(s.at)],
            ["Comment", s.comment or "None"],
            ["Next review", day(s.next_review) if s.next_review else "None set"],
        ]
        rows += [["Data hash", s.data_hash], ["Model hash", s.model_hash], ["Pack hash", s.pack_hash]]
        blocks.append(Table.of_text(f"Signature on version {s.version}", ["Item", "Record"], rows))
    if not any(s.version == version for s in signatures):
        blocks.append(f"Version {version} is not signed.")
    return blocks
