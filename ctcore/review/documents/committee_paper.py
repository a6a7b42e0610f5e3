"""The committee paper: at most eight pages before the minute, unless people write more."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.families import LOG
from ctcore.responses.retention import TakeUp
from ctcore.review.documents import paging, scorecard, support
from ctcore.review.documents.brevity import ROWS, Verbatim, brief, clipped
from ctcore.review.documents.glossary import glossary
from ctcore.review.documents.method import summary
from ctcore.review.documents.submission import Submission
from ctcore.review.paper import FIELDS, PEOPLE, AcceptedRed, Condition
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Section, Table
from ctcore.review.topics.adequacy import build_up, cross_checks, judgements, sensitivity
from ctcore.review.topics.credibility.thinnest import thinnest
from ctcore.review.topics.drivers import moves
from ctcore.review.topics.drivers import presenting as drivers
from ctcore.review.topics.drivers.tables import DriverTables
from ctcore.review.topics.history import presenting as history
from ctcore.review.topics.impact import presenting as impact
from ctcore.review.topics.impact.tables import ImpactTables
from ctcore.review.topics.lapses import presenting as lapses
from ctcore.review.topics.rates import presenting as proposal
from ctcore.review.topics.rates import rate_tables, short_tariffs
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.review.topics.refit import presenting as refit
from ctcore.review.topics.retention import presenting as retention
from ctcore.wording import counted, listed

MOST_PAGES = 7.9  # as estimated, which leaves a margin
# What a long paper gives up, in order: each is a section, and how many of its tables and charts stay.
_CUTS = [
    ("changes", 1),
    ("relativities", 3),
    ("judgements", 3),
    ("history", 1),
    ("who pays", 1),
    ("relativities", 2),
    ("judgements", 2),
    ("lapses", 1),
    ("relativities", 1),
    ("who pays", 0),
    ("history", 0),
    ("relativities", 0),
]
_MORE_EXHIBITS = "The model documentation has more exhibits."
_EVERY_TABLE = "The model documentation has every factor's table."
MOST_CHARTS = 4  # of relativities
MOST_NOTES = 3  # conditions, or pinned views
LEAST_SHARE = 0.005  # of exposure, for a value to be quoted as a factor's extreme
_OVERALL = ("target ratio", "target change", "build-up", "target after lapses", "lapses", "limits")  # kinds of change
LEAST_MOVE = 0.005  # of a relativity, that is worth a mention
_AGAINST = ". Against the evidence: it leaves a relativity outside the model's interval."
_TERMS_OF_ART = {"A/E", "Burning cost", "GBM", "Gini", "GLM", "Holdout", "Kappa", "P", "Refit", "Relativity", "Z"}
_EXTREMES = f"among values with at least {LEAST_SHARE:.1%} of exposure"


def first_page(submission: Submission) -> dict[str, Section]:
    """Write the sections of the first page, by id, with a chart if there is room for one."""
    results = submission.results
    supported = support.sentences(results, submission.verdicts)
    at_stake = "The money at stake" if results.response.is_money else "What is at stake"
    if not results.response.sets_prices:
        at_stake = "What a change in price does"
    sections = {
        "modelled": Section("What is modelled", [*submission.notices, *what_is_modelled(submission)]),
        "decision": _decision(submission),
        "money": Section(at_stake, [*scorecard.money(results)]),
        "support": Section("What the evidence supports", [*supported]),
    }
    page = {name: brief(section) for name, section in sections.items()}
    charts = [chart for chart in scorecard.charts(results) if chart not in retention.charts(results)]
    with_chart = page | {"support": replace(page["support"], blocks=[*page["support"].blocks, *charts[:1]])}
    return with_chart if paging.pages(with_chart.values()) <= 1 else page


def body(submission: Submission, first: dict[str, Section]) -> dict[str, Section]:
    """Write the sections between the `first` page and the minute, by id."""
    results, proposed = submission.results, submission.results.find(ProposalTables)
    sections = {
        "responsibility": _responsibility(submission),
        "reds": _reds_and_gaps(submission),
        "changes": _changes(results, proposed, submission.change_kinds) if proposed else Section("", []),
        "lapses": lapses.for_the_committee(results),
        "build-up": build_up.for_the_committee(results),
        "sensitivity": retention.price_sensitivity(results),
        "relativities": _proposed(results, proposed) if proposed else _fitted(results),
        "who pays": _who_pays(results) if results.response.sets_prices else Section("", []),
        "thinnest": thinnest(results),
        "history": history.for_the_committee(results),
        "judgements": _judgements(results, with_chart=not any(isinstance(b, Chart) for b in first["support"].blocks)),
        "pins": _pins(submission),
    }
    sections = {name: brief(section) for name, section in sections.items()}
    for name, kept in _CUTS:
        if paging.pages(first.values(), sections.values()) <= MOST_PAGES:
            break
        sections[name] = _with_fewer_exhibits(sections[name], kept)
    return {f"paper: {name}": section for name, section in sections.items()}


def _with_fewer_exhibits(section: Section, kept: int) -> Section:
    """Keep a section's words and its first few exhibits. The documentation has the others."""
    dropped = [place for place, block in enumerate(section.blocks) if not isinstance(block, str)][kept:]
    if not dropped:
        return section
    caption = f"{section.caption.removesuffix(_MORE_EXHIBITS).strip()} {_MORE_EXHIBITS}".strip()
    blocks = [block for place, block in enumerate(section.blocks) if place not in dropped]
    return replace(section, blocks=blocks, caption=caption)


