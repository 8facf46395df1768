"""A stream into 2 hubs, a link and a satellite, in a vault that holds a million keys."""

import json
import os
import random
import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import duckdb
from harness import flags, new_target

from hubwright import Vault

MODEL = Path(__file__).parent.parent / "examples/cash-withdrawals/vault.yml"
KEYS = 1_000_000


def fill(vault, scratch):
    duckdb.sql(f"""COPY (SELECT 'R' || n AS receipt, 'C' || n AS customer, 'M' || n % 5000 AS machine, n % 500 AS amount,
        'EUR' AS currency, TIMESTAMP '2026-01-01' AS at FROM range({KEYS}) AS numbers (n)) TO '{scratch}/withdrawals.parquet'""")
    vault.load(Path(scratch, "withdrawals.parquet"))


def withdrawal(chance):
    keys = {
        "receipt": f"S{chance.getrandbits(60)}",
        "customer": f"C{chance.randrange(KEYS * 11 // 10)}",
        "machine": f"M{chance.randrange(5000)}",
    }
    return json.dumps(
        keys | {"amount": chance.randrange(50_000) / 100, "currency": "EUR", "at": datetime.now(UTC).isoformat()}
    )


def throughput(vault, chance):
    report = vault.stream("withdrawals", [withdrawal(chance) for _ in range(500_000)])
    assert report.rejected == 0
    print(f"as fast as it can: {report.messages / report.seconds:,.0f} messages a second")


def latency(vault, chance, seconds=30, rate=1000):
    """From the instant at which a message is due, so that falling behind counts."""
    due, delays = [], []

    def paced():
        started = time.perf_counter()
        for number in range(seconds * rate):
            due.append(started + number / rate)
            time.sleep(max(0, due[-1] - time.perf_counter()))
            yield withdrawal(chance)

    def committed(report):
        delays.extend([time.perf_counter() - each for each in due[len(delays) : report.messages]])

    vault.stream("withdrawals", paced(), status=committed)
    percentiles = statistics.quantiles(delays, n=100)
    print(f"at {rate:,} a second: half committed within {percentiles[49]:.2f} s, 99% within {percentiles[98]:.2f} s")


def endurance(vault, chance, batches):
    """Linux only, for the memory in use."""
    samples = []

    def note(_):
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        samples.append((time.perf_counter(), resident))

    vault.stream(
        "withdrawals", (withdrawal(chance) for _ in range(batches * 10)), batch_rows=10, max_wait=5, status=note
    )
    for name, part in (("batches 100 to 500", samples[100:500]), (f"the last 400 of {batches:,}", samples[-400:])):
        print(
            f"{name}: {(part[-1][0] - part[0][0]) / len(part) * 1000:.0f} ms a batch, {max(size for _, size in part) / 1e6:.0f} MB"
        )


def main():
    parser = flags(__doc__, "postgres")
    parser.add_argument(
        "--endurance", type=int, metavar="BATCHES", help="instead, run this many batches of 10 messages"
    )
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as scratch, new_target(arguments.postgres, Path(scratch), "stream") as target:
        vault = Vault(MODEL, target)
        fill(vault, scratch)
        if arguments.endurance:
            endurance(vault, chance, arguments.endurance)
        else:
            latency(vault, chance)
            throughput(vault, chance)


if __name__ == "__main__":
    main()
