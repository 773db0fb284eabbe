"""`run`, `demo` and `rescore`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspect_clinical._messages import ClinicalError, notice
from inspect_clinical._settings import MAX_RETRIES
from inspect_clinical.cli.output import (
    EXISTING_FILE,
    FILE,
    FOLDER,
    pairs_option,
    print_table,
    role_option,
)
from inspect_clinical.cli.report import agreement_option, make_report

if TYPE_CHECKING:
    from inspect_clinical.study.execute import Outcome

_POSITIVE = click.IntRange(min=1)
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_prices_option = click.option(
    "--model-cost-config", "prices", type=EXISTING_FILE, help="A YAML or JSON file of prices."
)


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="SUITE|TASK|FILE.py@TASK...")
@click.option(
    "--model", "models", multiple=True, required=True, metavar="A,B", help="Such as openai/gpt-4o."
)
@click.option(
    "--log-dir",
    type=click.Path(file_okay=False),
    default="logs",
    envvar="INSPECT_LOG_DIR",
    help="Where logs are kept, and found again to resume.",
)
@click.option("--out", type=FOLDER, help="Where the report goes. By default, LOG_DIR/report.")
@click.option("--limit", type=_POSITIVE, metavar="N", help="Only each task's first N samples.")
@pairs_option(
    "-T",
    "task_arguments",
    "An argument for the tasks that take it, or for one suite or task: icu:data=sample.",
    "[SCOPE:]",
)
@pairs_option("-M", "model_arguments", "An argument for every model, or for one.", "[MODEL:]")
@click.option(
    "--dry-run", is_flag=True, help="Call no model. Show tokens, cost, destinations and a prompt."
)
@role_option
@agreement_option
@_prices_option
@click.option("--epochs", type=_POSITIVE, default=1, metavar="N", help="Ask each sample N times.")
@click.option("--max-tokens", type=_POSITIVE, metavar="N", help="Replaces each task's budget.")
@click.option(
    "--temperature",
    type=click.FloatRange(0, 2),
    metavar="T",
    help="By default 0, or the model's own if it rejects that.",
)
@click.option("--reasoning-effort", type=click.Choice(_EFFORTS), help="For models that reason.")
@click.option("--max-connections", type=_POSITIVE, metavar="N", help="Calls at once, per model.")
@click.option(
    "--max-retries",
    type=click.IntRange(min=0),
    default=MAX_RETRIES,
    metavar="N",
    help="Further tries of a call after a rate limit, a server error or a lost connection.",
)
@click.option(
    "--timeout",
    "attempt_timeout",
    type=_POSITIVE,
    metavar="S",
    help="Seconds to wait for a reply, by default 600. A call that hangs is tried once more.",
)
@click.option("--batch", is_flag=True, default=None, help="Use the provider's batch API.")
@click.option(
    "--display",
    type=click.Choice(("none", "plain", "rich", "full")),
    default="none",
    help="Inspect's own display for language models, in place of progress lines.",
)
def run(log_dir: str, out: Path | None, dry_run: bool, display: Any, **given: Any) -> None:
    """Run suites or tasks on models, beside the quick baselines, and report.

    The suites are repsum, icu and clinicbench; FILE.py@TASK is a clinical_task of your own. The
    same command again resumes: it retries failed calls and repeats no finished sample.
    """
    from inspect_ai.model import GenerateConfig

    from inspect_clinical.cli.dry_run import show_dry_run
    from inspect_clinical.comparison.validation import read_validations
    from inspect_clinical.study.choice import choose
    from inspect_clinical.study.execute import execute
    from inspect_clinical.study.models import candidates, judges
    from inspect_clinical.study.plan import make_plan
    from inspect_clinical.study.resume import RunOptions

    if "://" in log_dir:
        raise ClinicalError("--log-dir must be a folder on this machine, or a mounted one.")
    if given["batch"] and given["attempt_timeout"]:
        raise ClinicalError(
            "A batch can take a day, so --timeout cannot go with --batch. Drop one."
        )
    options = RunOptions(Path(log_dir).expanduser(), given["limit"], given["epochs"])
    read_validations(given["agreements"])  # A wrong file must not show only after the run.
    chosen = choose(given["names"], given["task_arguments"])
    config = GenerateConfig(**{x: given[x] for x in given.keys() & GenerateConfig.model_fields})
    models = candidates(given["models"], given["model_arguments"], config, given["prices"])
    plan = make_plan(chosen, models, judges(given["roles"], config, given["prices"]))
    if not plan.tasks:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in plan.not_run.items())
        raise ClinicalError(f"Nothing could run.{reasons}")
    if dry_run:
        show_dry_run(plan, options)
        return
    try:
        outcome = execute(plan, options, display)
    except KeyboardInterrupt:
        notice("\nInterrupted. The same command carries on from here.")
        raise SystemExit(130) from None
    conclude(outcome, out or options.log_dir / "report", given["agreements"])


def conclude(outcome: "Outcome", out: Path, agreements: Sequence[Path] = ()) -> None:
    """Write the report, and fail if a run did."""
    advice = "The same command tries those again, and keeps the finished samples."
    problems = "\n".join([*outcome.problems, advice])
    if outcome.abandoned:
        raise ClinicalError(f"No model answered, so the run was stopped.\n{problems}")
    if outcome.problems and not outcome.failed:
        notice(f"\n{problems}\n")
    try:
        make_report(outcome.logs, out, outcome.not_run, agreements=agreements)
    except ClinicalError as error:
        if not outcome.failed:
            raise
        notice(str(error))
    if outcome.failed:
        raise ClinicalError(f"Not every run succeeded.\n{problems}")


@click.command()
@click.argument("log", type=EXISTING_FILE)
@click.option(
    "--out", type=FILE, help="Where to write, even LOG. By default, *-rescored beside it."
)
@pairs_option("-T", "overrides", "An argument of the scoring alone: metrics=all, protocol=clean.")
@role_option
@_prices_option
def rescore(
    log: Path,
    out: Path | None,
    overrides: dict[str, str],
    roles: Sequence[str],
    prices: Path | None,
) -> None:
    """Score a log's replies again, or have them judged, without calling or loading its model."""
    from inspect_ai.model import GenerateConfig

    from inspect_clinical.study.models import judges
    from inspect_clinical.study.rescore import rescore as rescore_log

    result, written = rescore_log(log, out, overrides, judges(roles, GenerateConfig(), prices))
    figures = result.results.scores[0].metrics if result.results else {}
    print_table(("figure", "value"), [(name, f"{m.value:.6g}") for name, m in figures.items()])
    click.echo(f"\nWrote {written}")


@click.command()
@click.option("--model", help="A model to run beside the baselines, such as openai/gpt-4o-mini.")
@click.option("--out", type=FOLDER, default="logs/demo", help="Where the report and logs go.")
def demo(model: str | None, out: Path) -> None:
    """Run every suite on invented sample data, then report. It needs no key and no network."""
    from inspect_clinical.study.demo import run_demo

    conclude(run_demo(model, out / "logs", MAX_RETRIES), out)
