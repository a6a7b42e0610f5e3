"""Builds a portfolio from a policy file, perhaps a claims file, and a mapping."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.claims import attach_claims
from ctcore.portfolio.cover import exclude_bad_cover, key_text, read_cover
from ctcore.portfolio.factor_roles import MOST_LEVELS, gives_claims_away, why_not_a_factor
from ctcore.portfolio.holdout import choose_holdout
from ctcore.portfolio.mapping import CLAIMS, EXPOSURE, HOLDOUT, INCUMBENT, ROW, Mapping
from ctcore.portfolio.parsing import Parser
from ctcore.portfolio.reading import RawTable, read_table
from ctcore.portfolio.reconciliation import Ledger, Reconciliation
from ctcore.portfolio.roles import suggest
from ctcore.portfolio.tidying import folded, is_text, one_spelling
from ctcore.wording import counted, day, listed


class Summary(BaseModel, frozen=True):
    """Everything about a portfolio except its rows."""

    mapping: Mapping
    reconciliation: Reconciliation
    notes: list[str]
    holdout: str
    holdout_rows: int
    segments: list[str]  # the columns that results are broken down by
    profile: list[dict[str, str | int]]


@dataclass(frozen=True)
class Portfolio:
    frame: pd.DataFrame
    excluded: pd.DataFrame
    summary: Summary


def read_files(path: Path, claims_path: Path | None, mapping: Mapping) -> tuple[RawTable, RawTable | None]:
    policies = read_table(path, mapping.sheet)
    return policies, read_table(claims_path, mapping.claims_sheet, "claims_sheet") if claims_path else None


def parsers(tables: tuple[RawTable, RawTable | None], mapping: Mapping) -> tuple[Parser, Parser | None]:
    policies = Parser(tables[0], mapping.decimal, mapping.date_order)
    claims = Parser(tables[1], mapping.decimal, mapping.date_order) if tables[1] else None
    if claims and not claims.date_order:
        claims.date_order = claims.file_date_order or policies.file_date_order
    return policies, claims


def build_portfolio(tables: tuple[RawTable, RawTable | None], given: Mapping) -> Portfolio:
    policies, claims = parsers(tables, given)
    notes = [note for table in tables if table for note in table.notes]
    mapping = suggest(policies, claims, given)
    if not (claims or mapping.claims):
        raise InputError("Say which column holds claim counts, or add a claims file.")
    if mapping.claims and not claims and mapping.claims == mapping.exposure:
        raise InputError(f"{mapping.claims!r} cannot hold both claims and exposure.")
    if _ends_in_a_bare_total(policies, mapping):
        notes.append(f"{policies.table.name}: the last row adds up the others, and was set aside.")
        policies.frame = policies.frame.iloc[:-1]

    cover = read_cover(policies, mapping)
    counts = policies.numbers(mapping.claims) if mapping.claims and not claims else pd.Series(0.0, policies.frame.index)
    ledger = Ledger(policies, cover.years, counts)
    exclude_bad_cover(ledger, cover, mapping, notes)
    if mapping.claims and not claims:
        # Dropping blank counts would raise the frequency if they mean "no claims", and reading them as zero would lower
        # it if not.
        _refuse(
            policies, mapping.claims, counts.isna() & ledger.used, "is blank or not a number", "Write 0 for no claims"
        )
        _refuse(
            policies, mapping.claims, (counts % 1 > 0) & ledger.used, "is not a whole number", "It must count claims"
        )
        ledger.exclude("Negative claim count", counts < 0)
    time = _time(policies, mapping.time) if mapping.time else None
    if time is not None:
        ledger.exclude("Bad date", time.isna())
    if claims:
        attach_claims(ledger, claims, cover, mapping, notes)
    if not ledger.used.any():
        raise InputError(
            f"No row can be used: {'; '.join(f'{s.reason} ({s.rows:,})' for s in ledger.steps if s.rows)}."
        )

    reconciliation, excluded = ledger.reconciliation(), ledger.excluded_rows()
    if not ledger.used.all():
        policies.frame = policies.frame[ledger.used]
    counts = pd.Series(ledger.claims[ledger.used], policies.frame.index)
    mapping = _without_leaks(policies, counts, mapping, named=given.factors is not None)
    frame = pd.DataFrame({name: _typed(policies, name, mapping, notes) for name in policies.frame.columns})
    if mapping.time and time is not None:
        frame[mapping.time] = time
    frame[ROW], frame[CLAIMS], frame[EXPOSURE] = frame.index, ledger.claims[ledger.used], ledger.exposure[ledger.used]
    if mapping.incumbent:
        frame[INCUMBENT], kind = _incumbent_rate(policies, mapping, cover.years[ledger.used])
        notes.append(
            f"{mapping.incumbent} was read as {'claims a year' if kind == 'rate' else 'expected claim counts'}."
        )
        mapping = mapping.with_(incumbent_is=kind)
    frame[HOLDOUT], holdout = choose_holdout(frame, mapping)

    levels = {name: sorted(frame[name].cat.categories) for name in mapping.categorical or []}
    notes += _changes(given, list(policies.frame.columns), levels)
    roles = {name: _role(policies, name, mapping, counts) for name in policies.frame.columns}
    summary = Summary(
        mapping=mapping.with_(levels=levels, columns=list(policies.frame.columns)),
        reconciliation=reconciliation,
        notes=notes,
        holdout=holdout,
        holdout_rows=int(frame[HOLDOUT].sum()),
        segments=[
            name for name, role in roles.items() if role.startswith("Factor") or role in ("Time", "Not modelled")
        ],
        profile=[_profile(frame[name], role) for name, role in roles.items()],
    )
    return Portfolio(frame.reset_index(drop=True), excluded, summary)


def typed_factors(source: Parser, mapping: Mapping) -> pd.DataFrame:
    """Only a mapping's factors, and its policy column if the file has one: all that a quote needs."""
    names = [*(mapping.factors or []), *([mapping.policy] if mapping.policy and source.has(mapping.policy) else [])]
    return pd.DataFrame({name: _typed(source, name, mapping, []) for name in names})


