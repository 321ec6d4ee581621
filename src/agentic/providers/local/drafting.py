"""A turn of a draft, written token by token under a grammar."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer, Cache

from agentic.errors import BadRequest, SchemaFailed, Truncated
from agentic.providers.local import chat, grammars
from agentic.providers.local.chat import DraftSettings
from agentic.providers.local.loading import ModelCache
from agentic.providers.local.prompting import Prompter
from agentic.providers.local.window import Window
from agentic.providers.local.worker import Caller
from agentic.runtime.messages import Conversation, Turn
from agentic.usage import Usage

if TYPE_CHECKING:
    from transformers import CausalModel

# A prompt is read this many tokens at a time, so that a cancelled call stops soon.
_STRIDE = 128


class ChatModel:
    """A loaded chat model."""

    def __init__(self, folder: Path) -> None:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._prompter = Prompter(tokenizer)
        # Most CPUs have no arithmetic for the 16-bit floats that weights are stored in.
        self._model = AutoModelForCausalLM.from_pretrained(
            folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False
        )
        config = self._model.config.get_text_config()
        self._window = Window(config.max_position_embeddings)
        self._vocabulary = from_tokenizer(
            tokenizer, config.vocab_size, self._model.generation_config.eos_token_id
        )
        tags = [tokenizer.get_added_vocab().get(tag) for tag in ("<tool_call>", "</tool_call>")]
        self._call_tags = [tag for tag in tags if tag is not None]

    def turn(self, conversation: Conversation, settings: DraftSettings, caller: Caller) -> Turn:
        """Call tools if the model would start to, and otherwise write the output."""
        brief = conversation.brief
        if brief.tools and len(self._call_tags) != 2:
            raise BadRequest(
                "the draft has tools, but this model doesn't call them between <tool_call> tags: "
                "choose one that does, such as the default",
                provider="local",
            )
        messages = chat.messages(conversation, settings.system)
        self._window.check_text(str(messages))
        prompt = self._prompter.tokens(messages, chat.signatures(brief.tools))
        self._window.check_tokens(len(prompt))
        with torch.inference_mode():
            reply, spent = _Reply(self._model, prompt, caller), Usage()
            if brief.tools and reply.pick(0) == self._call_tags[0]:
                grammar = grammars.calls_grammar(brief.tools, *self._call_tags)
                if calls := grammars.new_calls(self._write(reply, grammar, settings), conversation):
                    return Turn(calls=calls, usage=reply.usage)
                reply, spent = _Reply(self._model, prompt, caller), reply.usage
            deltas: list[str] = []
            for delta in self._write(reply, grammars.answer_grammar(brief), settings):
                deltas.append(delta)
                caller.say(delta)
            return Turn("".join(deltas), usage=spent + reply.usage)

    def _write(self, reply: "_Reply", grammar: str, settings: DraftSettings) -> Iterator[str]:
        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        decoder = codecs.getincrementaldecoder("utf-8")()  # A token may end inside a character.
        limit = min(settings.max_tokens, self._window.size - reply.usage.input_tokens)
        while not matcher.is_stopped():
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


class _Reply:
    """A prompt and what has been written after it. The model reads them only when it must."""

    def __init__(self, model: "CausalModel", prompt: Sequence[int], caller: Caller) -> None:
        self._model = model
        self._caller = caller
        self._unread = list(prompt)
        self._cache: Cache | None = None
        self._logits = torch.tensor([])
        self.usage = Usage(input_tokens=len(prompt))

    def extend(self, tokens: Sequence[int]) -> None:
        self._unread += tokens
        self.usage += Usage(output_tokens=len(tokens))

    def pick(self, temperature: float, allowed: torch.Tensor | None = None) -> int:
        for start in range(0, len(self._unread), _STRIDE):
            self._caller.check()
            tokens = torch.tensor([self._unread[start : start + _STRIDE]])
            output = self._model(tokens, cache=self._cache, use_cache=True, logits_to_keep=1)
            self._cache, self._logits = output.cache, output.logits[0, -1]
        self._unread.clear()
        logits = self._logits if allowed is None else self._logits.where(allowed, -torch.inf)
        if not temperature:
            return int(logits.argmax())
        return int((logits / temperature).softmax(0).multinomial(1))


chat_models: ModelCache[ChatModel] = ModelCache(ChatModel)
