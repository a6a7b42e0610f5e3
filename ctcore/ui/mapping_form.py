"""The form in which a user confirms what each column is."""

from collections.abc import Collection
from typing import Any, get_args

import streamlit as st

from ctcore.portfolio.mapping import Mapping

_HOLDOUTS = {"random": "At random, by policy", "time": "By time", "column": "By a column"}


def mapping_form(suggested: Mapping, columns: list[str], claim_columns: list[str] | None, key: str) -> Mapping:
    chosen: dict[str, Any] = {}

    def common(name: str) -> dict[str, Any]:
        return {"key": f"{name} {key}", "help": Mapping.model_fields[name].description}

    def column(name: str, label: str, options: list[str] = columns) -> None:
        now = getattr(suggested, name)
        chosen[name] = st.selectbox(
            label,
            ["", *options],
            1 + options.index(now) if now in options else 0,
            lambda c: c or "(none)",
            **common(name),
        )

    def several(name: str, label: str, taken: Collection[str] = (), **more: Any) -> None:
        now = [title for title in getattr(suggested, name) or [] if title not in taken]
        options = [title for title in dict.fromkeys([*columns, *now]) if title not in taken]
        chosen[name] = st.multiselect(label, options, now, wrap=True, **common(name), **more)

    def choice(name: str, label: str) -> None:
        kind, now = Mapping.model_fields[name].annotation, getattr(suggested, name)
        options = [value for part in (kind, *get_args(kind)) for value in get_args(part) if isinstance(value, str)]
        index = options.index(now) if now else None
        chosen[name] = st.selectbox(
            label,
            options,
            index,
            lambda v: v.replace("-", " ").capitalize(),
            placeholder={"end_date": "Exclusive", "exposure_unit": "Years"}.get(name, "Tell from the file"),
            **common(name),
        )

    cover, claims, holdout = st.columns(3, border=True)
    with cover:
        column("policy", "Policy number")
        column("exposure", "Exposure (or leave it to the dates)")
        if chosen["exposure"]:
            choice("exposure_unit", "Exposure is in")
        column("start", "Cover starts")
        column("end", "Cover ends")
        if chosen["end"]:
            choice("end_date", "The end date is")
    with claims:
        if claim_columns is None:
            column("claims", "Claim count")
        else:
            several("join", "Join claims to policies on", accept_new_options=True)
            column("loss_date", "Loss date", claim_columns)
            column("claim_id", "Claim number", claim_columns)
        column("incumbent", "Incumbent's predictions")
        if chosen["incumbent"]:
            choice("incumbent_is", "Those predictions are a")
    with holdout:
        column("time", "Time")
        chosen["holdout"] = st.selectbox(
            "Holdout",
            list(_HOLDOUTS),
            list(_HOLDOUTS).index(suggested.holdout or "random"),
            _HOLDOUTS.__getitem__,
            **common("holdout"),
        )
        if chosen["holdout"] == "column":
            column("holdout_column", "Holdout column")
            chosen["holdout_value"] = st.text_input(
                "Holdout value", suggested.holdout_value or "", **common("holdout_value")
            )
        elif chosen["holdout"] == "time":
            chosen["holdout_from"] = st.text_input(
                "Hold out from", suggested.holdout_from or "", placeholder="The latest fifth", **common("holdout_from")
            )
        else:
            chosen["holdout_share"] = st.number_input(
                "Share held out", 0.01, 0.99, suggested.holdout_share, 0.05, **common("holdout_share")
            )
    # Giving a column a role takes it out of the lists below.
    taken = {chosen.get(role) or "" for role in ("claims", "exposure", "start", "end", "policy", "incumbent")}
    several("audit_only", "Audit-only columns, such as sex")
    several("categorical", "Rating factors that are categories", taken := taken | {*chosen["audit_only"]})
    several("continuous", "Rating factors that are numbers", taken | {*chosen["categorical"]})
    with st.expander("What counts"):
        counting, dating = st.columns(2)
        with counting:
            choice("duplicates", "Duplicate rows")
            choice("overlaps", "Overlapping cover")
            if claim_columns is not None:
                column("amount", "Claim amount", claim_columns)
                choice("nil_claims", "Nil claims")
                choice("recoveries", "Recoveries")
        with dating:
            chosen["immature_months"] = st.number_input(
                "Immature months to leave out", 0, 120, suggested.immature_months, **common("immature_months")
            )
            if claim_columns is not None:
                column("peril_column", "Peril column", claim_columns)
                chosen["peril"] = st.text_input("Count only this peril", suggested.peril or "", **common("peril"))
    return suggested.with_(**chosen, factors=chosen["categorical"] + chosen["continuous"])


def extract_form(mapping: Mapping, key: str) -> Mapping:
    """What belongs to this extract alone, and so is never remembered."""
    totals = {
        "control_rows": "Your total of rows",
        "control_exposure": "Your total of policy-years",
        "control_claims": "Your total of claims",
    }
    with st.expander("Valuation date and control totals", expanded=mapping.needs_valuation_date):
        dating, *checking = st.columns(4)
        valued = dating.date_input(
            "Valuation date", None, "1980-01-01", "2100-01-01", format="DD/MM/YYYY", key=f"valued {key}"
        )
        given = {
            name: box.number_input(label, 0.0, value=None, key=f"{name} {key}") or None
            for box, (name, label) in zip(checking, totals.items(), strict=True)
        }
    return mapping.with_(valuation_date=valued, **given)