def terms(results: Results, sections: Iterable[Section]) -> Section:
    """Write the section that explains those terms of art which some sections use."""
    texts = []
    for section in sections:
        texts += [section.caption, *(verdict.finding for verdict in section.verdicts)]
        texts += [block for block in section.blocks if isinstance(block, str)]
        texts += [name for block in section.blocks if isinstance(block, Table) for name, _ in block.columns]
    text, meanings = " ".join(texts), glossary([type(results.response)], results.words)
    rows = [
        [term, meanings[term]]
        for term in sorted(_TERMS_OF_ART & meanings.keys(), key=str.lower)
        if re.search(rf"\b{term}\b", text, re.IGNORECASE if len(term) > 1 else 0)
    ]
    return Section("What the terms mean", [Table.of_text("", ["Term", "Meaning"], rows)])


def what_is_modelled(submission: Submission) -> list[str]:
    """Say which book, perils and period the review is of, and what kind of model."""
    results, training = submission.results, submission.training
    portfolio = results.portfolio
    schema = portfolio.schema
    spans = {column.column: column.values for column in portfolio.profile}
    dated = next((name for name in (schema.cover.start, schema.time) if name and spans.get(name)), None)
    period = "not known, since the data has no dates"
    if dated:
        period = f"{' to '.join(dict.fromkeys(spans[dated].split(' to ')))} (column {dated})"
    counted_perils = portfolio.claims.perils if portfolio.claims else {}
    perils = results.words.scope or listed(counted_perils, 6) or "all claims in the data, taken together"
    covers = "" if schema.offers else f"Perils: {clipped(perils, 200)}. "
    proposed = results.find(ProposalTables)
    return [
        f"Book: {clipped(submission.book, 80)}. {covers}Period: {period}. The data has {portfolio.size}.",
        summary(submission.made, training, results.words, supplied=not submission.architecture)
        + (" It is proposed with changes." if proposed and len(proposed.proposal_changes) else "")
        + (f" {refit.which_fit(results)}" if results.layout.has_refit else ""),
    ]


def _decision(submission: Submission) -> Section:
    paper = submission.results.paper
    conditions = [[Verbatim(condition.text)] for condition in paper.of_kind(Condition).values()]
    heading = "Conditions" if len(conditions) <= MOST_NOTES else f"Conditions (the minute has all {len(conditions)})"
    blocks: list[Block] = [
        Verbatim(scorecard.decision_sought(submission.results)),
        Table.of_text("", [heading], conditions[:MOST_NOTES]),
        " ".join(filter(None, [submission.change, paper.gaps(submission.training.factors)])),
    ]
    return Section("Decision sought", blocks)


def _responsibility(submission: Submission) -> Section:
    written = submission.results.paper.fields
    rows = [[FIELDS[name], Verbatim(written.get(name) or "Not written")] for name in ("purpose", *PEOPLE)]
    rows.append(["Prepared by", Verbatim(listed(submission.preparers, len(submission.preparers)))])
    if submission.audit_head:
        rows.append(["Audit log head", submission.audit_head])
    return Section("Purpose, and who answers for it", [Table.of_text("", ["Item", "Record"], rows)])