def _refuse(source: Parser, name: str, bad: "pd.Series", fault: str, remedy: str) -> None:
    if bad.any():
        row = bad.idxmax()
        value = source.column(name)[row]
        example = "" if pd.isna(value) else f" ({value})"
        raise InputError(
            f"Column {name!r} {fault} in {counted(bad.sum(), 'row')}, first in row {row}{example}. {remedy}."
        )


def _without_leaks(policies: Parser, counts: "pd.Series", mapping: Mapping, *, named: bool) -> Mapping:
    """Claims from a second file are known only now, after the factors were suggested."""
    leaks = [name for name in mapping.factors or [] if gives_claims_away(policies.column(name), counts)]
    if leaks and named:
        raise InputError(f"{leaks[0]!r} differs only on rows with claims, so it is an outcome, and cannot be a factor.")
    lists = mapping.model_dump(include={"factors", "categorical", "continuous"})
    return mapping.with_(**{role: [name for name in names if name not in leaks] for role, names in lists.items()})


def _ends_in_a_bare_total(policies: Parser, mapping: Mapping) -> bool:
    if len(policies.frame) < 10 or not mapping.exposure:
        return False
    exposure = policies.numbers(mapping.exposure)
    return bool(np.isclose(exposure.iloc[-1], exposure.iloc[:-1].sum(), rtol=1e-2))


def _time(policies: Parser, name: str) -> "pd.Series":
    if policies.looks_like_dates(name):
        return policies.dates(name)
    numbers = policies.numbers(name)
    if numbers.isna().all():
        raise InputError(f"Column {name!r} must hold dates or numbers, such as years, to order the rows by time.")
    dates = policies.dates(name)
    return dates if dates.dt.year.between(1985, 2060).mean() > 0.9 else numbers


