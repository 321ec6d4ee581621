"""Writes a model that reads a byte a token, and answers `{"value":"ok"}` to any prompt.

Its one layer adds nothing, so the next token depends only on the last: the answer follows any
other token, and the end follows the answer.
"""

import sys

import numpy as np
from gguf import GGUFWriter, TokenType

WIDTH = 32
UNKNOWN, START, END, ANSWER = range(4)
VOCABULARY = {
    "<unk>": TokenType.UNKNOWN,
    "<s>": TokenType.CONTROL,
    "</s>": TokenType.CONTROL,
    '{"value":"ok"}': TokenType.NORMAL,
    "▁": TokenType.NORMAL,
    **{f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)},
}


def tensors():
    embedding, output = np.zeros((2, len(VOCABULARY), WIDTH), np.float32)
    embedding[:, 0] = 1
    embedding[ANSWER, :2] = 0, 1
    output[ANSWER, 0] = output[END, 1] = 10
    yield from {"token_embd": embedding, "output": output}.items()
    for norm in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
        yield norm, np.ones(WIDTH, np.float32)
    for part in "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down":
        yield f"blk.0.{part}", np.zeros((WIDTH, WIDTH), np.float32)


model = GGUFWriter(sys.argv[1], "llama")
model.add_block_count(1)
model.add_context_length(16384)
model.add_embedding_length(WIDTH)
model.add_feed_forward_length(WIDTH)
model.add_head_count(1)
model.add_layer_norm_rms_eps(1e-6)
model.add_tokenizer_model("llama")
model.add_token_list(list(VOCABULARY))
model.add_token_types(list(VOCABULARY.values()))
model.add_token_scores([0.0] * len(VOCABULARY))
model.add_unk_token_id(UNKNOWN)
model.add_bos_token_id(START)
model.add_eos_token_id(END)
for name, weights in tensors():
    model.add_tensor(f"{name}.weight", weights)
model.write_header_to_file()
model.write_kv_data_to_file()
model.write_tensors_to_file()
model.close()
