from llguidance import LLTokenizer
from transformers import PreTrainedTokenizerFast

def from_tokenizer(
    hf_tokenizer: PreTrainedTokenizerFast, n_vocab: int, eos_token: int | list[int] | None
) -> LLTokenizer: ...