def _reds_and_gaps(submission: Submission) -> Section:
    verdicts, results = submission.verdicts, submission.results
    accepted = {red.check for red in results.paper.of_kind(AcceptedRed).values()}
    blocks: list[Block] = []
    for opening, is_accepted in (("Reds accepted, for the reasons in the minute", True), ("Reds not accepted", False)):
        if reds := [v.title for v in verdicts if v.status == "red" and (v.id in accepted) == is_accepted]:
            blocks.append(f"{opening}: {listed(reds, 20)}.")
    if greens := [verdict.title for verdict in verdicts if verdict.status == "green"]:
        blocks.append(f"The other checks are green: {'; '.join(greens)}.")
    if known := results.paper.fields.get("limitations"):
        blocks.append(Verbatim(f"Limitations known to the owner: {known}"))
    blocks.append(" ".join(results.response.limitations))
    doubts = [verdict for verdict in scorecard.gravest_first(verdicts) if verdict.status != "green"]
    caption = f"{results.holdout_caption} Grey means that the data cannot tell."
    return Section("Reds, ambers and gaps", list(filter(None, blocks)), doubts, caption)


def _changes(results: Results, proposed: ProposalTables, kinds: list[str]) -> Section:
    """List the changes, each in full. Of too many, the target and limits are kept, and those against the evidence."""
    changes = proposed.proposal_changes
    changes = changes.assign(overall=[kind in _OVERALL for kind in kinds], against=changes["outside"] > 0)
    changes = changes[changes["replaced"] == 0]
    if len(changes) > ROWS:
        changes = changes.sort_values(["overall", "against"], ascending=False, kind="stable")
    rows = [
        [Verbatim(row["change"] + (_AGAINST if row["against"] else "")), Verbatim(row["reason"])]
        for row in changes.to_dict("records")
    ]
    record = results.paper.outside_renewal_rule
    # Each finding is a paragraph of its own, so that none is cut short.
    blocks: list[Block] = [
        Table.of_text("The changes", ["Change", "Reason"], rows),
        *proposal.effects_of_limits(results, proposed),
        Verbatim(proposal.recorded_as_outside(record)) if record else "",
        *proposal.price_of_the_changes(results, proposed),
        *short_tariffs.length_of(proposed)[:2],
    ]
    return Section("What is proposed", list(filter(None, blocks)), caption=impact.renewal_caption(results))


def _judgements(results: Results, *, with_chart: bool) -> Section:
    blocks, basis = sensitivity.effects(results), results.layout.basis
    if blocks:
        charts = scorecard.way_to_the_answer(results) if with_chart else []
        if basis and basis.outlook:
            back_test = cross_checks.back_test(results)[0]
            blocks += [judgements.found_in_time(basis), *charts, judgements.by_peril(basis), back_test]
        else:
            blocks += charts
    return Section("Each judgement, and its effect", blocks, caption="All rows.")


def _common(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["exposure"] >= LEAST_SHARE * table["exposure"].sum()]


def _proposed(results: Results, proposed: ProposalTables) -> Section:
    tables = {
        name: rate_tables.for_documents(results, rate_tables.of_factor(results, proposed, name), name)
        for name in proposed.rates["factor"].unique()
    }
    has_current = proposed.rates["current"].notna().any()
    old, size, rows = "current" if has_current else "indicated", {}, {}
    for name in tables:
        table = rate_tables.as_they_move(results, proposed, name)
        table = table.assign(move=np.log(table["proposed"] / table[old])).dropna(subset="move")
        ranked = _common(table).sort_values("move")
        ends = (ranked[ranked["move"] > LEAST_MOVE].tail(1), ranked[ranked["move"] < -LEAST_MOVE].head(1))
        size[name] = table["move"].abs() @ table["exposure"] if any(map(len, ends)) else 0
        rows[name] = [name, *(_from_to(end, old) for end in ends)]
    order = sorted(tables, key=lambda name: (name in results.response.cover_flags, -size[name]))
    # A table that a person has changed is what the committee is asked about.
    charted = sorted(
        (name for name in order if len(tables[name]) > 1), key=lambda name: not tables[name]["changed"].any()
    )
    moved = [name for name in order if size[name] > 0][:3]
    sentences = [
        f"The relativities move most from the {old} ones for {listed(moved)}." if moved else "",
        *rate_tables.how_current_is_known(proposed),
        _EVERY_TABLE,
    ]
    blocks: list[Block] = [
        " ".join(filter(None, sentences)),
        Table.of_text(
            f"From {old} to proposed, {_EXTREMES}", ["Factor", "Rises most", "Falls most"], map(rows.__getitem__, order)
        ),
        *(rate_tables.chart(results, tables[name], name) for name in charted[:MOST_CHARTS]),
    ]
    return Section(f"{old.capitalize()} against proposed relativities", blocks, caption="All rows.")


