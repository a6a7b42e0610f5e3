"""Keeps a slow or logged result from one run of a page to the next."""

from collections.abc import Callable, MutableMapping
from typing import Any, TypeVar

import streamlit as st

T = TypeVar("T")


def remembered(
    name: str, inputs: object, make: Callable[[], T], doing: str, store: MutableMapping[Any, Any] | None = None
) -> T:
    """Return what `make` gave for these `inputs`, and call it only if they have changed.

    `doing` is shown meanwhile. The latest result is kept under `name`, in `store` or else in the session's state.
    """
    store = st.session_state if store is None else store
    if name not in store or store[name][0] != inputs:
        with st.spinner(doing):
            store[name] = inputs, make()
    result: T = store[name][1]
    return result
