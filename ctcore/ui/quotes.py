"""Asking for the policies to be priced."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctcore.review.sections import Section
from ctcore.ui import show, uploads
from ctcore.workflows import quoting
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace


def what_if(policy: pd.DataFrame, factors: Sequence[str], levels: Mapping[str, list[str]]) -> pd.DataFrame:
    """A box for each factor, starting from one policy's values. Returns the policy as changed."""
    columns, changed = st.columns(4), policy.astype(dict.fromkeys(levels, object))
    for place, factor in enumerate(factors):
        box, label = columns[place % 4], show.literal(factor)
        value = None if pd.isna(policy[factor].iloc[0]) else policy[factor].iloc[0]
        if factor in levels:
            options = list(dict.fromkeys([*levels[factor], value] if value else levels[factor]))
            index = options.index(value) if value else None
            changed[factor] = box.selectbox(label, options, index, accept_new_options=True, placeholder="Missing")
        else:
            number = box.number_input(label, value=None if value is None else float(value), step=1.0, format="%g")
            changed[factor] = pd.Series(number, changed.index, float)
    return changed


def priced(
    workspace: Workspace,
    model: Model,
    source: UploadedFile | Portfolio,
    later: Portfolio | None,
    key: str,
    answers: dict[str, Any],
) -> tuple[quoting.Quotes, pd.DataFrame, Section]:
    """The quotes, their prices and their section. Pricing is logged, so it is done once for each `key`."""
    if st.session_state.get("priced", [None])[0] != key:
        with st.spinner("Pricing"):
            if isinstance(source, Portfolio):
                quotes = quoting.quotes_in(workspace, model, source)
            else:
                with uploads.on_disk(workspace, source) as path:
                    quotes = quoting.read_quotes(workspace, model, path, **answers)
            st.session_state["priced"] = key, (quotes, *quoting.price_quotes(workspace, model, quotes.policies, later))
    found: tuple[quoting.Quotes, pd.DataFrame, Section] = st.session_state["priced"][1]
    return found
