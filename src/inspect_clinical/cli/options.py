"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def pairs_option(flag: str, name: str, help: str, scope: str = "") -> Callable[[F], F]:
    """A repeated `NAME=VALUE` option, which gives a dict."""

    def pairs(context: object, option: object, values: tuple[str, ...]) -> dict[str, str]:
        if any("=" not in value for value in values):
            raise click.BadParameter("give NAME=VALUE")
        return dict(value.split("=", 1) for value in values)

    metavar = f"{scope}NAME=VALUE"
    return click.option(flag, name, multiple=True, callback=pairs, metavar=metavar, help=help)


role_option = click.option(
    "--model-role",
    "roles",
    multiple=True,
    metavar="grader=M",
    help="A model to judge each summary. grader=A,B makes a jury.",
)
