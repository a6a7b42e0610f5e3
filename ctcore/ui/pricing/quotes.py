"""Pricing a policy in the book, a new quote, or a file of quotes."""

import re
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctcore.errors import InputError
from ctcore.models.manual.factors import labels
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT, INCUMBENT, row_name
from ctcore.portfolio.spelling import names_as_known
from ctcore.pricing.changes import build_up_in
from ctcore.pricing.plausibility import require_plausible
from ctcore.review.sections import Section
from ctcore.ui import session, show
from ctcore.ui.importing import uploads
from ctcore.ui.remembering import remembered
from ctcore.workflows.data import aligning, portfolios
from ctcore.workflows.documents.editions import Findings
from ctcore.workflows.modelling import plans
from ctcore.workflows.pricing import policies, quoting
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace


def policy_in_the_book(findings: Findings) -> None:
    """Explain the price of one row of the portfolio, or of that row with other factors."""
    workspace, review = findings.workspace, findings.review
    row = _choose_row(findings)
    policy, number = policies.find(workspace, review, row), policies.number_of(workspace, review, row)
    years = findings.results.portfolio.years_in_columns
    place = f"{row_name(row, years)}," if years else f"{row:,}"
    show.name(f"Policy {number}, row {place} of the file" if number else f"Row {place} of the file")
    with st.expander("What if? Change its factors"), st.form(f"what if {review.id} {row}", border=False):
        changed = _factor_boxes(findings, policy)
        st.form_submit_button("Price these changes", type="primary")
    with st.spinner("Working it out"):
        altered = [name for name in findings.model.training.factors if not changed[name].equals(policy[name])]
        require_plausible(plans.load_prices(workspace, findings.model).grid(), changed[altered])
        show.section(policies.explain(workspace, findings.model, changed, policy, findings.part), heading=False)
    if behind := policies.history_behind(workspace, review, row):
        show.section(behind)
    if findings.results.portfolio.money.perils:
        st.subheader("Its claims", anchor=False)
        if len(claims := policies.claims_on(workspace, review, policy.index, findings.part)):
            st.dataframe(claims, hide_index=True)
        else:
            st.caption("None on this row.")


def _choose_row(findings: Findings) -> int:
    """Choose a row by its number or its policy. Both boxes always name the same row, which is kept in the address."""
    workspace, review, state = findings.workspace, findings.review, st.session_state
    asked = st.query_params.get("row", "")
    if re.fullmatch(r"[1-9][0-9]{0,11}", asked):
        row = int(asked)
    else:
        row = policies.first_row(workspace, review)
        if number := policies.number_of(workspace, review, row):
            row = _latest_row(findings, number)

    def to_row(box: str) -> None:
        st.query_params["row"] = str(state[box])

    def to_policy() -> None:
        try:
            st.query_params["row"] = str(_latest_row(findings, state["policy number"]))
        except InputError as error:
            state["no such policy"] = str(error)

    number = policies.number_of(workspace, review, row)
    with st.container(horizontal=True):
        if findings.results.portfolio.schema.policy:
            state["policy number"] = number
            st.text_input("Policy number", key="policy number", on_change=to_policy)
        if number and len(rows := policies.rows_of(workspace, review, number)) > 1:
            state[box := f"rows {rows}"] = row
            label = f"Which of its {len(rows)} rows"
            st.selectbox(label, list(rows), format_func=rows.__getitem__, key=box, on_change=to_row, args=(box,))
        state["file row"] = row
        label = "Row of the file, then its year" if findings.results.portfolio.years_in_columns else "Row of the file"
        st.number_input(label, 1, key="file row", on_change=to_row, args=("file row",))
    if problem := state.pop("no such policy", None):
        show.problem(problem)
    return row


def _latest_row(findings: Findings, policy: str) -> int:
    """Return a policy's latest row, which is the one with the most history behind it."""
    return next(iter(policies.rows_of(findings.workspace, findings.review, policy)))


def new_quote(findings: Findings) -> None:
    """Draw a box for each factor, starting from a typical risk, and explain the price of what they hold."""
    workspace, model = findings.workspace, findings.model
    with st.form(f"quote {model.id}"):
        st.caption("It starts as a typical risk. You can type a level that is not listed.")
        if plans.history_inputs(workspace, model):
            st.caption("Leave its history blank if it is new. Otherwise give its earlier claims, and those expected.")
        quote = _factor_boxes(findings, policies.typical(workspace, model))
        if plans.needed_rival(model):
            rate = float(quote[INCUMBENT].iloc[0])
            quote[INCUMBENT] = st.number_input("Its rate in the current tariff", 1e-9, value=rate, format="%g")
        if model.is_proposal:
            now = st.number_input(
                f"What it pays now ({model.modelled.words.each}), if it is a renewal", 0.0, value=None, format="%g"
            )
            quote[CURRENT] = pd.Series(now, quote.index, float)
        st.form_submit_button("Price this quote", type="primary")
    with st.spinner("Working it out"):
        require_plausible(plans.load_prices(workspace, model).grid(), quote)
        show.section(policies.explain(workspace, model, quote, quote, findings.part), heading=False)


