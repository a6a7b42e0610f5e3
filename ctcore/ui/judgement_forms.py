"""The forms with which a preparer sets a cost review's target and judgements."""

from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from ctcore.costing.basis import Basis
from ctcore.costing.judgements import EVERY_PERIL, Judgements
from ctcore.errors import InputError
from ctcore.review.judgements import by_peril, found_in_time
from ctcore.review.paper import Target
from ctcore.review.sections import says_something
from ctcore.review.tries import side_by_side
from ctcore.ui import paper_forms, session, show
from ctcore.ui.forms import Form
from ctcore.workflows import assessing, bases, tasks, versions
from ctcore.workflows.editions import Findings

MOST_TRIES = 8
_BY_PERIL = {  # each one's label, and the scale on which it is typed
    "frequency_trend": ("Frequency trend (% a year)", 100),
    "severity_trend": ("Severity trend (% a year)", 100),
    "tail": ("Tail factor", 1),
    "event_loading": ("Loading for events (%)", 100),
}
_BY_YEAR = {"development": "Development, by year of loss", "trend_factors": "Trend factor, by year of loss"}


def target_of(percent: float, fixed_expense: float = 0.0) -> Target:
    if not 5 <= percent <= 150:
        raise InputError(f"The target is a percentage between 5 and 150, such as 70, not {percent:g}.")
    return Target(ratio=round(percent / 100, 10), fixed_expense=fixed_expense)


