"""A turn of a draft or a chat, written token by token under a grammar."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

from agentic.contracts import Json
from agentic.errors import BadRequest, SchemaFailed, Truncated
from agentic.providers.local import chat, grammars
from agentic.providers.local.chat import DraftSettings
from agentic.providers.local.loading import ModelCache
from agentic.providers.local.prompting import Prompter
from agentic.providers.local.reading import TokenReader
from agentic.providers.local.window import Window
from agentic.providers.local.worker import Caller
from agentic.runtime.messages import Conversation, Turn
from agentic.usage import Usage


class ChatModel:
    """A loaded chat model."""

    def __init__(self, folder: Path) -> None:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._prompter = Prompter(tokenizer)
        # Most CPUs have no arithmetic for the 16-bit floats that weights are stored in.
        model = AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
        )
        self._reader = TokenReader(model)
        config = model.config.get_text_config()
        self._window = Window(config.max_position_embeddings)
        self._vocabulary = from_tokenizer(
            tokenizer, config.vocab_size, model.generation_config.eos_token_id
        )
        tags = [tokenizer.get_added_vocab().get(tag) for tag in ("<tool_call>", "</tool_call>")]
        self._call_tags = [tag for tag in tags if tag is not None]

    def turn(
        self,
        conversation: Conversation,
        messages: Sequence[Json],
        settings: DraftSettings,
        caller: Caller,
    ) -> Turn:
        """Call tools if the model would start to, and otherwise write the output."""
        brief = conversation.brief
        if brief.tools and len(self._call_tags) != 2:
            raise BadRequest(
                "the step has tools, but this model doesn't call them between <tool_call> tags: "
                "choose one that does, such as the default",
                provider="local",
            )
        self._window.check_text(str(messages))
        prompt = self._prompter.tokens(messages, chat.signatures(brief.tools))
        self._window.check_tokens(len(prompt))
        with torch.inference_mode():
            reply, spent = _Reply(self._reader, prompt, caller), Usage()
            opener = self._call_tags[0] if brief.tools else None
            answer, words = grammars.answer_grammar(brief), ""
            if brief.output.is_plain_text:
                words = _said(self._write(reply, answer, settings, until=opener), caller)
            if brief.tools and reply.pick(0) == opener:
                grammar = grammars.calls_grammar(brief.tools, *self._call_tags)
                if calls := grammars.new_calls(self._write(reply, grammar, settings), conversation):
                    return Turn(calls=calls, usage=reply.usage, preamble=words)
                if not words.strip():
                    reply, spent = _Reply(self._reader, prompt, caller), reply.usage
            if not words.strip():
                words += _said(self._write(reply, answer, settings), caller)
            return Turn(words, usage=spent + reply.usage)

    def _write(
        self, reply: "_Reply", grammar: str, settings: DraftSettings, until: int | None = None
    ) -> Iterator[str]:
        """The text that `grammar` accepts, or as much as comes before the token `until`."""
        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        decoder = codecs.getincrementaldecoder("utf-8")()  # A token may end inside a character.
        limit = min(settings.max_tokens, self._window.size - reply.usage.input_tokens)
        while not matcher.is_stopped() and (until is None or reply.pick(0) != until):
            # Where the grammar leaves no choice, the model isn't asked.
            tokens = matcher.compute_ff_tokens()
            if not tokens:
                bias = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
                tokens = [reply.pick(settings.temperature, bias.bool())]
            if not matcher.consume_tokens(tokens) or tokens[0] in self._vocabulary.eos_tokens:
                break
            reply.extend(tokens)
            if reply.usage.output_tokens > limit:
                fix = "raise `max_tokens`" if limit == settings.max_tokens else "give less input"
                raise Truncated(
                    f"the reply was not finished after {limit} tokens: {fix}, or bound the "
                    "output's strings and lists if the model is repeating itself",
                    provider="local",
                    usage=reply.usage,
                )
            if delta := decoder.decode(self._vocabulary.decode_bytes(tokens)):
                yield delta
        if matcher.is_error():
            reason = matcher.get_error().partition("\n")[0]
            raise SchemaFailed(f"can't hold the model to the schema: {reason}", provider="local")


def _said(deltas: Iterator[str], caller: Caller) -> str:
    written: list[str] = []
    for delta in deltas:
        written.append(delta)
        caller.say(delta)
    return "".join(written)


class _Reply:
    """A prompt and what has been written after it. The model reads them only when it must."""

    def __init__(self, reader: TokenReader, prompt: Sequence[int], caller: Caller) -> None:
        self._reader = reader
        self._caller = caller
        cached = reader.rewind(prompt)
        self._unread = list(prompt[cached:])
        self._logits = torch.tensor([])
        self.usage = Usage(input_tokens=len(prompt), cache_read_tokens=cached)

    def extend(self, tokens: Sequence[int]) -> None:
        self._unread += tokens
        self.usage += Usage(output_tokens=len(tokens))

    def pick(self, temperature: float, allowed: torch.Tensor | None = None) -> int:
        if self._unread:
            self._logits, self._unread = self._reader.read(self._unread, self._caller), []
        logits = self._logits if allowed is None else self._logits.where(allowed, -torch.inf)
        if not temperature:
            return int(logits.argmax())
        return int((logits / temperature).softmax(0).multinomial(1))


chat_models: ModelCache[ChatModel] = ModelCache(ChatModel)
