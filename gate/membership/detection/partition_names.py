"""Which partition a path, or the key of a list, is named after."""

import re
from dataclasses import dataclass
from functools import lru_cache

from gate.contract.model import DEFAULT_ROLES, Role
from gate.formats.compression import remove_codec_suffix

ROLES_BY_WORD: dict[str, Role] = {
    **DEFAULT_ROLES,
    **dict.fromkeys(("development", "validate"), "validation"),
    **dict.fromkeys(("evaluation", "heldout"), "test"),
}
# These count only in one position: nnU-Net's `imagesTr` and MovieLens's `u1.base`.
ABBREVIATION = re.compile(r"(?<=[a-z])T[rs]$|(?<=\.)base$")
ABBREVIATED_ROLES: dict[str, Role] = {"tr": "train", "ts": "test", "base": "train"}
COMBINED = r"train(?:ing)?[-_+& ]?(?:and[-_])?(?:validation|valid|val|dev)"
WORD = f"((?i:{'|'.join([COMBINED, *sorted(ROLES_BY_WORD, key=len, reverse=True)])}))"
WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]))(?i:data)?"
WORD_END = r"(?i:list|set|data|ids?|idx|split|files?)?(?![a-z]|[A-Z]{2})"
DELIMITED_WORD = re.compile(WORD_START + WORD + WORD_END)
TRAILING_WORD = re.compile(WORD + r"(?=[\d_.-])")
SHARD_NUMBER = re.compile(r"\d+-of-\d+(?:-[0-9a-f]{8,})?|(?:(?<=part)|(?<=shard)|(?<=chunk))[-_.]?\d[-\w]*")
PLACEHOLDER = "\0"


@dataclass(frozen=True)
class PartitionName:
    word: str  # in lower case
    template: str  # the path without the word and any shard number, so the files of one split share it
    is_delimited: bool = True  # `latest.csv` ends in "test", which counts only beside a `latrain.csv`

    @property
    def is_combined(self) -> bool:
        """Whether the word denotes train and validation together."""
        return is_combined_word(self.word)

    @property
    def role(self) -> Role:
        return get_role(self.word)


def get_role(word: str) -> Role:
    """Return the role of a partition word, or of a name that has one. Any other name is a test partition."""
    word = (find_partition_word(word) or word).lower()
    return "train" if is_combined_word(word) else (ROLES_BY_WORD | ABBREVIATED_ROLES).get(word, "test")


def is_combined_word(word: str) -> bool:
    return re.fullmatch(COMBINED, word) is not None


def parse_partition_name(path: str) -> PartitionName | None:
    """Use the file's own name, and otherwise its nearest directory."""
    segments = remove_codec_suffix(path).split("/")
    word = next(filter(None, map(find_partition_word, reversed(segments))), None)
    if word is None:
        match = TRAILING_WORD.search(segments[-1])
        return match and PartitionName(match[1].lower(), path.replace(match[1], PLACEHOLDER), is_delimited=False)
    for index, segment in enumerate(segments):
        if own_word := find_partition_word(segment):
            is_same_role = get_role(own_word.lower()) == get_role(word.lower())
            segments[index] = segment.replace(own_word, PLACEHOLDER) if is_same_role else segment
    return PartitionName(word.lower(), SHARD_NUMBER.sub("*", "/".join(segments)))


@lru_cache(maxsize=4096)
def find_partition_word(segment: str) -> str | None:
    """Return None for `train_test_split`. Beside another partition's word, `eval` and `dev` are not partitions."""
    words = {word.lower(): word for word in DELIMITED_WORD.findall(segment) or ABBREVIATION.findall(segment)}
    candidates = [word for key, word in words.items() if key not in ("eval", "dev")] or list(words.values())
    return candidates[0] if len(candidates) == 1 else None
