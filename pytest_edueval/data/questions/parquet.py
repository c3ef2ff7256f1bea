"""Question files in Parquet."""

from pytest_edueval.core.errors import require_extra
from pytest_edueval.data.questions.records import Record, python_records
from pytest_edueval.data.questions.source import MOST_ROWS, MOST_UNPACKED_BYTES, Source


def parse_parquet(source: Source) -> list[Record]:
    """The file's records."""
    require_extra("hub", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(source.read_bytes()))
        groups = [file.metadata.row_group(n) for n in range(file.metadata.num_row_groups)]
        if file.metadata.num_rows > MOST_ROWS:
            raise source.too_big("", MOST_ROWS, "rows")
        if sum(group.total_byte_size for group in groups) > MOST_UNPACKED_BYTES:
            raise source.too_big("", MOST_UNPACKED_BYTES // 10**6, "MB unpacked")
        table = file.read()
        for position, field in enumerate(table.schema):
            if pyarrow.types.is_float32(field.type):
                # By way of its text, since a direct cast makes 0.10000000149 of 0.1.
                column = table[position].cast(pyarrow.string()).cast(pyarrow.float64())
                table = table.set_column(position, field.name, column)
        rows = table.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise source.error("", f"this is not readable Parquet ({error}).") from None
    return python_records(source, rows)
