"""What a cluster must do: move blocks of bytes by shard, and call a function on them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, Protocol


class Block(NamedTuple):
    """A part of a file that one task sends to another."""

    channel: str  # the pass that receives it
    shard: int
    table: str
    file_id: str
    offset: int
    data: bytes


type BlockFunction = Callable[[Iterable[Block]], Iterator[Block]]


class Executor[Dataset](Protocol):
    """A `Dataset` is a set of blocks that stays on the cluster, and can be read several times."""

    def create_dataset(self, channel: str, shard_count: int) -> Dataset:
        """Return one empty block for each shard."""

    def map_shards(
        self, dataset: Dataset, channels: Collection[str], partition_count: int, function: BlockFunction
    ) -> Dataset:
        """Call `function` on the blocks of `channels`. A call gets all blocks of each shard that it gets."""

    def concatenate_datasets(self, first: Dataset, second: Dataset) -> Dataset: ...

    def collect_blocks(self, dataset: Dataset, channel: str) -> list[Block]: ...

    def release_datasets(self) -> None: ...
