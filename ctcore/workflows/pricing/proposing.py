"""Trying changes on a review's model, and making a proposal of them."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock

import pandas as pd
from cachetools import LRUCache, cached

from ctcore.errors import InputError
from ctcore.portfolio.columns import ROW, YEARS_A_ROW
from ctcore.predictors.predictor import Quoting
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.changes import AnyChange, Changes, Lapses, TablesOnly, TargetRatio, build_up_in, lapses_in, standing
from ctcore.pricing.effects import loaded_rates, prices
from ctcore.pricing.proposed import ProposedRates, choice_of_length, final_rates
from ctcore.pricing.testing import on_both_fits, on_the_tested_fit
from ctcore.recipes import Stage
from ctcore.review.paper import Target
from ctcore.review.topics.lapses.measuring import after_lapses
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.rates import measuring
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.wording import counted
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.governance import amending, writing
from ctcore.workflows.governance.amending import LONGEST_NAME
from ctcore.workflows.modelling import assessing, plans
from ctcore.workflows.pricing import books, retention
from ctcore.workspace import reviews
from ctcore.workspace.records import Draft, Model, Portfolio
from ctcore.workspace.reviews import Review
from ctcore.workspace.store import Workspace

MOST_TRIED = 750_000  # rows on which a draft is tried


def _drafted_on(workspace: Workspace, review: Review) -> tuple[Model, Portfolio]:
    """Return a review's model and portfolio. The model has whatever the review's drafts are measured from."""
    _, model, portfolio = assessing.subjects(workspace, review)
    return model.model_copy(update={"measured_from": review.opening.measured_from or model.measured_from}), portfolio


@cached(
    LRUCache(2),
    key=lambda workspace, review: (workspace.folder, review.opening.assessment, review.opening.measured_from),
    lock=Lock(),
)
def book_of(workspace: Workspace, review: Review) -> RenewalBook:
    """Return the policies on which a review's draft of changes is tried."""
    model, portfolio = _drafted_on(workspace, review)
    if not plans.can(model, Quoting):
        raise InputError("A column of predictions has no relativities to change. Train a model, or adopt the GLM.")
    book = books.of(workspace, model, portfolio, assessing.scored_of(workspace, review), MOST_TRIED)
    if portfolio.id == model.portfolio:
        return book
    held_back = workspace.dataset(portfolio).column(ROW)[aligning.held_back(workspace, portfolio)]
    return replace(book, scores=book.scores.assign(held_back=book.scores["row"].isin(held_back)))


def tried(workspace: Workspace, review: Review, changes: Changes, factor: str | None = None) -> ProposalTables:
    """Return the tables of what the changes would do, with one factor's relativities or all."""
    book, layout = book_of(workspace, review), assessing.subjects(workspace, review)[0].layout
    proposed, rows = ProposedRates.of(book, changes), final_rates(book, changes).rows
    factors = [factor] if factor else None
    return measuring.effects(book, proposed, rows, layout, factors, tested=on_the_tested_fit(book, changes))


def tried_after_lapses(workspace: Workspace, review: Review, changes: Changes) -> LapseTables | None:
    """Return the tables of what the changes would do after lapses, if they assume anything of those."""
    if not lapses_in(changes):
        return None
    book, layout = book_of(workspace, review), assessing.subjects(workspace, review)[0].layout
    return after_lapses(book, ProposedRates.of(book, changes), final_rates(book, changes).rows, layout)


def lengths(workspace: Workspace, review: Review, changes: Changes) -> pd.DataFrame:
    """Return the `tariff_lengths` that could follow some changes. The shortest within noise is marked as chosen."""
    shortest = TablesOnly(rows="shortest", reason="To compare lengths")
    return measuring.lengths(choice_of_length(book_of(workspace, review), changes, shortest))


def draft(workspace: Workspace, review_id: str) -> Draft:
    """Return a review's latest draft of changes, which is empty if it has none."""
    return next(reversed(workspace.records(Draft, review=review_id)), Draft(review=review_id, number=0, changes=()))


def add(workspace: Workspace, review: Review, new: Sequence[AnyChange]) -> None:
    """Add changes to the draft. They follow whatever the draft holds by now, so two people's changes are both kept."""
    if not new:
        raise InputError("That changes nothing.")
    signed = authored(workspace, new)
    _redraft(workspace, review, f"Tried {counted(len(new), 'rate change')}", lambda now: (*now.changes, *signed))


