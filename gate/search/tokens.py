"""Tokens are case-folded runs of letters and digits. In a script without spaces, each character is a token.

A token's key is the sum of its folded characters' hashes. Equal tokens have equal keys in any letter case and Unicode
normal form. Anagrams share a key too, so keys only propose matches and `Tokens.get_words` decides.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from gate.search.arrays import HASH_MULTIPLIER, Array, encode_code_points

CHUNK_CHARACTERS = 1 << 16  # a chunk's arrays stay in the processor's cache
UNSPACED_SCRIPTS = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "COMBINING KATAKANA",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
)

# A character's code is `hash << 2 | class`. The classes that can start a token are odd.
SEPARATOR, LETTER, UNSPACED_MARK, UNSPACED_LETTER = range(4)
KEY_MASK = (1 << 30) - 1
UNKNOWN_CODE = 0xFFFFFFFF


class _FoldTable(dict[int, str]):
    """A `str.translate` table that folds letters, digits and marks, and deletes every other character."""

    def __missing__(self, code_point: int) -> str:
        folded = ""
        if _is_token_character(chr(code_point)):
            decomposed = unicodedata.normalize("NFKD", chr(code_point))
            folded = "".join(filter(_is_token_character, unicodedata.normalize("NFKD", decomposed.upper().casefold())))
        self[code_point] = folded
        return folded


_FOLD_TABLE = _FoldTable()
_CHARACTER_CODES = np.full(0x110000, UNKNOWN_CODE, np.uint32)  # filled as characters occur


@dataclass(frozen=True)
class Tokens:
    """The tokens of several texts, concatenated."""

    joined_text: str
    keys: Array
    offsets: Array  # where each token starts in `joined_text`, then its length
    text_offsets: Array  # where each text starts in `joined_text`, then its length plus one
    text_starts: Array  # the index of each text's first token, then the token count

    def get_words(self, indices: Array) -> list[str]:
        spans = zip(self.offsets[indices].tolist(), self.offsets[indices + 1].tolist(), strict=True)
        text = self.joined_text
        return [unicodedata.normalize("NFD", text[start:end].translate(_FOLD_TABLE)) for start, end in spans]

    def get_span(self, start: int, end: int) -> tuple[int, int]:
        """Return the offsets in `joined_text` of the tokens from `start` to before `end`."""
        end_offset = int(self.offsets[end])
        while not _FOLD_TABLE[ord(self.joined_text[end_offset - 1])]:
            end_offset -= 1
        return int(self.offsets[start]), end_offset


def tokenize_texts(texts: Sequence[str]) -> Tokens:
    joined_text = "\n".join(texts)
    offset_type = np.int32 if len(joined_text) < 1 << 31 else np.int64
    offset_chunks = []
    sum_chunks = []  # the sum of the hashes before each token
    total = 0
    for chunk_start in range(0, len(joined_text), CHUNK_CHARACTERS):
        previous_character = joined_text[chunk_start - 1] if chunk_start else " "
        codes = _look_up_codes(previous_character + joined_text[chunk_start : chunk_start + CHUNK_CHARACTERS])
        classes = codes.astype(np.uint8) & 3
        is_start = (classes[1:] != classes[:-1]) & (classes[1:] & 1).view(bool)
        is_start |= classes[1:] == UNSPACED_LETTER
        starts = np.flatnonzero(is_start)
        codes >>= 2
        codes[0] = total
        sums = np.cumsum(codes, dtype=np.uint32)
        total = int(sums[-1])
        sum_chunks.append(sums.take(starts, mode="clip"))
        offset_chunks.append(starts.astype(offset_type) + chunk_start)
    keys = np.diff(np.concatenate([*sum_chunks, np.array([total], np.uint32)]))
    keys &= KEY_MASK
    offsets = np.concatenate([*offset_chunks, np.array([len(joined_text)], offset_type)])
    text_offsets = np.cumsum([0, *(len(text) + 1 for text in texts)], dtype=offset_type)
    return Tokens(joined_text, keys, offsets, text_offsets, offsets[:-1].searchsorted(text_offsets))


def hash_ngrams(keys: Array, length: int, dtype: type[np.unsignedinteger] = np.uint32) -> Array:
    """Return a hash of each run of `length` keys. Its high bits are the most uniform."""
    multiplier = HASH_MULTIPLIER.astype(dtype)
    ngram_count = max(len(keys) - length + 1, 0)
    hashes = np.zeros(ngram_count, dtype)
    for offset in range(length):
        hashes += keys[offset : offset + ngram_count]
        hashes *= multiplier
    return hashes


def _is_token_character(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNM" and "VARIATION SELECTOR" not in unicodedata.name(character, "")


def _look_up_codes(text: str) -> Array:
    code_points = encode_code_points(text)
    codes = _CHARACTER_CODES.take(code_points, mode="clip")  # "clip" is faster than a bounds check
    if codes.max() == UNKNOWN_CODE:
        for code_point in set(code_points[codes == UNKNOWN_CODE].tolist()):
            _CHARACTER_CODES[code_point] = _compute_code(_FOLD_TABLE[code_point])
        codes = _CHARACTER_CODES.take(code_points, mode="clip")
    return codes


def _compute_code(folded: str) -> int:
    if not folded:
        return SEPARATOR
    key = sum(int.from_bytes(blake2b(character.encode(), digest_size=4).digest()) for character in folded) & KEY_MASK
    if not unicodedata.name(folded[0], "").startswith(UNSPACED_SCRIPTS):
        return key << 2 | LETTER
    if unicodedata.category(folded[0]).startswith("M"):
        return key << 2 | UNSPACED_MARK
    return key << 2 | UNSPACED_LETTER
