"""Writes the Parquet files of this folder. Run it here, after `pip install duckdb pyarrow`.

The tests hold the values that each file should give.
"""

from datetime import date, datetime, time, timezone
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

DUCKDB_TYPES = """
SELECT true AS flag, -7::TINYINT AS tiny, 4000000000::UINTEGER AS unsigned, 18446744073709551615::UBIGINT AS huge,
       0.1::FLOAT AS single, 2.5::DOUBLE AS double, 'Café' AS text, 'b'::ENUM('a', 'b') AS choice,
       -4.35::DECIMAL(4, 2) AS cents, 80.10::DECIMAL(18, 2) AS price,
       -12345678901234567890.123::DECIMAL(38, 3) AS wide, DATE '2024-03-01' AS day, TIME '10:00:00.5' AS clock,
       TIMESTAMP '2024-03-01 10:00:00.25' AS local, TIMESTAMPTZ '2024-03-01 10:00:00+00' AS instant,
       INTERVAL 90 SECOND AS span, '00112233-4455-6677-8899-aabbccddeeff'::UUID AS id, '\\xFF\\x00'::BLOB AS bytes,
       '{"a": [1, 2]}'::JSON AS document, {'size': {'eu': 42}, 'tags': ['x', NULL]} AS shoe, MAP {1: 'one'} AS words
UNION ALL BY NAME SELECT false AS flag
"""


def write_duckdb_types() -> None:
    duckdb.sql(f"COPY ({DUCKDB_TYPES}) TO 'duckdb.parquet'")


def write_pyarrow_types() -> None:
    moment = datetime(1969, 12, 31, 23, 59, 59, 250000, tzinfo=timezone.utc)
    table = pa.table(
        {
            "KIND": pa.array(["socks", None]).dictionary_encode(),
            "millis": pa.array([moment, None], pa.timestamp("ms", "UTC")),
            "nanos": pa.array([moment, None], pa.timestamp("ns", "UTC")),
            "day": pa.array([date(1969, 12, 31), None]),
            "clock": pa.array([time(1, 2, 3), None], pa.time32("ms")),
            "price": pa.array([Decimal("-0.05"), None], pa.decimal128(5, 2)),
            "half": pa.array([1.5, float("nan")], pa.float32()).cast(pa.float16()),
            "nothing": pa.nulls(2),
        }
    )
    pq.write_table(table, "pyarrow.parquet", compression="zstd", store_schema=False)
    pq.write_table(table.select(["nanos"]), "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)


Item = dict[str, int | list[str | None] | None]


def items_of(row: int) -> list[Item | None] | None:
    """Gives lists in lists, with a NULL and an empty one at each level. The test has the same rule."""
    if row % 7 == 0:
        return None
    items: list[Item | None] = []
    for item in range(row % 4):
        turn = (row + item) % 5
        tags: list[str | None] | None = [None, f"t{row % 3}", "z"][: turn - 2] if turn >= 2 else None
        items.append({"n": item, "tags": tags} if turn > 0 else None)
    return items


def write_nested() -> None:
    """Writes several row groups of several pages, in both versions of pages and with several encodings."""
    rows = range(1500)
    item = pa.struct([("n", pa.int32()), ("tags", pa.list_(pa.string()))])
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), ("items", pa.list_(item))])
    table = pa.table({"id": list(rows), "items": [items_of(row) for row in rows]}, schema)
    pq.write_table(
        table,
        "nested_v1.parquet",
        row_group_size=1100,
        data_page_size=256,
        write_batch_size=400,
        compression="gzip",
        store_schema=False,
    )
    pq.write_table(
        table,
        "nested_v2.parquet",
        data_page_version="2.0",
        use_dictionary=False,
        column_encoding={"id": "DELTA_BINARY_PACKED", "items.list.element.tags.list.element": "DELTA_BYTE_ARRAY"},
        store_schema=False,
    )


def write_flat() -> None:
    """Writes columns whose pages end at different rows, and which have NULLs only in their last rows."""
    rows = range(1500)
    kept = [row if row < 1200 or row % 3 else None for row in rows]
    seconds = pa.array(kept, pa.timestamp("s", "UTC"))
    table = pa.table(
        {
            "small": pa.array(kept, pa.int16()),
            "word": [None if row is None else f"é{row % 7}" for row in kept],
            "long": [None if row is None else "xyz"[row % 3] * 20_000 for row in kept],
            "bytes": [None if row is None else (b"\xff" if row == 600 else b"ok") for row in kept],
            "millis": seconds,
            "micros": seconds.cast(pa.timestamp("us", "UTC")),
            "nanos": seconds.cast(pa.timestamp("ns", "UTC")),
            "local": seconds.cast(pa.timestamp("us")),
            "pair": [{"list": [row, row], "leaf": row} for row in rows],
        }
    )
    pq.write_table(
        table,
        "flat.parquet",
        row_group_size=1100,
        data_page_size=512,
        write_batch_size=150,
        use_dictionary=["word", "long", "bytes"],
        compression="zstd",
        store_schema=False,
        write_statistics=False,
    )


if __name__ == "__main__":
    write_duckdb_types()
    write_pyarrow_types()
    write_nested()
    write_flat()
