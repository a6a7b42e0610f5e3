"""The options of an adoption or a test of offers, as a person gives them: by answering questions, or by typing."""

from typing import Any

import streamlit as st
from pydantic import BaseModel

from ctcore.errors import Question


class GivenOptions:
    """The answers so far about one file, which are kept while the page is drawn again."""

    def __init__(self, model: type[BaseModel], key: str) -> None:
        self.fields, self.key = model.model_fields, key
        self.answers: dict[str, Any] = st.session_state.setdefault(key, {})

    def answer(self, question: Question, answer: str | list[str]) -> None:
        """Keep an answer. One for a setting that is a list is added to it."""
        for setting, value in question.settings(answer).items():
            if self.fields[setting].default == []:
                value = [*self.answers.get(setting, []), *([value] if isinstance(value, str) else value)]
            self.answers[setting] = value

    def draw(self, title: str, labels: dict[str, str]) -> dict[str, Any]:
        """Draw a box for each setting in `labels`, under a button, and return what they hold with the answers."""
        options = dict(self.answers)
        with st.popover(title):
            for setting, label in labels.items():
                field, key = self.fields[setting], f"{setting} {self.key}"
                if field.default == []:
                    lines = st.text_area(label, help=f"{field.description} One to a line.", key=key, height=68)
                    options[setting] = [*options.get(setting, []), *filter(None, map(str.strip, lines.splitlines()))]
                elif text := st.text_input(label, help=field.description, key=key).strip():
                    options[setting] = text
        return options

    def show_answers(self) -> None:
        """List any answers, and offer to give them again."""
        if not self.answers:
            return
        values = {name: value if isinstance(value, str) else ", ".join(value) for name, value in self.answers.items()}
        st.text("Your answers: " + "; ".join(f"{name.replace('_', ' ')} {value}" for name, value in values.items()))
        st.button("Answer again", on_click=self.answers.clear)
