"""Chat messages as tokens, with the template's markup apart from everyone's text."""

import re
import secrets
from collections.abc import Mapping, Sequence

from transformers import PreTrainedTokenizerFast

from agentic.contracts import Json


class Prompter:
    """Applies a model's chat template.

    A tokenizer reads `<|end_of_text|>` as a control token wherever it stands. So each such
    spelling inside a message is cut after its first character, and the pieces are read apart.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerFast) -> None:
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template, so choose an instruction-tuned model")
        self._tokenizer = tokenizer
        self._cut = secrets.token_hex(16)
        markup = [word for word in tokenizer.get_added_vocab() if len(word.strip()) > 1]
        self._markup = re.compile(f"(?={'|'.join(map(re.escape, markup)) or '(?!)'}).", re.DOTALL)

    def tokens(self, messages: Sequence[Json], tools: Sequence[Json]) -> list[int]:
        """The prompt for the model's next turn."""
        text = self._tokenizer.apply_chat_template(
            [self._mark(message) for message in messages],
            tools=[self._mark(tool) for tool in tools] or None,
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=False,
        )
        pieces = self._tokenizer(text.split(self._cut), add_special_tokens=False, verbose=False)
        return [token for piece in pieces["input_ids"] for token in piece]

    def _mark(self, value: Json) -> Json:
        match value:
            case str():
                return self._marked(value)
            case Mapping():
                return {self._marked(key): self._mark(item) for key, item in value.items()}
            case Sequence():
                return [self._mark(item) for item in value]
            case _:
                return value

    def _marked(self, text: str) -> str:
        return self._markup.sub(lambda first: first[0] + self._cut, text)
