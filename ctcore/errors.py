"""The errors that are shown to a user as they stand."""

from dataclasses import dataclass


class InputError(ValueError):
    """A mistake that the user can put right. The message says how."""


@dataclass(frozen=True)
class Question:
    """A doubt about a file that only its owner can settle."""

    setting: str  # the field of a mapping, and the option, that takes the answer
    wording: str
    choices: dict[str, str]  # the words for each answer, by its value

    @property
    def with_options(self) -> str:
        """The wording, followed by how to answer on the command line."""
        return f"{self.wording} Say so with --{self.setting.replace('_', '-')} {' or '.join(map(repr, self.choices))}."


class AmbiguityError(InputError):
    """A file that can be read in more than one way, with the questions that would settle it."""

    def __init__(self, *questions: Question) -> None:
        super().__init__(*questions)
        self.questions = questions

    def __str__(self) -> str:
        return "\n".join(question.wording for question in self.questions)
