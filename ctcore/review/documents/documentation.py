"""The sections that only the model documentation has. It lets a validator rebuild the model and challenge it."""

import tomllib
from dataclasses import replace
from typing import Any

from ctcore.resources import folder
from ctcore.review.documents import scorecard, support
from ctcore.review.documents.committee_paper import what_is_modelled
from ctcore.review.documents.submission import Submission
from ctcore.review.paper import FIELDS, Condition, Paper
from ctcore.review.results import Results
from ctcore.review.sections import STATUS_WORDS, Block, Section, Table
from ctcore.review.topics.data import presenting as data
from ctcore.review.topics.drivers import presenting as drivers
from ctcore.review.topics.drivers.tables import DriverTables
from ctcore.review.topics.monitoring.conditions import LEAST_ROWS
from ctcore.review.topics.monitoring.judging import GINI_FALL, LEVEL_IN_ALL, LEVEL_IN_ONE
from ctcore.review.topics.monitoring.measuring import SEGMENT_FALSE_DISCOVERY
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.wording import counted, day, listed, with_interval

LIMITATIONS = [
    "A random holdout shows how the model does on the same period; only a holdout by time tests it on a later one.",
    "Predictions supplied as a column may have been fitted on the holdout rows, which would flatter them.",
    "The challengers are tuned automatically. A GLM or GBM built by hand may do better.",
]


def _written(paper: Paper, *names: str) -> list[Block]:
    """Return what the preparer wrote, and one line for whatever is lacking."""
    blocks: list[Block] = [f"{FIELDS[name]}: {paper.fields[name]}" for name in names if paper.fields.get(name)]
    if lacking := [FIELDS[name].lower() for name in names if not paper.fields.get(name)]:
        blocks.append(f"The preparer has not written: {'; '.join(lacking)}.")
    return blocks


def purpose(submission: Submission) -> Section:
    """Write the opening section: what is modelled, for what and by whom, and the answer."""
    results = submission.results
    blocks: list[Block] = [
        *submission.notices,
        *what_is_modelled(submission),
        *_written(results.paper, "decision_sought", "purpose", "owner", "senior_manager", "data_sources"),
        f"Prepared by {listed(submission.preparers, 20)}.",
        " ".join(scorecard.money(results)),
        " ".join(support.sentences(results, submission.verdicts)),
        submission.covered,
        "The HTML and Excel forms of this document also hold the figures behind each chart.",
    ]
    return Section("Purpose and owners", blocks)


def factors(results: Results) -> Section:
    """Write the section on every column: those that are in, with what each adds, and those that are out, with why."""
    used = list(results.factor_columns)
    repriced = results.find(DriverTables)
    tests = repriced.importance.set_index("factor").to_dict("index") if repriced else {}
    proposed = results.find(ProposalTables)
    untested = proposed.not_in_tested if proposed else []
    rows = [
        [name, "Not in the tested tariff", ""] if name in untested else [name, *_what_it_adds(tests.get(name))]
        for name in used
    ]
    left_out = [[listed(names, len(names)), why] for why, names in data.other_columns(results.portfolio).items()]
    if ignored := [name for name in results.portfolio.schema.factors if name not in used]:
        left_out.append([listed(ignored, len(ignored)), "Factors of the challengers, which this model does not use"])
    blocks: list[Block] = [
        f"Of {counted(len(results.portfolio.profile), 'column')}, {len(used)} went in as factors. They were chosen "
        "when the data was imported, and the model was fitted on them all. A factor is shown to help if shuffling its "
        "values in the holdout makes the deviance clearly worse.",
        Table.of_text("In", ["Factor", "On the holdout", "Rise in deviance if shuffled"], rows),
        *drivers.register(results).blocks,
        Table.of_text("Out", ["Columns", "Role, or why it is out"], left_out),
    ]
    return Section("Factors considered", blocks)


def _what_it_adds(test: Any) -> list[str]:
    if test is None:
        return ["Not tested", ""]
    return ["Helps" if test["permutation_low"] > 0 else "Not shown to help", with_interval(test, "permutation", "3")]


def in_full(section: Section) -> Section:
    """Return a section with the tables behind its charts printed."""
    return replace(section, blocks=[replace(b, detail=False) if isinstance(b, Table) else b for b in section.blocks])


