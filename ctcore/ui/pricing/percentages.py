"""Shares, as people type them: in per cent."""

import streamlit as st

from ctcore.errors import InputError
from ctcore.ui.forms import Form


def in_percent(share: float | None) -> float | None:
    return None if share is None else round(100.0 * float(share), 8)


def from_percent(percent: float) -> float:
    return round(percent / 100, 10)


def as_share(percent: float, name: str, low: float, high: float) -> float:
    """Turn a typed percentage into a share, and refuse one that is not from `low` to `high`."""
    if not low <= percent <= high:
        raise InputError(f"The {name} must be between {low:g}% and {high:g}%.")
    return from_percent(percent)


def percent_box(form: Form, label: str, share: float | None) -> float | None:
    """Draw a box that starts from a share, and return the percentage in it."""
    return st.number_input(value=None, format="%g", step=0.5, placeholder="None", **form.box(label, in_percent(share)))
