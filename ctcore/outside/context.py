"""What every reader works with: the portfolio's columns, the user's answers, and the doubts and notes so far."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

import pandas as pd

from ctcore.errors import AmbiguityError, Answers, InputError, Question
from ctcore.models.manual.factors import labels
from ctcore.outside.options import FileOptions
from ctcore.portfolio import spelling
from ctcore.wording import listed

MOST_CHOICES = 8
GOOD_FIT = 0.8

Choices = dict[str, tuple[str, Answers]]  # the words and the settings of each answer, by its value


def name_key(name: str) -> str:
    """Return a name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def answer_for(answers: Sequence[str], name: str) -> str | None:
    """Return what follows NAME= in the last of the answers that has it. The name may hold an equals sign too."""
    for answer in reversed(answers):
        for sign in re.finditer("=", answer):
            if spelling.folded(answer[: sign.start()]) == spelling.folded(name):
                return answer[sign.end() :].strip()
    return None


def is_numeric(column: "pd.Series") -> bool:
    return column.dtype.kind in "biuf"


@dataclass
class FileContext:
    """The state of reading one file against one portfolio."""

    file: str
    policies: pd.DataFrame
    options: FileOptions
    notes: list[str]
    questions: dict[str, Question] = field(default_factory=dict)  # by their best guess, so that none is asked twice
    _counts: dict[str, "pd.Series"] = field(default_factory=dict)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def ask(self, setting: str, wording: str, choices: Choices, *, is_likely: bool = False) -> None:
        words = {value: text for value, (text, _) in choices.items()}
        answers = {value: settings for value, (_, settings) in choices.items()}
        self.questions.setdefault(next(iter(choices)), Question(setting, wording, words, is_likely, answers=answers))

    def ask_about(self, name: str, setting: str, wording: str, words: dict[str, str], others: Choices) -> None:
        """Ask a question whose answers are NAME=VALUE, for each value in `words`, or else one of the `others`."""
        choices: Choices = {f"{name}={value}": (text, {setting: [f"{name}={value}"]}) for value, text in words.items()}
        self.ask(setting, wording, choices | others)

    def raise_questions(self) -> None:
        if self.questions:
            raise AmbiguityError(*self.questions.values())

    def is_ignored(self, *names: str) -> bool:
        return bool({spelling.folded(name) for name in names if name} & set(map(spelling.folded, self.options.ignore)))

    def counts(self, column: str) -> "pd.Series":
        """Return how many policies have each value of a column."""
        if column not in self._counts:
            counts = self.policies[column].value_counts()
            self._counts[column] = counts[counts > 0]
        return self._counts[column]

    def levels(self, column: str) -> list[str]:
        """Return a column's values as text, in the order of `counts`."""
        return list(labels(self.counts(column).index.to_series()))

    def column_named(self, name: str) -> str | None:
        """Return the column that the user gave for a name, or else the only one that is spelt like it."""
        given = answer_for(self.options.columns, name)
        for key in (str, spelling.folded, name_key):
            matches = [str(column) for column in self.policies if key(column) == key(given or name) != ""]
            if len(matches) == 1:
                return matches[0]
        if given:
            raise InputError(
                f"The portfolio has no column {given!r}, which was given for {name!r}. Its columns are "
                f"{listed(map(str, self.policies), 30)}."
            )
        return None

    def level_fit(self, levels: Sequence[str], column: str) -> float:
        """Score from 0 to 1 how well some levels and a column's values cover each other."""
        counts = self.counts(column)
        if not levels or not 0 < len(counts) < 1000 + 50 * len(levels):
            return 0.0
        in_book = pd.Index(self.levels(column))
        is_listed = in_book.isin(spelling.names_as_known(levels, list(in_book)))
        return float(counts[is_listed].sum() / counts.sum() + is_listed.sum() / len(set(levels))) / 2

    def ask_column(self, name: str, subject: str, fits: dict[str, float], others: Choices) -> None:
        """Ask which column a name stands for. `fits` scores each column's values from 0 to 1."""
        scores = {
            column: fit + SequenceMatcher(None, name_key(name), name_key(column)).ratio() / 2
            for column, fit in fits.items()
        }
        ranked = sorted(scores, key=lambda column: -scores[column])[:MOST_CHOICES]
        choices: Choices = {f"{name}={column}": (column, {"columns": [f"{name}={column}"]}) for column in ranked}
        if not choices | others:
            raise InputError(f"{subject} is not a column of the portfolio.")
        wording = f"{subject} is not the name of a column of the portfolio. Which column is it?"
        fitting = [column for column in ranked if fits[column] >= GOOD_FIT]
        is_likely = len(fitting) == 1 and fitting[0] == ranked[0]
        self.ask("columns", wording, choices | others, is_likely=is_likely)
