"""What an earlier attempt's log holds that need not be asked again, however the attempt ended."""

from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from inspect_ai.event import ModelEvent
from inspect_ai.log import (
    EvalLog,
    EvalSample,
    EvalSampleSummary,
    RecoveryNotAvailable,
    read_eval_log,
    read_eval_log_sample,
    read_eval_log_sample_summaries,
    recover_eval_log,
)
from inspect_ai.model import ModelOutput, ModelUsage

from inspect_clinical._files import write_errors
from inspect_clinical._messages import ClinicalError, notice
from inspect_clinical.comparison.logs import Log, log_errors
from inspect_clinical.judge.panel import ROLE, Panel
from inspect_clinical.judge.scoring import JUDGED_BY
from inspect_clinical.replies.status import Status
from inspect_clinical.scorers.reply import cap_of, reply_of
from inspect_clinical.scorers.rows import Row, is_ours, row_of, with_cuts
from inspect_clinical.study.rescore import is_cancelled

Key = tuple[str, int]
"""A sample's id and epoch."""


def finished(log: Log) -> set[Key]:
    """The samples of a log whose replies stand, whether or not they were scored."""
    # A log that is still being written may be unreadable for a moment.
    with suppress(ClinicalError), log_errors(log.path):
        summaries = read_eval_log_sample_summaries(log.path)
        ended = (x for x in summaries if not (x.error or x.limit) or _arrived(log, x))
        scores = ((x.id, score) for x in summaries for score in (x.scores or {}).values())
        rows = with_cuts([row_of(name, score) for name, score in scores if is_ours(score)])
        spoilt = {(row.id, row.epoch) for row in rows if _is_spoilt(row)}
        return {(str(x.id), x.epoch) for x in ended} - spoilt
    return set()


def judged(log: Log, panel: Panel) -> dict[Key, float]:
    """The samples of a log on which all of a panel has given its verdict, with its reply tokens."""
    with suppress(ClinicalError), log_errors(log.path):
        return {
            (str(x.id), x.epoch): x.role_usage.get(ROLE, ModelUsage()).output_tokens
            for x in read_eval_log_sample_summaries(log.path)
            for score in (x.scores or {}).values()
            if (score.metadata or {}).get(JUDGED_BY) == panel.identity
        }
    return {}


def with_samples(log: Log, keys: Collection[Key]) -> EvalLog:
    """A whole log, with these of its `finished` samples and no others."""
    with log_errors(log.path):
        whole = read_eval_log(log.path)
        samples = [x for x in whole.samples or () if (str(x.id), x.epoch) in keys]
        whole.samples = [_arrived(log, sample) or sample for sample in samples]
    return whole


def _is_spoilt(row: Row) -> bool:
    # A row without a rule is from a release whose own cap could overflow a window.
    by_our_cap = row.status is Status.OVERFLOWED and row.rule is None
    return row.status is Status.ERRORED or row.prompt_cut or by_our_cap


def ran_out(log: Log) -> dict[Key, tuple[ModelOutput, int]]:
    """The replies, with their caps, of samples that were stopped while waiting for more tokens."""
    found = {}
    with suppress(ClinicalError), log_errors(log.path):
        for stopped in read_eval_log_sample_summaries(log.path):
            for call in _calls(log, stopped)[1]:
                cap = cap_of(call.config)
                if (
                    cap
                    and not (call.error or call.pending)
                    and reply_of(call.output, (), cap).ran_out
                ):
                    # A log without this call could not tell a cap that only its usage showed.
                    call.output.choices[0].stop_reason = "max_tokens"
                    found[str(stopped.id), stopped.epoch] = call.output, cap
    return found


def _calls(
    log: Log, stopped: EvalSample | EvalSampleSummary
) -> tuple[EvalSample | None, list[ModelEvent]]:
    """A sample that was cancelled, and the calls of our solver in it."""
    error = stopped.error if isinstance(stopped.error, str | None) else stopped.error.message
    # Another solver's last reply may have been only a step.
    if not error or not is_cancelled(error) or "solver" in log.identity.generation.settings:
        return None, []
    sample = read_eval_log_sample(log.path, stopped.id, stopped.epoch, resolve_attachments=True)
    events = takewhile(lambda x: getattr(x, "name", None) != "scorers", sample.events)
    return sample, [event for event in events if isinstance(event, ModelEvent)]


def _arrived(log: Log, stopped: EvalSample | EvalSampleSummary) -> EvalSample | None:
    """A sample that was stopped after its reply had come, as it would have gone to the scorer."""
    sample, calls = _calls(log, stopped)
    if not sample or not calls or calls[-1].error or calls[-1].pending:
        return None
    last = calls[-1]
    reply = reply_of(last.output, last.input, cap_of(last.config))
    # The solver may have been about to ask again, with another cap.
    is_final = not reply.ran_out or log.header.eval.model_generate_config.max_tokens
    if reply.failure in (Status.ERRORED, Status.OVERFLOWED) or not is_final:
        return None
    if not sample.output.choices:
        sample.output, sample.messages = last.output, [*last.input, last.output.message]
    return sample.model_copy(update={"error": None, "scores": None})


def is_complete(log: Log) -> bool:
    """Whether nothing is left to do. Errored samples do not count as completed."""
    header = log.header
    completed = header.results.completed_samples if header.results and header.results.scores else 0
    return header.status == "success" and completed == len(log.planned) and not header.invalidated


def tidy(folder: Path) -> None:
    """Mend what a kill left. The caller holds the folder's lock, so no run is writing here."""
    with write_errors(folder):
        for scratch in folder.glob(".*.part.eval"):
            scratch.unlink()
        for path in folder.glob("[!.]*.eval"):
            try:
                with log_errors(path):
                    status = read_eval_log(path, header_only=True).status
            except ClinicalError:
                notice(f"{path} cannot be read. It is set aside as *.corrupt, and run again.")
                path.replace(path.with_suffix(".corrupt"))
                continue
            if status == "started":
                # In place, so that neither the dead log nor Inspect's buffer, which holds prompts,
                # is left. Without the buffer, the samples that reached the log are kept.
                with suppress(RecoveryNotAvailable):
                    recover_eval_log(str(path), overwrite=True, untrusted_metrics="warn")
