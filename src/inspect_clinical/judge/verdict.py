"""Reading a judge's reply, and holding its quotes against the texts."""

import json
import re
from contextlib import suppress
from typing import Any

from inspect_clinical.judge.prompt import KINDS, Texts
from inspect_clinical.scorers import structured

# Out of 100. A judge may mend a typing error as it quotes.
_ALIKE = 90
_REPEATS = 2  # This many errors in a row that were listed before are a loop.
_OPENING = re.compile(r'\{\s*"')


class NoVerdictError(Exception):
    """Why a judge's reply cannot be used. It quotes nothing."""


def read_verdict(reply: str, texts: Texts) -> dict[str, Any]:
    """The `matched` facts and the `errors`, and how many were `dropped` for a false quote."""
    matched, errors = _lists(reply)
    source, reference, summary = map(_words, texts)
    facts = {_words(quote): quote for quote in matched}
    # Of an error that is listed twice, the graver counts.
    faults = {_words(x["quote"]): x for x in sorted(errors, key=lambda x: x["significant"])}
    true_facts = [quote for quote in facts.values() if _is_in(quote, summary, reference)]
    places = {"missed": [reference, source], "contradicted": [summary, reference, source]}
    true_faults = [
        x for x in faults.values() if _is_in(x["quote"], *places.get(x["kind"], [summary]))
    ]
    kept = len(true_facts) + len(true_faults)
    dropped = len(facts) + len(faults) - kept
    if dropped > kept:
        raise NoVerdictError("most of its quotes are not in the texts")
    grave = [sum(x["significant"] for x in part) for part in (faults.values(), true_faults)]
    if grave[0] and not grave[1]:  # Dropping them would turn its verdict into the opposite.
        raise NoVerdictError("none of its significant errors quotes the texts")
    return {"matched": true_facts, "errors": true_faults, "dropped": dropped}


def before_loop(reply: str) -> str:
    """A reply that the cap ended as it repeated its errors, made whole: it had said its all."""
    with suppress(NoVerdictError):
        match structured.parse(reply, cut_short=True):
            case {"matched": list(matched), "errors": [*errors, _]}:
                quotes = [_error(error)["quote"] for error in errors]
                if len(quotes) > _REPEATS and {*quotes[-_REPEATS:]} <= {*quotes[:-_REPEATS]}:
                    return json.dumps({"matched": matched, "errors": errors})
    return reply


def _lists(reply: str) -> tuple[list[str], list[dict[str, Any]]]:
    """Those of the reply's last verdict. Where no schema is enforced, prose may surround it."""
    for opening in reversed(list(_OPENING.finditer(reply))):
        with suppress(ValueError, RecursionError):
            match json.JSONDecoder(strict=False).raw_decode(reply, opening.start())[0]:
                case {"matched": list(matched), "errors": list(errors)}:
                    if not all(isinstance(quote, str) for quote in matched):
                        raise NoVerdictError("a matched fact is not a quote")
                    return matched, list(map(_error, errors))
    raise NoVerdictError("its reply is not the JSON object that was asked for")


def _error(given: object) -> dict[str, Any]:
    match given:
        case {"quote": str(quote), "kind": str(kind), "significant": bool(significant)}:
            if (kind := _words(kind).replace(" ", "_")) in KINDS:
                return {"kind": kind, "significant": significant, "quote": quote}
    raise NoVerdictError("an error lacks its quote, its kind or its significance")


def _is_in(quote: str, *texts: str) -> bool:
    from rapidfuzz.fuzz import partial_ratio, ratio

    def has(text: str, part: str) -> bool:
        # `partial_ratio` would look for a short text inside a long quote.
        return bool((partial_ratio if len(part) <= len(text) else ratio)(part, text) >= _ALIKE)

    parts = [words for part in re.split(r"\.\.\.|…", quote) if (words := _words(part))]
    return bool(parts) and any(all(has(text, part) for part in parts) for text in texts)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
