"""What a column's name suggests. A name only nominates a column; its values decide."""

import re

# Rows of one such entity are correlated, however few entities there are.
ENTITY_NOUNS = frozenset(
    """patient subject subj participant person user customer client speaker spk author writer signer lesion donor
    individual animal mouse student player driver household scaffold session study encounter admission stay recording
    video scene conversation dialogue dialog slide group""".split()  # noqa: SIM905
)
# These are often a category with a few values, so they also need an id suffix, many values or little overlap.
AMBIGUOUS_ENTITY_NOUNS = frozenset(
    """case account family cluster drug protein compound gene series visit track trip thread document doc article book
    query product item movie artist album song store company device machine engine unit sensor station site hospital
    center centre school farm plot camera entity source src identity pid""".split()  # noqa: SIM905
)
ROW_NOUNS = frozenset("image clip utterance sample example scan frame review tweet question sentence".split())  # noqa: SIM905
ID_SUFFIXES = ("id", "ids", "uid", "uuid", "guid", "key", "barcode", "accession")
NAME_SUFFIXES = (*ID_SUFFIXES, "name", "no", "nr", "num", "number", "idx", "file", "filename")
KNOWN_NOUNS = ENTITY_NOUNS | AMBIGUOUS_ENTITY_NOUNS | ROW_NOUNS

ROW_ID = re.compile(r"((row|record|sample|example|instance|utt|utterance)_?)?(id|uu?id|guid|idx|index)")
LABEL = re.compile(
    r"(\w+_)?(labels?|target|class|category|diagnosis|dx|finding|outcome|sentiment|intent|emotion|species|survived"
    r"|churn|fraud|rating)(_(id|name|idx|text))?|y"
)
TIME = re.compile(r"(\w+_)?(timestamp|datetime|date|time|ts|ds|at|day)(_utc)?")
FOLD = re.compile(r"(\w+_)?(k|cv)?fold(_(id|idx|index|num|number))?|cv(_split)?")
PARTITION = re.compile(r"(\w+_)?(splits?|partition|subset|set|usage|phase)(_(id|name))?")
PARTITION_FLAG = re.compile(r"(?:is|in)_(train|test|val)\w*")


def split_words(name: str) -> list[str]:
    """Return ["patient", "id"] for `PatientID`, `patient_id` and `patientid`."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)] or [""]
    if words[-1].endswith("id") and words[-1][:-2] in KNOWN_NOUNS:
        return [*words[:-1], words[-1][:-2], "id"]
    return words


def match_name(pattern: re.Pattern[str], name: str) -> re.Match[str] | None:
    """Match `pattern` against `name` in snake case."""
    return pattern.fullmatch("_".join(split_words(name)))


def derive_noun(name: str) -> str:
    """Return `lesion` for `lesion_id`."""
    words = split_words(name)
    if len(words) > 1 and words[-1] in (*ID_SUFFIXES, "name", "no", "nr", "num", "number"):
        words.pop()
    return "_".join(words) or "group"


def has_id_suffix(name: str) -> bool:
    return split_words(name)[-1] in ID_SUFFIXES


def find_entity_noun(name: str) -> str | None:
    """Return the entity that `patient`, `authors` or `source_patient_id` denotes. `patient_age` denotes none."""
    words = [word for word in split_words(name) if not word.isdigit()] or [""]
    if len(words) > 1 and words[-1] in NAME_SUFFIXES:
        words.pop()
    noun = words[-1] if words[-1] in KNOWN_NOUNS else words[-1].removesuffix("s")
    if noun == "group" and len(words) > 1:  # age_group, blood_group
        return None
    return noun if noun in ENTITY_NOUNS | AMBIGUOUS_ENTITY_NOUNS else None
