"""Finding the answer in what a model wrote: after its thoughts, and inside a code fence."""

import re

from agentic.providers.http.wire import parse

_CLOSINGS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")},
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_THOUGHTS = re.compile(rf"\s*({'|'.join(map(re.escape, _CLOSINGS))})")
_THOUGHTS_END = "</think>"  # Some templates open the thoughts themselves, in the prompt.
_LONE_END = re.compile(rf"^{_THOUGHTS_END}$", re.MULTILINE)
_FENCE = re.compile(r"`{3,}+ *+[\w-]*+\s*+(?=\{)")
_AROUND = "` \t\r\n"
_LONGEST_OPENING = 32


def unwrapped(content: str) -> str:
    """The JSON object that `content` gives as its answer, or else what follows its thoughts."""
    if content.startswith("{") and "```" not in content and _THOUGHTS_END not in content:
        return content
    start = _end_of_thoughts(content)
    said = content[start:]
    if parse(said) is not None:
        return said.lstrip()
    if (fenced := _fenced(said)) is not None and _THOUGHTS_END not in said.replace(fenced, ""):
        return fenced
    _, closed, after = said.partition(_THOUGHTS_END)
    if closed and not start:
        return after.lstrip() if parse(after) is not None else _fenced(after) or after
    return said


def without_thoughts(content: str) -> str:
    """A reply in plain text as the model wrote it, less the thoughts that it starts with."""
    start = _end_of_thoughts(content)
    if not start and _THOUGHTS_END in content and (end := _LONE_END.search(content)):
        before = content[: end.start()]
        start = 0 if "<think>" in before or before.count("```") % 2 else end.end()
    return content[start:].lstrip() if start else content


def _end_of_thoughts(content: str) -> int:
    start = 0
    while opening := _THOUGHTS.match(content, start):
        end = content.find(closing := _CLOSINGS[opening[1]], opening.end())
        if end < 0:
            return len(content)  # What is among unfinished thoughts is no answer.
        start = end + len(closing)
    return start


class ThoughtFilter:
    """Passes on a stream's plain text, from the moment that it can't be the start of thoughts."""

    def __init__(self) -> None:
        self._held = ""
        self._awaited = ""
        self._is_open = self._has_thought = False

    def take(self, delta: str) -> str:
        """The part of the answer that `delta` makes sure of."""
        self._held += delta
        while not self._is_open:
            self._held, self._awaited = _skipped(self._held, self._awaited)
            if self._awaited:
                return ""
            start = self._held.lstrip()
            if thoughts := _THOUGHTS.match(start):
                self._awaited, self._has_thought = _CLOSINGS[thoughts[1]], True
            elif _may_open_thoughts(start):
                return ""
            else:
                self._held, self._is_open = start if self._has_thought else self._held, True
        sure, self._held = self._held, ""
        return sure


def _may_open_thoughts(start: str) -> bool:
    return any(opening.startswith(start) for opening in _CLOSINGS)


def _skipped(held: str, awaited: str) -> tuple[str, str]:
    """What follows `awaited` in `held`. If it is still to come, what may start it, and itself."""
    if not awaited:
        return held, ""
    before, found, after = held.partition(awaited)
    return (after, "") if found else (before[-len(awaited) :], awaited)


class AnswerFilter:
    """Passes on a stream's text from where the answer's object opens, less a closing fence."""

    def __init__(self, passes_words: bool = False) -> None:
        self._passes_words = passes_words
        """Whether to pass on text that opens no object, which may come before a call."""
        self._held = ""
        self._awaited = ""
        self._is_open = self._is_fenced = False

    def take(self, delta: str) -> str:
        """The part of the answer that `delta` makes sure of."""
        self._held += delta
        if not (self._is_open or self._find_opening()):
            return ""
        is_sure = not self._is_fenced or delta.strip(_AROUND)
        sure = (self._held.rstrip(_AROUND) if self._is_fenced else self._held) if is_sure else ""
        self._held = self._held[len(sure) :]
        return sure

    def _find_opening(self) -> bool:
        while True:
            self._held, self._awaited = _skipped(self._held, self._awaited)
            if self._awaited:
                return False
            self._held = held = self._held.lstrip()
            if thoughts := _THOUGHTS.match(held):
                self._awaited = _CLOSINGS[thoughts[1]]
            elif (fence := _FENCE.match(held)) or held.startswith("{"):
                self._held = held[fence.end() if fence else 0 :]
                self._is_open, self._is_fenced = True, bool(fence)
                return True
            elif self._passes_words and not (held.startswith("`") or _may_open_thoughts(held)):
                self._is_open = True
                return True
            elif len(held) > _LONGEST_OPENING or _THOUGHTS_END in held:
                self._awaited = _THOUGHTS_END
            else:
                return False


def _fenced(said: str) -> str | None:
    """The object in the only code fence. Of two, neither is sure to be the answer."""
    start, end = said.find("```"), said.rfind("```")
    if not (fence := _FENCE.match(said, max(start, 0))):
        return None
    inside = said[fence.end() :].rstrip(_AROUND)
    if parse(inside) is None:  # Words may follow the fence.
        inside = said[fence.end() : end].rstrip(_AROUND)
    return None if parse(inside) is None else inside
