"""The forms with which a preparer sets a cost review's target and judgements."""

from typing import Any

import pandas as pd
import streamlit as st

from ctcore.costing.judgements import Judgements
from ctcore.errors import InputError
from ctcore.review.paper import Target
from ctcore.ui import paper_forms, session
from ctcore.workflows import tasks
from ctcore.workflows.editions import Findings

_BY_YEAR = {"development": "Development, by year of loss", "trend_factors": "Trend factor, by year of loss"}


def target_of(percent: float, fixed_expense: float = 0.0) -> Target:
    if not 5 <= percent <= 150:
        raise InputError(f"The target is a percentage between 5 and 150, such as 70, not {percent:g}.")
    return Target(ratio=round(percent / 100, 10), fixed_expense=fixed_expense)


def target(findings: Findings) -> None:
    workspace, review, now = findings.workspace, findings.review, findings.review.paper.target
    if (reopen := paper_forms.may_write(workspace, review, "the target", changes_paper=True)) is None:
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key, advice = f"{review.id} {now}", "Claims and fixed expenses, over premium."
        ratio = st.number_input(
            "Target ratio (%)",
            value=100 * now.ratio if now else None,
            format="%g",
            step=0.5,
            key=f"ratio {key}",
            help=advice,
        )
        expense = st.number_input(
            findings.results.response.heading("Fixed expense for a policy-year"),
            value=float(now.fixed_expense) if now else 0.0,
            format="%g",
            step=5.0,
            key=f"expense {key}",
        )
        if paper_forms.recording(workspace, review, "Set the target", reopen, lambda: target_of(ratio or 0, expense)):
            st.rerun()


def judgements(findings: Findings) -> None:
    """They change what the model learns from, so they open a new review."""
    if not session.may("preparer") or findings.model.parent:
        return
    results, given, basis = findings.results, findings.model.recipe.judgements, findings.model.basis
    assert basis
    with st.form(f"judgements {findings.review.id}"):
        st.markdown("**Set your own.** A box left empty is estimated, where the data allows.")
        left, right = st.columns(2)

        def percent(box: Any, label: str, now: float | None) -> float | None:
            value = box.number_input(label, value=None if now is None else 100 * now, format="%g", step=0.5)
            return None if value is None else round(float(value) / 100, 10)

        label, suggested = results.response.heading("Cap"), f"{basis.suggested_cap:,.0f}, as suggested"
        chosen: dict[str, Any] = {"cap": left.number_input(label, value=given.cap, format="%g", placeholder=suggested)}
        chosen["loading"] = percent(right, "Large-loss loading (% of capped cost)", given.loading)
        if basis.as_at:
            chosen["trend"] = percent(left, "Trend (% a year)", given.trend)
            chosen["rates_from"] = right.date_input("Rates start on", given.rates_from, format="DD/MM/YYYY")
            chosen |= _by_year(findings, given)
        asked = st.form_submit_button("Review again with these")
        st.caption("That refits the model and opens a new review. This one stays as it is.")
    if asked:
        with session.attempt():
            if (changed := Judgements(**chosen)) == given:
                raise InputError("Those are this review's own judgements. Change one first.")
            tasks.start(findings.workspace, tasks.refit(findings.workspace, findings.review, judgements=changed))
            st.switch_page(session.page("models"))


def _by_year(findings: Findings, given: Judgements) -> dict[str, dict[int, float]]:
    evidence, titles = findings.results.evidence, dict(_BY_YEAR)
    if findings.results.portfolio.money.has_premium:
        titles["on_level"] = "On-level factor, by year written"
    years = sorted({*evidence["restating"]["year"], *evidence["rate_adequacy"]["year"]})
    table = pd.DataFrame(
        {name: [getattr(given, name).get(year) for year in years] for name in titles}, years, dtype=float
    )
    columns = {name: st.column_config.NumberColumn(title, format="%.3f") for name, title in titles.items()}
    edited = st.data_editor(
        table.rename(index=str).rename_axis("Year"), column_config=columns, disabled=["Year"], placeholder=""
    )
    st.caption("A column with any factor in it is not estimated: an empty year is 1 or, for trend, the nearest year's.")
    return {name: edited[name].dropna().rename(index=int).to_dict() for name in titles}
