"""Builds a portfolio from a policy file, perhaps a claims file, and a mapping."""

from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.build import plausibility
from ctcore.portfolio.build.cover import earning
from ctcore.portfolio.build.cover.cover import read_cover
from ctcore.portfolio.build.cover.exclusions import exclude_bad_cover
from ctcore.portfolio.build.holdout import choose_holdout
from ctcore.portfolio.build.money.claims import Attached, attach_claims
from ctcore.portfolio.build.money.costing import add_money
from ctcore.portfolio.build.money.perils import add_cover_flags
from ctcore.portfolio.build.profiling import profile, role_of, without_leaks
from ctcore.portfolio.build.reconciliation import Ledger
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, HOLDOUT, INCUMBENT, ROW
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.column_types import changes, refuse, typed
from ctcore.portfolio.sources.parsing import Parser
from ctcore.portfolio.sources.reading import RawTable
from ctcore.portfolio.sources.sums import set_aside_sum
from ctcore.portfolio.spelling import is_text
from ctcore.portfolio.suggest.factor_roles import PERSONAL
from ctcore.portfolio.suggest.roles import suggest
from ctcore.portfolio.suggest.suggestions import BadSuggestionError
from ctcore.portfolio.suggest.units import with_unit
from ctcore.portfolio.suggest.vehicles import ask_about_vehicles
from ctcore.portfolio.summary import Summary

_NO_POLICY_NUMBER = ("null", "na", "n/a", "nan", "none", "unknown", "-", ".", "?")
_CLAIMS_FILE_ONLY = (
    *("join", "loss_date", "report_date", "claim_id", "claim_rows"),
    *("nil_claims", "recoveries", "peril_column", "peril"),
)


@dataclass(frozen=True)
class Portfolio:
    frame: pd.DataFrame
    excluded: pd.DataFrame
    summary: Summary
    claims: pd.DataFrame | None = None  # as `money` describes, if there are amounts
    left_out: list[str] = field(default_factory=list)  # the notes on suggested columns that proved unusable


def parsers(tables: tuple[RawTable, RawTable | None], mapping: Mapping) -> tuple[Parser, Parser | None]:
    policies = Parser(tables[0], mapping.decimal, mapping.date_order)
    claims = Parser(tables[1], mapping.decimal, mapping.date_order) if tables[1] else None
    if claims and not claims.date_order:
        claims.date_order = claims.file_date_order or policies.file_date_order
    add_cover_flags(policies, mapping)
    return policies, claims


def build_portfolio(tables: tuple[RawTable, RawTable | None], given: Mapping) -> Portfolio:
    left_out: list[str] = []
    while True:
        try:
            return replace(_build(tables, given, left_out), left_out=left_out)
        except BadSuggestionError as bad:
            given = bad.without(given)
            left_out.append(str(bad))


