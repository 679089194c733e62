"""Audit a machine-learning data split against its contract.

`check` audits the files, `load` gives an accepted split to a training script, `record` stores one that a script drew,
and `audit` checks arrays and frames in memory. Each is imported on first use.
"""

lazy from gate.api.checking import check
lazy from gate.api.loading import load
lazy from gate.api.memory import audit
lazy from gate.api.recording import record
lazy from gate.api.report import NotAcceptedError, Report
lazy from gate.api.splits import Partition, Split, Splits
lazy from gate.api.usage import record_fit, record_use
lazy from gate.errors import GateError
lazy from gate.model.result import Finding

__version__ = "0.1.0"

__all__ = [
    "Finding",
    "GateError",
    "NotAcceptedError",
    "Partition",
    "Report",
    "Split",
    "Splits",
    "audit",
    "check",
    "load",
    "record",
    "record_fit",
    "record_use",
]
