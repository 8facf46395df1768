"""Each kind of entity and key beside a standard satellite with hash keys: a first load, then 2% changed."""

import json
import statistics
import tempfile
from datetime import datetime
from pathlib import Path

import duckdb
from harness import flags, new_target

from hubwright import Vault

COLUMNS = ["name", "amount", "since"]


def model(satellite=None, link=None, source=None, **top):
    keys = {"customer": "id"} | ({link["hubs"][1]: "other"} if link else {})
    settings = {"parent": "pair" if link else "customer", "columns": COLUMNS, **(satellite or {})}
    own = {"satellites": {"details": settings}} if satellite is not None else {"links": ["pair"] if link else []}
    return top | {
        "hubs": {"customer": {"key": "id", "roles": ["parent"]}, "club": {"key": "id"}},
        "links": {"pair": link} if link else {},
        "sources": {"rows": {"mode": "snapshot", **(source or {"keys": keys, **own})}},
    }


MEMBER = {"hubs": ["customer", "club"]}
GROUPED = {"keys": {"customer": "household"}}
KINDS = {
    "standard satellite, MD5": model({}),
    "effectivity satellite": model({"driving_key": "customer", "columns": []}, MEMBER),
    "status satellite": model({"columns": []}),
    "multi-active satellite": model(
        source=GROUPED | {"satellites": {"details": {"parent": "customer", "columns": COLUMNS, "multi_active": True}}}
    ),
    "per-member satellite": model(
        source=GROUPED | {"satellites": {"details": {"parent": "customer", "columns": COLUMNS, "child_key": "kind"}}}
    ),
    "static satellite": model({"static": True}),
    "record tracking": model({"keep_unchanged": True, "columns": []}),
    "zero records": model({"zero_records": True}),
    "stored end dates": model({"end_dates": "stored"}),
    "transactional link": model(None, MEMBER | {"child_key": "kind", "columns": ["since"]}),
    "hierarchical or same-as link": model(None, {"hubs": ["customer", "parent"]}),
    "reference table": model(source={"references": {"codes": {"key": "id", "columns": COLUMNS, "history": True}}}),
    **{f"{name} keys": model({}, keys={"algorithm": name}) for name in ("sha1", "sha256", "sha512")},
    "MD5 keys as hex": model({}, keys={"format": "hex"}),
    **{f"{name} keys": model({}, keys={"strategy": name}) for name in ("natural", "sequence")},
}


def write_rows(path, rows, seed, day):
    is_changed = f"({day} > 1 AND hash(n, {seed}) % 50 = 0)::INTEGER"
    path.parent.mkdir()
    duckdb.sql(f"""COPY (SELECT 'C' || n AS id, 'H' || n // 3 AS household, 'kind' || n % 3 AS kind,
            'C' || (hash(n) + {is_changed}) % 50000 AS other, 'Name ' || hash(n, {seed}) AS name,
            (n % 9973 / 100 + {is_changed})::DECIMAL(9, 2) AS amount, DATE '2020-01-01' + (n % 2000)::INTEGER AS since
        FROM range({rows}) AS numbers (n)) TO '{path}'""")


def main():
    parser = flags(__doc__, "runs", "postgres")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--skip", action="append", default=[], metavar="WORD", help="leave out kinds with this word")
    arguments = parser.parse_args()
    print("| | First load | Second snapshot | Both, against the first row |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        files, model_file, base = (
            [Path(scratch, str(day), "rows.parquet") for day in (1, 2)],
            Path(scratch, "vault.yml"),
            None,
        )
        for day, path in enumerate(files, start=1):
            write_rows(path, arguments.rows, arguments.seed, day)
        for name in (name for name in KINDS if not any(word in name for word in arguments.skip)):
            model_file.write_text(json.dumps(KINDS[name]))
            runs = []
            for _ in range(arguments.runs):
                with new_target(arguments.postgres, Path(scratch), "kinds") as target:
                    vault = Vault(model_file, target)
                    runs.append(
                        [
                            vault.load(path, as_of=datetime(2026, 1, day), strict=True).seconds
                            for day, path in enumerate(files, 1)
                        ]
                    )
            first, second = map(statistics.median, zip(*runs, strict=True))
            base = base or first + second
            print(f"| {name} | {first:.2f} s | {second:.2f} s | {(first + second) / base:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
