"""Class counts per unit, and measures of a partition's class imbalance."""

from dataclasses import dataclass

import numpy as np

from gate.solve.cells import NO_GROUP, IntArray, sum_by_index

SHARE_SCALE = 1 << 24  # shares are fixed-point integers, so rounding is the same on every machine


@dataclass(frozen=True)
class ClassCounts:
    """A sparse table with one entry per unit and class, sorted by unit.

    A histogram is an array of shape (2, class count): row counts, then group counts.
    """

    entry_units: IntArray
    entry_classes: IntArray
    entry_counts: IntArray  # shape (2, entry count): rows, then groups
    minimums: IntArray  # shape (2, 1): the rows and groups of each class that every partition should have
    class_row_counts: IntArray
    total_row_count: int
    unit_offsets: IntArray  # the index of each unit's first entry, followed by the entry count
    units_by_class: list[IntArray]

    @classmethod
    def from_rows(cls, units: IntArray, groups: IntArray, labels: IntArray, minimums: tuple[int, int]) -> ClassCounts:
        """Build the table from each row's unit, first-level group and label. A negative label is a missing one."""
        has_label = labels >= 0
        classes = np.unique(labels[has_label], return_inverse=True)[1]
        class_count = int(classes.max(initial=0)) + 1
        keys, entry_by_row, row_counts = np.unique(
            units[has_label] * class_count + classes, return_inverse=True, return_counts=True
        )
        labelled_groups = groups[has_label]
        first_rows = np.unique(labelled_groups * class_count + classes, return_index=True)[1]
        first_rows = first_rows[labelled_groups[first_rows] != NO_GROUP]
        group_counts = np.bincount(entry_by_row[first_rows], minlength=len(keys))
        entry_units, entry_classes = np.divmod(keys, class_count)
        class_offsets = np.cumsum(np.bincount(entry_classes))[:-1]
        return cls(
            entry_units=entry_units,
            entry_classes=entry_classes,
            entry_counts=np.array([row_counts, group_counts]),
            minimums=np.array(minimums)[:, None],
            class_row_counts=sum_by_index(entry_classes, row_counts, class_count),
            total_row_count=len(units),
            unit_offsets=np.searchsorted(entry_units, np.arange(units.max() + 2)),
            units_by_class=np.split(entry_units[np.argsort(entry_classes, kind="stable")], class_offsets),
        )

    @property
    def class_count(self) -> int:
        return len(self.class_row_counts)

    def build_histogram(self, entries: IntArray | slice) -> IntArray:
        classes = self.entry_classes[entries]
        return np.array([sum_by_index(classes, counts[entries], self.class_count) for counts in self.entry_counts])

    def build_unit_histogram(self, unit: int) -> IntArray:
        return self.build_histogram(slice(self.unit_offsets[unit], self.unit_offsets[unit + 1]))

    def find_majority_classes(self) -> IntArray:
        """Return each unit's class with the most rows, or 0 for a unit without labels."""
        starts = self.unit_offsets[:-1]
        stops = self.unit_offsets[1:]
        has_label = stops > starts
        sorted_entries = np.lexsort((self.entry_counts[0], self.entry_units))
        majority_classes = np.zeros(len(starts), np.int64)
        majority_classes[has_label] = self.entry_classes[sorted_entries[stops[has_label] - 1]]
        return majority_classes

    def compute_deficits(self, histograms: IntArray) -> IntArray:
        """Return, per class, the rows plus groups by which each histogram is below `minimums`."""
        deficits: IntArray = np.maximum(self.minimums - histograms, 0).sum(axis=-2)
        return deficits

    def compute_imbalance(self, histograms: IntArray, row_counts: IntArray) -> IntArray:
        """Return, per histogram, the sum of squared differences between its class shares and the overall shares."""
        shares = histograms[:, 0] * SHARE_SCALE // np.maximum(row_counts, 1)[:, None]
        differences = shares - self.class_row_counts * SHARE_SCALE // self.total_row_count
        imbalance: IntArray = (differences * differences).sum(axis=1)
        return imbalance

    def find_imbalanced_classes(self, histogram: IntArray, row_count: int) -> IntArray:
        """Return the classes that have a deficit, then those more than half a row from their overall share."""
        deviations = abs(histogram[0] * self.total_row_count - row_count * self.class_row_counts)
        is_imbalanced = 2 * deviations > self.total_row_count
        return np.concatenate([np.flatnonzero(self.compute_deficits(histogram)), np.flatnonzero(is_imbalanced)])
