"""The bytes of a reply, decompressed and held to a limit."""

import zlib
from collections.abc import AsyncIterable, AsyncIterator

from agentic.errors import BadReply
from agentic.providers.http.failures import Failure, dropped

MAX_REPLY_BYTES = 64 * 2**20
_MOST_ENCODINGS = 3
_PIECE_BYTES = 2**18


async def capped(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """`chunks`, which fail once they pass the limit."""
    size = 0
    async for chunk in chunks:
        if (size := size + len(chunk)) > MAX_REPLY_BYTES:
            raise Failure(BadReply, f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
        yield chunk


def decompressed(chunks: AsyncIterable[bytes], encoding: str | None) -> AsyncIterable[bytes]:
    """A body with this `Content-Encoding`, in small pieces. httpx inflates a chunk to any size."""
    if not encoding:
        return chunks
    names = [name.strip() for name in encoding.lower().split(",")]
    if len(names) > _MOST_ENCODINGS or {"br", "zstd"}.intersection(names):
        problem = f"the reply is encoded as {encoding}: have the server send it plain or as gzip"
        raise Failure(BadReply, problem)
    for name in names:
        if name in ("gzip", "x-gzip", "deflate"):
            chunks = _inflated(capped(chunks))
    return chunks


async def _inflated(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    inflater = None
    try:
        async for chunk in chunks:
            if chunk and inflater is None:
                has_header = chunk[0] == 0x1F or chunk[0] & 0x0F == zlib.DEFLATED  # gzip or zlib
                inflater = zlib.decompressobj(
                    32 + zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS
                )
            while inflater and not inflater.eof:
                if not (piece := inflater.decompress(chunk, _PIECE_BYTES)):
                    break
                chunk = inflater.unconsumed_tail
                yield piece
    except zlib.error as error:
        raise dropped(error) from None
