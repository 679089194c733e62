"""No form in the contract: the artifact has a list for each partition."""

from gate.errors import InputError
from gate.membership.forms.form import MembershipForm, ReadRequest, StoredMembership
from gate.membership.forms.lists import combine_splits, scan_document_splits
lazy from gate.membership.writing import MembershipOutput, NewSplit


def read_artifact_lists(request: ReadRequest) -> StoredMembership:
    contract, artifact = request.inputs.contract, request.artifact
    if artifact is None or artifact.membership is None:
        cause = f"it names no membership, and {contract.paths.format_path(contract.artifact_name)} has none"
        raise InputError(contract.path, f"{cause}; add `membership`, run `split-gate make`, or set `stage: planned`")
    splits = scan_document_splits(request.inputs, artifact.path, artifact.membership, lambda _: True)
    return combine_splits(contract, splits)


def write_artifact_lists(split: NewSplit) -> MembershipOutput:
    lists = split.build_lists()
    return MembershipOutput(artifact_lists=lists if len(lists) > 1 else lists[0])


FORM = MembershipForm("artifact", read_artifact_lists, write_artifact_lists)