def _factor_boxes(findings: Findings, policy: pd.DataFrame) -> pd.DataFrame:
    """Draw a box for each factor, starting from one policy's values, and return the policy as changed."""
    factors, levels = findings.model.training.factors, aligning.trained_on(findings.workspace, findings.model).levels
    if (channel := aligning.further_channel(findings.model)) and (build_up := build_up_in(findings.model.changes)):
        factors, levels = [*factors, channel], levels | {channel: build_up.channel_names}
        policy = policy.assign(**{channel: labels(policy[channel]).to_numpy()})
    factors = [*factors, *([ADD_ON_PREMIUM] if ADD_ON_PREMIUM in policy else [])]
    factors += plans.history_inputs(findings.workspace, findings.model)
    changed = policy.astype(dict.fromkeys(levels, object))
    for place, factor in enumerate(factors):
        if place % 4 == 0:  # a row at a time, so that the keyboard goes through them in reading order
            columns = st.columns(4)
        box, label = columns[place % 4], "Premium of its add-ons" if factor == ADD_ON_PREMIUM else show.literal(factor)
        value = None if pd.isna(policy[factor].iloc[0]) else policy[factor].iloc[0]
        if factor in levels:
            options = list(dict.fromkeys([*levels[factor], value] if value else levels[factor]))
            index = options.index(value) if value else None
            level = box.selectbox(label, options, index, accept_new_options=True, placeholder="Missing")
            changed[factor] = level and names_as_known([level], levels[factor])[0]
        else:
            number = box.number_input(label, value=None if value is None else float(value), step=1.0, format="%g")
            changed[factor] = pd.Series(number, changed.index, float)
    return changed


def file_of_quotes(findings: Findings) -> None:
    """Price an uploaded file or an imported portfolio, and offer the prices."""
    workspace, model = findings.workspace, findings.model
    if not session.may("preparer", "approver"):
        st.info("Pricing new risks is recorded in the log, so it needs the role of preparer or approver.")
        return
    st.write("Price quotes or a new book. The download has your own columns, then each price and its interval.")
    books = {record.id: record for record in reversed(workspace.records(Portfolio)) if record.id != model.portfolio}
    left, right = st.columns(2)
    upload = left.file_uploader("Quotes: a file with the model's factors", uploads.KINDS)
    with left:
        show.download(
            "Download a template", lambda: portfolios.as_csv(quoting.template(workspace, model)), "quotes-template.csv"
        )
    book = added = None
    if books:
        book = right.selectbox(
            "Or an imported portfolio", list(books), None, lambda key: books[key].name, disabled=bool(upload)
        )
    if not quoting.takes_a_pool(model):
        st.caption("For comparable policies, and prices that follow new experience, train with in-context learning.")
    elif books:
        added = right.selectbox(
            "Add a later portfolio to the reference pool", list(books), None, lambda key: books[key].name
        )
    else:
        right.caption("Import a later portfolio to see how its experience would move these prices.")

    later, key = books.get(added or ""), f"{model.id} {upload.file_id if upload else book} {added}"
    if source := upload or books.get(book or ""):
        with uploads.answers(key) as answers:
            price = partial(_priced, workspace, model, source, later, answers)
            rows, prices, section = remembered("priced", key, price, "Pricing")  # once, since it is logged
            show.section(section, heading=False)
            show.download(
                "Download every price", lambda: portfolios.as_csv(quoting.price_list(rows, prices)), "prices.csv"
            )
            if quoting.takes_a_pool(model):
                row = st.number_input(
                    "Show what is behind the price in row", 1, value=int(prices["unseen"].ne("").idxmax())
                )
                if row in rows.policies.index:
                    show.section(quoting.comparables(workspace, model, rows.policies.loc[[row]], later))


def _priced(
    workspace: Workspace,
    model: Model,
    source: UploadedFile | Portfolio,
    later: Portfolio | None,
    answers: dict[str, Any],
) -> tuple[quoting.Quotes, pd.DataFrame, Section]:
    """Return the quotes, their prices and their section."""
    if isinstance(source, Portfolio):
        quotes = quoting.quotes_in(workspace, model, source)
    else:
        with uploads.on_disk(workspace, source) as path:
            quotes = quoting.read_quotes(workspace, model, path, **answers)
    return quotes, *quoting.price_quotes(workspace, model, quotes.policies, later)
