"""The form in which a user confirms what each column is."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class MappingBoxes:
    """Draws the box for one setting at a time, filled in as `suggested`, and keeps what each holds in `chosen`."""

    suggested: Mapping
    columns: list[str]
    claim_columns: list[str] | None  # if there is a claims file
    key: str
    chosen: dict[str, Any] = field(default_factory=dict)

    def key_and_help(self, name: str) -> dict[str, Any]:
        return {"key": f"{name} {self.key}", "help": Mapping.model_fields[name].description}

    def column(self, name: str, label: str, options: list[str] | None = None) -> None:
        """Draw the choice of one column or none: by default, of the policy file."""
        offered, now = ["", *(options or self.columns)], getattr(self.suggested, name)
        index = offered.index(now) if now in offered else 0
        self.chosen[name] = st.selectbox(label, offered, index, lambda c: c or "(none)", **self.key_and_help(name))

    def several_columns(self, name: str, label: str) -> None:
        now = getattr(self.suggested, name) or []
        self.chosen[name] = st.multiselect(label, self.columns, now, **self.key_and_help(name))

    def choice(self, name: str, label: str) -> None:
        """Draw the choice of one of the values that a setting allows."""
        kind, now = Mapping.model_fields[name].annotation, getattr(self.suggested, name)
        options = [value for part in (kind, *get_args(kind)) for value in get_args(part) if isinstance(value, str)]
        self.chosen[name] = st.selectbox(
            label,
            options,
            options.index(now) if now else None,
            lambda value: "SAS" if value == "sas" else value.replace("-", " ").capitalize(),
            placeholder={"end_date": "Exclusive", "exposure_unit": "Years"}.get(name, "Tell from the file"),
            **self.key_and_help(name),
        )

    def text(self, name: str, label: str, **more: Any) -> None:
        self.chosen[name] = st.text_input(label, getattr(self.suggested, name) or "", **more, **self.key_and_help(name))

    def number(self, name: str, label: str, **more: Any) -> None:
        now = getattr(self.suggested, name)
        self.chosen[name] = st.number_input(label, value=now, **more, **self.key_and_help(name))

    def lines(self, name: str, label: str, example: str) -> None:
        """Draw the box for a list, with an entry to a line."""
        now = "\n".join(getattr(self.suggested, name) or [])
        text = st.text_area(label, now, placeholder=example, **self.key_and_help(name))
        self.chosen[name] = [line.strip() for line in text.splitlines() if line.strip()]
        self.leave_open(name)

    def leave_open(self, name: str) -> None:
        """Keep a setting to be suggested if its box was left empty, since that answers nothing."""
        if not self.chosen[name] and getattr(self.suggested, name) is None:
            self.chosen[name] = None


def mapping_form(
    suggested: Mapping,
    columns: list[str],
    claim_columns: list[str] | None,
    key: str,
    suggest: Callable[[Mapping], Mapping],
) -> Mapping:
    """Draw a box for each setting, filled in as `suggested`, and return what the boxes now say."""
    boxes = MappingBoxes(suggested, columns, claim_columns, key)
    rows = [(_cover, _claims, _holdout), (_amounts, _premiums, _perils)]
    if suggested.holds_offers:
        rows = [(_offers, _prices, _holdout)]
    for panels in rows:
        for place, panel in zip(st.columns(len(panels), border=True), panels, strict=True):
            with place:
                panel(boxes)
    boxes.several_columns("audit_only", "Audit-only columns, such as sex")
    boxes.several_columns("outcomes", "Further outcomes, known only afterwards")
    boxes.chosen.update(_factors(suggested, suggested.with_(**boxes.chosen), columns, key, suggest))
    factors = boxes.chosen["categorical"] + boxes.chosen["continuous"]
    if not suggested.holds_offers:
        with st.expander("What counts"):
            _what_counts(boxes, factors)
    return suggested.with_(**boxes.chosen, factors=factors)


def _cover(boxes: MappingBoxes) -> None:
    chosen = boxes.chosen
    chosen.update(exposure_unit=None, rate_per=None)
    boxes.column("policy", "Policy number")
    boxes.column("exposure", "Exposure (or leave it to the dates)")
    if chosen["exposure"]:
        boxes.choice("exposure_unit", "Exposure is in")
    measured = CoverSchema.of(boxes.suggested.with_(**chosen))
    if not measured.rate_unit.is_time:
        boxes.number("rate_per", "Rates are per", min_value=0.001, format="%g", placeholder="A power of ten")
    boxes.column("start", "Cover starts")
    boxes.column("end", "Cover ends")
    if chosen["end"]:
        boxes.choice("end_date", "The end date is")
    chosen.update(each_row=None, cancel_date="")
    if not ((chosen["start"] and chosen["end"]) or (chosen["exposure"] and measured.is_time_on_cover)):
        boxes.choice("each_row", "Each row is on cover for one")
    if chosen["start"]:
        boxes.column("cancel_date", "Cancellation date")
    boxes.leave_open("cancel_date")
    boxes.column("vehicles", "Number of risks on a row, such as a fleet's")
    boxes.leave_open("vehicles")


def _claims(boxes: MappingBoxes) -> None:
    chosen, claim_columns = boxes.chosen, boxes.claim_columns
    if claim_columns is None:
        count_box = st.container()
        boxes.lines("perils", "Or perils in columns, one to a line", "Peril=count column:amount column")
        if chosen["perils"]:
            chosen["claims"] = ""
        else:
            with count_box:
                boxes.column("claims", "Claim count", [*boxes.columns, NO_COUNTS])
    else:
        chosen.update(perils=None, join=_keys(boxes.suggested, boxes.columns, claim_columns, boxes.key))
        boxes.column("loss_date", "Loss date", claim_columns)
        boxes.column("claim_id", "Claim number", claim_columns)
        boxes.column("claim_count", "Claim count, if a row is not one claim", claim_columns)
        boxes.leave_open("claim_count")
    boxes.column("incumbent", "Incumbent's predictions")
    if chosen["incumbent"]:
        boxes.choice("incumbent_is", "Those predictions are a")


def _holdout(boxes: MappingBoxes) -> None:
    boxes.column("time", "Time")
    index = list(_HOLDOUTS).index(boxes.suggested.holdout or "random")
    holdout = st.selectbox("Holdout", list(_HOLDOUTS), index, _HOLDOUTS.__getitem__, **boxes.key_and_help("holdout"))
    boxes.chosen["holdout"] = holdout
    if holdout == "column":
        boxes.column("holdout_column", "Holdout column")
        boxes.text("holdout_value", "Holdout value")
    elif holdout == "time":
        boxes.text("holdout_from", "Hold out from", placeholder="The latest fifth")
    else:
        boxes.number("holdout_share", "Share held out", step=0.05)
    if boxes.suggested.holds_offers:  # whose form has no other place for it
        boxes.choice("duplicates", "Duplicate rows")


def _amounts(boxes: MappingBoxes) -> None:
    chosen, suggested = boxes.chosen, boxes.suggested
    chosen["amount"] = ""
    if not chosen["perils"]:
        options, amount = boxes.claim_columns or boxes.columns, suggested.amount or ""
        now = [amount] if amount in options else [name for name in amount.split("+") if name in options]
        label = "Claim amount (several are added up)"
        chosen["amount"] = "+".join(st.multiselect(label, options, now, **boxes.key_and_help("amount")))
    if chosen["amount"] or chosen["perils"]:
        boxes.choice("amounts_are", "Amounts are")
    if boxes.claim_columns:
        boxes.column("report_date", "Date reported or booked", boxes.claim_columns)
    currency = (suggested.currency or "").replace(NO_CURRENCY, "")
    chosen["currency"] = st.text_input(
        "Currency", currency, max_chars=3, placeholder="Tell from the file", **boxes.key_and_help("currency")
    )
    confirmed = [name for name in suggested.confirm or [] if name != "blank-amounts"]
    are_nil = st.checkbox(
        "Blank amounts are nil", "blank-amounts" in (suggested.confirm or []), key=f"blanks {boxes.key}"
    )
    chosen["confirm"] = [*confirmed, "blank-amounts"] if are_nil else confirmed or None


def _premiums(boxes: MappingBoxes) -> None:
    chosen = boxes.chosen
    boxes.column("premium", "Premium")
    if chosen["premium"] or chosen["perils"] or (boxes.claim_columns and chosen["amount"]):
        boxes.choice("premium_is", "Premiums are")
    if chosen["premium"] and chosen["cancel_date"]:
        boxes.choice("cancelled_premium", "On a cancelled row, the premium is")
    if chosen["premium"]:
        boxes.column("tax", "Premium tax")
        if chosen["tax"]:
            boxes.choice("premium_tax", "In the premium, that tax is")
            if chosen["premium_tax"] == "included":
                boxes.choice("parts_tax", "In add-ons' and perils' premiums, it is")
    boxes.column("incumbent_cost", "Incumbent's burning cost")
    if chosen["incumbent_cost"]:
        boxes.choice("incumbent_cost_is", "That cost is")


def _perils(boxes: MappingBoxes) -> None:
    if boxes.claim_columns:
        boxes.column("peril_column", "Peril column", boxes.claim_columns)
    boxes.lines("peril_premiums", "Premiums by peril, one to a line", "Peril=column+column")
    boxes.lines("add_ons", "Premiums of add-ons, which pass through, one to a line", "If empty, told from the files")
    boxes.lines("not_covered", "Who is not covered, one peril to a line", "Peril=factor:level|level")
    if not boxes.chosen["not_covered"]:
        is_open = boxes.suggested.not_covered is None
        find = st.checkbox("Tell that from the files", is_open, key=f"find cover {boxes.key}")
        boxes.chosen["not_covered"] = None if find else []


def _what_counts(boxes: MappingBoxes, factors: list[str]) -> None:
    boxes.chosen["known_at_inception"] = st.multiselect(
        "Factors that look like outcomes, but were known when cover began",
        factors,
        [name for name in boxes.suggested.known_at_inception or [] if name in factors],
        key=f"known at inception {factors} {boxes.key}",
    )
    boxes.leave_open("known_at_inception")
    counting, dating = st.columns(2)
    with counting:
        boxes.choice("duplicates", "Duplicate rows")
        boxes.choice("overlaps", "Overlapping cover")
        boxes.choice("adjustment_premium", "On a mid-term adjustment's row, the premium is")
        boxes.choice("claim_gaps", "Stretches of cover with no claims")
        if boxes.claim_columns:
            boxes.choice("claim_rows", "Rows that share a claim number are")
            boxes.choice("year_is", "A policy row's year is by")
            boxes.choice("nil_claims", "Nil claims")
            boxes.choice("recoveries", "Recoveries")
    with dating:
        boxes.number("immature_months", "Immature months to leave out")
        boxes.choice("day_origin", "Day numbers are counted as in")
        if boxes.claim_columns:
            boxes.choice("claims_day_origin", "In the claims file, as in")
            boxes.text("peril", "Count only this peril")


def _offers(boxes: MappingBoxes) -> None:
    boxes.chosen.update(_outcome(boxes.suggested, boxes.columns, boxes.key))
    boxes.column("policy", "Policy number")
    boxes.column("channel", "Channel")
    boxes.column("tenure", "Tenure")


def _prices(boxes: MappingBoxes) -> None:
    boxes.column("offer", "Price offered")
    boxes.chosen["last_premium"] = ""
    if not boxes.chosen["new_quotes"]:
        boxes.column("last_premium", "Last year's premium")
    boxes.column("market_price", "Market price")
    boxes.column("technical_price", "Technical price")
    boxes.several_columns("set_from", "Other prices, predictions or claims that offers were set from")
    boxes.leave_open("set_from")


def _outcome(suggested: Mapping, columns: list[str], key: str) -> dict[str, Any]:
    """Draw the boxes for what kind of offer a row is, and whether it was taken up."""
    kinds = {False: "Renewal offers", True: "Quotes for new business"}
    meanings = {"renewed": "Taken up", "lapsed": "Not taken up"}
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
