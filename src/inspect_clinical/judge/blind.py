"""Keeping from a judge, or a clinician, which model wrote a reply."""

import re

# "GPT" alone is a liver enzyme, and "Google" a verb.
_ASSISTANTS = (
    r"chat ?gpt|gpt-?(?:\d|oss)|openai|claude(?!\W*s? ?syndrome)(?: (?:opus|sonnet|haiku))?|"
    r"anthropic|gemini|(?:med)?gemma|(?:google )?deepmind|(?<=by )google|llama|meta ai|"
    r"(?<=by )meta(?!-)|(?:bio)?mi[sx]tral|qwen|alibaba(?: cloud)?|deepseek|grok|xai|smollm|"
    r"hugging ?face|copilot|phi-\d|meditron|medalpaca|openbiollm|kimi"
)
_VERSION = r"(?:[-.]?\d\w*|-\w+| \d\.\d)*+"


def blinded(reply: str, model: str, source: str) -> str:
    """A reply without its model's name, or any well-known one's. A name in the source stays."""
    own = model.rpartition("/")[2]
    # A name that is a plain word, such as `small`, may be a part of the summary.
    names = _ASSISTANTS if own.isalpha() or len(own) < 4 else f"{re.escape(own)}|{_ASSISTANTS}"
    # A part of one is hidden only where it stands as the writer's.
    if parts := "|".join(re.findall("[A-Za-z]{4,}", own)):
        names += rf"|(?:(?<=I am )|(?<=I'm )|(?<=\bas ))(?-i:(?=[A-Z]))(?:{parts})"
    known = source.casefold()

    def hide(found: re.Match[str]) -> str:
        return found[0] if found["name"].casefold() in known else "AI"

    return re.sub(rf"(?i)\b(?P<name>{names})(?:(?<=\d)\w+)?{_VERSION}\b", hide, reply)
