"""The splits and partitions of a membership.

Each partition of each split is a slot, and each slot is one bit of a mask. A row's mask has the bits of the slots that
contain it, so the ledger has one record per row for any number of splits.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from gate.contract.model import ROLES, Contract, Role
from gate.contract.paths import get_natural_sort_key
from gate.engine.templates import Fragment, join_sql
from gate.errors import InputError

MAX_PARTITIONS = 256
MAX_SPLITS = 1000
MAX_SLOTS = 3000
MAX_INTEGER_MASK_BITS = 64  # a longer mask is a bit string

type PartitionKeys = Sequence[tuple[int, str]]  # the split's index and the partition's name


@dataclass(frozen=True)
class SplitPartition:
    index: int
    split: int
    name: str
    role: Role


@dataclass(frozen=True)
class Layout:
    split_names: tuple[str | None, ...] = ()
    slots: tuple[SplitPartition, ...] = ()
    allowed_overlaps: frozenset[tuple[str, str]] = frozenset()  # pairs of partition names, in both orders

    @property
    def has_integer_masks(self) -> bool:
        return len(self.slots) <= MAX_INTEGER_MASK_BITS

    def get_partitions(self, split: int) -> tuple[SplitPartition, ...]:
        """Every split has the same partitions: train first, then validation, then test."""
        partition_count = len(self.slots) // len(self.split_names)
        return self.slots[split * partition_count : (split + 1) * partition_count]

    def get_separated_slots(self, slot: SplitPartition) -> tuple[SplitPartition, ...]:
        """Return the other slots of the split of `slot`, less those that it may overlap."""
        others = (other for other in self.get_partitions(slot.split) if other != slot)
        return tuple(other for other in others if (slot.name, other.name) not in self.allowed_overlaps)

    def find_slots(self, keys: PartitionKeys) -> list[SplitPartition]:
        slots = (self._slots_by_key.get((split, name.casefold())) for split, name in keys)
        return [slot for slot in slots if slot]

    def compute_mask(self, partition: str, splits: Iterable[int] | None = None) -> int:
        """Return the bits of `partition` in `splits` (default: all)."""
        if splits is None:
            splits = range(len(self.split_names))
        return sum(1 << slot.index for slot in self.find_slots([(split, partition) for split in splits]))

    def build_mask_sql(self, slots: Iterable[SplitPartition] = ()) -> Fragment:
        return self.build_bits_sql(sum({1 << slot.index for slot in slots}))

    def build_bits_sql(self, bits: int) -> Fragment:
        """Return `bits` as a literal of the mask type."""
        if self.has_integer_masks:
            return t"{bits}::ubigint"
        digits = f"{bits:0{len(self.slots)}b}"
        return t"{digits}::bit"

    def build_overlap_sql(self, mask: Fragment, bits: Fragment) -> Fragment:
        """Build the condition that two masks share a slot. `bit_count` is faster on bit strings than `<>`."""
        return t"(bit_count({mask} & {bits}) > 0)"

    def build_has_slot_sql(self, mask: Fragment = t"mask") -> Fragment:
        """Build the condition for joining `mask` to `slots`. Its cost does not grow with the length of the mask."""
        if self.has_integer_masks:
            return t"({mask} & bit) <> 0"
        return t"get_bit({mask}, {len(self.slots) - 1} - slot) = 1"

    def build_split_count_sql(self, role: Role | None = None) -> Fragment:
        """Build the number of splits in which `mask` has a partition (with `role`, if that is given)."""
        partitions = [slot for slot in self.get_partitions(0) if role in (None, slot.role)]
        if len(self.split_names) == 1 or not partitions:
            return t"least(bit_count(mask & {self.build_mask_sql(partitions)}), 1)"
        # Each partition's bits move to the first slot of their splits.
        shifted_masks = (
            t"((mask & {self.build_bits_sql(self.compute_mask(slot.name))}) >> {slot.index})" for slot in partitions
        )
        return t"bit_count({join_sql(shifted_masks, t' | ')})"

    @cached_property
    def _slots_by_key(self) -> dict[tuple[int, str], SplitPartition]:
        return {(slot.split, slot.name.casefold()): slot for slot in self.slots}


def build_layout(contract: Contract, split_names: Sequence[str | None], found_names: Iterable[str]) -> Layout:
    """Combine the contract's partitions with `found_names`, in the contract's spelling where it has one."""
    declared_names = [partition.name for partition in contract.partitions]
    names: dict[str, str] = {}
    for name in (*declared_names, *sorted(set(found_names), key=get_natural_sort_key)):
        names.setdefault(name.casefold(), name)
    validate_partition_count(contract, len(split_names), len(names))
    partitions = sorted(map(contract.get_partition, names.values()), key=lambda partition: ROLES.index(partition.role))
    slots = tuple(
        SplitPartition(index, split, partition.name, partition.role)
        for index, (split, partition) in enumerate(product(range(len(split_names)), partitions))
    )
    allowed_overlaps = set()
    for partition in contract.partitions:
        for name in partition.may_overlap:
            other_name = contract.get_partition(name).name
            allowed_overlaps |= {(partition.name, other_name), (other_name, partition.name)}
    return Layout(tuple(split_names), slots, frozenset(allowed_overlaps))


def validate_partition_count(contract: Contract, split_count: int, partition_count: int) -> None:
    for count, limit, noun in (
        (partition_count, MAX_PARTITIONS, "partitions"),
        (split_count, MAX_SPLITS, "splits"),
        (split_count * partition_count, MAX_SLOTS, "partitions over all splits"),
    ):
        if count > limit:
            cause = f"it has more than the limit of {limit:,} {noun}; check that it names the right column or file"
            raise create_membership_error(contract, cause)


def format_fold_name(fold: str) -> str:
    return fold if fold.casefold().startswith("fold") else f"fold {fold}"


def create_membership_error(contract: Contract, cause: str) -> InputError:
    return InputError(contract.path, f"membership: {cause}", contract.get_line("membership"))
