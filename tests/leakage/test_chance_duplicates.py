"""Equal rows of few small values are chance only while their count is plausible."""

import pytest

from gate.measure.content_columns import ContentColumns


@pytest.mark.parametrize(
    ("expected_pair_count", "duplicate_count", "is_chance"),
    [
        (0.01, 1, False),
        (0.12, 1, True),  # Poisson probability 0.106
        (0.12, 2, False),  # 0.0064
        (0.7, 3, True),  # 0.028
        (0.7, 4, False),  # 0.0050
        (50, 500, True),
        (50, 501, False),
    ],
)
def test_an_improbable_count_is_not_chance(expected_pair_count, duplicate_count, is_chance):
    content = ContentColumns((), chance_pair_count=expected_pair_count)
    assert content.is_explained_by_chance(duplicate_count) == is_chance
