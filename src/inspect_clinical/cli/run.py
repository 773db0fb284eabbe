"""`run`, `demo` and `rescore`."""

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from inspect_clinical._messages import ClinicalError, notice, print_table
from inspect_clinical._settings import MAX_RETRIES
from inspect_clinical.cli.options import EXISTING_FILE, FILE, FOLDER, pairs_option, role_option
from inspect_clinical.cli.report import (
    agreement_option,
    budget_option,
    reference_option,
    sensitivity_option,
    show,
    show_briefly,
)

if TYPE_CHECKING:
    from inspect_clinical.study.design import Study

_POSITIVE = click.IntRange(min=1)
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_prices_option = click.option(
    "--model-cost-config", "prices", type=EXISTING_FILE, help="A YAML or JSON file of prices."
)


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="STUDY.yaml | SUITE|TASK|FILE.py@TASK...")
@click.option("--model", "models", multiple=True, metavar="A,B", help="Such as openai/gpt-4o.")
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
@reference_option
@click.option("--no-baselines", is_flag=True, help="Do not add each task's quick baselines.")
@click.option(
    "--calibrate",
    is_flag=True,
    help="Run risk tasks on the validation split too, to fit recalibrations and alert thresholds.",
)
@budget_option
@sensitivity_option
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
def run(dry_run: bool, display: Any, **given: Any) -> None:
    """Run a study, or suites and tasks on models, beside the quick baselines, and report.

    The suites are repsum, icu and clinicbench; FILE.py@TASK is a clinical_task of your own. The
    same command again resumes: it retries failed calls and repeats no finished sample.
    """
    from inspect_clinical.study.conduct import conduct, prepare
    from inspect_clinical.study.dry_run import show_dry_run

    study = _study(given)
    if dry_run:
        show_dry_run(prepare(study), study)
        return
    try:
        conduct(study, show, display)
    except KeyboardInterrupt:
        notice("\nInterrupted. The same command carries on from here.")
        raise SystemExit(130) from None


def _study(given: dict[str, Any]) -> "Study":
    from inspect_ai.model import GenerateConfig

    from inspect_clinical.study.design import Flags, from_file, from_flags

    names, context = given["names"], click.get_current_context()
    is_file = any(name.lower().endswith((".yaml", ".yml")) for name in names)
    # A study's own keys give way only to what is typed.
    for name in ("log_dir", "epochs") if is_file else ():
        if context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            given[name] = None
    config = GenerateConfig(**{x: given[x] for x in given.keys() & GenerateConfig.model_fields})
    shared = ("log_dir", "out", "limit", "epochs", "roles", "prices", "agreements", "reference")
    own = {name: given[name] for name in (*shared, "calibrate", "alert_budgets", "sensitivities")}
    flags = Flags(config, **own, baselines=not given["no_baselines"])
    words = given["task_arguments"], given["models"], given["model_arguments"]
    if not is_file:
        if not given["models"]:
            raise click.UsageError("Missing option '--model'. Only a study file does without.")
        return from_flags(names, *words, flags)
    if len(names) > 1 or any(words):
        raise ClinicalError(
            "A study file names its own tasks and arms. Give it alone, without --model, -T or -M."
        )
    return from_file(names[0], flags)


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
    """Run a small study and every suite, on invented data. It needs no key and no network."""
    # Its data is small, so frequent collections would only walk the libraries' objects again.
    gc.set_threshold(50_000)
    from inspect_clinical.study.demo import run_demo

    run_demo(model, out, show_briefly)