def _typed(policies: Parser, name: str, mapping: Mapping, notes: list[str]) -> "pd.Series":
    column = policies.column(name)
    if name in (mapping.continuous or []):
        numbers = policies.numbers(name)
        _refuse(
            policies, name, numbers.isna() & ~policies.blank(name), "is not a number", "Mend it, or make it categorical"
        )
        return numbers
    if name in (mapping.start, mapping.end):
        return policies.dates(name)
    if name not in (*(mapping.categorical or []), mapping.policy):
        try:
            if policies.looks_like_dates(name):
                return policies.dates(name)
            if policies.numeric_share(name) == 1 and not policies.numbers(name).abs().max() >= 2**53:
                return policies.numbers(name)
        except InputError:
            pass  # Nothing is computed from this column, so it can stay as it was written.
    column = (column if is_text(column) else key_text(column)).cat.remove_unused_categories()
    if name in (mapping.categorical or []) and len(column.cat.categories) > MOST_LEVELS:
        raise InputError(
            f"Factor {name!r} has {len(column.cat.categories):,} levels; the limit is {MOST_LEVELS:,}. Group them "
            "first."
        )
    known = {folded(title): levels for title, levels in mapping.levels.items()}.get(folded(name), [])
    merged = one_spelling(column, known)
    if lost := len(column.cat.categories) - len(merged.cat.categories):
        notes.append(
            f"{name}: merged {counted(lost, 'spelling')} with a commoner one that differs only in letter case."
        )
    return merged


def _incumbent_rate(policies: Parser, mapping: Mapping, exposure: "pd.Series") -> tuple["pd.Series", str]:
    """The predictions as rates, and what they were given as. `exposure` is each row's whole cover."""
    assert mapping.incumbent
    values = policies.numbers(mapping.incumbent)
    _refuse(policies, mapping.incumbent, ~(values > 0), "is not a number above zero", "Every row needs a prediction")
    kind = mapping.incumbent_is
    if kind is None and exposure.nunique() > 1:
        # Expected counts rise in step with exposure (a slope of 1 in logs), and rates hardly at all.
        slope = np.polyfit(np.log(exposure), np.log(values), 1)[0]
        kind = "rate" if abs(slope) < 0.25 else "count" if abs(slope - 1) < 0.25 else None
    if kind is None and not np.allclose(exposure, 1):
        raise AmbiguityError(
            f"What does column {mapping.incumbent!r} predict?",
            "incumbent_is",
            {"rate": "Claims a year", "count": "Expected claims over the row's exposure"},
        )
    return (values / exposure, kind) if kind == "count" else (values, "rate")


def _changes(saved: Mapping, columns: list[str], levels: dict[str, list[str]]) -> list[str]:
    """How the file differs from the one that a remembered mapping was made for."""
    known = {folded(name): set(values) for name, values in saved.levels.items()}
    found = {
        "New columns": [name for name in columns if saved.columns and folded(name) not in map(folded, saved.columns)],
        "Columns no longer there": [name for name in saved.columns if folded(name) not in map(folded, columns)],
    }
    for name, values in levels.items():
        found[f"New levels of {name}"] = [v for v in values if folded(name) in known and v not in known[folded(name)]]
    return [f"{what}: {listed(names, 20)}." for what, names in found.items() if names]


def _role(policies: Parser, name: str, mapping: Mapping, counts: "pd.Series") -> str:
    roles: dict[str, Sequence[str | None]] = {
        "Factor (categories)": mapping.categorical or [],
        "Factor (number)": mapping.continuous or [],
        "Audit only": mapping.audit_only or [],
        "Time": [mapping.time],
        "Claims": [mapping.claims],
        "Exposure": [mapping.exposure],
        "Cover date": [mapping.start, mapping.end],
        "Policy": [mapping.policy],
        "Incumbent": [mapping.incumbent],
        "Holdout": [mapping.holdout_column],
    }
    if role := next((role for role, names in roles.items() if name in names), None):
        return role
    try:
        reason = why_not_a_factor(policies, name, counts)
    except AmbiguityError:
        reason = "ambiguous"
    return f"Unused: {reason}" if reason else "Not modelled"


def _profile(column: "pd.Series", role: str) -> dict[str, str | int]:
    if role in ("Audit only", "Policy"):
        values = ""
    elif is_text(column):
        values = listed(column.value_counts().index.astype(str), 5)
    elif column.dtype.kind == "M":
        values = f"{day(column.min())} to {day(column.max())}" if column.notna().any() else ""
    else:
        ends = column.dropna().astype(float).agg(["min", "max"]).dropna()
        values = " to ".join(f"{end:,.0f}" if abs(end) >= 10_000 else f"{end:.4g}" for end in ends)
    return {
        "column": str(column.name),
        "role": role,
        "distinct": column.nunique(),
        "missing": int(column.isna().sum()),
        "values": values,
    }
