"""The supported compression formats. A file's content identifies its codec; its suffix only selects one for writing."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from compression import zstd
from dataclasses import dataclass
from functools import partial
from typing import Any

SIGNATURE_BYTES = 10
DECOMPRESSION_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)


@dataclass(frozen=True)
class Codec:
    name: str
    suffix: str
    signature: bytes  # a regular expression
    open: Callable[..., Any]
    compress: Callable[[bytes], bytes]
    decompress: Callable[[bytes], bytes]


CODECS = (
    Codec("gzip", ".gz", rb"\x1f\x8b", gzip.open, partial(gzip.compress, mtime=0), gzip.decompress),
    Codec("zstd", ".zst", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", zstd.open, zstd.compress, zstd.decompress),
    Codec("bzip2", ".bz2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.open, bz2.compress, bz2.decompress),
    Codec("xz", ".xz", rb"\xfd7zXZ\x00", lzma.open, lzma.compress, lzma.decompress),
)


def detect_codec(data: bytes) -> Codec | None:
    """Return the codec whose signature `data` starts with."""
    return next((codec for codec in CODECS if re.match(codec.signature, data)), None)


def get_codec_by_suffix(file_name: str) -> Codec | None:
    return next((codec for codec in CODECS if file_name.lower().endswith(codec.suffix)), None)


def remove_codec_suffix(file_name: str) -> str:
    codec = get_codec_by_suffix(file_name)
    return file_name[: -len(codec.suffix)] if codec else file_name