def under_a_proposal(results: Results, fitted: Results | None) -> Section:
    """Write the section of the fitted model's tables that Rates does not show."""
    title = "The fitted model's other tables"
    if not fitted:
        return Section(title, ["Any tables by peril, and any two-way tables, are in the review of the fitted model."])
    blocks: list[Block] = []
    for name, table in drivers.pooled_tables(fitted).items():
        if name not in fitted.factor_columns:  # a two-way table
            blocks += drivers.own_table(fitted, name, table)
    blocks += drivers.relativities_by_peril(fitted).blocks
    if not (blocks and results.tables(ProposalTables).summary["tables_only"]):
        return Section(title, blocks)
    note = "The tariff takes the place of these, so only the HTML and Excel forms of this document have their figures."
    return Section(title, [note, *(replace(b, detail=True) if isinstance(b, Table) else b for b in blocks)])


def tests(submission: Submission) -> Section:
    """Write the section that lists every check's colour, under its question."""
    rows = [
        ["" if place else question, verdict.title, STATUS_WORDS[verdict.status]]
        for question, verdicts in scorecard.by_question(submission.verdicts, submission.results.words)
        for place, verdict in enumerate(verdicts)
    ]
    tally = f"{scorecard.headline(submission.verdicts)} Each finding is set out with its evidence, in its own section."
    return Section(
        "All tests",
        [tally, Table.of_text("", ["Question", "Check", "Verdict"], rows)],
        caption=submission.results.holdout_caption,
    )


def limitations(submission: Submission) -> Section:
    """Write the section on the limits of the method, and the checks that were not run."""
    known = [*submission.results.response.limitations, *submission.made.limitations, *LIMITATIONS]
    untested = [[v.title, v.finding] for v in submission.verdicts if v.status == "not tested"]
    blocks: list[Block] = [
        *_written(submission.results.paper, "limitations"),
        Table.of_text("", ["Limits of the method"], ([text] for text in known)),
        Table.of_text("Not tested", ["Check", "Why"], untested),
    ]
    return Section("Limitations and what was not tested", blocks)


def monitoring_plan(submission: Submission) -> Section:
    """Write the section on how later experience will be tested."""
    paper, limits = submission.results.paper, submission.results.thresholds
    advice = [
        [
            "Refit",
            f"Gini has fallen by {GINI_FALL} standard errors, a segment is flagged at a {SEGMENT_FALSE_DISCOVERY:.0%} "
            f"false-discovery rate, or a stability index reaches {limits.stability_red:g}",
        ],
        [
            "Rebase",
            f"Otherwise, if A/E is over {100 * limits.ae_green:g}% from 1, by {LEVEL_IN_ALL} standard errors in all "
            f"periods together or {LEVEL_IN_ONE} in a recent one",
        ],
        ["Keep", "Otherwise"],
    ]
    conditions = ([c.text, c.test or "By hand"] for c in paper.of_kind(Condition).values())
    blocks: list[Block] = [
        *_written(paper, "monitoring_plan"),
        "Each period of a later portfolio is compared with this holdout. Ranking, stability and conditions are tested "
        f"only on periods of {LEAST_ROWS} rows or more.",
        Table.of_text("", ["Advice", "When"], advice),
        Table.of_text("", ["Condition of approval", "Retest"], conditions),
    ]
    if submission.signature and submission.signature.next_review:
        blocks.append(f"The next review is due on {day(submission.signature.next_review)}.")
    return Section("Monitoring plan", blocks)


def sources() -> Section:
    """Write the section that points from each regulatory source to the evidence that bears on it."""
    table = tomllib.loads((folder("reports") / "sources.toml").read_text(encoding="utf-8"))
    rows = ([source["title"], source["bears_on"], source["evidence"]] for source in table["source"])
    note = (
        "No UK rule prescribes a pricing-model document, statistic or threshold. This table shows where to find "
        "evidence that bears on each source; it does not say that any rule is met. Sources are as at "
        f"{table['as_at']}."
    )
    return Section("Regulatory sources", [note, Table.of_text("", ["Source", "Bears on", "Evidence here"], rows)])
