"""Hidden states on disk: a column per layer, so that one layer is read without the rest."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from brewlens.core.arrays import Floats
from brewlens.storage import parquet
from brewlens.storage.lens_files import positions
from brewlens.storage.parquet import File

#: Activations hardly compress, and dictionaries and statistics only cost time.
WRITE_OPTIONS = {"compression": "none", "use_dictionary": False, "write_statistics": False}


def hidden_table(ids: Sequence[str], hidden: Floats, bfloat16: bool = False) -> pa.Table:
    """[n, L, d] as one fixed-width binary value per sample and layer.

    A bfloat16 number is the upper half of a float32, so keeping that half loses nothing.
    """
    values = (hidden.view(np.uint32) >> 16).astype("<u2") if bfloat16 else hidden.astype("<f4")
    kind = pa.binary(values.shape[2] * values.itemsize)
    encoding = {"dtype": "bfloat16" if bfloat16 else "float32"}
    fields, columns = [pa.field("id", pa.string())], [pa.array(ids, pa.string())]
    for layer in range(values.shape[1]):
        data = pa.py_buffer(np.ascontiguousarray(values[:, layer]))
        fields.append(pa.field(f"layer_{layer}", kind, metadata=encoding))
        columns.append(pa.Array.from_buffers(kind, len(values), [None, data]))
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


class HiddenStates:
    """A stored `hidden.parquet`. Every read gives float32."""

    def __init__(self, path: File) -> None:
        self.path = path
        self.ids: pl.Series = parquet.read(path, ["id"])["id"]
        with parquet.reader(path) as file:
            self.n_layers = len(file.schema_arrow) - 1

    def layer(self, layer: int) -> Floats:
        """One layer's [n, d] states, in the order of `ids`."""
        with parquet.reader(self.path) as file:
            return _floats(file.read([f"layer_{layer}"]), f"layer_{layer}")

    def shards(self) -> Iterator[tuple[list[str], Floats]]:
        """Ids and [n, L, d] states, a row group at a time."""
        with parquet.reader(self.path) as file:
            for group in range(file.num_row_groups):
                table = file.read_row_group(group)
                yield table["id"].to_pylist(), self._stack(table)

    def take(self, ids: Sequence[str] | pl.Series) -> Floats:
        """These samples' [n, L, d] states. Only the row groups that hold them are read."""
        rows = positions(ids, self.ids, self.path)
        with parquet.reader(self.path) as file:
            width = _floats(file.schema_arrow.empty_table(), "layer_0").shape[1]
            taken = np.empty((len(rows), self.n_layers, width), np.float32)
            start = 0
            for group in range(file.num_row_groups):
                stop = start + file.metadata.row_group(group).num_rows
                here = (rows >= start) & (rows < stop)
                if here.any():
                    taken[here] = self._stack(file.read_row_group(group).take(rows[here] - start))
                start = stop
        return taken

    def _stack(self, table: pa.Table) -> Floats:
        return np.stack([_floats(table, f"layer_{i}") for i in range(self.n_layers)], axis=1)


def _floats(table: pa.Table, name: str) -> Floats:
    field = table.schema.field(name)
    size = field.type.byte_width
    column = table[name].combine_chunks()
    data = np.frombuffer(column.buffers()[1] or b"", np.uint8, len(column) * size)
    rows = data.reshape(len(column), size)
    if field.metadata[b"dtype"] == b"bfloat16":
        return (rows.view("<u2").astype(np.uint32) << 16).view(np.float32)
    return rows.view("<f4").astype(np.float32)