def remove(workspace: Workspace, review: Review, change: AnyChange) -> None:
    """Take a change out of the draft. If it is there twice, the later goes."""

    def without(now: Draft) -> Changes:
        place = max((place for place, other in enumerate(now.changes) if other == change), default=len(now.changes))
        return (*now.changes[:place], *now.changes[place + 1 :])

    _redraft(workspace, review, "Took a rate change out of the draft", without)


def start_from(workspace: Workspace, review: Review, changes: Changes) -> None:
    """Replace the draft with some changes."""
    _redraft(workspace, review, "Started the draft of rates afresh", lambda _: changes)


def undo(workspace: Workspace, review: Review, seen: int) -> None:
    """Undo the draft's last step. `seen` is the number of the draft that the user was looking at."""
    workspace.actor.require("preparer")
    with workspace.changing() as change:
        drafts = {record.number: record for record in workspace.records(Draft, review=review.id)}
        if max(drafts, default=0) != seen:
            raise InputError("The draft has changed since this page was drawn. Look at it again before you undo.")
        if seen:
            earlier = drafts.get(drafts[seen].before, Draft(review=review.id, number=0, changes=()))
            back = Draft(review=review.id, number=seen + 1, changes=earlier.changes, before=earlier.before)
            change.add(back, f"Undid a rate change: {review.name}")


def authored(workspace: Workspace, changes: Sequence[AnyChange]) -> Changes:
    """Put the user's name to some changes, and tie any assumption about lapses to the very model that it names."""
    pinned = (retention.pinned(workspace, change) if isinstance(change, Lapses) else change for change in changes)
    return tuple(change.model_copy(update={"author": workspace.actor.name.strip()}) for change in pinned)


def _redraft(workspace: Workspace, review: Review, action: str, changed: Callable[[Draft], Changes]) -> None:
    """Store a changed draft.

    A list that cannot be worked out is never stored. That can take long, so it is done without the write lock.
    """
    workspace.actor.require("preparer")
    book = book_of(workspace, review)
    while True:
        now = draft(workspace, review.id)
        on_both_fits(book, changes := changed(now))
        with workspace.changing() as change:
            if draft(workspace, review.id).number != now.number:
                continue
            if changes != now.changes:
                record = Draft(review=review.id, number=now.number + 1, changes=changes, before=now.number)
                change.add(record, f"{action}: {review.name}")
            return


def check(workspace: Workspace, review: Review, changes: Changes, name: str) -> None:
    """Refuse changes, or a name, of which no proposal could be made."""
    if not changes:
        raise InputError("There are no changes to propose.")
    if not 0 < len(name.strip()) <= LONGEST_NAME:
        raise InputError(f"Give the proposal a name, of at most {LONGEST_NAME} characters.")
    _require_free(workspace, name.strip())
    if (lapses := lapses_in(changes)) and lapses.model:
        workspace.get(Model, lapses.model)  # which refuses one that was withdrawn
    ProposedRates.of(book_of(workspace, review), changes)


def _require_free(workspace: Workspace, name: str) -> None:
    if any(model.name == name for model in amending.reviewed_models(workspace)):
        raise InputError(f"There is already a model called {name}. Give the proposal another name.")


def propose(workspace: Workspace, review: Review, changes: Changes, name: str, stage: Stage) -> str:
    """Store a proposal, score it, and return the id of its review. The fitted model's files are shared, unchanged."""
    workspace.actor.require("preparer")
    check(workspace, review, changes, name)
    stage("Working out the changes", 0, [])
    model, portfolio = _drafted_on(workspace, review)
    book = book_of(workspace, review)
    if book.share < 1:
        book = books.for_a_proposal(workspace, model, portfolio, assessing.scored_of(workspace, review))
    proposed = ProposedRates.of(book, changes)
    changes = proposed.changes
    fields = {"name": name.strip(), "parent": model.fitted, "drafted_on": model.drafted_on or review.id}
    with workspace.scratch() as folder:
        for role in ("model", "challengers"):
            shutil.copyfile(workspace.path(model, role), folder / role)
        (folder / "proposed").write_text(proposed.model_dump_json(), encoding="utf-8")
        if tested := on_the_tested_fit(book, changes):
            shutil.copyfile(workspace.path(model, plans.TESTED_MODEL), folder / plans.TESTED_MODEL)
            (folder / plans.TESTED_PROPOSED).write_text(tested.model_dump_json(), encoding="utf-8")
        with workspace.changing() as change:
            record = model.model_copy(update=fields | {"changes": changes})
            proposal = change.add(record, f"Proposed {record.name}", {path.name: path for path in folder.iterdir()})
    assessment = assessing.assess(
        workspace, proposal, portfolio, lambda done: stage("Scoring and checking", 0.1 + 0.9 * done, [])
    )
    stage("Opening the review", 1, [])
    _require_free(workspace, proposal.name)  # another may have finished first
    opened = assessing.open_review(
        workspace, assessment, review.opening.thresholds, review.opening.book, review.preparers
    )
    carry_over(workspace, reviews.load(workspace, review.id), opened, changes)
    return opened


