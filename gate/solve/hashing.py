"""The splitter `hash`: a group's partition depends on its name alone, so growth never moves a row.

The first 8 bytes of SHA-256(salt + ":" + name), big-endian and divided by 2 ** 64, give a number from 0 to 1. The
partitions divide that range by their shares, the last partition first. Replay depends on this, so it must not change.
"""

import hashlib
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from gate.contract.artifact import Json
from gate.contract.model import Contract, PartitionSettings
from gate.contract.splitter import parse_recorded_stages
from gate.solve.cells import IntArray
from gate.solve.rows import CannotDrawError, RowSource

DEFAULT_HELD_OUT_SHARE = Fraction(1, 5)


def serialize_shares(contract: Contract, names: Sequence[str]) -> Json:
    """Build the artifact's `splitter.terms`, so that a revised contract moves no row. `names` starts with train."""
    shares = [_get_target_share(contract.get_partition(name)) for name in names]
    rest = 1 - sum((share or Fraction() for share in shares[1:]), Fraction())
    if open_count := shares[1:].count(None):
        open_share = min(DEFAULT_HELD_OUT_SHARE, rest / 2) if shares[0] is None else rest - shares[0]
        shares = [open_share / open_count if share is None else share for share in shares]
    shares[0] = 1 - sum((share or Fraction() for share in shares[1:]), Fraction())
    for name, share in zip(names, shares, strict=True):
        if share is None or share <= 0:
            raise CannotDrawError(f"the shares under `partitions` leave nothing for {name}")
    return {"partitions": [{"name": name, "share": str(share)} for name, share in zip(names, shares, strict=True)]}


def _get_target_share(partition: PartitionSettings) -> Fraction | None:
    """Return the required share of groups or else of rows, or the middle of its band."""
    size = partition.groups or partition.rows
    if size is None:
        return None
    amounts = [amount for amount in (size.exact, size.min, size.max) if amount is not None]
    shares = [amount for amount in amounts if isinstance(amount, Fraction)]
    if size.exact is not None and not shares:
        raise CannotDrawError(f"it needs a share for {partition.name}, such as {{min: 15%, max: 25%}}, not a count")
    if len(shares) == 1 and size.exact is None:  # aim inside a one-sided limit, which the hash would miss half the time
        margin = min(shares[0], 1 - shares[0]) / 4
        return shares[0] + margin if shares[0] == size.min else shares[0] - margin
    return sum(shares, Fraction()) / len(shares) if shares else None


def draw_by_hash(contract: Contract, record: Json, rows: RowSource, input_rows: IntArray) -> list[IntArray]:
    """Return the row indices of each partition."""
    if rows.has_list_groups(0):
        raise CannotDrawError(f"a row can be in several groups of {contract.levels[0].name}; use `name: constrained`")
    try:
        shares = [Fraction(partition["share"]) for partition in record["terms"]["partitions"]]
    except KeyError, ValueError, ZeroDivisionError:
        raise CannotDrawError("splitter.terms.partitions needs a `share`, such as 1/5, for each partition") from None
    names, codes = rows.get_unit_names()
    prefix = f"{parse_recorded_stages(record)[0].get('salt')}:"
    digests = b"".join(hashlib.sha256((prefix + name).encode()).digest()[:8] for name in names)
    limits = [min(max(int(total * 2**64), 0), 2**64 - 1) for total in accumulate(shares[:0:-1])]
    ranges = np.searchsorted(np.array(limits, np.uint64), np.frombuffer(digests, ">u8"), side="right")
    assignment = (len(shares) - 1 - ranges)[codes[input_rows]]
    return [input_rows[assignment == index] for index in range(len(shares))]
