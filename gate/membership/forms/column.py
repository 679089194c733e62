"""`column`: a column of the source, or of `table`, names each row's partition."""

from collections.abc import Collection

lazy import numpy as np

from gate.membership.forms.form import MembershipForm, PartitionColumn, ReadRequest, StoredMembership
from gate.membership.layout import Layout, build_layout
lazy from gate.membership.detection.column import detect_partition_columns
lazy from gate.membership.writing import MembershipOutput, NewSplit


def read_partition_column(request: ReadRequest) -> StoredMembership:
    contract = request.inputs.contract
    assert contract.membership.column is not None

    def assign_values(values: Collection[str]) -> tuple[Layout, dict[str, int]]:
        layout = build_layout(contract, [None], values)
        return layout, {value: layout.compute_mask(value) for value in values}

    scans = request.inputs.scan_tables(contract.membership.table, request.entry_headings)
    return StoredMembership(column=PartitionColumn(contract.membership.column, scans, assign_values))


def write_partition_column(split: NewSplit) -> MembershipOutput:
    split.validate_single_split("`fold` or `lists`")
    values = np.array([*split.partition_names, ""], object)  # an unassigned row has the index -1
    return split.build_column_output(values[split.assignments[0]])


FORM = MembershipForm(
    "column", read_partition_column, write_partition_column, lambda inventory: detect_partition_columns(inventory)
)
