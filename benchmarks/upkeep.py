"""The views, `check`, `unload` and `erase` on TPC-H, beside the time that its loads took."""

import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import server
from harness import flags, new_target
from run import MODEL, load_ours
from workload import write_deliveries

from hubwright import Vault


def timed(name, action):
    started = time.perf_counter()
    result = action()
    print(f"{name}: {time.perf_counter() - started:.2f} s", flush=True)
    return result


def main():
    arguments = flags(__doc__, "scale", "postgres").parse_args()
    url = arguments.postgres
    with tempfile.TemporaryDirectory() as scratch:
        folders = write_deliveries(Path(scratch), arguments.scale, arguments.seed)
        with server.staged(url, folders) if url else nullcontext(), new_target(url, Path(scratch), "upkeep") as target:
            print(f"five loads: {sum(load_ours(target, folder)[0] for folder in folders):.2f} s")
            vault = Vault(MODEL, target)
            assert timed("check", vault.check).ok
            if not url:
                assert timed("check with a delta's files", lambda: vault.check(folders[2], as_of="2026-01-03")).ok
            one_key = vault.keys("order", [{"order_key": 7}])["order_hk"][0]
            timed(
                "sum over a _current view", lambda: vault.query("SELECT sum(l_quantity) FROM sat_line_details_current")
            )
            timed(
                "one key's history",
                lambda: vault.query(f"SELECT * FROM sat_order_details_history WHERE order_hk = '{one_key}'"),
            )
            timed("show", lambda: vault.show("customer", 7))
            timed("unload a delta from the middle", lambda: vault.unload(3))
            timed("erase", lambda: vault.erase("customer", 7))


if __name__ == "__main__":
    main()
