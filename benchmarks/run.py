"""Hubwright beside datavault4sqlglot on TPC-H: a first load, a snapshot and a delta, each in a fresh process.

pip install ".[bench]"
python benchmarks/run.py --scale 1
"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import server
from harness import flags, in_own_process, new_process, new_target
from workload import as_of, day_of, write_deliveries

MODEL = Path(__file__).with_name("vault.yml")


def load_ours(target, folder, memory=None):
    from hubwright import Vault

    if target.startswith("postgres"):
        vault, delivery = Vault(server.model_for_tables(MODEL, folder), target), None
    else:
        place = server.warm_spark(target) if target.startswith("spark:") else target
        vault, delivery = Vault(MODEL, place, memory=memory), folder
    started = time.perf_counter()
    report = vault.load(delivery, as_of=as_of(folder), mode="delta" if day_of(folder) > 2 else None)
    seconds = time.perf_counter() - started
    counts = (f"(SELECT count(*) - 2 FROM {table}) AS {table}" for table in {each.entity for each in report.entities})
    return seconds, vault.query(f"SELECT {', '.join(counts)}").to_pylist()[0]


def load_peer(target, folder):
    import peer

    return peer.load(target, folder, day_of(folder))


def main():
    parser = flags(__doc__, "scale", "runs", "postgres")
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument(
        "--spark",
        choices=["shared", "fresh"],
        help="on a local Spark, whose start is not timed: one for all loads, or a new one for each",
    )
    arguments = parser.parse_args()
    place = "spark" if arguments.spark else arguments.postgres
    seconds, memory, sizes = defaultdict(list), defaultdict(int), {}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        workload = (Path(scratch), arguments.scale, arguments.seed, 3, arguments.format)
        folders = in_own_process(write_deliveries, *workload)[0][:3]
        if arguments.postgres:
            stack.enter_context(server.staged(arguments.postgres, folders))
        measured = stack.enter_context(new_process()) if arguments.spark == "shared" else in_own_process
        for run in range(arguments.runs):
            with ExitStack() as vaults:
                targets = {
                    loader: vaults.enter_context(new_target(place, Path(scratch), f"{loader.__name__}_{run}"))
                    for loader in (load_peer, load_ours)
                }
                for folder in folders:
                    rows = {}
                    for loader, target in targets.items():
                        server.settle(arguments.postgres) if arguments.postgres else None
                        (taken, rows[loader]), peak = measured(loader, target, folder)
                        seconds[folder.name, loader].append(taken)
                        memory[loader] = max(memory[loader], peak)
                    if rows[load_ours] != rows[load_peer]:
                        sys.exit(f"the two vaults differ after {folder.name}: {list(rows.values())}")
                sizes = {} if place else {each: Path(path).stat().st_size for each, path in targets.items()}

    print("| | datavault4sqlglot | Hubwright | Ratio |\n|---|--:|--:|--:|")
    for folder in folders:
        theirs, ours = (statistics.median(seconds[folder.name, loader]) for loader in (load_peer, load_ours))
        print(f"| {folder.name[4:]} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f}× as fast |")
    for name, figures in (("peak memory", memory), ("file size", sizes)) if sizes else ():
        theirs, ours = figures[load_peer], figures[load_ours]
        print(f"| {name} | {theirs / 1e9:.2f} GB | {ours / 1e9:.2f} GB | {ours / theirs:.2f}× as much |")


if __name__ == "__main__":
    main()
