"""Turns a chat model's reply into the plain text that was asked for."""

import re

_GENRE = (
    r"summary|version|draft|text|story|tale|fable|thriller|article|report|note|plan|e-?mail|letter|reply|post|entry|essay|"
    r"dialogue|conversation|chat|exchange|transcript|description|advertisement|piece|column|overview|explanation|release|"
    r"example|account|biography|leaflet|memo|announcement|remarks|page|posting|response|document"
)
_ASSENT = r"(?:sure(?: thing)?|certainly|of course|absolutely|okay|ok|alright)"
_OFFER = r"(?:here(?:['’]s| is| are)|below is|the following is|i['’]d be (?:happy|glad) to)"
_PREAMBLE = re.compile(
    rf"{_ASSENT}[!.]\s*\n"
    rf"|{_ASSENT}[,!.]\s+{_OFFER}[^\n:]{{0,300}}(?::|\n)"
    rf"|{_OFFER} (?:an?|the|your|my) [^\n:.]{{0,60}}\b(?:{_GENRE})\b[^\n:]{{0,240}}:(?!\d)"
    rf"|{_OFFER} (?:an?|the|your) [^\n:.]{{0,60}}\b(?:{_GENRE})\b[^\n:.]{{0,240}}[.!]\n",
    re.IGNORECASE,
)
_SIGN_OFF = re.compile(
    r"(?:i )?hope (?:this|that) (?:(?:\w+ )?(?:entry|article|summary|explanation|overview) )?helps\b.*"
    r"|(?:(?:please )?let me know if|would you like|feel free to)\b.*"
    r"\b(?:adjust|chang|revis|expand|tweak|edit|modif|customi|shorter|longer|anything else).*"
    r"|[(\[]?(?:word count: ?~?\d+(?: words)?|(?:about |approximately |~)?\d+ words)\.?[)\]]?"
    r"|\(?note: .*\b(?:fictional|hypothetical|this version|the user|the prompt|as requested|word count)\b.*",
    re.IGNORECASE,
)
_SUMMARY_LABEL = re.compile(r"(?:summary|tl;dr)(?::\s*|\s*\n)|text:\s*", re.IGNORECASE)
_TRAILING_COUNT = re.compile(r" \(\d+ words\)$")

_THOUGHT_START = re.compile(r"<(?:think|thinking|thought)>|\[THINK\]")
_THOUGHT_END = re.compile(r"</(?:think|thinking|thought)>|\[/THINK\]|<\|channel\|>final<\|message\|>")
_TURN_START = re.compile(
    r"\A\s*(?:<s>(?!.*</s>.)|<bos>|<\|im_start\|>assistant|<start_of_turn>model"
    r"|<\|start_header_id\|>assistant<\|end_header_id\|>)+"
)
# What follows the end of the model's turn is a turn that it made up for somebody else.
_TURN_END = re.compile(
    r"(?:<\|(?:im_end|eot_id|endoftext|end_of_text|end|return)\|>|<end_of_turn>|<eos>|<｜end▁of▁sentence｜>)"
    r"(?=\s*(?:\n|<|\Z))|</s>\s*\Z"
)
_CONTROL_TOKEN = re.compile(r"<[|｜][\w▁]{1,40}[|｜]>|<(?:start|end)_of_turn>|<(?:eos|bos|pad)>")

_DECORATION = re.compile(r" {0,3}(?:(?:[-*_=] ?){3,}|```[\w+#-]*|\|[ |:]*-[-| :]*)")  # rules, fences, table borders
_LINE_MARK = re.compile(r" {0,3}(?:#{1,6} +|> (?!\d))")
_BULLET = re.compile(r"^\s*[*•] +")
# A mark counts only at the outer edge of a word and around text, which spares 5 * 3, 2*x*y, 2**8 and snake_case.
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=[^\s*])([^*]{1,2000})(?<=\S)\1(?!\*)(?:(?!\w)|(?<=:\*\*))")
_UNDERLINE = re.compile(r"(?<!\w)(_{1,2})(?!\w+__(?![\w ]*:))(?=[^\s_])([^_]{1,2000})(?<=\S)\1(?!\w)")
_CODE = re.compile(r"`([^`]+)`")
_LINK = re.compile(r"!?\[([^\[\]]{1,300})\]\((?:https?://|mailto:|#)[^)\s]{0,2000}\)")


def clean_document(reply: str) -> str:
    # Servers that do not separate a reasoning model's thoughts leave them in front of the answer.
    answer = _THOUGHT_END.split(reply)[-1].replace("\0", "")
    if "<" in answer:
        answer = _CONTROL_TOKEN.sub("", _TURN_END.split(_TURN_START.sub("", answer), maxsplit=1)[0])
    lines = [strip_markdown(line) for line in answer.split("\n")]
    text = re.sub(r"\n\n\n+", "\n\n", "\n".join(line for line in lines if line is not None)).strip()
    while preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :].lstrip()
    if text.startswith('"') and text.endswith('"') and text.count('"') == 2:
        text = text[1:-1].strip()
    body, _, last_line = text.rpartition("\n")
    return body.rstrip() if body and len(last_line) < 400 and _SIGN_OFF.fullmatch(last_line) else text


def has_open_thought(reply: str) -> bool:
    """Whether the model began to think and never came to its answer."""
    return bool(_THOUGHT_START.search(_THOUGHT_END.split(reply)[-1]))


def clean_summary(reply: str, one_line: bool = True) -> str:
    text = clean_document(reply)
    if label := _SUMMARY_LABEL.match(text):
        text = text[label.end() :]
    return _TRAILING_COUNT.sub("", " ".join(text.split()) if one_line else text)


def strip_markdown(line: str) -> str | None:
    """The line's text, or None if it is only decoration."""
    line = line.rstrip()
    if line and not line[0].isalnum():
        if _DECORATION.fullmatch(line):
            return None
        if mark := _LINE_MARK.match(line):
            line = line[mark.end() :]
        if line.startswith("|") and line.endswith("|"):
            line = line.strip("| ")
        line = _BULLET.sub("- ", line)
    if "`" in line:
        line = _CODE.sub(r"\1", line)
    if "*" in line:
        line = _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", line))  # the second pass is for italics within bold
    if "_" in line:
        line = _UNDERLINE.sub(r"\2", line)
    return _LINK.sub(r"\1", line) if "](" in line else line
