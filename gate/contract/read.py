"""Read a contract and its artifact from disk."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gate.contract.artifact import Artifact
from gate.contract.build import build_contract
from gate.contract.discover import RepositoryPaths
from gate.contract.model import Contract, find_line
from gate.contract.paths import PathResolver
from gate.contract.schema import find_schema_issues, format_key
from gate.contract.section import Key, Section, ValidationIssue
from gate.contract.text import read_text
from gate.contract.tree import parse_json, parse_yaml
from gate.contract.validation import find_ineffective_settings
from gate.errors import InputError, InvalidDocumentError

MAX_CONTRACT_BYTES = 1 << 20
MAX_CONTRACT_VALUES = 10_000
MAX_ARTIFACT_BYTES = 1 << 30
ESCAPED_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)
CONFLICT_MARKER = re.compile(r"^<{7}", re.MULTILINE)


class ArtifactConflictError(InputError):
    """The artifact, whose contents are `text`, has git's merge conflict markers."""

    def __init__(self, path: str, text: str, line: int) -> None:
        super().__init__(path, "the artifact has merge conflict markers; `split-gate record` repairs it", line)
        self.text = text


def read_contract(file: Path, repository: RepositoryPaths) -> Contract:
    paths = PathResolver(file.parent.resolve(), repository.root, repository.display_root)
    return parse_contract(
        read_text(paths.resolve_file(file.name), paths.format_path(file.name), MAX_CONTRACT_BYTES), paths, file.name
    )


def parse_contract(text: str, paths: PathResolver, file_name: str) -> Contract:
    display_path = paths.format_path(file_name)
    if file_name.endswith(".json"):  # YAML reads any JSON but its way of escaping an emoji
        text = ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    tree = parse_yaml(text, display_path, max_values=MAX_CONTRACT_VALUES)
    if tree.value is None:
        raise InputError(display_path, "the contract is empty")
    name = file_name.rpartition(".split-contract.")[0] or None
    contract = Contract(paths, file_name, name, lines=tree.lines)
    issues = find_schema_issues("contract", tree.value)
    if isinstance(tree.value, dict):
        contract = build_contract(contract, Section(tree.value, (), issues))
        issues += find_ineffective_settings(contract)
    raise_validation_errors(contract, issues)
    return contract


def raise_validation_errors(contract: Contract, issues: Iterable[ValidationIssue]) -> None:
    """Raise InvalidDocumentError if there are `issues`, with the line of each."""
    if issue_list := list(issues):
        raise _create_error(contract.path, issue_list, dict(contract.lines))


def read_artifact(contract: Contract) -> Artifact | None:
    path, display_path = (
        contract.paths.locate(contract.artifact_name),
        contract.paths.format_path(contract.artifact_name),
    )
    if not path.exists():
        return None
    text = read_text(contract.paths.resolve_file(contract.artifact_name), display_path, MAX_ARTIFACT_BYTES)
    if "<<<<<<<" in text and (marker := CONFLICT_MARKER.search(text)):
        raise ArtifactConflictError(display_path, text, text.count("\n", 0, marker.start()) + 1)
    return parse_artifact(text, display_path)


def parse_artifact(text: str, display_path: str) -> Artifact:
    document = parse_json(text, display_path)
    if issues := find_schema_issues("artifact", _shorten_lists(document)):
        raise _create_error(display_path, issues, _find_lines(text, display_path))
    return Artifact(
        display_path, **{key: value for key, value in document.items() if key not in ("version", "$schema")}
    )


def _shorten_lists(value: Any, depth: int = 0) -> Any:
    """Return `value` with each long list of ids cut to one of each type, which validates the same."""
    if isinstance(value, dict) and depth < 5:
        return {key: _shorten_lists(member, depth + 1) for key, member in value.items()}
    if isinstance(value, list) and depth < 5:
        if len(value) > 100 and set(map(type, value)) <= {str, int, float}:
            return list({type(item): item for item in value}.values())
        return [_shorten_lists(item, depth + 1) for item in value]
    return value


def _find_lines(json_text: str, display_path: str) -> dict[Key, int]:
    """Only an error needs lines, and only the YAML parser gives them."""
    try:
        return parse_yaml(json_text, display_path, max_values=MAX_CONTRACT_VALUES).lines
    except InputError:
        return {}


def _create_error(display_path: str, issues: list[ValidationIssue], lines: dict[Key, int]) -> InvalidDocumentError:
    return InvalidDocumentError(
        [
            InputError(
                display_path, f"{format_key(key)}: {cause}" if key else cause, find_line(lines, key) or lines.get(())
            )
            for key, cause in issues
        ]
    )
