"""Long stages in shards, so that a killed one redoes at most one of them."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from brewlens.storage import parquet
from brewlens.storage.parquet import File, MemoryFile

log = logging.getLogger(__name__)

#: Samples in a shard: under two minutes of work on a laptop, and about 500 MB for a 14B model.
SHARD_SIZE = 512


class Checkpoint:
    """Finished shards of a stage's outputs, in a `.partial` folder beside the first output.

    Snakemake deletes a failed job's outputs but leaves that folder. `key` stands for all that the
    shards depend on; those with another key are discarded. `check` raises an error if the key no
    longer holds. Outputs in memory have their shards there too.
    """

    def __init__(
        self,
        outputs: Mapping[str, File],
        provenance: parquet.Provenance,
        key: str = "",
        check: Callable[[], None] = lambda: None,
    ) -> None:
        self.outputs, self.provenance, self.key, self._check = outputs, provenance, key, check
        first = next(iter(outputs.values()))
        self._folder = first.with_suffix(".partial") if isinstance(first, Path) else None
        self._parts: dict[str, list[File]] = {}

    def pending(self, shards: int) -> Iterator[int]:
        """The numbers of the shards that are still to compute, of `shards` in all."""
        digest = hashlib.sha256(f"{self.key}/{shards}".encode()).hexdigest()[:32]
        for other in self._folder.glob("*") if self._folder else ():
            if other.name != digest:
                log.info("Discarding %s, a checkpoint from other inputs.", other)
                shutil.rmtree(other)
        for name in self.outputs:
            files = (f"{digest}/{name}-{shard}.parquet" for shard in range(shards))
            self._parts[name] = [self._folder / f if self._folder else MemoryFile(f) for f in files]
        for shard in range(shards):
            if all(parts[shard].exists() for parts in self._parts.values()):
                log.info("Shard %d of %d: kept from an earlier attempt.", shard + 1, shards)
            else:
                log.info("Shard %d of %d.", shard + 1, shards)
                yield shard

    def save(self, name: str, shard: int, table: pa.Table, **options: Any) -> None:
        self._check()
        with parquet.writer(self._parts[name][shard], table.schema, {}, **options) as sink:
            sink.write_table(table)

    def read(self, name: str) -> Iterator[pa.Table]:
        for part in self._parts[name]:
            with parquet.reader(part) as file:
                table = file.read()
            yield table

    def finish(self, options: Mapping[str, Mapping[str, Any]] | None = None, **notes: Any) -> None:
        """Write each output with a row group per shard, holding one shard at a time.

        `options` are pyarrow's, by output. `notes` join the provenance.
        """
        provenance = {**self.provenance, **notes}
        for name, output in self.outputs.items():
            with parquet.reader(self._parts[name][0]) as file:
                schema = file.schema_arrow
            own = (options or {}).get(name, {})
            with parquet.writer(output, schema, provenance, **own) as sink:
                for table in self.read(name):
                    sink.write_table(table)
        if self._folder:
            shutil.rmtree(self._folder)