def target(findings: Findings) -> None:
    workspace, review, now = findings.workspace, findings.review, findings.review.paper.target
    form = Form(workspace, f"target {review.id}", versions.paper_of(review.id))
    if (reopen := paper_forms.may_write(workspace, review, "the target", changes_paper=True)) is None:
        form.show_unsent()
        return
    with st.form(form.key, border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        ratio = st.number_input(
            value=None,
            format="%g",
            step=0.5,
            help="Claims and fixed expenses, over premium.",
            **form.box("Target ratio (%)", 100 * now.ratio if now else None),
        )
        label = findings.results.response.heading("Fixed expense for a policy-year")
        expense = st.number_input(format="%g", step=5.0, **form.box(label, float(now.fixed_expense) if now else 0.0))
        make = partial(target_of, ratio or 0, expense)
        paper_forms.recording(form, review, "Set the target", reopen, make, submits=True)


def judgements(findings: Findings) -> None:
    """A try is worked out at once, and stores nothing. Adopting it refits the model, and so opens a new review."""
    model, workspace = findings.model, findings.workspace
    if (
        not session.may("preparer")
        or model.parent
        or assessing.subjects(workspace, findings.review)[2].id != model.portfolio
    ):
        return
    given, kept = model.recipe.judgements, f"tries {findings.review.id}"
    tries: dict[str, tuple[Judgements, Basis]] = st.session_state.setdefault(kept, {})
    assert model.basis
    with st.form(f"judgements {findings.review.id}", enter_to_submit=False):
        st.markdown("**Set your own.** Whatever is left empty is estimated, and its doubt stays in the range.")
        # Streamlit forgets a form's boxes on another tab or page, so they start from the latest try.
        if f"cap {findings.review.id}" not in st.session_state:
            st.session_state[f"start of {kept}"] = next(reversed(tries.values()))[0] if tries else given
        chosen = _boxes(findings, model.basis, st.session_state[f"start of {kept}"])
        asked = st.form_submit_button("Try these" if model.basis.as_at else "Review again with these", type="primary")
    if asked:
        with session.attempt():
            if not (differences := (changed := Judgements(**chosen())).differences(given)):
                raise InputError("Those are this review's own judgements. Change one first.")
            if not model.basis.as_at:
                _adopt(findings, changed)
            with st.spinner("Working out the effect"):
                basis = bases.tried(workspace, model, changed)
            tries.pop(name := "; ".join(differences), None)
            tries[name] = changed, basis
    if tries:
        latest, basis = next(reversed(tries.values()))
        compared = [(each.differences(given), settled) for each, settled in list(tries.values())[-MOST_TRIES:]]
        show.blocks(side_by_side(findings.results, compared), "tries")
        with st.expander("The latest try, by peril"):
            show.blocks(list(filter(says_something, [by_peril(basis), found_in_time(basis)])), "tried")
        if st.button("Adopt the latest try"):
            with session.attempt():
                _adopt(findings, latest)
        st.caption("That refits the model, and opens a new review that is named for its judgements. This one stays.")
    else:
        bases.warm_up(workspace, model)


def _adopt(findings: Findings, changed: Judgements) -> None:
    tasks.start(findings.workspace, tasks.refit(findings.workspace, findings.review, judgements=changed))
    st.switch_page(session.page("models"))


def _boxes(findings: Findings, basis: Basis, given: Judgements) -> Callable[[], dict[str, Any]]:
    """Draws the boxes. What they hold is read, and so checked, only when the result is called."""
    left, right = st.columns(2)

    def percent(box: Any, label: str, now: float | None) -> float | None:
        return _share(box.number_input(label, value=None if now is None else 100 * now, format="%g", step=0.5))

    label, suggested = findings.results.response.heading("Cap"), f"{basis.suggested_cap:,.0f}, as suggested"
    chosen: dict[str, Any] = {
        "cap": left.number_input(
            label, value=given.cap, format="%g", placeholder=suggested, key=f"cap {findings.review.id}"
        )
    }
    chosen["loading"] = percent(right, "Large-loss loading (% of capped cost)", given.loading)
    if not basis.as_at:
        return lambda: chosen
    chosen["trend"] = percent(left, "Trend in the cost of all perils (% a year)", given.trend)
    chosen["rates_from"] = right.date_input(
        "Rates start on", given.rates_from, date(1950, 1, 1), date(2100, 1, 1), format="DD/MM/YYYY"
    )
    chosen |= _by_peril(basis, given)
    left, right = st.columns(2)
    chosen["leave_out"] = left.text_area(
        "Periods of loss to leave out, one to a line",
        "\n".join(f"{f'{gap.peril}=' if gap.peril else ''}{gap.first}:{gap.last}" for gap in given.leave_out),
        placeholder="2020-03:2021-06\nTheft=2022",
    )
    changes = ""
    if findings.results.portfolio.money.has_premium:
        changes = right.text_area(
            "Every rate change, in per cent, one to a line",
            "\n".join(f"{when}={100 * change:g}" for when, change in given.rate_changes.items()),
            placeholder="2024-07-01=5\n2025-01-01=-2",
        )
    none = st.checkbox("Take it that the level of claims had no lasting shifts", given.lasting_shifts == "none")
    chosen["lasting_shifts"] = "none" if none else "estimate"
    with st.expander("Factors by year, and the term of a policy"):
        chosen |= _by_year(findings, given)
        term = f"{12 * basis.term:.3g}, as in the data"
        chosen["term_months"] = st.number_input(
            "Months that a policy runs", value=given.term_months, format="%g", placeholder=term
        )
    return lambda: chosen | {"rate_changes": _rate_changes(changes)}


def _share(percent: float | None) -> float | None:
    return None if percent is None else round(float(percent) / 100, 10)


def _rate_changes(text: str) -> dict[date, float | None]:
    changes = {}
    for line in filter(str.strip, text.splitlines()):
        when, _, percent = line.partition("=")
        try:
            day, change = date.fromisoformat(when.strip()), _share(float(percent.strip().removesuffix("%")))
        except ValueError:
            raise InputError(f"{line!r} is not a rate change. For 5% from 1 July 2024, write 2024-07-01=5.") from None
        if day in changes:
            raise InputError(f"There are two rate changes on {when.strip()}. Give their joint effect once.")
        changes[day] = change
    return changes


def _by_peril(basis: Basis, given: Judgements) -> dict[str, dict[str, float]]:
    chosen: dict[str, dict[str, float]] = {field: {} for field in _BY_PERIL}
    for k, peril in enumerate(basis.perils):
        if len(basis.perils) > 1:
            st.text(peril.name)
        for column, (field, (label, scale)) in zip(st.columns(len(_BY_PERIL)), _BY_PERIL.items(), strict=True):
            now, found = given.of_peril(field, peril.name), basis.outlook and getattr(basis.outlook.perils[k], field)
            value = column.number_input(
                label,
                value=None if now is None else scale * now,
                format="%g",
                step=scale / 200,
                placeholder=f"{scale * found.value:z.{1 if scale > 1 else 3}f}, as estimated"
                if found and now is None
                else None,
                key=f"{field} {k} {basis.cap} {given}",
            )
            if value is not None:
                chosen[field][peril.name if len(basis.perils) > 1 else EVERY_PERIL] = round(value / scale, 10)
    return chosen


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
    st.caption("A column with any factor in it is not estimated: an empty year is 1, but trend needs every year.")
    return {name: edited[name].dropna().rename(index=int).to_dict() for name in titles}
