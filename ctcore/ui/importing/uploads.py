"""Uploaded files, and the questions that reading them can raise."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.sources.reading import SUFFIXES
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
        ask(doubt.questions, key, lambda question, answer: given.update({question.setting: answer}))


def ask(questions: Sequence[Question], key: str, on_answer: Callable[[Question, str], None]) -> None:
    """Show every question. The answers are passed on together, so that the files are gone through only once more."""
    settings = " ".join(question.setting for question in questions)
    boxes = [f"{question.setting} answer among {settings} {key}" for question in questions]

    def answered() -> None:
        chosen = [st.session_state.get(box) for box in boxes]
        if None not in chosen:
            for question, answer in zip(questions, chosen, strict=True):
                on_answer(question, str(answer))

    if len(questions) > 1:
        st.text(f"There are {len(questions)} questions. The import goes on once each has its answer.")
    for number, (question, box) in enumerate(zip(questions, boxes, strict=True), 1):
        with st.container(border=True):
            st.text(question.wording)
            label = f"Your answer to question {number}" if len(questions) > 1 else "Your answer"
            st.selectbox(label, list(question.choices), None, question.choices.__getitem__, key=box, on_change=answered)
