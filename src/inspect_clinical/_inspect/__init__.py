"""Everything that we take from Inspect beyond its documented interface. Tests pin each part."""

from inspect_ai._cli.util import parse_model_role_bindings
from inspect_ai._eval.loader import load_task_spec
from inspect_ai._eval.task.task import resolve_scorer_metrics
from inspect_ai._util._async import run_coroutine
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.log._log import EvalScorer
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.model._model import AttemptTimeoutError, ModelGenerateError
from inspect_ai.model._model_config import model_args_for_log, model_roles_to_model_roles_config
from inspect_ai.model._reasoning import effort_to_reasoning_tokens
from inspect_ai.model._util import resolve_model_roles

__all__ = ["EvalScorer", "PrerequisiteError", "active_generate_config", "load_task_spec"]
__all__ += ["effort_to_reasoning_tokens", "model_args_for_log", "resolve_scorer_metrics"]
__all__ += ["AttemptTimeoutError", "ModelGenerateError", "run_coroutine"]
__all__ += ["model_roles_to_model_roles_config", "parse_model_role_bindings", "resolve_model_roles"]
