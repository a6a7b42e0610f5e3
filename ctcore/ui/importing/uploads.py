"""Uploaded files, and the questions that reading them can raise."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctcore.errors import AmbiguityError
from ctcore.portfolio.sources.reading import SUFFIXES
from ctcore.workspace.store import Workspace

KINDS = [suffix[1:] for suffix in SUFFIXES]


@contextmanager
def on_disk(workspace: Workspace, upload: UploadedFile) -> Iterator[Path]:
    """The browser's name for the file is never trusted as a path."""
    workspace.actor.require("preparer", "approver")
    with workspace.scratch() as folder:
        path = folder / re.sub(r"[^\w .()-]", "_", upload.name)[-100:].lstrip(".")
        path.write_bytes(upload.getbuffer())
        yield path


@contextmanager
def answers(key: str) -> Iterator[dict[str, Any]]:
    """The user's answers so far about these files. If the block finds another doubt, it is put as a question."""
    given: dict[str, Any] = st.session_state.setdefault(f"answers {key}", {})
    try:
        yield given
    except AmbiguityError as doubt:
        ask(doubt, key, lambda asked, answer: given.update({asked.setting: answer}))


def ask(doubt: AmbiguityError, key: str, on_answer: Callable[[AmbiguityError, str], None]) -> None:
    box = f"{doubt.setting} answer {key}"
    with st.container(border=True):
        st.text(str(doubt))
        st.selectbox(
            "Your answer",
            list(doubt.choices),
            None,
            doubt.choices.__getitem__,
            key=box,
            on_change=lambda: on_answer(doubt, st.session_state[box]),
        )
