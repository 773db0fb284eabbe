"""`clinical_task`: anyone's question on their own cases."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, time
from numbers import Number
from string import ascii_uppercase
from typing import Any, Literal

from inspect_ai import Task

from inspect_clinical._files import digest
from inspect_clinical._inspect.errors import plain_errors
from inspect_clinical._messages import BadItemError, ClinicalError, listed, notice_once
from inspect_clinical.data.items import OPTIONS, Item, TextData
from inspect_clinical.data.sources import Origin
from inspect_clinical.scorers.answer import Answer
from inspect_clinical.scorers.choice import Choice
from inspect_clinical.tasks.arguments import Arguments
from inspect_clinical.tasks.assemble import ClinicalTask
from inspect_clinical.tasks.declaration import Content, Declaration, text_baselines
from inspect_clinical.tasks.index import TASKS
from inspect_clinical.tasks.prompt import Prompt, Template, draw_examples, shuffled

# Whatever could be meant as a place is one, so that a misspelt name is never sent as it stands.
# Braces around a quote, as in JSON, are literal.
_PLACE = re.compile(r"""\{( *\w[^{}"'\n]*)\}""")


@plain_errors()
def clinical_task(
    name: str,
    items: Iterable[Item],
    *,
    prompt: str,
    answer: Answer,
    train: Iterable[Item] = (),
    shots: int = 0,
    access: Literal["open", "restricted"] = "restricted",
    version: int = 1,
    structured: bool = False,
    shuffle: bool = False,
) -> Task:
    """A task with the guard, statuses, intervals and baselines, to return from a `@task`.

    Args:
        name: What logs and reports call it.
        items: The cases to score.
        prompt: The wording, with a `{place}` for each field that the model should see. The answer
            type adds its sentence on the format.
        answer: `Choice()`, `Label(labels)`, `LabelSet(labels)`, `Entities()`, `Summary()`,
            `Probability()` or `Hours()`.
        train: The cases that examples are drawn from, and that the baselines are fitted on.
        shots: How many examples go before each question.
        access: `open` lets the items go to any model.
        version: Recorded in the log. A change to the items or the prompt is noticed without it.
        structured: Ask for a JSON object, through the provider's schema.
        shuffle: For `Choice()`: show each item's options in a seeded order.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .-]{0,79}", name) or name in TASKS:
        raise ClinicalError(
            "Give the task a name of your own: up to 80 letters, digits, spaces, dots and dashes."
        )
    if not isinstance(answer, Answer):
        raise ClinicalError(f"{name}: answer must be an answer type, such as Probability().")
    if not isinstance(version, int):
        raise ClinicalError(f"{name}: version must be a whole number.")
    arguments = Arguments.checked({"shots": shots, "access": access or "restricted"})
    answer.check()
    template = _template(name, prompt, answer)
    cases, records = _checked(f"{name}: item", items, template.places, answer)
    pool, learnt = _checked(f"{name}: training item", train, template.places, answer)
    if not cases:
        raise ClinicalError(f"{name} has no items. Give at least one.")
    # A cluster that is only an id shows nothing: two lists may both count from 1.
    trained = {item.cluster for item in pool if item.cluster != item.id}
    if shared := trained & {item.cluster for item in cases}:
        notice_once(
            f"{name}: {len(shared):,} clusters are in both train and the items. That flatters "
            "anything that learns from train."
        )
    data = TextData(Origin("own", digest([records, learnt]), "restricted"), cases, pool or None)
    answer = answer.for_task(prompt, pool)
    settings: dict[str, Any] = {"fields": "+".join(template.places)}
    if shuffle:
        if not isinstance(answer, Choice):
            raise ClinicalError(f"{name}: shuffle applies only to Choice(). Drop it.")
        answer = answer.shuffled(arguments.seed, cases)
        settings |= {"shuffle": True, "seed": arguments.seed}

    def examples(item: Item) -> list[Item]:
        key = f"{arguments.seed}:{name}"
        return draw_examples(pool, arguments.shots, key, item.is_apart_from)

    content = Content(
        origin=data.origin,
        items=cases,
        answer=answer,
        prompt=Prompt(template, answer, examples, structured=bool(structured)),
        fit=text_baselines(answer, data, needs="Give clinical_task some items in train."),
        settings=settings,
    )
    declaration = Declaration(
        name=name,
        suite="",
        title=name,
        citation="",
        sources=tuple,
        load=lambda *_: content,
        prompt=prompt,
        answer=answer,
        baselines=answer.baselines,
        version=version,
    )
    return ClinicalTask(declaration, arguments, name)


def _template(name: str, prompt: object, answer: Answer) -> Template:
    """The user's wording, then a choice's options unless it places them, then the format."""
    places = _PLACE.findall(prompt) if isinstance(prompt, str) else []
    if not places:
        raise ClinicalError(f"{name}: the prompt has no place for a field, such as {{note}}.")
    parts = [str(prompt).rstrip()]
    if isinstance(answer, Choice) and OPTIONS not in places:
        parts.append(f"{{{OPTIONS}}}")
    if _PLACE.search(answer.instruction()):
        raise ClinicalError(f"{name}: a label cannot have braces in it. Spell it without them.")
    return Template("\n\n".join([*parts, answer.instruction()]), by_user=True, place=_PLACE)


def _checked(
    what: str, items: Iterable[Item], places: Sequence[str], answer: Answer
) -> tuple[list[Item], dict[str, str]]:
    """The items in the order of asking, as text and with only the fields that the prompt shows.

    Each one's checksum comes too. It covers all fields, so that prompts which show different ones
    are compared on the same items.
    """
    if not isinstance(items, Iterable):
        raise ClinicalError(f"{what}s must be a list of Item.")
    found: dict[str, Item] = {}
    checksums: dict[str, str] = {}
    for number, given in enumerate(items, 1):
        if not isinstance(given, Item):
            raise ClinicalError(
                f"{what} number {number} is a {type(given).__name__}. Give a list of Item."
            )
        if not (name := _name(given.id)):
            raise ClinicalError(f"{what} number {number} has no id. Give it a text or a number.")
        try:
            if name in found:
                raise BadItemError("its id is used twice. Give each item its own")
            if not isinstance(given.groups, Mapping | None):
                raise BadItemError('its groups must be a dict, such as {"ward": "B"}')
            groups = {str(k): _name(v) or "unknown" for k, v in (given.groups or {}).items()}
            fields = _fields(given.fields, places)
            item = Item(name, fields, given.target, _name(given.cluster) or name, groups)
            found[name] = replace(item, target=answer.target(item))
        except BadItemError as error:
            raise ClinicalError(f"{what} {name!r}: {error}.") from None
        every = {str(x): _text(value) for x, value in given.fields.items()} | {**item.fields}
        checksums[name] = digest(vars(replace(found[name], fields=every)))
    return shuffled(found.values()), checksums


def _fields(given: object, places: Sequence[str]) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise BadItemError('its fields must be a dict, such as {"note": "..."}')
    fields: dict[str, Any] = {}
    for place in places:
        if place not in given:
            raise BadItemError(
                f"no field fills the prompt's {{{place}}}. Its fields are "
                f"{listed((str(name)[:40] for name in given), 'and')}"
            )
        fields[place] = _options(given[place]) if place == OPTIONS else _text(given[place])
        if fields[place] is None:
            raise BadItemError(
                f"its field {place} is missing (None or NaN), or is not a text or a number. "
                'Give the text to show, such as "not recorded"'
            )
    return fields


def _options(given: Any) -> tuple[str, ...]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping | set)
    options = tuple(map(_name, given)) if is_list else ()
    if not 2 <= len(options) <= len(ascii_uppercase) or not all(options):
        raise BadItemError("its options must be a list of 2 to 26 texts, none of them blank")
    return options


def _name(value: Any) -> str:
    return (_text(value) or "").strip()


def _text(value: Any) -> str | None:
    """A single value as text; None if it is missing, as NaN is, or is not a single value."""
    from numpy import bool_

    if not isinstance(value, str | Number | bool_ | date | time) or value != value:
        return None
    # A column of whole numbers with a gap comes out of pandas as floats.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
