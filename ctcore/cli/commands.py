"""What every command shares: its workspace, its files, its options, and how a mistake is told."""

import getpass
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce, wraps
from pathlib import Path
from typing import Any, get_args, get_origin

import click
from pydantic.fields import FieldInfo
from tqdm import tqdm

from ctcore.cli import main
from ctcore.cli.questions import RepeatableCommand, questions_and_command
from ctcore.errors import AmbiguityError, InputError, option_name
from ctcore.recipes import Stage
from ctcore.review.sections import STATUS_WORDS, Table, Verdict
from ctcore.workflows.failures import explain
from ctcore.workflows.opening import open_workspace
from ctcore.workspace.backups import BUNDLE_INDEX
from ctcore.workspace.identity import Actor
from ctcore.workspace.store import DATABASE, Access, default_folder

ALTERED, MISTAKE = 1, 2
Command = Callable[..., Any]
_KEPT = {"backup": DATABASE, "bundle": BUNDLE_INDEX}  # zips that only their own kind may replace, and what marks them
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

JSON = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class Output(click.Path):
    """A file to be written, whose name is checked before the work and not after it."""

    def __init__(self, *suffixes: str, kind: str | None = None) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self.suffixes, self.kind = suffixes, kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path: Any = super().convert(value, param, ctx)
        if not path.parent.is_dir():
            self.fail(f"There is no folder {path.parent}.", param, ctx)
        if path.suffix.lower()[1:] not in self.suffixes:
            self.fail(f"The name must end in .{' or .'.join(self.suffixes)}.", param, ctx)
        if zipfile.is_zipfile(path):
            for kind, member in _KEPT.items():
                if kind != self.kind and zipfile.Path(path, member).exists():
                    self.fail(f"{path} is a {kind}, so it was not replaced. Give another name.", param, ctx)
        return path


class FileOrName(click.ParamType[Any]):
    """A `Path` if there is such a file, and otherwise a record's name."""

    name = "FILE|NAME"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return Path(value) if Path(value).is_file() else value


def command(name: str, access: Access | None) -> Callable[[Command], Command]:
    """Declare a command, with --workspace and --user. A user's mistake becomes one message and exit code 2.

    The command is given its workspace or, with no `access`, the folder and the actor.
    """

    def decorate(function: Command) -> Command:
        @main.command(name, cls=RepeatableCommand)
        @click.option(
            "--workspace",
            type=click.Path(file_okay=False, path_type=Path),
            default=default_folder,
            envvar="CTCORE_WORKSPACE",
            help="Workspace folder.",
        )
        @click.option("--user", default=getpass.getuser, help="Your name, for the audit log.")
        @wraps(function)
        def guarded(workspace: Path, user: str, **options: Any) -> None:
            try:
                _refuse_to_overwrite_inputs(options)
                actor = Actor(name=user)
                place = (open_workspace(workspace, actor, access),) if access else (workspace, actor)
                function(*place, **options)
            except Exception as error:
                if (message := explain(error)) is None:
                    raise
                if isinstance(error, AmbiguityError):
                    message = questions_and_command(error)
                click.echo(f"Error: {message}", err=True)
                sys.exit(MISTAKE)

        return guarded

    return decorate


def _refuse_to_overwrite_inputs(options: dict[str, Any]) -> None:
    """Refuse an output that is an input under any of its names: links, and letter case where the disk ignores it."""
    written = {p.name for p in click.get_current_context().command.params if isinstance(p.type, Output)}
    paths = {name: value for name, value in options.items() if isinstance(value, Path) and value.exists()}
    for output in (paths[name] for name in paths if name in written):
        if any(output.samefile(path) for name, path in paths.items() if name not in written):
            raise InputError(f"{output} is an input of this command, so it cannot be written over. Give another name.")


def names_in(text: str) -> list[str]:
    """Split an option's value at its commas."""
    return [name.strip() for name in text.split(",") if name.strip()]


def with_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Return a decorator that gives a command several options, which its help lists in this order."""
    return lambda function: reduce(lambda decorated, option: option(decorated), reversed(options), function)


def option_for(name: str, field: FieldInfo, metavar: str | None = None) -> Callable[[Command], Command]:
    """Return the option that sets one field of some settings. With a `metavar`, it takes any text."""
    if bool in get_args(field.annotation):
        return click.option(option_name(name), is_flag=True, default=None, help=field.description)
    kinds = [field.annotation, *get_args(field.annotation)]
    choices = [value for kind in kinds for value in get_args(kind) if isinstance(value, str)]
    if choices and not metavar:
        return click.option(option_name(name), type=click.Choice(choices), help=field.description)
    metavar = metavar or ("A,B" if is_list(field) else "VALUE")
    return click.option(option_name(name), metavar=metavar, help=field.description)


def options_for(fields: dict[str, FieldInfo], **metavars: str) -> Callable[[Command], Command]:
    """Return a decorator that gives a command an option for each field of some settings."""
    return with_options(*(option_for(name, field, metavars.get(name)) for name, field in fields.items()))


def given_for(fields: dict[str, FieldInfo], options: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that were given as options, with any list split at its commas."""
    given = {name: options[name] for name in fields if options[name]}
    return {name: names_in(value) if is_list(fields[name]) else value for name, value in given.items()}


def is_list(field: FieldInfo) -> bool:
    return list in map(get_origin, [field.annotation, *get_args(field.annotation)])


def in_columns(table: Table) -> list[str]:
    """Lay a table out as lines of text, with its figures to the right."""
    lines = [[heading for heading, _ in table.columns], *table.cells()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if style == "text" else ">" for _, style in table.columns]
    return ["    ".join(map("{:{}{}}".format, line, sides, widths)) for line in lines]


def tell(verdicts: list[Verdict]) -> None:
    """Print each verdict on a line."""
    for verdict in verdicts:
        click.echo(f"{STATUS_WORDS[verdict.status]:<11}{verdict.title}: {verdict.finding}")


@contextmanager
def stages() -> Iterator[Stage]:
    """Show a task's stages on a progress bar, if there is a terminal."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=100, delay=2, leave=False, disable=None, bar_format=layout) as bar:

        def stage(name: str, share: float, _: list[float]) -> None:
            bar.set_description_str(name, refresh=False)
            bar.update(int(100 * share) - bar.n)

        yield stage


READING = with_options(
    click.option("--sheet", help="The workbook sheet to read."),
    click.option("--encoding", help="Of a text file that is not UTF-8, such as cp1252."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="Where the file leaves it in doubt."),
)
