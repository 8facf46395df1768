"""How the time of a load on TPC-H depends on its rows, on the vault's size and age, and on the order of deliveries."""

import statistics
import tempfile
from contextlib import nullcontext
from pathlib import Path

import server
from harness import flags, in_own_process, new_process, new_target
from run import load_ours
from workload import write_deliveries

DAYS = 302


def timed(url, scratch, folders):
    """Loads the folders into a new vault in this order, and returns each one's seconds."""
    seconds = {}
    with (
        server.staged(url, folders) if url else nullcontext(),
        new_target(url, scratch, "growth") as target,
        new_process() as run,
    ):
        for folder in folders:
            server.settle(url) if url else None
            (seconds[folder], _), _ = run(load_ours, target, folder)
    return seconds


def size(url, scratch, scale, seed):
    small, large = (write_deliveries(scratch / str(share), scale * share, seed) for share in (0.1, 1))
    few, many = (list(timed(url, scratch, folders[:3]).values()) for folders in (small, large))
    for name, before, after in zip(("first load", "snapshot", "delta"), few, many, strict=True):
        print(f"ten times the rows, {name}: {before:.2f} s, {after:.2f} s ({after / before:.1f}×)")
    few, many = (
        statistics.median(list(timed(url, scratch, [first, *small[2:]]).values())[1:]) for first in (small[0], large[0])
    )
    print(f"the same delta, in a vault ten times as large: {few:.2f} s, {many:.2f} s ({many / few:.1f}×)")


def lateness(url, scratch, scale, seed):
    first, snapshot, delta, *rest = write_deliveries(scratch / "late", scale, seed)
    in_order = timed(url, scratch, [first, snapshot, delta])
    late = timed(url, scratch, [first, *rest, snapshot, delta])
    for folder in (snapshot, delta):
        before, after = in_order[folder], late[folder]
        print(f"{folder.name[4:]} in order, and late: {before:.2f} s, {after:.2f} s ({after / before:.1f}×)")


def age(url, scratch, scale, seed):
    deltas = list(timed(url, scratch, write_deliveries(scratch / "age", scale, seed, DAYS)).values())[2:]
    # Means, so that the loads which tidy the file count too.
    early, late = (statistics.mean(part) for part in (deltas[2:18], deltas[-16:]))
    print(
        f"the 16 deltas around the 10th, and the last 16 of {len(deltas)}: {early:.2f} s, {late:.2f} s ({late / early:.1f}×)"
    )


def memory(url, scratch, scale, seed):
    with new_target(url, scratch, "growth") as target:
        for folder in write_deliveries(scratch / "memory", scale * 3, seed)[:3]:
            (seconds, _), peak = in_own_process(load_ours, target, folder, "2GB")
            print(f"scale {scale * 3:g} under 2 GB, {folder.name[4:]}: {seconds:.1f} s, {peak / 1e9:.2f} GB resident")


def main():
    parts = {each.__name__: each for each in (size, lateness, age, memory)}
    parser = flags(__doc__, "scale", "postgres")
    parser.add_argument("parts", nargs="+", choices=parts)
    arguments = parser.parse_args()
    if arguments.postgres and "memory" in arguments.parts:
        parser.error("the memory setting is DuckDB's")
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](arguments.postgres, Path(scratch), arguments.scale, arguments.seed)


if __name__ == "__main__":
    main()
