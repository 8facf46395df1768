"""TPC-H as daily deliveries: OUT/DAY_kind/TABLE.parquet.

001_initial   every row, less the 2% of orders that come later
002_snapshot  every row again: 2% changed, and 1% of orders new
003_delta...  only that day's changed rows (0.5%) and new orders
"""

import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import duckdb

# For each table: its key, the number that changes, and the order key where rows arrive over time.
TABLES = {
    "nation": ("n_nationkey", "n_regionkey", None),
    "customer": ("c_custkey", "c_acctbal", None),
    "supplier": ("s_suppkey", "s_acctbal", None),
    "part": ("p_partkey", "p_retailprice", None),
    "partsupp": ("ps_partkey, ps_suppkey", "ps_availqty", None),
    "orders": ("o_orderkey", "o_totalprice", "o_orderkey"),
    "lineitem": ("l_orderkey, l_linenumber", "l_extendedprice", "l_orderkey"),
}


def write_deliveries(out, scale, seed, deltas=3, file_format="parquet"):
    """Returns the folders in order."""
    kinds = ["initial", "snapshot", *["delta"] * deltas]
    folders = [out / f"{day:03}_{kind}" for day, kind in enumerate(kinds, start=1)]
    generator = Path(sys.executable).with_name("tpchgen-cli")
    with tempfile.TemporaryDirectory() as base, duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        subprocess.run([generator, "parquet", "-q", "-s", str(scale), "-o", base], check=True)
        for day, folder in enumerate(folders, start=1):
            folder.mkdir(parents=True)
            for table in TABLES:
                rows = _rows(table, Path(base, f"{table}.parquet"), day, seed, deltas)
                database.execute(f"COPY ({rows}) TO '{folder / table}.{file_format}'")
    return folders


def day_of(folder):
    return int(folder.name.partition("_")[0])


def as_of(folder):
    return datetime(2025, 12, 31) + timedelta(day_of(folder))


def _lot(columns, salt):
    return f"(hash(hash('{salt}', {columns})) % 10000)"


def _rows(table, file, day, seed, deltas):
    key, measure, order_key = TABLES[table]
    arrival = "1"
    if order_key:
        lot = _lot(order_key, f"arrive{seed}")
        arrival = f"CASE WHEN {lot} >= 200 THEN 1 WHEN {lot} >= 100 THEN 2 ELSE 3 + {lot} % {deltas} END"
    changes_per_10000 = {1: 0, 2: 200}.get(day, 50)
    is_changed = f"{_lot(key, f'change{seed}-{day}')} < {changes_per_10000}"
    is_sent = f"{arrival} <= {day}" + (f" AND ({is_changed} OR {arrival} = {day})" if day > 2 else "")
    changed = f"cast_to_type({measure} + CASE WHEN {is_changed} THEN {day} ELSE 0 END, {measure})"
    return f"SELECT * REPLACE ({changed} AS {measure}) FROM '{file}' WHERE {is_sent}"
