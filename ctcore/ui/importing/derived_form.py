"""The form that makes a factor from other columns: a ratio, an age from a year, or a grouping of levels."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from ctcore.errors import InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.options.derivations import Derivation
from ctcore.portfolio.sources.derived import with_derived
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import folded, is_text, key_text, one_spelling
from ctcore.ui import session, show

_KINDS = {"ratio": "A ratio of two columns", "age": "An age from a year", "grouping": "A grouping of levels"}
FACTORS = "factors", "categorical", "continuous"  # the fields of a mapping that list its factors
MOST_LEVELS = 2000  # that are offered for grouping


def derived_form(mapping: Mapping, policies: TypedTable, key: str, start_from: Callable[[Mapping], None]) -> None:
    """List the derived factors, and offer to add one. `start_from` hears of the mapping once that is changed."""
    with st.expander("Derived factors", expanded=bool(mapping.derived)):
        st.caption("Each is saved with the mapping, and worked out again for later extracts, quotes and exports.")
        for factor in mapping.derived:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.text(factor.described)
                label = f"Remove {show.literal(factor.name)}"
                st.button(
                    label, key=f"remove {factor.name} {key}", on_click=start_from, args=(_without(mapping, factor),)
                )
        left, right = st.columns(2)
        kind = left.selectbox("Make", list(_KINDS), format_func=_KINDS.__getitem__, key=f"derive {key}")
        name = right.text_input("Name of the new factor", key=f"derived name {key}")
        fields = _groups(policies, key) if kind == "grouping" else _two_columns(mapping, policies, kind, key)
        if st.button("Add the factor", key=f"add derived {key}"):
            with session.attempt():
                if None in fields["columns"] or not name.strip():
                    raise InputError("Give the new factor a name, and choose what it is made from.")
                factor = Derivation(name=name, kind=kind, **fields)
                if policies.has(factor.name) or folded(factor.name) in (folded(each.name) for each in mapping.derived):
                    raise InputError(f"There is already a column called {factor.name}. Choose another name.")
                with_derived(policies, [factor])  # which refuses values that it cannot use
                start_from(_with(mapping, factor))
                st.rerun()


def _two_columns(mapping: Mapping, policies: TypedTable, kind: str, key: str) -> dict[str, Any]:
    columns, (left, right) = list(policies.frame.columns), st.columns(2)
    if kind == "ratio":
        top = left.selectbox("Divide", columns, None, key=f"top {key}")
        return {"columns": [top, right.selectbox("By", columns, None, key=f"bottom {key}")]}
    since = left.selectbox("The year or date that it counts from", columns, None, key=f"since {key}")
    usual = mapping.start or mapping.time
    place = columns.index(usual) if usual in columns else None
    return {"columns": [right.selectbox("The year or date of cover", columns, place, key=f"at {key}"), since]}


def _groups(policies: TypedTable, key: str) -> dict[str, Any]:
    name = st.selectbox("Column to group", list(policies.frame.columns), None, key=f"grouped {key}")
    if name is None:
        return {"columns": [None]}
    column = policies.column(name)
    counts: pd.Series = one_spelling(column if is_text(column) else key_text(column), []).value_counts()
    levels, groups = sorted(counts.index[:MOST_LEVELS]), dict[str, list[str]]()
    for number in range(1, 1 + int(st.number_input("Number of groups", 1, 50, key=f"groups {name} {key}"))):
        left, right = st.columns([1, 3])
        title = left.text_input(f"Name of group {number}", key=f"group {number} {name} {key}").strip()
        members = right.multiselect(f"Levels in group {number}", levels, key=f"members {number} {name} {key}")
        groups[title] = [*groups.get(title, []), *members]
    return {"columns": [name], "groups": groups}


def _with(mapping: Mapping, factor: Derivation) -> Mapping:
    role = "categorical" if factor.is_grouping else "continuous"
    replaced = factor.columns if factor.is_grouping else []
    lists = {each: [name for name in getattr(mapping, each) or [] if name not in replaced] for each in FACTORS}
    lists |= {each: [*lists[each], factor.name] for each in ("factors", role)}
    return mapping.with_(**lists, derived=[*mapping.derived, factor])


def _without(mapping: Mapping, factor: Derivation) -> Mapping:
    """Take a derived factor away. The column that a grouping replaced is a factor again."""
    lists = {role: getattr(mapping, role) or [] for role in FACTORS}
    restored = factor.columns if factor.is_grouping else []
    lists = {
        role: [kept for name in names for kept in (restored if name == factor.name else [name])]
        for role, names in lists.items()
    }
    return mapping.with_(**lists, derived=[each for each in mapping.derived if each != factor])
