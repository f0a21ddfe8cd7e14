"""Long jobs in shards, so that a killed job redoes at most one of them."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from brewlens.core.files import file_digest
from brewlens.storage import parquet
from brewlens.workflow.job import Job

log = logging.getLogger(__name__)

#: Samples in a shard: under two minutes of work on a laptop, and about 500 MB for a 14B model.
SHARD_SIZE = 512


class Checkpoint:
    """Finished shards of a job's outputs, in a `.partial` folder beside the first output.

    Snakemake deletes a failed job's outputs but leaves that folder. Shards are keyed by the job's
    code, settings and input contents, and by `context`; those with another key are discarded.
    """

    def __init__(self, job: Job, shards: int, context: Mapping[str, Any]) -> None:
        self.job, self.shards = job, shards
        inputs = [file_digest(path).hex() for name in job.named_inputs for path in job.inputs(name)]
        key = hashlib.sha256(json.dumps([job.key, shards, inputs, context]).encode()).hexdigest()
        self.folder = job.output(next(iter(job.named_outputs))).with_suffix(".partial") / key[:32]
        for other in self.folder.parent.glob("*"):
            if other != self.folder:
                log.info("Discarding %s, a checkpoint from other inputs.", other)
                shutil.rmtree(other)

    def pending(self) -> Iterator[int]:
        """The shards still to compute."""
        for shard in range(self.shards):
            if all(self._part(name, shard).exists() for name in self.job.named_outputs):
                log.info("Shard %d of %d: kept from an earlier attempt.", shard + 1, self.shards)
            else:
                log.info("Shard %d of %d.", shard + 1, self.shards)
                yield shard

    def save(self, name: str, shard: int, table: pa.Table, **options: Any) -> None:
        with parquet.writer(self._part(name, shard), table.schema, {}, **options) as sink:
            sink.write_table(table)

    def read(self, name: str) -> Iterator[pa.Table]:
        for shard in range(self.shards):
            with parquet.reader(self._part(name, shard)) as file:
                table = file.read()
            yield table

    def merge(self, name: str, provenance: parquet.Provenance, **options: Any) -> None:
        """Write the output `name` with a row group per shard, holding one shard at a time."""
        with parquet.reader(self._part(name, 0)) as file:
            schema = file.schema_arrow
        with parquet.writer(self.job.output(name), schema, provenance, **options) as sink:
            for table in self.read(name):
                sink.write_table(table)

    def discard(self) -> None:
        shutil.rmtree(self.folder.parent)

    def _part(self, name: str, shard: int) -> Path:
        return self.folder / f"{name}-{shard}.parquet"