def _from_to(end: pd.DataFrame, old: str) -> str:
    if end.empty:
        return "None"
    row = end.iloc[0]
    return f"{row[old]:.2f} to {row['proposed']:.2f}, for {clipped(row['level'], 50)}"


def _fitted(results: Results) -> Section:
    title = "The model's relativities"
    if not (repriced := results.find(DriverTables)):
        return Section(title, [])
    # That a peril costs nothing where it is not covered is no finding.
    order = list(repriced.importance.sort_values("shap", ascending=False)["factor"])
    order = [name for name in order if name not in results.response.cover_flags] or order
    if isinstance(results.response, TakeUp):  # whose price change has a section of its own, and no table of odds
        order.remove(results.response.price_change)
    charts = [block for block in drivers.relativities(results, order[:MOST_CHARTS]).blocks if isinstance(block, Chart)]
    prior = "the current tariff" if results.layout.tariff else f"the {results.words.estimate}"
    leading = f"The factors that do most to {prior} are" if len(order) > 1 else f"The one factor behind {prior} is"
    multiplied = "it" if results.response.link == LOG else f"the odds of a {results.words.noun}"
    finding = f"{leading} {listed(order[:3])}. A relativity of 1.20 adds 20% to {multiplied}."
    blocks: list[Block] = [f"{finding} {_EVERY_TABLE}"]
    if results.layout.tariff:
        blocks += moves.from_the_tariff(results).blocks[:1]
    if tables := drivers.pooled_tables(results):
        common = {name: _common(tables[name]) for name in order if name in tables}
        rows = [[name, *_lowest_and_highest(table)] for name, table in common.items() if len(table)]
        heading = results.words.reworded(f"Each factor's range, {_EXTREMES}")
        blocks.append(Table.of_text(heading, ["Factor", "Lowest", "Highest"], rows))
    return Section(title, [*blocks, *charts])


def _lowest_and_highest(table: pd.DataFrame) -> list[str]:
    if len(table) == 1:
        return ["Too few common values to say"] * 2
    if np.ptp(table["relativity"]) < LEAST_MOVE:
        return ["No effect"] * 2
    ends = table.sort_values("relativity").iloc[[0, -1]].to_dict("records")
    return [f"{end['relativity']:.2f} for {clipped(end['level'], 50)}" for end in ends]


def _who_pays(results: Results) -> Section:
    title, in_force = "Who pays more", results.layout.in_force
    is_proposal = results.layout.is_proposal
    if not (in_force or is_proposal):
        return Section(title, ["The rates now in use were not given, so this paper cannot say whose price would move."])
    against = in_force.phrase if in_force else "the fitted model"
    tables = results.find(ProposalTables) or results.tables(ImpactTables)
    table = tables.impact_segments
    table = table[table["column"].isin(results.layout.in_role("factor"))]
    table = table.assign(segment=[results.label(j, band) for j, band in table[["column", "band"]].to_numpy()])
    up, down = table[table["change"] > 0], table[table["change"] < 0]
    is_known = not isinstance(tables, ProposalTables) or tables.summary["has_current"]
    sentences = [] if is_known else ["The current prices were not given."]
    sentences.append(impact.movement(tables, against))
    for verb, ends in (("rise", up.head(1)), ("fall", down.tail(1))):
        sentences += [
            f"The largest {verb} for a segment is {end['change']:+.0%}, for {end['segment']}."
            for end in ends.to_dict("records")
        ]
    blocks: list[Block] = [
        " ".join(sentences),
        Table.of(
            "The segments that move most (they overlap)",
            pd.concat([up.head(4 if len(down) else 8), down.tail(4 if len(up) else 8)]),
            impact.SEGMENT_MOVES,
        ),
        impact.histogram(results.words, tables),
    ]
    if is_proposal:
        return Section(title, blocks, caption=impact.renewal_caption(results))
    rows = "The refit's prices on all rows" if results.layout.has_refit else "Holdout data"
    return Section(title, blocks, caption=f"{rows}, at the same total as {against}: any overall change comes on top.")


def _pins(submission: Submission) -> Section:
    rows = [[view.place, Verbatim(view.comment)] for view in submission.pinned]
    table = Table.of_text("", ["View", "Comment"], rows[:MOST_NOTES])
    caption = f"The model documentation has {counted(len(rows), 'pinned view')} in full."
    return Section("Views that members pinned", [table], caption=caption)
