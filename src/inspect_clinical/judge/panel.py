"""The `grader` role: one judge, or a jury."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from inspect_ai.model import GenerateConfig, Model

from inspect_clinical._files import digest
from inspect_clinical._inspect import parse_model_role_bindings, resolve_model_roles
from inspect_clinical._messages import ClinicalError
from inspect_clinical.judge import journal
from inspect_clinical.judge.juror import Juror
from inspect_clinical.judge.prompt import Texts
from inspect_clinical.scorers.judged import SPENT, Judgement

ROLE = "grader"

Roles = dict[str, Model | list[Model]]


class Panel:
    """The models that judge each summary, each on its own."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = list(models)
        self._jurors = sorted(map(Juror, models), key=lambda juror: (juror.name, juror.settings))

    @cached_property
    def label(self) -> str:
        """Its models, and a checksum of their settings. Only equal labels' scores are compared."""
        settings = digest([juror.settings for juror in self._jurors])[:6]
        return f"{' + '.join(juror.name for juror in self._jurors)} #{settings}"

    @cached_property
    def identity(self) -> str:
        """What a judgement must have been made under to be kept. It covers the servers too."""
        return digest([juror.identity for juror in self._jurors])[:12]

    async def judge(
        self, source: str, reference: str, summary: str, earlier: Sequence[Judgement] = ()
    ) -> list[Judgement]:
        """Each juror's judgement. An `earlier` one of the same request stands, unless it failed."""
        texts, before = Texts(source, reference, summary), list(earlier)
        found = []
        for juror in self._jurors:
            key = juror.key(texts)
            last = next((x for x in before if x["key"] == key), None)
            if last:
                before.remove(last)
            judgement = last if last and "failure" not in last else journal.recall(key)
            if judgement is None:
                judgement = await juror.judge(texts)
                # A try that failed was paid for too.
                judgement |= {x: last[x] + (judgement[x] or 0) for x in SPENT if last and last[x]}
                if "failure" not in judgement:
                    journal.save(judgement)
            found.append(judgement | {"panel": self.label})
        return found


def panel_in(roles: Roles | None) -> Panel | None:
    """The panel of some model roles, if they have a grader."""
    bound = (roles or {}).get(ROLE)
    return Panel(bound if isinstance(bound, list) else [bound]) if bound else None


def as_role(models: Sequence[Model]) -> Roles:
    """Model roles with these models as the grader; none without a model."""
    return resolve_model_roles({ROLE: list(models)} if models else None) or {}


class Grader(NamedTuple):
    """A judge before it is loaded."""

    name: str
    arguments: dict[str, Any]
    config: GenerateConfig


def named_graders(specs: Sequence[str]) -> list[Grader]:
    """Those of `--model-role` options, which are written as for `inspect eval`."""
    found = []
    try:
        for spec in specs:
            bound = parse_model_role_bindings((spec,))[ROLE]
            for given in filter(None, bound if isinstance(bound, list) else [bound]):
                settings = dict(given) if isinstance(given, dict) else {"model": given}
                name, arguments = settings.pop("model").strip(), settings.pop("model_args", {})
                found.append(Grader(name, dict(arguments), GenerateConfig(**settings)))
    except Exception:  # YAML's, Pydantic's and Inspect's own, any of which may quote a key.
        found = []
    if specs and not (found and all("/" in grader.name for grader in found)):
        raise ClinicalError(
            f"Give --model-role as {ROLE}=PROVIDER/MODEL, as {ROLE}=A,B for a jury, or with "
            f"settings as '{ROLE}={{model: PROVIDER/MODEL, max_tokens: 4096}}'."
        )
    if any(grader.name.startswith(("baseline/", "none/")) for grader in found):
        raise ClinicalError(f"The {ROLE} must be a language model, such as openai/gpt-4o.")
    return found
