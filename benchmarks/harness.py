"""What the benchmarks share: their flags, fresh processes and empty targets."""

import argparse
import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import server

_FLAGS = {
    "scale": {"type": float, "default": 1, "help": "TPC-H scale factor; 1 is 8.5 million rows"},
    "runs": {"type": int, "default": 3, "help": "the figures are the medians of this many"},
    "postgres": {"metavar": "URL", "help": "on this server, in a database that may be filled"},
}


def flags(description, *shared):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    for name in shared:
        parser.add_argument(f"--{name}", **_FLAGS[name])
    return parser


def _with_peak_memory(function, *arguments):
    result = function(*arguments)
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@contextmanager
def new_process():
    """Gives a function that runs another there, and returns its result and the process's peak memory in bytes."""

    def run(function, *arguments):
        # Dirty pages left by the previous step would be written on this one's time.
        os.sync()
        return pool.submit(_with_peak_memory, function, *arguments).result()

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield run


def in_own_process(function, *arguments):
    with new_process() as run:
        return run(function, *arguments)


@contextmanager
def new_target(url, folder, name):
    if url == "spark":
        yield f"spark:{folder / 'spark'}#{name}"
    elif url:
        with server.own_schema(url, name) as target:
            yield target
    else:
        yield str(folder / f"{name}.duckdb")
        (folder / f"{name}.duckdb").unlink(missing_ok=True)
