"""Gathers every question into one round, by carrying on with the best guess at each."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.mapping import Mapping

T = TypeVar("T")


def in_one_round(attempt: Callable[[Mapping], T], asked: Mapping) -> T:
    """Return what `attempt` gives, or raise its questions and all those that their best guesses would lead to.

    The last attempt is made with every guess, so the guesses are known to be enough, or else what stops them is.
    """
    questions: list[Question] = []
    guesses: list[Question] = []  # every one that has been answered by its guess, so that none is tried twice
    mapping, obstacle = asked, ""
    while True:
        try:
            result = attempt(mapping)
        except AmbiguityError as doubt:
            if any(_is_asked(question, guesses) for question in doubt.questions):
                obstacle = str(doubt)
                break
            depth = questions[-1].depth + 1 if questions else 0
            for question in doubt.questions:
                questions = _with(questions, replace(question, depth=depth))
            mapping, guesses = with_guesses(mapping, doubt.questions), [*guesses, *doubt.questions]
        except InputError as fault:
            if not questions:
                raise
            obstacle = str(fault)
            break
        else:
            if not questions:
                return result
            break
    raise AmbiguityError(*questions, obstacle=obstacle)


def with_guesses(mapping: Mapping, questions: tuple[Question, ...]) -> Mapping:
    """Return the mapping with each question answered by its best guess."""
    for question in questions:
        mapping = mapping.with_(**question.settings(question.guess))
    return mapping


def _with(questions: list[Question], new: Question) -> list[Question]:
    """Add a question. One for the same setting, such as a further surprise to confirm, takes the earlier in."""
    wordings = [question.wording for question in (*questions, new) if question.setting == new.setting]
    others = [question for question in questions if question.setting != new.setting]
    return [*others, replace(new, wording=" ".join(wordings))]


def _is_asked(question: Question, earlier: list[Question]) -> bool:
    return any((other.setting, other.guess) == (question.setting, question.guess) for other in earlier)
