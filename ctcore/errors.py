"""The errors that are shown to a user as they stand."""


class InputError(ValueError):
    """A mistake that the user can put right. The message says how."""


class AmbiguityError(InputError):
    """A file that can be read in more than one way. `setting` is the mapping's field that settles it."""

    def __init__(self, question: str, setting: str, choices: dict[str, str]) -> None:
        super().__init__(question)
        self.setting, self.choices = setting, choices
