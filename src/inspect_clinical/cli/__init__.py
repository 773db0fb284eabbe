"""The `inspect-clinical` command. Each subcommand imports what it needs when it runs."""

from typing import Any

import click
from dotenv import find_dotenv, load_dotenv

from inspect_clinical._messages import ClinicalError
from inspect_clinical.cli.data import fetch, list_tasks
from inspect_clinical.cli.icu import icu
from inspect_clinical.cli.report import export, report
from inspect_clinical.cli.review import agreement, review
from inspect_clinical.cli.run import demo, rescore, run


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ClinicalError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Group, context_settings={"show_default": True})
@click.version_option(package_name="inspect_clinical")
def main() -> None:
    """Clinical benchmarks for Inspect AI. Run a task with `inspect eval inspect_clinical/TASK`."""
    # Inspect reads the same file, so both commands see the same settings.
    load_dotenv(find_dotenv(usecwd=True))


for command in (demo, list_tasks, fetch, run, report, export, rescore, review, agreement, icu):
    main.add_command(command)
