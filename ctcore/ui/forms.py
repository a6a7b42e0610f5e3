"""Boxes and buttons that write to the workspace. A press acts once, on the version that its user saw, or not at all."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from ctcore.errors import AmbiguityError
from ctcore.ui import show
from ctcore.workflows.failures import explain
from ctcore.workflows.governance.versions import Concern, Seen, StaleError
from ctcore.workspace.store import Workspace

SECONDS_TO_ACT = 30  # after which a press is forgotten, should its page have stopped short of the button
SECONDS_BETWEEN_LOOKS = 3


@dataclass(frozen=True)
class Refusal:
    """A press that did nothing, the changes that its user had not seen, and what they had typed."""

    button: str
    changes: list[str]
    typed: dict[str, str]


@dataclass
class TabMemory:
    """What one browser tab's forms hold. Streamlit can cut a run short at any use of its own state, but not of this."""

    own_entries: set[str] = field(default_factory=set)
    rounds: Counter[str] = field(default_factory=Counter)  # how often each form has acted
    presses: dict[str, tuple[Seen, float]] = field(default_factory=dict)  # by button
    refusal: Refusal | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def memory() -> TabMemory:
    kept: TabMemory = st.session_state.setdefault("forms", TabMemory())
    return kept


class Form:
    """Boxes and buttons that write to the workspace.

    Its boxes keep what was typed until it has acted, whatever anyone else does meanwhile.
    """

    def __init__(self, workspace: Workspace, name: str, concerns: Concern) -> None:
        self.workspace, self.name, self.memory = workspace, name, memory()
        self.round = self.memory.rounds[name]
        self.key = f"{name} [{self.round}]"
        self._seen = self._pressed_on = Seen(workspace.opened_at, concerns)
        self._button, self._drawn = "", set[str]()

    def box(self, label: str, stored: Any = None) -> dict[str, Any]:
        """Return a box's label and key. Until it is changed, it follows the `stored` value."""
        state, key = st.session_state, f"{self.key} {label}"
        shown = state.get(f"shown in {key}")
        self._drawn.add(key)
        if stored != shown and state.get(key, shown) == shown:
            state[key] = stored
        state[f"shown in {key}"] = stored
        return {"label": label, "key": key, "persist_state": "session"}

    def typed(self) -> dict[str, str]:
        """Return the words and numbers in its boxes, by their labels.

        If some are drawn, the hidden ones do not count.
        """
        state, start = st.session_state, f"{self.key} "
        boxes = {str(key): value for key, value in state.items() if str(key).startswith(start)}
        if self._drawn:
            boxes = {key: value for key, value in boxes.items() if key in self._drawn}
        return {
            key.removeprefix(start): str(value)
            for key, value in sorted(boxes.items())
            if isinstance(value, str | float) and str(value).strip() and value != state.get(f"shown in {key}")
        }

    def for_a_new_session(self) -> dict[str, Any]:
        """Return the state that would fill its boxes in a new session."""
        return {f"{self.name} [0] {label}": st.session_state[f"{self.key} {label}"] for label in self.typed()}

    def show_unsent(self) -> None:
        """Show what was typed, when the form can no longer be drawn."""
        self.memory.presses = {key: press for key, press in self.memory.presses.items() if not key.endswith(self.key)}
        if typed := self.typed():
            show.flagged("Not recorded", _in_lines(typed), "orange")

    def pressed(self, label: str, *, submits: bool = False, **more: Any) -> bool:
        """Draw a button, and say whether it was pressed.

        Streamlit's own answer is lost if another run starts before the button is reached.
        """
        key = f"{label} of {self.key}"
        draw = st.form_submit_button if submits else st.button
        draw(label, key=key, on_click=self._press, args=(key, label, self._seen), **more)
        if (press := self.memory.presses.pop(key, None)) is None or time.monotonic() - press[1] > SECONDS_TO_ACT:
            return False
        self._pressed_on, self._button = press[0], label
        return True

    def do(self, action: Callable[[], object], then: Callable[[], object] = st.rerun) -> None:
        """Carry out a press. The `action` must draw nothing, or a second click could cut it short."""
        try:
            with self.memory.lock, self._pressed_on.acting(self.workspace):
                if self.memory.rounds[self.name] == self.round:  # or else this is the second of a double click
                    action()
                    self.memory.rounds[self.name] += 1
        except StaleError as error:
            self.memory.refusal = Refusal(self._button, error.changes, self.typed())
            st.rerun()
        except AmbiguityError:
            raise  # it is a question, for the caller to put
        except Exception as error:
            if (message := explain(error)) is None:
                raise
            show.problem(message)
        else:
            then()

    def _press(self, key: str, label: str, seen: Seen) -> None:
        """Note a press.

        Its version is checked here too, since the change may be one that takes the button off the page.
        """
        if self.memory.refusal:
            return
        try:
            seen.require_current(self.workspace)
        except StaleError as error:
            self.memory.refusal = Refusal(label, error.changes, self.typed())
        else:
            self.memory.presses[key] = seen, time.monotonic()


def forget_presses() -> None:
    """Drop any press that is still waiting.

    Once a page is drawn to its end, a press that no button took must not act later.
    """
    memory().presses.clear()


def announce_changes(workspace: Workspace, concerns: Concern) -> None:
    """Say what others do while the page is open, and offer to show it.

    The page is not drawn again unasked, since a press would then count as made on a version that nobody had read.
    """
    seen = Seen(workspace.opened_at, concerns)

    @st.fragment(run_every=SECONDS_BETWEEN_LOOKS)
    def watch() -> None:
        if changes := seen.changes(workspace):
            show.flagged("New", "\n".join(changes), "orange")
            if st.button("Bring the page up to date"):
                st.rerun()

    watch()


def report_refusal() -> None:
    """If a press was refused for being out of date, say what had changed."""
    kept = memory()
    if not (refusal := kept.refusal):
        return

    def dismiss() -> None:
        kept.refusal = None

    @st.dialog("Not done: someone changed this first", width="medium", on_dismiss=dismiss)
    def notice() -> None:
        st.text(f'You pressed "{refusal.button}", but had not yet seen this:')
        with st.container(border=True):
            st.text("\n\n".join(refusal.changes))
        if refusal.typed:
            st.text(f"What you entered is kept:\n{_in_lines(refusal.typed)}")
        st.text("The page now shows the change. Look at it, and go ahead again if you still mean to.")
        if st.button("Look at the page", type="primary"):
            dismiss()
            st.rerun()

    notice()


def _in_lines(typed: dict[str, str]) -> str:
    return "\n".join(f"{label}: {text}" for label, text in typed.items())
