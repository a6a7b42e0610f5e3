"""The form in which a user confirms what each column is."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_args

import streamlit as st

from ctcore.errors import InputError
from ctcore.portfolio.mapping import NO_COUNTS, NO_CURRENCY, Mapping
from ctcore.portfolio.schema import ClaimsFileSchema, CoverSchema, Schema
from ctcore.portfolio.spelling import folded
from ctcore.ui import show

_HOLDOUTS = {"random": "At random, by policy", "time": "By time", "column": "By a column"}
_ROLES = (
    "claims",
    "exposure",
    "start",
    "end",
    "policy",
    "vehicles",
    "incumbent",
    "incumbent_cost",
    "holdout_column",
    "cancel_date",
    *("renewed", "lapsed", "offer", "last_premium", "market_price", "technical_price"),
)
_FACTORS = {"categorical": "Rating factors that are categories", "continuous": "Rating factors that are numbers"}


def mapping_form(
    suggested: Mapping,
    columns: list[str],
    claim_columns: list[str] | None,
    key: str,
    suggest: Callable[[Mapping], Mapping],
) -> Mapping:
    """Draw a box for each setting, filled in as `suggested`, and return what the boxes now say."""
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

    def choice(name: str, label: str) -> None:
        kind, now = Mapping.model_fields[name].annotation, getattr(suggested, name)
        options = [value for part in (kind, *get_args(kind)) for value in get_args(part) if isinstance(value, str)]
        index = options.index(now) if now else None
        chosen[name] = st.selectbox(
            label,
            options,
            index,
            lambda v: "SAS" if v == "sas" else v.replace("-", " ").capitalize(),
            placeholder={"end_date": "Exclusive", "exposure_unit": "Years"}.get(name, "Tell from the file"),
            **common(name),
        )

    def lines(name: str, label: str, example: str) -> None:
        now = getattr(suggested, name)
        text = st.text_area(label, "\n".join(now or []), placeholder=example, **common(name))
        chosen[name] = [line.strip() for line in text.splitlines() if line.strip()] or (None if now is None else [])

    def time_and_holdout() -> None:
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
                "Share held out", value=suggested.holdout_share, step=0.05, **common("holdout_share")
            )

    def factors() -> list[str]:
        audited = suggested.audit_only or []
        chosen["audit_only"] = st.multiselect(
            "Audit-only columns, such as sex", columns, audited, **common("audit_only")
        )
        label = "Further outcomes, known only afterwards"
        chosen["outcomes"] = st.multiselect(label, columns, suggested.outcomes or [], **common("outcomes"))
        chosen.update(_factors(suggested, suggested.with_(**chosen), columns, key, suggest))
        names: list[str] = chosen["categorical"] + chosen["continuous"]
        return names

    if suggested.holds_offers:
        outcome, prices, holdout = st.columns(3, border=True)
        with outcome:
            chosen |= _outcome(suggested, columns, key)
            column("policy", "Policy number")
            column("channel", "Channel")
            column("tenure", "Tenure")
        with prices:
            column("offer", "Price offered")
            chosen["last_premium"] = ""
            if not chosen["new_quotes"]:
                column("last_premium", "Last year's premium")
            column("market_price", "Market price")
            column("technical_price", "Technical price")
            label = "Other prices, predictions or claims that offers were set from"
            set_from = st.multiselect(label, columns, suggested.set_from or [], **common("set_from"))
            chosen["set_from"] = set_from or (
                None if suggested.set_from is None else []
            )  # left alone, it answers nothing
        with holdout:
            time_and_holdout()
            choice("duplicates", "Duplicate rows")
        names = factors()
        return suggested.with_(**chosen, factors=names)

    cover, claims, holdout = st.columns(3, border=True)
    with cover:
        column("policy", "Policy number")
        column("exposure", "Exposure (or leave it to the dates)")
        if chosen["exposure"]:
            choice("exposure_unit", "Exposure is in")
        else:
            chosen["exposure_unit"] = None
        measured = CoverSchema.of(suggested.with_(**chosen))
        chosen["rate_per"] = None
        if not measured.rate_unit.is_time:
            chosen["rate_per"] = st.number_input(
                "Rates are per",
                0.001,
                value=suggested.rate_per,
                format="%g",
                placeholder="A power of ten",
                **common("rate_per"),
            )
        column("start", "Cover starts")
        column("end", "Cover ends")
        if chosen["end"]:
            choice("end_date", "The end date is")
        if not ((chosen["start"] and chosen["end"]) or (chosen["exposure"] and measured.is_time_on_cover)):
            choice("each_row", "Each row is on cover for one")
        else:
            chosen["each_row"] = None
        if chosen["start"]:
            column("cancel_date", "Cancellation date")
        if not chosen.get("cancel_date"):
            chosen["cancel_date"] = None if suggested.cancel_date is None else ""
        column("vehicles", "Number of vehicles on a row")
        if not chosen["vehicles"] and suggested.vehicles is None:  # leaving the box alone answers nothing
            chosen["vehicles"] = None
    with claims:
        if claim_columns is None:
            count_box = st.container()
            lines("perils", "Or perils in columns, one to a line", "Peril=count column:amount column")
            if chosen["perils"]:
                chosen["claims"] = ""
            else:
                with count_box:
                    column("claims", "Claim count", [*columns, NO_COUNTS])
        else:
            chosen["perils"] = None
            chosen["join"] = _keys(suggested, columns, claim_columns, key)
            column("loss_date", "Loss date", claim_columns)
            column("claim_id", "Claim number", claim_columns)
            column("claim_count", "Claim count, if a row is not one claim", claim_columns)
            if not chosen["claim_count"] and suggested.claim_count is None:  # leaving the box alone answers nothing
                chosen["claim_count"] = None
        column("incumbent", "Incumbent's predictions")
        if chosen["incumbent"]:
            choice("incumbent_is", "Those predictions are a")
    with holdout:
        time_and_holdout()
    amounts, premiums, perils = st.columns(3, border=True)
    with amounts:
        options = columns if claim_columns is None else claim_columns
        label = "Claim amount (several are added up)"
        chosen["amount"] = ""
        if not chosen["perils"]:
            chosen["amount"] = "+".join(
                st.multiselect(label, options, _amounts(suggested, options), **common("amount"))
            )
        if chosen["amount"] or chosen["perils"]:
            choice("amounts_are", "Amounts are")
        if claim_columns is not None:
            column("report_date", "Date reported or booked", claim_columns)
        chosen["currency"] = st.text_input(
            "Currency",
            (suggested.currency or "").replace(NO_CURRENCY, ""),
            max_chars=3,
            placeholder="Tell from the file",
            **common("currency"),
        )
        others = [name for name in suggested.confirm or [] if name != "blank-amounts"]
        nil = st.checkbox("Blank amounts are nil", "blank-amounts" in (suggested.confirm or []), key=f"blanks {key}")
        chosen["confirm"] = [*others, *["blank-amounts"] * nil] or None
    with premiums:
        column("premium", "Premium")
        if chosen["premium"] or chosen["perils"] or (claim_columns is not None and chosen["amount"]):
            choice("premium_is", "Premiums are")
        if chosen["premium"] and chosen["cancel_date"]:
            choice("cancelled_premium", "On a cancelled row, the premium is")
        if chosen["premium"]:
            column("tax", "Premium tax")
            if chosen["tax"]:
                choice("premium_tax", "In the premium, that tax is")
                if chosen["premium_tax"] == "included":
                    choice("parts_tax", "In add-ons' and perils' premiums, it is")
        column("incumbent_cost", "Incumbent's burning cost")
        if chosen["incumbent_cost"]:
            choice("incumbent_cost_is", "That cost is")
    with perils:
        if claim_columns is not None:
            column("peril_column", "Peril column", claim_columns)
        lines("peril_premiums", "Premiums by peril, one to a line", "Peril=column+column")
        lines("add_ons", "Premiums of add-ons, which pass through, one to a line", "If empty, told from the files")
        lines("not_covered", "Who is not covered, one peril to a line", "Peril=factor:level|level")
        if not chosen["not_covered"]:
            find = st.checkbox("Tell that from the files", suggested.not_covered is None, key=f"find cover {key}")
            chosen["not_covered"] = None if find else []
    names = factors()
    with st.expander("What counts"):
        vouched = suggested.known_at_inception
        chosen["known_at_inception"] = st.multiselect(
            "Factors that look like outcomes, but were known when cover began",
            names,
            [name for name in vouched or [] if name in names],
            key=f"known at inception {names} {key}",
        ) or (None if vouched is None else [])  # leaving the box alone answers nothing
        counting, dating = st.columns(2)
        with counting:
            choice("duplicates", "Duplicate rows")
            choice("overlaps", "Overlapping cover")
            choice("adjustment_premium", "On a mid-term adjustment's row, the premium is")
            choice("claim_gaps", "Stretches of cover with no claims")
            if claim_columns is not None:
                choice("claim_rows", "Rows that share a claim number are")
                choice("year_is", "A policy row's year is by")
                choice("nil_claims", "Nil claims")
                choice("recoveries", "Recoveries")
        with dating:
            chosen["immature_months"] = st.number_input(
                "Immature months to leave out", value=suggested.immature_months, **common("immature_months")
            )
            choice("day_origin", "Day numbers are counted as in")
            if claim_columns is not None:
                choice("claims_day_origin", "In the claims file, as in")
                chosen["peril"] = st.text_input("Count only this peril", suggested.peril or "", **common("peril"))
    return suggested.with_(**chosen, factors=names)


def _outcome(suggested: Mapping, columns: list[str], key: str) -> dict[str, Any]:
    """Draw the boxes for what kind of offer a row is, and whether it was taken up."""
    kinds, meanings = (
        {False: "Renewal offers", True: "Quotes for new business"},
        {"renewed": "Taken up", "lapsed": "Not taken up"},
    )
    are_quotes = st.selectbox(
        "The rows are", list(kinds), int(bool(suggested.new_quotes)), kinds.__getitem__, key=f"new quotes {key}"
    )
    now = columns.index(suggested.renewed or suggested.lapsed or columns[0])
    name = st.selectbox("Outcome", columns, now, key=f"outcome {key}")
    role = st.selectbox(
        "In it, 1 or yes means", list(meanings), int(bool(suggested.lapsed)), meanings.__getitem__, key=f"means {key}"
    )
    value = st.text_input("Or the value that means taken up", suggested.renewed_value or "", key=f"renewed value {key}")
    return {"new_quotes": are_quotes, "renewed": "", "lapsed": "", role: name, "renewed_value": value.strip() or None}


def _keys(suggested: Mapping, columns: list[str], claim_columns: list[str], key: str) -> list[str]:
    pairs = {ours: theirs for ours, theirs in ClaimsFileSchema.of(suggested).keys if ours in columns}
    join = []
    for ours in st.multiselect("Join claims to policies on", columns, list(pairs), wrap=True, key=f"join {key}"):
        now = pairs.get(ours, ours)
        index = claim_columns.index(now) if now in claim_columns else None
        label = f"In the claims file, {show.literal(ours)} is"
        theirs = st.selectbox(label, claim_columns, index, key=f"join {ours} {key}")
        join.append(ours if theirs in (ours, None) else f"{ours}={theirs}")
    return join


def _amounts(mapping: Mapping, options: list[str]) -> list[str]:
    amount = mapping.amount or ""
    return [amount] if amount in options else [name for name in amount.split("+") if name in options]


def _with_a_role(mapping: Mapping, columns: list[str]) -> set[str]:
    schema = Schema.of(mapping)
    names = [getattr(mapping, role) for role in _ROLES] + schema.counts + schema.outcomes + schema.premium.columns
    for amount in [] if schema.claims_file else [mapping.amount or "", *schema.amounts]:
        names += [amount, *amount.split("+")]
    taken = {folded(name) for name in names if name}  # a peril's columns are as the user typed them
    return {name for name in columns if folded(name) in taken}


def _kinds(mapping: Mapping) -> dict[str, str]:
    return {name: kind for kind in _FACTORS for name in getattr(mapping, kind) or []}


def _factors(
    suggested: Mapping, now: Mapping, columns: list[str], key: str, suggest: Callable[[Mapping], Mapping]
) -> dict[str, list[str]]:
    """Draw the lists of factors. Giving a column a role takes it out of them, and undoing that puts it back."""
    kinds: dict[str, str] = st.session_state.setdefault(f"kinds {key}", _kinds(suggested))
    unplaced: set[str] = st.session_state.setdefault(f"unplaced {key}", _with_a_role(suggested, columns))
    if freed := unplaced - _with_a_role(now, columns):
        unplaced -= freed
        with suppress(InputError):  # the totals raise it again, where it can be answered
            afresh = _kinds(suggest(now.with_(factors=None, categorical=None, continuous=None, audit_only=None)))
            kinds |= {name: afresh[name] for name in freed & afresh.keys()}
    taken = _with_a_role(now, columns) | {*(now.audit_only or [])}
    free, chosen = [name for name in columns if name not in taken], {}
    for kind, label in _FACTORS.items():
        was = [name for name in free if kinds.get(name) == kind]
        box = f"{kind} {sorted(taken)} {key}"
        chosen[kind] = st.multiselect(label, free, was, wrap=True, key=box)
        kinds |= dict.fromkeys(was, "") | dict.fromkeys(chosen[kind], kind)
        free = [name for name in free if name not in chosen[kind]]
    return chosen


def extract_form(mapping: Mapping, key: str) -> Mapping:
    """Draw the settings that belong to this extract alone, and return the mapping with them."""
    totals = {
        "control_rows": "Your total of rows",
        "control_exposure": "Your total of exposure",
        "control_claims": "Your total of claims",
        "control_amount": "Your total of claim amounts",
        "control_premium": "Your total of premium",
    }
    if mapping.holds_offers:
        totals = {"control_rows": totals["control_rows"]}
    with st.expander(
        "Valuation date and control totals", expanded=mapping.needs_valuation_date or bool(mapping.valuation_date)
    ):
        dating, *checking = *st.columns(3), *st.columns(3)
        valued = dating.date_input(
            "Valuation date",
            mapping.valuation_date,
            "1980-01-01",
            "2100-01-01",
            format="DD/MM/YYYY",
            key=f"valued {key}",
        )
        given = {
            name: box.number_input(label, value=getattr(mapping, name), step=1.0, key=f"{name} {key}") or None
            for box, (name, label) in zip(checking, totals.items(), strict=False)
        }
    return mapping.with_(valuation_date=valued, **given)