def carry_over(workspace: Workspace, review: Review, opened: str, changes: Changes) -> None:
    """Copy what was written about a model to a new review of it, but not the decision sought."""
    for name, text in review.paper.fields.items():
        if name != "decision_sought":
            writing.write(workspace, opened, name, text, "")
    for entry in review.paper.register_entries.values():
        writing.add(workspace, opened, entry)
    for test in review.paper.offer_tests:
        writing.add(workspace, opened, test)
    aim, target = standing(changes)[0], review.paper.target
    if isinstance(aim, TargetRatio):
        target = Target(ratio=aim.ratio, fixed_expense=aim.fixed_expense)
    elif build_up := build_up_in(changes):
        target = Target(build_up=build_up)
    if target:
        writing.add(workspace, opened, target)


def premiums_csv(workspace: Workspace, review: Review, changes: Changes) -> bytes:
    """List every row of the portfolio, with its current and proposed premium.

    A proposal's own changes give its stored prices. A row with no cover for any modelled peril is left blank.
    """
    workspace.actor.require("preparer", "approver")
    model, portfolio = _drafted_on(workspace, review)
    aligning.require_small_enough(portfolio, "To list every premium", "Price its file with ctcore price.")
    book = book_of(workspace, review)
    if book.share < 1:
        book = books.of(workspace, model, portfolio, assessing.scored_of(workspace, review))
    stored = plans.load(workspace, model).changes if tuple(changes) == model.changes else None
    proposed = stored or ProposedRates.of(book, changes)
    rate = loaded_rates(book, proposed, proposed.rows(book.policies))
    price, response = prices(book, proposed, rate), model.modelled

    what = "premium" if book.is_premium else response.words.measure
    unit, scale = response.words.unit, response.words.scale
    if book.is_premium:
        unit, scale = f"{response.words.currency.strip()} {response.words.each}".strip(), 1
    now = book.charged
    rates = {f"{'Current' if book.has_current else 'Fitted'} {what}": now}
    if book.is_premium:
        rates["Current premium at today's rates"] = book["current"]
    rates[f"Proposed {what}"] = price
    if proposed.pricing and proposed.pricing.has_limits:
        rates[f"Proposed {what} as new business"] = proposed.pricing.new_business(rate)
    add_ons = book["add_ons"] if book.is_premium and "add_ons" in book.scores else None
    if add_ons is not None:
        rates["Add-ons, which pass through"] = add_ons
    if proposed.pricing and (beside := proposed.pricing.beside(price, 0.0 if add_ons is None else add_ons)):
        rates |= dict(zip(("Premium tax", "Price paid"), beside.values(), strict=True))
    figures = pd.DataFrame({f"{name} ({unit})": scale * values for name, values in rates.items()})
    figures["Change (%)"] = 100 * (price / pd.Series(now).where(now > 0) - 1)
    figures[f"Weight in the overall change ({model.units.exposure.counted_in(model.units.sign)})"] = book.years

    policy = portfolio.summary.schema.policy
    rows = workspace.dataset(portfolio).scan([ROW, policy]).join(figures.round(6).set_axis(book["row"]), on=ROW)
    with workspace.changing() as change:
        change.log(f"Exported the current and proposed {what} of {counted(len(rows), 'row')}: {review.name}", model.id)
    if portfolio.summary.years_in_columns:
        rows.insert(1, "Year of cover", rows[ROW] % YEARS_A_ROW)
        rows[ROW] = portfolio.summary.file_rows(rows[ROW])
    return portfolios.as_csv(rows.rename(columns={ROW: "Row in the file"}))