def _build(tables: tuple[RawTable, RawTable | None], given: Mapping, left_out: list[str]) -> Portfolio:
    policies, claims = parsers(tables, given)
    notes = [*(note for table in tables if table for note in table.notes), *left_out]
    for source in filter(None, (policies, claims)):
        set_aside_sum(source, notes)
    mapping = _settled(policies, claims, given, notes)

    whole = read_cover(policies, mapping)
    earning.ask_about_open_cover(whole, claims, mapping)
    counts = policies.numbers(mapping.claims) if mapping.claims and not claims else pd.Series(0.0, policies.frame.index)
    ledger = Ledger(policies, whole.years, counts)
    cover = exclude_bad_cover(ledger, whole, mapping, notes)
    if mapping.claims and not claims:
        # Dropping blank counts would raise the frequency if they mean "no claims", and reading them as zero would lower
        # it if not.
        refuse(
            policies, mapping.claims, counts.isna() & ledger.used, "is blank or not a number", "Write 0 for no claims"
        )
        refuse(
            policies, mapping.claims, (counts % 1 > 0) & ledger.used, "is not a whole number", "It must count claims"
        )
        ledger.exclude("Negative claim count", ledger.claims < 0)
    time = _time(policies, mapping.time) if mapping.time else None
    if time is not None:
        ledger.exclude("Bad date", time.isna())
    attached = attach_claims(ledger, claims, cover, mapping, notes) if claims else Attached()
    if not ledger.used.any():
        raise InputError(
            f"No row can be used: {'; '.join(f'{s.reason} ({s.rows:,})' for s in ledger.steps if s.rows)}."
        )

    reconciliation, excluded = ledger.reconciliation(), ledger.excluded_rows()
    plausibility.check_losses(reconciliation, mapping)
    ask_about_vehicles(ledger, mapping)
    earning.ask_about_unearned_cover(ledger, cover, attached.losses, mapping)
    plausibility.check_frequency(reconciliation, cover, mapping)
    policies = copy(policies)  # the ledger's keeps every row
    if not ledger.used.all():
        policies.frame = policies.frame[ledger.used]
    counts = pd.Series(ledger.claims[ledger.used], policies.frame.index)
    mapping = without_leaks(policies, counts, mapping)
    frame = pd.DataFrame({name: typed(policies, name, mapping, notes) for name in policies.frame.columns})
    if mapping.time and time is not None:
        frame[mapping.time] = time
    frame[ROW], frame[CLAIMS], frame[EXPOSURE] = frame.index, ledger.claims[ledger.used], ledger.exposure[ledger.used]
    costed = add_money(frame, ledger, (whole, cover), claims, attached, mapping, notes)
    mapping = costed.mapping
    for measure, flow in costed.flows.items():
        reconciliation = reconciliation.with_money(measure, flow)
    policies.frame = policies.frame.assign(**{name: frame[name] for name in mapping.cover_flags if name in frame})
    if mapping.incumbent:
        frame[INCUMBENT], kind = _incumbent_rate(policies, mapping, whole.years[ledger.used])
        notes.append(
            f"{mapping.incumbent} was read as {'claims a year' if kind == 'rate' else 'expected claim counts'}."
        )
        mapping = mapping.with_(incumbent_is=kind)
    frame[HOLDOUT], holdout = choose_holdout(frame, mapping)
    plausibility.check_rows(frame, reconciliation.used.claims, holdout, mapping)

    levels = {name: sorted(frame[name].cat.categories) for name in mapping.categorical or []}
    notes += changes(given, list(policies.frame.columns), levels)
    roles = {name: role_of(policies, name, mapping, counts) for name in policies.frame.columns}
    policy = frame[mapping.policy] if mapping.policy else None
    summary = Summary(
        mapping=mapping.with_(levels=levels, columns=list(policies.frame.columns)),
        reconciliation=reconciliation,
        notes=notes,
        holdout=holdout,
        holdout_rows=int(frame[HOLDOUT].sum()),
        segments=[
            name for name, role in roles.items() if role.startswith("Factor") or role in ("Time", "Not modelled")
        ],
        profile=[profile(frame[name], role, policy) for name, role in roles.items()],
        claims=attached.counted,
        money=costed.money,
    )
    # What is never stored cannot reach a bundle or a backup.
    personal = [name for name, role in roles.items() if role == f"Unused: {PERSONAL}"]
    excluded = _as_used(excluded, mapping, amount_columns(claims or policies, mapping.amount))
    return Portfolio(frame.drop(columns=personal).reset_index(drop=True), excluded, summary, costed.claims)


def _as_used(excluded: pd.DataFrame, mapping: Mapping, amounts: list[str]) -> pd.DataFrame:
    """Only the columns that have a part to play. The row's number leads to the rest."""
    used = [mapping.policy, mapping.start, mapping.end, mapping.time, mapping.exposure, mapping.vehicles]
    used += [mapping.claims, mapping.claim_id, mapping.loss_date, mapping.report_date, mapping.peril_column]
    used += [*amounts, *mapping.premium_columns]
    used += [*(mapping.factors or []), *(name for pair in mapping.key_pairs for name in pair)]
    return excluded[[name for name in excluded.columns if name in used or name.startswith("_")]]


