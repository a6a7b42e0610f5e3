"""The errors that are shown to a user as they stand.

A message or a note names a command-line option only in brackets, and reads whole without it: "Name the column of
amounts (--amount)." Pages and documents then leave it out.
"""

import re
from dataclasses import dataclass, field

Answers = dict[str, str | list[str]]  # by setting
# A value in the brackets may be quoted, or hold brackets of its own.
_OPTION = re.compile(r""" \(--\w(?:'[^']*'|"[^"]*"|\([^()]*\)|[^()'"])*\)""")


def option_name(setting: str) -> str:
    """Return the command-line option that gives a setting."""
    return f"--{setting.replace('_', '-')}"


def setting_in_words(setting: str) -> str:
    """Name a setting in a message, with its option."""
    return f"the {setting.replace('_', ' ')} setting ({option_name(setting)})"


def without_options(message: str) -> str:
    """Return a message for a reader who is not at the command line."""
    return _OPTION.sub("", message)


class InputError(ValueError):
    """A mistake that the user can put right. The message says how."""


@dataclass(frozen=True)
class Question:
    """A doubt about a file that only its owner can settle."""

    setting: str  # the field of a mapping, and the option, that takes the answer
    wording: str
    choices: dict[str, str]  # the words for each answer, by its value; the best guess comes first
    is_likely: bool = False  # the guess is safe, or well supported; if not, it is the user's to check
    takes_list: bool = False  # any number of the choices may be given, and the guess is none
    answers: dict[str, Answers] = field(default_factory=dict)  # for each choice that is not just the setting's value
    depth: int = 0  # it arises if every question of less depth is answered by its guess

    @property
    def guess(self) -> str | list[str]:
        return [] if self.takes_list else next(iter(self.choices))

    def settings(self, answer: str | list[str]) -> Answers:
        """Return the settings that give an answer."""
        return self.answers.get(answer, {self.setting: answer}) if isinstance(answer, str) else {self.setting: answer}

    @property
    def with_options(self) -> str:
        """The wording, followed by how to answer on the command line."""
        return f"{self.wording} Say which ({option_name(self.setting)} {' or '.join(map(repr, self.choices))})."


class AmbiguityError(InputError):
    """A file that can be read in more than one way, with the questions that would settle it."""

    def __init__(self, *questions: Question, obstacle: str = "") -> None:
        super().__init__(*questions)
        self.questions = questions
        self.obstacle = obstacle  # the fault that would be met next, if the best guesses were given

    def __str__(self) -> str:
        return "\n".join(question.wording for question in self.questions)
