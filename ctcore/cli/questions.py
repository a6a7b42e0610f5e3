"""Prints the open questions, and the whole command that answers them."""

import os
import shlex
import subprocess

import click

from ctcore.errors import AmbiguityError, Answers, Question, option_name
from ctcore.portfolio.sources.formats.databases import PASSWORD, is_url, without_passwords
from ctcore.wording import listed

_ARGUMENTS, _HAD_PASSWORD = "ctcore.arguments", "ctcore.had_password"


class RepeatableCommand(click.Command):
    """A command that keeps its arguments as they were typed, so that it can be printed with more.

    A database's password is neither kept nor printed.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        typed = list(args)
        public = ctx.meta[_ARGUMENTS] = [without_passwords(word) if is_url(word) else word for word in typed]
        ctx.meta[_HAD_PASSWORD] = public != typed
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if (message := without_passwords(error.format_message())) == error.format_message():
                raise
        raise click.UsageError(message, ctx)


def questions_and_command(doubt: AmbiguityError) -> str:
    """Return each question with its choices, then the running command with the best guesses added."""
    context, questions = click.get_current_context(), doubt.questions
    guesses: Answers = {}
    for question in questions:
        for name, value in question.settings(question.guess).items():
            is_another = isinstance(value, str) and "=" in value and name in guesses  # of a list of NAME=VALUE
            guesses[name] = f"{guesses[name]},{value}" if is_another else value
    if not guesses.keys() <= {parameter.name for parameter in context.command.params}:
        return "\n".join(question.with_options for question in questions)
    lines = ["One question is open." if len(questions) == 1 else f"{len(questions)} questions are open."]
    for number, question in enumerate(questions, 1):
        lines += ["", f"{number}. {question.wording}", *_choices(question)]
    lines.append("")
    if unsure := [question for question in questions if not question.is_likely]:
        options = dict.fromkeys(option_name(name) for question in unsure for name in question.settings(question.guess))
        lines.append(f"The files cannot vouch for {listed(options, len(options))}: check before you go on.")
    if later := [number for number, question in enumerate(questions, 1) if question.depth > questions[0].depth]:
        lines.append(
            f"From question {later[0]} on, each follows from the guesses before it. If you change a guess, leave out "
            "the options after it."
        )
    if doubt.obstacle:
        lines.append(f"With these guesses, something else must be put right first: {doubt.obstacle}")
    if context.meta[_HAD_PASSWORD]:
        lines.append(f"The database's password is left out below. Put it in the environment variable {PASSWORD}.")
    return "\n".join([*lines, "This command gives the best guesses:", "", _command(context, guesses)])


def _choices(question: Question) -> list[str]:
    if question.takes_list:
        lines = [f"   {_quoted(_options(question.settings([])))}", "       None: leave them out [the safe answer]"]
        lines.append(f"   {option_name(question.setting)} A,B")
        return [*lines, "       Any of these:", *(f"       - {words}" for words in question.choices.values())]
    lines = []
    for answer, words in question.choices.items():
        mark = " [best guess]" if question.is_likely else " [a guess: check it]"
        options = _quoted(_options(question.settings(answer)))
        lines += [f"   {options}", f"       {words}{mark if answer == question.guess else ''}"]
    return lines


def _command(context: click.Context, guesses: Answers) -> str:
    typed, replaced = context.meta[_ARGUMENTS], [option_name(name) for name in guesses]
    end = typed.index("--") if "--" in typed else len(typed)
    kept = [
        word
        for before, word in zip(["", *typed], typed[:end], strict=False)
        if before not in replaced and word.partition("=")[0] not in replaced
    ]
    program = str(context.find_root().info_name)
    start = program.split() if program.endswith(" -m ctcore") else ["ctcore"]
    return _quoted([*start, str(context.info_name), *kept, *_options(guesses), *typed[end:]])


def _options(answers: Answers) -> list[str]:
    values = {name: value if isinstance(value, str) else ",".join(value) for name, value in answers.items()}
    return [word for name, value in values.items() for word in (option_name(name), value)]


def _quoted(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
