"""Uploaded files, and the questions that reading them can raise."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.sources.formats import SUFFIXES
from ctcore.ui import show
from ctcore.workspace.store import Workspace

KINDS = [suffix[1:] for suffix in SUFFIXES]


@contextmanager
def on_disk(workspace: Workspace, upload: UploadedFile) -> Iterator[Path]:
    """Yield an upload as a scratch file. The browser's name for it is never trusted as a path."""
    workspace.actor.require("preparer", "approver")
    with workspace.scratch() as folder:
        path = folder / re.sub(r"[^\w .()-]", "_", upload.name)[-100:].lstrip(".")
        path.write_bytes(upload.getbuffer())
        yield path


@contextmanager
def answers(key: str) -> Iterator[dict[str, Any]]:
    """Yield the user's answers so far about these files. If the block finds more doubts, they are put as questions."""
    given: dict[str, Any] = st.session_state.setdefault(f"answers {key}", {})
    try:
        yield given
    except AmbiguityError as doubt:
        ask(doubt, key, lambda question, answer: given.update(question.settings(answer)))


def ask(doubt: AmbiguityError, key: str, on_answer: Callable[[Question, str | list[str]], None]) -> None:
    """Show every question, with the guesses that are safe filled in. The answers are passed on together."""
    settings = " ".join(question.setting for question in doubt.questions)
    boxes = [f"answer {place} among {settings} {key}" for place in range(len(doubt.questions))]

    def answers_so_far() -> list[tuple[Question, Any]]:
        """Return each question with its answer, without those that follow from a guess that was not taken."""
        pairs = [
            (question, st.session_state.get(box, question.guess if question.is_likely else None))
            for question, box in zip(doubt.questions, boxes, strict=True)
        ]
        changed = [question.depth for question, answer in pairs if answer not in (None, question.guess)]
        return [pair for pair in pairs if not changed or pair[0].depth <= min(changed)]

    def submit() -> None:
        if all(answer is not None for _, answer in answers_so_far()):
            for question, answer in answers_so_far():
                on_answer(question, answer)

    # A guess that is filled in must not be taken without a press.
    needs_press = any(question.is_likely for question in doubt.questions)
    shown = answers_so_far()
    if len(shown) > 1:
        st.text(f"There are {len(shown)} questions. It goes on once each has its answer.")
    for number, ((question, _), box) in enumerate(zip(shown, boxes, strict=False), 1):
        with st.container(border=True):
            show.note(question.wording)
            label = f"Your answer to question {number}" if len(shown) > 1 else "Your answer"
            options, words = list(question.choices), question.choices.__getitem__
            if question.takes_list:
                st.text("\n".join(question.choices.values()))
                st.multiselect(label, options, key=box, placeholder="None: leave them out")
            else:
                first = 0 if question.is_likely else None
                st.selectbox(label, options, first, words, key=box, on_change=None if needs_press else submit)
    if doubt.obstacle and len(shown) == len(doubt.questions):
        show.note(f"With the likeliest answers, something else must be put right too: {doubt.obstacle}")
    if needs_press:
        is_complete = all(answer is not None for _, answer in shown)
        st.button("Use these answers", type="primary", disabled=not is_complete, on_click=submit, key=f"use {key}")