def _settled(policies: Parser, claims: Parser | None, given: Mapping, notes: list[str]) -> Mapping:
    """The mapping with its gaps filled, and without what does not apply to these files."""
    mapping = suggest(policies, claims, given, notes)
    if not claims:
        mapping = _without_claims_file(mapping, given, notes)
        if not mapping.claims:
            raise InputError("Say which column holds claim counts, or add a claims file.")
        if mapping.claims == mapping.exposure:
            raise InputError(f"{mapping.claims!r} cannot hold both claims and exposure.")
    if given.each_row:
        named = given.exposure or (given.start and given.end and not given.columns)
        mapping = mapping.with_(each_row=None) if named else mapping.with_(exposure="")
    if mapping.policy and is_text(numbers := policies.column(mapping.policy)):
        stand_ins = numbers.cat.categories[numbers.cat.categories.str.lower().isin(_NO_POLICY_NUMBER)]
        policies.frame = policies.frame.assign(**{mapping.policy: numbers.cat.remove_categories(stand_ins)})
    if mapping.vehicles:
        mapping = mapping.with_(vehicles=policies.title(mapping.vehicles))
    if mapping.exposure:
        set_aside_sum(policies, notes, mapping.exposure)
    return with_unit(policies, mapping)


def _without_claims_file(mapping: Mapping, given: Mapping, notes: list[str]) -> Mapping:
    if given.columns and given.join:
        missing = "The remembered mapping counts claims from a claims file, and none was given. Add the claims file"
        if not mapping.claims:
            raise InputError(f"{missing}.")
        if not given.claims:
            raise AmbiguityError(
                f"{missing}. Or are claims now to be counted from a column, with none left out by peril or amount?",
                "claims",
                {mapping.claims: f"Count them from column {mapping.claims}"},
            )
        notes.append("The remembered mapping counted claims from a claims file, so they may not be like for like.")
    elif given.peril or "exclude" in (given.nil_claims, given.recoveries):
        raise InputError("A column of counts cannot be parted by peril or amount. Add a claims file.")
    return mapping.with_(**{name: Mapping.model_fields[name].default for name in _CLAIMS_FILE_ONLY})


def _time(policies: Parser, name: str) -> "pd.Series":
    if policies.looks_like_dates(name):
        return policies.dates(name).dt.normalize()
    numbers = policies.numbers(name)
    if numbers.isna().all():
        raise InputError(f"Column {name!r} must hold dates or numbers, such as years, to order the rows by time.")
    dates = policies.dates(name).dt.normalize()
    return dates if dates.dt.year.between(1985, 2060).mean() > 0.9 else numbers


def _incumbent_rate(policies: Parser, mapping: Mapping, exposure: "pd.Series") -> tuple["pd.Series", str]:
    """The predictions as rates, and what they were given as. `exposure` is each row's whole cover."""
    assert mapping.incumbent
    values = policies.numbers(mapping.incumbent)
    refuse(policies, mapping.incumbent, ~(values > 0), "is not a number above zero", "Every row needs a prediction")
    kind = mapping.incumbent_is
    if kind is None and exposure.nunique() > 1:
        # Expected counts rise in step with exposure (a slope of 1 in logs), and rates hardly at all.
        spread = np.cov(np.log(exposure), np.log(values))
        slope = spread[0, 1] / spread[0, 0]
        kind = "rate" if abs(slope) < 0.25 else "count" if abs(slope - 1) < 0.25 else None
    if kind is None and not np.allclose(exposure, 1):
        raise AmbiguityError(
            f"What does column {mapping.incumbent!r} predict?",
            "incumbent_is",
            {"rate": "Claims a year", "count": "Expected claims over the row's exposure"},
        )
    return (values / exposure, kind) if kind == "count" else (values, "rate")
