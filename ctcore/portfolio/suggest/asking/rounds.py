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
    mapping, obstacle = asked, ""
    while True:
        try:
            result = attempt(mapping)
        except AmbiguityError as doubt:
            guessed = with_guesses(mapping, doubt.questions)
            if questions and any(_is_asked(question, questions) for question in doubt.questions):
                obstacle = str(doubt)
                break
            depth = questions[-1].depth + 1 if questions else 0
            questions += [replace(question, depth=depth + question.depth) for question in doubt.questions]
            mapping = guessed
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


def _is_asked(question: Question, earlier: list[Question]) -> bool:
    return any((other.setting, other.guess) == (question.setting, question.guess) for other in earlier)
