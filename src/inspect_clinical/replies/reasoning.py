"""What a chat template leaves in a reply where the server does not take it out."""

import re


def _any(*marks: str) -> re.Pattern[str]:
    return re.compile("|".join(marks), re.IGNORECASE | re.MULTILINE)


_TAGS = r"(?:\w{1,10}:)?(?:think|thinking|thoughts?|reasoning)"
_OPENS = _any(
    rf"<{_TAGS}(?:\s[^<>]{{0,200}})?>|\[THINK\]|◁think▷",
    r"<\|(?:begin_of_thought|START_THINKING|think|inner_prefix)\|>|<details type=.reasoning",
    r"<unused94>|<\|channel>thought",  # MedGemma and Gemma.
    r"<\|channel\|>analysis|(?-i:\Aanalysis(?=[A-Z]))",  # gpt-oss, with its tokens or without.
    r"<\|im_start\|>think",
)
_CLOSES = _any(
    rf"</{_TAGS}>|\[/THINK\]|◁/think▷",
    r"<\|(?:end_of_thought|END_THINKING|content|inner_suffix)\|>|\[BEGIN FINAL RESPONSE\]",
    r"\A\s*+<details type=.reasoning(?s:.*?)</details>",  # Open WebUI.
    r"<unused95>|<channel\|>",
    r"<\|channel\|>final[^\n]{0,40}?<\|message\|>|(?-i:assistantfinal|\Afinal(?=[A-Z]))",
    r"<\|im_start\|>answer",
)
# HuatuoGPT-o1 and Granite use words, which count only if the reply begins with them.
_OPENS_IN_WORDS = _any(r"\A\s*+(?:#{1,3} Thinking[ \r]*$|Here(?: is|'s) my thought process:)")
_CLOSES_IN_WORDS = _any(r"^#{1,3} Final (?:Response|Answer):?[ \r]*$|Here(?: is|'s) my response:")
# Where the template wrote the opening mark, only its manner shows that a reply is still reasoning.
_THINKS_ALOUD = _any(
    r"\A\s*+(?:(?:Okay|Alright|Hmm),? (?:so|I|the user|let me|let's (?:see|think|tackle|try))\b"
    r"|We need to |The user (?:wants|asks|is asking)|Thinking Process:|Here are my reasoning steps:"
    r"|(?-i:thought)$)"
)

_OWN_TURN = _any(
    # gpt-oss and Solar begin each channel as a turn.
    r"(?:<\|end\|>\n?)?<\|(?:start|begin)\|>assistant",
    r"<\|im_end\|>\n?(?=<\|im_start\|>answer)",
    r"\A\s*+(?:<s>|<bos>|<\|begin_of_text\|>)?(?:<\|assistant\|>"
    r"|<\|\w{0,9}start\w{0,20}\|>assistant(?:<\|\w{1,20}\|>)?|<start_of_turn>model|<\|turn>model)\s*",
    r"(?-i:\Aassistant\n+)",
)
# The end of the model's turn, or the start of another. DeepSeek's bars are full-width.
_TURN_ENDS = _any(
    r"<[|\uff5c](?:im_end|eot_id|eom_id|eot|end|return|endoftext|end.of.(?:text|turn|sentence)"
    r"|END_OF_TURN_TOKEN|user|start_header_id)[|\uff5c]>",
    r"<\|im_start\|>(?:user|system|assistant)|<(?:start|end)_of_turn>|<turn\|>|<eos>",
    r"\[\|endofturn\|\]|\[INST\]|\[END FINAL RESPONSE\]",
)
_OTHER_TOKENS = _any(
    r"<[|\uff5c][\w\u2581]{1,30}[|\uff5c]>", r"\A\s*+<(?:s|bos|pad)>|<pad>(?=<pad>|\s*+\Z)"
)
_WRAPPED = re.compile(r"(?is)<(answer|response|output)>((?>(?:(?!</\1>).)*))(?:</\1>)?")


def first_turn(reply: str) -> tuple[str, bool]:
    """The model's own turn, and whether a token showed that it had ended."""
    text = _OWN_TURN.sub("", reply)
    ends = [found.start()] if (found := _TURN_ENDS.search(text)) else []
    # `</s>` is also HTML, where it closes struck-out words.
    if "</s>" in text and "<s>" not in text[: text.index("</s>")].lstrip()[1:]:
        ends.append(text.index("</s>"))
    return (text[: min(ends)].rstrip(), True) if ends else (text, False)


def without_reasoning(reply: str, cut_short: bool = False) -> str:
    """Drop everything up to the end of the reasoning, and any reasoning that never ends.

    Some chat templates write the opening mark themselves, so a closing one alone counts.
    """
    ends = [found.end() for found in _CLOSES.finditer(reply)]
    if not ends and _OPENS_IN_WORDS.match(reply):
        ends = [found.end() for found in _CLOSES_IN_WORDS.finditer(reply)]
    # Any model may begin in these words and go on to answer, so only a cut reply is dropped.
    if cut_short and not ends and (_OPENS_IN_WORDS.match(reply) or _THINKS_ALOUD.match(reply)):
        return ""
    answer = reply[ends[-1] :].lstrip() if ends else reply
    opened = _OPENS.search(answer)
    return answer[: opened.start()].rstrip() if opened else answer


def without_tokens(reply: str) -> str:
    """Drop the remaining special tokens, and a tag around the whole answer."""
    text = _OTHER_TOKENS.sub("", reply)
    if wrapped := _WRAPPED.fullmatch(text.strip()):
        return wrapped[2].strip()
    return reply if text == reply else text.strip()
