"""Compresses a text against a sample that is nearly the same, so that only the difference takes room."""

import zlib

# Deflate looks back 32 KB at most, so each piece is compressed against the same stretch of the sample.
_PIECE = 16_384
_DRIFT = 4096


def delta_from(sample: bytes, text: bytes) -> bytes:
    parts = []
    for start in range(0, len(text), _PIECE):
        # A lower level overlooks long matches in repetitive SQL. The default memory takes longer to clear than to use.
        packer = zlib.compressobj(9, wbits=-zlib.MAX_WBITS, memLevel=4, zdict=_stretch(sample, start))
        parts += [packer.compress(text[start : start + _PIECE]), packer.flush()]
    return b"".join(parts)


def restored(sample: bytes, delta: bytes) -> bytes:
    text = b""
    while delta:
        unpacker = zlib.decompressobj(-zlib.MAX_WBITS, _stretch(sample, len(text)))
        text += unpacker.decompress(delta)
        delta = unpacker.unused_data
    return text


def _stretch(sample: bytes, start: int) -> bytes:
    return sample[max(0, start - _DRIFT) : start + _PIECE + _DRIFT]
