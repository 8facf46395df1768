"""`build` on TPC-H: a full build beside one after a delta, and a dimension and a PIT beside plain SQL for them."""

import tempfile
import time
from datetime import datetime
from pathlib import Path

import duckdb
from harness import flags
from run import MODEL
from workload import write_deliveries

from hubwright import Vault

MARTS = """
dimensions: {customer: {hub: customer}, part: {hub: part}, supplier: {hub: supplier}, order: {hub: order}}
facts: {lines: {satellite: line_details}}
pits: {order: {hub: order}}
"""
PLAIN_SQL = {
    "dim_order": """SELECT md5(h.order_hk || '||' || s.effective_from)::UUID
        AS key, h.order_key, s.* EXCLUDE (load_date, record_source)
        FROM sat_order_details_history AS s JOIN hub_order AS h USING (order_hk)""",
    "pit_order": """SELECT h.order_hk, d.as_of, coalesce(s.order_hk, '00000000000000000000000000000000') AS details_hk,
            coalesce(s.effective_from, '1900-01-01') AS details_from
        FROM hub_order AS h CROSS JOIN (SELECT DISTINCT as_of FROM vault_loads) AS d
        LEFT JOIN sat_order_details_history AS s
            ON s.order_hk = h.order_hk AND s.effective_from <= d.as_of AND d.as_of < s.effective_to""",
}


def plain_seconds(target, sql):
    started = time.perf_counter()
    with duckdb.connect(target, config={"preserve_insertion_order": False}) as database:
        database.execute(f"SET enable_progress_bar = false; CREATE OR REPLACE TABLE plain AS {sql}")
    return time.perf_counter() - started


def main():
    arguments = flags(__doc__, "scale").parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model, target = Path(scratch, "vault.yml"), Path(scratch, "vault.duckdb")
        model.write_text(MODEL.read_text() + MARTS)
        vault = Vault(model, target)
        for day, folder in enumerate(write_deliveries(Path(scratch), arguments.scale, arguments.seed), start=1):
            vault.load(folder, as_of=datetime(2026, 1, day), mode="delta" if day > 2 else None)
            print(f"build after {folder.name}: {vault.build().seconds:.2f} s", flush=True)
        print(f"full build: {vault.build(full=True).seconds:.2f} s")
        for name, sql in PLAIN_SQL.items():
            runs = [(vault.build(name, full=True).seconds, plain_seconds(target, sql)) for _ in range(3)]
            ours, plain = (sorted(seconds)[1] for seconds in zip(*runs, strict=True))
            print(f"{name} in full: {ours:.2f} s; plain SQL: {plain:.2f} s")


if __name__ == "__main__":
    main()
