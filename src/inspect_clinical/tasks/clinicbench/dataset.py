"""What a ClinicBench dataset is, and how it becomes a task."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from inspect_ai.scorer import Scorer
from pydantic import Field

from inspect_clinical._messages import notice_once
from inspect_clinical.data.items import OPTIONS, Item
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.choice import Choice
from inspect_clinical.scorers.discrete import Discrete
from inspect_clinical.scorers.labels import Labelled
from inspect_clinical.tasks import prompt
from inspect_clinical.tasks.arguments import GROUPS, STRUCTURED, Arguments, Names
from inspect_clinical.tasks.declaration import Content, Declaration, text_baselines
from inspect_clinical.tasks.prompt import NOT_GIVEN, Prompt, Template
from inspect_clinical.tasks.report_template import ReportTemplate

ABSTAIN = '\n\nIf you do not know, you may decline: reply "I don\'t know" instead of guessing.'
NOT_MAYBE = (
    ' Declining is about your own knowledge. It is not "maybe", which is an answer: that the '
    "research itself is inconclusive."
)
CONFIDENCE = (
    '\n\nAfter your answer, add a line of the form "Confidence: N%", where N, from 0 to 100, is '
    "the chance that your answer is entirely correct."
)

Column = tuple[str, ...]
"""Our name for a column, then the names that it has in the release."""


class ClinicBenchArguments(Arguments):
    """Those of the 17 tasks."""

    abstain: bool = Field(False, description="Tell the model that it may decline.")
    confidence: bool = Field(
        False, description="Ask how sure it is, and report calibration. Not for summaries."
    )
    evidence: bool | None = Field(None, description="Show or hide the supporting text.")
    options: Literal[4, 5] | None = Field(None, description="5 (the default) or 4. MedQA only.")
    structured: bool = STRUCTURED
    groups: Names = GROUPS
    shuffle: bool = Field(False, description="Show the options in an order that `seed` draws.")


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """One dataset. Columns that are not named here never reach a prompt.

    Attributes:
        name: Also the name of its source in the registry.
        instruction: What the prompt says before the item.
        file: The release's rows to evaluate.
        pool: The release's rows to learn from.
        four_options: The file of a variant with four options, for the `options` argument.
        sample: The bundled sample, if it shares another dataset's.
        other_sources: The sources that it reads beside its own.
        evidence: Supporting text.
        evidence_shown: The default of the `evidence` argument; None if there is no such choice.
        cluster: What rows that are not independent have in common.
        groups: What figures are broken down by.
        headless: The columns of the release's files that have no header.
        repair: Undoes the release's known damage to a text.
        patient_records: Whether a user's own table is assumed to be restricted.
    """

    name: str
    title: str
    instruction: str
    answer: Answer
    text: Column = ("question",)
    gold: Column = ("answer",)
    file: str = "test.tsv"
    pool: str | None = None
    four_options: str | None = None
    sample: str | None = None
    other_sources: tuple[str, ...] = ()
    id: Column = ("id",)
    evidence: Column = ()
    evidence_shown: bool | None = None
    cluster: Column = ("cluster",)
    groups: tuple[Column, ...] = (("specialty",),)
    headless: tuple[str, ...] = ()
    repair: Callable[[str], str] = str
    patient_records: bool = False

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.name, *self.other_sources)

    @property
    def is_radiology(self) -> bool:
        """Whether its rows are reports, which have other sections too."""
        return (self.text[0], self.gold[0]) == ("findings", "impression")

    def declaration(self, scorer: Callable[..., Scorer]) -> Declaration:
        """The task `clinicbench_<name>`."""
        refuses = {}
        if not isinstance(self.answer, Discrete):
            refuses["confidence"] = "tasks whose answer is right or wrong"
        if self.evidence_shown is None:
            refuses["evidence"] = "tasks whose supporting text is optional, such as PubMedQA"
        if not isinstance(self.answer, Choice):
            refuses["shuffle"] = "tasks with lettered options, such as MedQA"
        if not self.four_options:
            refuses["options"] = "MedQA"
        return Declaration(
            name=f"clinicbench_{self.name}",
            suite="clinicbench",
            title=self.title,
            citation="ClinicBench (Liu et al. 2024, arXiv 2405.00716), with our own prompts and "
            "matching rules, so the scores do not replicate that paper's",
            sources=lambda: self.sources,
            load=self._load,
            prompt=self.instruction,
            answer=self.answer,
            scorer=partial(scorer, dataset=self.name),
            baselines=self.answer.baselines,
            arguments=ClinicBenchArguments,
            refuses=refuses,
            version=self.answer.version,
        )

    def _load(self, declaration: Declaration, arguments: ClinicBenchArguments) -> Content:
        from inspect_clinical.data.own import with_groups
        from inspect_clinical.tasks.clinicbench.load import load_dataset

        variant: dict[str, Any] = {
            "evidence": self.evidence_shown if arguments.evidence is None else arguments.evidence,
            "options": 4 if arguments.options == 4 else None,
        }
        report = ReportTemplate.read(arguments.template if self.is_radiology else None)
        data = load_dataset(
            self,
            arguments.data,
            arguments.columns,
            arguments.split,
            others=report.others,
            **variant,
        )
        data = with_groups(data, arguments.groups, arguments.split)
        if data.excluded:
            notice_once(
                f"{data.excluded:,} of {data.excluded + len(data.items):,} rows lack "
                f"{self.text[0]} or {self.gold[0]} that can be scored, and are excluded."
            )
        answer = self.answer.with_options({"confidence": arguments.confidence})
        if arguments.shuffle and isinstance(answer, Choice):
            answer = answer.shuffled(arguments.seed, data.items)
        shown = [x for x in self.evidence[:1] if any(item.fields[x] for item in data.items)]
        options = [OPTIONS] if isinstance(answer, Choice) else []
        required = [self.text[0], *shown, *options]
        theirs = report.template or prompt.read_template(arguments.template, required)
        parts = [f"{name.capitalize()}: {{{name}}}" for name in (*shown, self.text[0])]
        parts += [f"{{{name}}}" for name in options]
        ours = Template("\n\n".join([declaration.prompt, *parts, answer.instruction()]))

        def examples(item: Item) -> list[Item]:
            # One draw serves the run; an item only skips the examples that are too close to it.
            key = f"{arguments.seed}:{self.name}"
            return prompt.draw_examples(
                data.pool or data.items, arguments.shots, key, item.is_apart_from
            )

        def values(item: Item) -> dict[str, str]:
            evidence = {name: item.fields[name] or NOT_GIVEN for name in shown}
            return report.values(item) | prompt.field_values(item) | evidence

        settings = {"abstain": arguments.abstain, "confidence": arguments.confidence, **variant}
        settings |= report.settings(data, data.items)
        if arguments.shuffle:
            settings |= {"shuffle": True, "seed": arguments.seed}
        return Content(
            origin=data.origin,
            items=prompt.shuffled(data.items),
            answer=answer,
            prompt=Prompt(
                theirs or ours,
                answer,
                examples,
                closing=_closing(answer, arguments),
                values=values,
                structured=arguments.structured,
                may_decline=arguments.abstain,
            ),
            fit=text_baselines(answer, data),
            table=data.table,
            groups=arguments.groups or (),
            excluded=data.excluded,
            settings={name: value for name, value in settings.items() if value is not None},
            facts={"has_training_split": bool(data.pool)},
        )


def _closing(answer: Answer, arguments: ClinicBenchArguments) -> str:
    """What is added to a user's template too. A JSON object has its own ways to say these."""
    closing = ABSTAIN if arguments.abstain and not arguments.structured else ""
    if arguments.abstain and isinstance(answer, Labelled) and "maybe" in answer.labels:
        closing += NOT_MAYBE
    if arguments.confidence and not arguments.structured:
        closing += CONFIDENCE
    return closing
