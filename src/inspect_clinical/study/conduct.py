"""From a study to its report. The command and `run_study` both come this way."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dotenv import find_dotenv, load_dotenv
from inspect_ai.util import DisplayType

from inspect_clinical._inspect.models import model_info_restored
from inspect_clinical._inspect.tasks import blocks_loop
from inspect_clinical._messages import ClinicalError, notice
from inspect_clinical.comparison.analysis import analyse
from inspect_clinical.comparison.names import keep_names
from inspect_clinical.comparison.validation import read_validations
from inspect_clinical.report.comparison import Comparison
from inspect_clinical.study.design import Flags, Study, from_file
from inspect_clinical.study.dry_run import show_dry_run
from inspect_clinical.study.earlier import earlier_arms
from inspect_clinical.study.execute import Outcome, execute
from inspect_clinical.study.plan import Plan, make_plan, question_of


def run_study(
    study: str | os.PathLike[str] | Mapping[str, Any], dry_run: bool = False
) -> Comparison | None:
    """Run what a study still lacks, and write its report.

    Args:
        study: A study file, or a dict with the same keys, in which `data` may be a data frame.
        dry_run: Call no model. Print the tokens, the cost and, after a pilot, the samples that
            would tell the arms apart.

    Returns:
        The comparison; None from a dry run.

    Raises:
        ClinicalError: If the study is at fault, or a run failed. Finished samples are kept.
    """
    if blocks_loop():
        raise ClinicalError(
            "Inspect cannot start inside a running event loop, other than a notebook's. Use "
            "`await asyncio.to_thread(run_study, ...)`."
        )
    with _undisturbed():
        load_dotenv(find_dotenv(usecwd=True))  # As the commands do.
        design = from_file(study, Flags())
        if not dry_run:
            return conduct(design)
        show_dry_run(prepare(design), design)
        return None


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Inspect sets variables and a hook, and keeps prices. A library must leave none behind."""
    before, hook = dict(os.environ), sys.excepthook
    try:
        with model_info_restored():
            yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
        sys.excepthook = hook


def prepare(study: Study) -> Plan:
    """Read the data, and check all that can be checked without a model."""
    read_validations(study.agreements)  # A wrong file must not show only after the run.
    plan = make_plan(study.tasks, study.candidates, study.judges, study.baselines)
    if not plan.tasks:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in plan.not_run.items())
        raise ClinicalError(f"Nothing could run.{reasons}")
    return plan


def conduct(
    study: Study,
    show: Callable[[Comparison, Path], None] = lambda comparison, page: None,
    display: DisplayType = "none",
) -> Comparison:
    """Run a study and write its report. `show` gets that, and its page, even if a run failed."""
    outcome = execute(prepare(study), study.options, display)
    advice = "The same command tries those again, and keeps the finished samples."
    problems = "\n".join([*outcome.problems, advice])
    failure = ClinicalError(f"Not every run succeeded.\n{problems}")
    if outcome.abandoned:
        raise ClinicalError(f"No model answered, so the run was stopped.\n{problems}")
    if outcome.problems and not outcome.failed:
        notice(f"\n{problems}\n")
    try:
        comparison = report_on(outcome, study, show)
    except ClinicalError as error:
        if not outcome.failed:
            raise
        notice(str(error))
    if outcome.failed:
        raise failure
    return comparison


def report_on(
    outcome: Outcome, study: Study, show: Callable[[Comparison, Path], None]
) -> Comparison:
    """Write the report of a study's runs."""
    logs, log_dir = list(outcome.arms), study.options.log_dir
    question = question_of(outcome.arms, study.title, study.from_file)
    keep_names(log_dir, question.names)
    if not study.from_file:
        logs += earlier_arms(logs, log_dir)
    comparison = Comparison(analyse(logs, outcome.not_run, (), study.agreements, question))
    show(comparison, comparison.write(study.out))
    return comparison
